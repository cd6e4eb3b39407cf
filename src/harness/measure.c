/* Takes a benchmark through its groups, sizes and rounds, as benchmark.h describes. */
#include "comm/comm.h"
#include "comm/job.h"
#include "harness/collect.h"
#include "harness/harness.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/heap.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

struct case_spec *bench_add_case(struct bench *bench, struct case_info info, int id)
{
    TEXT_SET(info.benchmark, "%s", bench->benchmark->command.name);
    TEXT_SET(info.stage, "%s", bench->stage ? bench->stage : "");
    info.element_bytes = info.element_bytes ? info.element_bytes : 1;
    bench->specs = heap_append(bench->specs, bench->spec_count, sizeof *bench->specs);
    struct case_spec *spec = &bench->specs[bench->spec_count++];
    *spec = (struct case_spec){.info = info, .id = id, .sizes = bench->sizes};
    return spec;
}

static void set_status(struct row *row, enum row_status which, const char *format,
                       va_list arguments)
{
    struct error note;
    vsnprintf(note.message, sizeof note.message, format, arguments);
    row->status = which;
    row->note = intern("%s", note.message);
}

void case_skip(struct bench_case *c, const char *format, ...)
{
    c->role = ROLE_SKIPPED;
    c->row = row_of(SCOPE_RANK, c->row.rank, c->row.peer);
    c->details = (struct row_details){0};
    va_list arguments;
    va_start(arguments, format);
    set_status(&c->row, ROW_SKIPPED, format, arguments);
    va_end(arguments);
}

void case_invalid(struct bench_case *c, const char *format, ...)
{
    if (c->row.status == ROW_INVALID)
        return;
    c->details.wrong_values = 1;
    va_list arguments;
    va_start(arguments, format);
    set_status(&c->row, ROW_INVALID, format, arguments);
    va_end(arguments);
}

static struct bench_case begin_case(const struct bench *bench, const struct case_spec *spec)
{
    struct bench_case c = {.info = spec->info,
                           .id = spec->id,
                           .batch = 1,
                           .row = row_of(SCOPE_RANK, comm_rank(COMM_JOB), NO_RANK)};
    c.info.elements = bench->bytes / (uint64_t)c.info.element_bytes;
    c.row.note = intern("%s", bench->context->caveat);
    return c;
}

struct bench_case case_trial(const struct bench_case *c, void *parameters)
{
    return (struct bench_case){c->info,           c->id,
                               parameters,        c->role,
                               .batch = c->batch, .row = row_of(SCOPE_RANK, c->row.rank, NO_RANK)};
}

static struct duration duration_of_round(const struct bench *bench, struct sweep sizes)
{
    const struct benchmark_options *options = bench->options;
    struct duration duration = options->duration;
    if (!duration.iterations && !duration.min_seconds)
        duration.iterations = bench->benchmark->default_iterations;
    if (bench->benchmark->divides_min_time)
        duration.min_seconds /= bench->rounds * (1 + log2((double)sizes.to / (double)sizes.from));
    return duration;
}

/* Collective. */
static int count_failed_ranks(const struct bench *bench)
{
    double failed = !context_works(bench->context);
    comm_sum(COMM_JOB, &failed, 1);
    return (int)failed;
}

/* A failed device costs its own rows, and those that need every rank. */
static void skip_for_failures(struct bench *bench, int failed_ranks)
{
    const struct rank_info *own = &bench->context->info;
    for (struct bench_case *c = bench->cases; c < bench->cases + bench->case_count; c++) {
        if (c->details.wrong_words) /* they were read before the failure, and tell its cause */
            continue;
        const bool needs_own_device = !case_is_local_pair(&c->info) || c->info.arrays > 0;
        if (c->role != ROLE_ABSENT && !context_works(bench->context) && needs_own_device)
            case_skip(c, "%s", own->failure[0] ? own->failure : "it waits for another device");
        else if (c->role == ROLE_ACTIVE && failed_ranks > 0 && c->info.subject == SUBJECT_JOB &&
                 !bench->benchmark->leaves_out_failed_ranks)
            case_skip(c, "it needs every rank, and the device of %s does not work",
                      format_count(failed_ranks, "rank").text);
    }
}

/* Collective. */
static void measure_round(struct bench *bench, const struct bench_case *as_set_up,
                          struct duration duration)
{
    const struct benchmark *benchmark = bench->benchmark;
    const bool joined = case_joins_ranks(&as_set_up->info);
    for (int before = -1, after = joined ? count_failed_ranks(bench) : 0; after > before;) {
        before = after;
        memcpy(bench->cases, as_set_up, bench->case_count * sizeof *as_set_up);
        if (benchmark->begin_round)
            benchmark->begin_round(bench);
        if (joined && (after = count_failed_ranks(bench)) > before)
            continue;
        skip_for_failures(bench, before);
        timing_measure(bench, duration);
        if (benchmark->end_round)
            benchmark->end_round(bench);
        after = joined ? count_failed_ranks(bench) : 0;
    }
    skip_for_failures(bench, 0);
}

