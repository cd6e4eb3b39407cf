#include "benchmarks/memtest/region.h"

#include "benchmarks/stream/arrays.h"
#include "result/runtime_error.h"
#include "util/heap.h"

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum { PAGE_BYTES = 2 << 20, MOST_PIECES = 256 };

uint64_t new_seed(void)
{
    static uint64_t calls;
    return pattern_bits((uint64_t)time(NULL) << 32 | (uint64_t)getpid(), calls++);
}

/* Collective. What each rank's arrays take in the stage `memory`. */
static uint64_t bytes_of_arrays(struct rank_context *context, const struct memory_budget *budget,
                                bool is_soak)
{
    const struct caches caches = {.bytes = context->cache_bytes};
    const struct size size = {is_soak ? SIZE_PERCENT : SIZE_UNSET, SOAK_GPU_PERCENT};
    struct arrays arrays = {.element_bytes = sizeof(double)};
    arrays_choose_count(context, &caches, budget, size, "--size", &arrays, &(struct error){0});
    return ARRAY_COUNT * arrays_bytes(&arrays);
}

static const char *obstacle_on_gpu(const struct rank_context *context)
{
    if (!context_works(context))
        return "the device does not work";
    if (!context->backend->memtest)
        return "this back end has no memory test";
    return context->inventory.devices[context->info.device_index].has_host_memory
               ? "the GPU's memory is the host's"
               : NULL;
}

static bool begin_on_gpu(struct rank_context *context)
{
    const backend_fault fault = context->backend->memtest->begin(context->device);
    return !(fault && runtime_error_is_lack_of_memory(fault)) &&
           context_note(context, "the memory test", fault);
}

uint64_t region_open_gpu(struct region *region, const struct bench *bench, bool is_soak,
                         const char **obstacle)
{
    struct rank_context *context = region->context = bench->context;
    *obstacle = obstacle_on_gpu(context);
    const bool has_begun = !*obstacle && begin_on_gpu(context);
    const struct memory_budget budget = budget_of_device(context);
    const uint64_t shared = bytes_of_arrays(context, &budget, is_soak);
    const uint64_t bytes = budget.ranks > 1 ? shared : budget.free_bytes;
    return has_begun ? MIN(bytes, bench->bytes ? bench->bytes : UINT64_MAX) : 0;
}

const struct piece *region_add(struct region *region, uint64_t bytes)
{
    const struct rank_context *context = region->context;
    struct piece piece = {NULL, region->bytes, bytes - bytes % sizeof(uint64_t)};
    if (piece.bytes == 0 || !context_works(context) ||
        context->backend->allocate(context->device, MEMORY_DEVICE, piece.bytes, &piece.memory))
        return NULL;
    region->bytes += piece.bytes;
    *HEAP_ADD(region->pieces, region->piece_count) = piece;
    return &region->pieces[region->piece_count - 1];
}

/* A driver refuses the last few pages that it calls free, and one piece is faster than many. So the
 * size shrinks by little at first. */
void region_take(struct region *region, uint64_t bytes)
{
    while (region->bytes < bytes && region->piece_count < MOST_PIECES) {
        uint64_t size = bytes - region->bytes;
        for (uint64_t step = PAGE_BYTES; !region_add(region, size); step = MIN(2 * step, size)) {
            size -= MIN(step, size - size / 2);
            size -= size % PAGE_BYTES;
            if (size == 0)
                return;
        }
    }
}

static void note_findings(struct memtest_findings *known, const struct memtest_findings *pass)
{
    FOR_EACH (const struct wrong_word, word, pass->words, pass->listed) {
        bool is_new = true;
        for (int i = 0; i < known->listed; i++)
            is_new &= known->words[i].offset != word->offset;
        if (is_new)
            memtest_list(known, *word);
    }
    known->wrong_words = MAX(MAX(known->wrong_words, pass->wrong_words), (uint64_t)known->listed);
}

void region_pass(struct region *region, struct span span, struct memtest_pass pass)
{
    struct rank_context *context = region->context;
    struct memtest_findings total = {0};
    FOR_EACH (const struct piece, piece, region->pieces, region->piece_count) {
        const uint64_t end = MIN(span.to, piece->offset + piece->bytes);
        pass.offset = MAX(span.from, piece->offset);
        if (pass.offset >= end)
            continue;
        pass.memory = (char *)piece->memory + (pass.offset - piece->offset);
        pass.bytes = end - pass.offset;
        struct memtest_findings findings;
        if (DEVICE_CALL(context, "the memory test",
                        context->backend->memtest->run(context->device, &pass, &findings)))
            memtest_add(&total, &findings);
        progress_beat(false);
    }
    note_findings(&region->found, &total);
}

void region_test(struct region *region, struct span span)
{
    const uint64_t seed = new_seed();
    region_pass(region, span, (struct memtest_pass){MEMTEST_WRITE, seed});
    region_pass(region, span, (struct memtest_pass){MEMTEST_INVERT, seed});
    region_pass(region, span, (struct memtest_pass){MEMTEST_CHECK, seed, .inverted = true});
}

static void report(const struct region *region, struct bench_case *c)
{
    const struct memtest_findings *found = &region->found;
    c->details.tested_bytes = region->bytes;
    if (found->wrong_words == 0)
        return;
    case_invalid(c, "memtest found %s%s in %s: %s",
                 found->listed == MAX_LISTED_WORDS ? "at least " : "",
                 format_count((long long)found->wrong_words, "wrong word").text,
                 format_bytes((double)region->bytes).text, describe_wrong_word(found->words).text);
    c->details.wrong_values = found->wrong_words;
    c->details.wrong_words = wrong_words_keep(found);
}

void region_close(struct region *region, struct bench_case *c)
{
    const struct rank_context *context = region->context;
    if (c->role == ROLE_ACTIVE)
        report(region, c);
    FOR_EACH (const struct piece, piece, region->pieces, region->piece_count) {
        context->backend->release(context->device, MEMORY_DEVICE, piece->memory, piece->bytes);
        progress_beat(false);
    }
    if (context->device && context->backend->memtest)
        context->backend->memtest->end(context->device);
    free(region->pieces);
    *region = (struct region){region->context};
}
