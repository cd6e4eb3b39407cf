#include "benchmarks/memtest/host.h"

#include "benchmarks/memory/pages.h"
#include "comm/comm.h"
#include "comm/job.h"
#include "topology/host_memory.h"
#include "util/clock.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

static const double STANDARD_SHARE = 0.25, STANDARD_SECONDS = 10;
static const double SPARE_SHARE = 0.1;
static const double LARGE_BYTES = 0x1p30;
enum { PIECES = 64, SMALLEST_PIECE_BYTES = 256 << 20 };

/* Every node's memory is tested once: by its own CPUs, or else by CPUs that are near it. */
static bool tests_its_memory(const struct numa_matrix *matrix, const struct numa_cell *cell)
{
    const struct numa_cell *best = NULL;
    FOR_EACH (const struct numa_cell, other, matrix->cells, matrix->count)
        if (other->destination == cell->destination &&
            (!best || other->source == other->destination || other->near > best->near))
            best = other;
    return best == cell;
}

static hwloc_obj_t node_of(const struct bench *bench, const struct case_info *info)
{
    return hwloc_get_numanode_obj_by_os_index(bench->context->machine.topology,
                                              (unsigned)info->destination);
}

static double free_bytes_of(const struct bench *bench, const struct case_info *info)
{
    hwloc_topology_t topology = bench->context->machine.topology;
    hwloc_obj_t node = node_of(bench, info);
    if (!node_has_host_memory(topology, node))
        return 0;
    return (double)MIN(node_free_bytes(topology, node), bench->context->info.host_memory_bytes);
}

/* For all ranks that test the node together. */
static double allowed_bytes(const struct host_test *test, const struct bench *bench,
                            const struct case_info *info)
{
    const struct benchmark_options *options = bench->options;
    return fmin(test->share * free_bytes_of(bench, info),
                options->bytes ? (double)options->bytes : INFINITY);
}

status host_test_open(struct host_test *test, struct bench *bench, struct case_info info,
                      bool is_soak, struct error *err)
{
    const struct benchmark_options *options = bench->options;
    threads_open(bench->context, options->placement.bind, &test->threads);
    const status outcome = numa_matrix_survey(bench, &test->threads, 0, &test->matrix, err);
    if (outcome)
        return outcome;
    double in_nodes = 0;
    FOR_EACH (const struct numa_cell, cell, test->matrix.cells, test->matrix.count)
        if (tests_its_memory(&test->matrix, cell))
            in_nodes += free_bytes_of(
                bench, &bench_add_case(bench, numa_cell_case(cell, info), cell->host_ranks)->info);

    /* A cgroup's limit is for all nodes together. Independent ranks each test every node. */
    const double available = fmin((double)host_free_bytes(""), in_nodes);
    test->share = (is_soak ? SOAK_HOST_PERCENT / 100.0 : STANDARD_SHARE) * available /
                  fmax(1, in_nodes) * comm_size(COMM_NODE) / bench->context->node_ranks;
    test->seconds = is_soak ? INFINITY : STANDARD_SECONDS / (double)MAX(1, bench->spec_count);
    test->spare_bytes = (uint64_t)(SPARE_SHARE * available);

    double total = 0;
    FOR_EACH (const struct case_spec, spec, bench->specs, bench->spec_count)
        total += allowed_bytes(test, bench, &spec->info);
    if (total >= LARGE_BYTES && comm_rank(COMM_NODE) == 0)
        fprintf(stderr, "Testing up to %s of the memory of %s\n", format_bytes(total).text,
                job_host());
    return STATUS_OK;
}

void host_test_close(struct host_test *test)
{
    free(test->matrix.cells);
    threads_close(&test->threads);
}

uint64_t host_test_enter(const struct host_test *test, struct bench *bench)
{
    struct bench_case *c = bench->cases;
    const int ranks = c->id;
    comm_barrier(); /* all have given back the memory of the node before */
    if (!numa_cell_enter(&test->matrix, bench))
        return 0;
    const uint64_t capacity = node_of(bench, &c->info)->attr->numanode.local_memory;
    c->details.memory_bytes = capacity ? capacity : bench->context->info.host_memory_bytes;
    return (uint64_t)(allowed_bytes(test, bench, &c->info) / ranks);
}

void host_test_take(const struct host_test *test, struct bench *bench, struct region *region,
                    uint64_t bytes)
{
    const uint64_t step = roundup(MAX(bytes / PIECES, SMALLEST_PIECE_BYTES), MEMTEST_ALIGNMENT);
    const struct memtest_pass write = {MEMTEST_WRITE};
    const double end = clock_seconds() + test->seconds;
    double seconds_per_byte = 0;
    /* The time that is left must do for one test, and for giving the memory back. */
    while (clock_seconds() + (ACCESSES_PER_TEST + 1) * seconds_per_byte * (double)region->bytes <
               end &&
           !(progress->must_stop && region->bytes > 0)) {
        const uint64_t size = MIN(step, bytes - region->bytes);
        const uint64_t needed = size * (uint64_t)bench->context->node_ranks + test->spare_bytes;
        const struct piece *piece = host_free_bytes("") > needed ? region_add(region, size) : NULL;
        if (!piece || !numa_cell_bind(bench, piece->memory, piece->bytes))
            return;
        const struct span span = {piece->offset, region->bytes};
        region_pass(region, span, write);
        if (!numa_cell_check(bench, piece->memory, piece->bytes))
            return;
        if (span.from == 0) { /* again, as the first pass waited for its pages */
            const double start = clock_seconds();
            region_pass(region, span, write);
            seconds_per_byte = (clock_seconds() - start) / (double)span.to;
        }
    }
}