/* Collective. Adds a result for each case of the group. */
static void measure_rounds(struct bench *bench, struct duration duration)
{
    const size_t count = bench->case_count;
    const size_t bytes = count * sizeof *bench->cases;
    struct bench_case *as_set_up = memcpy(heap_array(1, bytes), bench->cases, bytes);
    struct collector *collectors = heap_array(count, sizeof *collectors);
    if (bench->work.before == 0)
        bench->work.start_seconds = clock_seconds();
    for (bench->round = 0;
         bench->round < bench->rounds && (bench->round == 0 || !bench_interrupted());
         bench->round++) {
        measure_round(bench, as_set_up, duration);
        for (size_t i = 0; i < count; i++)
            collect_round(&collectors[i], &bench->cases[i]);
    }

    const size_t first = bench->run->result_count;
    collect_results(collectors, bench->cases, count, bench->context, bench->run);
    if (bench->hand_over)
        bench->hand_over(bench->run, first);
    for (size_t i = 0; i < count; i++)
        free(collectors[i].links);
    free(collectors);
    free(as_set_up);
}

/* Collective. `specs` is the group's first case. */
static status measure_size(struct bench *bench, const struct case_spec *specs, struct error *err)
{
    const struct benchmark *benchmark = bench->benchmark;
    bench->is_largest = bench->bytes >= specs->sizes.to;
    bench->rounds = 1;
    for (size_t i = 0; i < bench->case_count; i++)
        bench->cases[i] = begin_case(bench, &specs[i]);

    progress_announce(case_is_local_pair(&specs->info) ? USES_HOST : USES_DEVICE, 0,
                      "setting up %s", specs->info.name);
    const status outcome = benchmark->set_up ? benchmark->set_up(bench, err) : STATUS_OK;
    if (!outcome)
        measure_rounds(bench, duration_of_round(bench, specs->sizes));
    if (benchmark->tear_down)
        benchmark->tear_down(bench);
    return outcome;
}

/* Finds the next group that is wanted, from `first` on. Returns its number of cases, or 0. */
static size_t find_group(const struct bench *bench, size_t *first)
{
    for (size_t count = 1; *first < bench->spec_count; *first += count) {
        for (count = 1;
             *first + count < bench->spec_count && bench->specs[*first + count].joins_group;)
            count++;
        if (!bench->is_wanted || bench->is_wanted(&bench->specs[*first].info))
            return count;
    }
    return 0;
}

/* About how long a group takes at its sizes from `from` to `to`, beside the others. */
static double work_of(const struct bench *bench, size_t cases, uint64_t from, uint64_t to)
{
    const struct benchmark_options *options = bench->options;
    if (from == 0) /* the cases take no size */
        return 1;
    return options->duration.min_seconds > 0 ? 1 + log2((double)to / (double)from)
                                             : (double)cases * (2 * (double)to - (double)from);
}

/* Collective. After an interrupt it starts no further size or group. */
static status measure_groups(struct bench *bench, struct error *err)
{
    for (size_t first = 0, count; (count = find_group(bench, &first)); first += count)
        bench->work.total +=
            work_of(bench, count, bench->specs[first].sizes.from, bench->specs[first].sizes.to);

    status outcome = STATUS_OK;
    bool stopped = false;
    for (size_t first = 0; !stopped && (bench->case_count = find_group(bench, &first));
         first += bench->case_count) {
        const struct case_spec *specs = &bench->specs[first];
        bench->cases = heap_array(bench->case_count, sizeof *bench->cases);
        bench->is_largest = false;
        for (bench->bytes = specs->sizes.from; !bench->is_largest && !stopped; bench->bytes *= 2) {
            bench->work.of_size = work_of(bench, bench->case_count, bench->bytes, bench->bytes);
            outcome = measure_size(bench, specs, err);
            bench->work.before += bench->work.of_size;
            stopped = outcome || bench_interrupted();
        }
        free(bench->cases);
    }
    return outcome;
}

static status list_cases(const struct bench *bench, struct error *err)
{
    for (size_t i = 0; i < bench->spec_count && comm_rank(COMM_JOB) == 0; i++)
        puts(bench->specs[i].info.name);
    return job_agree(standard_output_flush(err), err);
}

status harness_measure(struct bench *bench, struct error *err)
{
    const struct benchmark *benchmark = bench->benchmark;
    const struct benchmark_options *options = bench->options;
    bench->state = heap_array(1, benchmark->state_bytes);
    bench->sizes =
        options->sweep.from ? options->sweep : (struct sweep){options->bytes, options->bytes};

    progress_announce(bench->context->is_borrowed ? USES_HOST : USES_DEVICE, 0, "setting up %s",
                      benchmark->command.name);
    status outcome = benchmark->open(bench, err);
    if (!outcome)
        outcome = options->list_cases ? list_cases(bench, err) : measure_groups(bench, err);
    if (benchmark->close)
        benchmark->close(bench);
    free(bench->specs);
    free(bench->state);
    return outcome;
}
