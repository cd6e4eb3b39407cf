/* The STREAM kernels, on one device for each rank. docs/method.md defines what is measured. */
#include "benchmarks/memory/numa_matrix.h"
#include "benchmarks/memory/pages.h"
#include "benchmarks/stream/arrays.h"
#include "benchmarks/stream/options.h"
#include "benchmarks/stream/tuning.h"
#include "benchmarks/stream/validator.h"
#include "comm/comm.h"
#include "comm/job.h"

#include <math.h>
#include <stdlib.h>

static const double NOTABLE_OVERHEAD = 0.05;

struct stream {
    struct threads threads;
    struct numa_matrix matrix;
    struct caches caches; /* of all the rank's threads */
    struct memory_budget budget;
    struct arrays arrays; /* of 0 elements while the rank takes no part */
    struct call calls[KERNEL_COUNT];
    bool tuned;
    struct validator validator;
    struct {
        double sum, failed_ranks;
    } reduced; /* over all ranks, after the last kernel that returns a sum */
    /* For the warnings at the end. */
    uint64_t bytes_near_cache;
    bool any_too_short, any_over_peak;
    double percent_huge;
};

/* Found now, and not after a soak of hours. */
static status check_device(const struct stream_options *options, const struct rank_context *context,
                           struct error *err)
{
    const struct policy *policy = &options->common.policy;
    if (!context_works(context))
        return STATUS_OK;
    if (policy_find(policy, LIMIT_PERCENT_OF_PEAK) &&
        !policy_for(policy, LIMIT_PEAK, &context->info) && !context->info.peak_bytes_per_second)
        return fail(err, STATUS_USAGE,
                    "--min-percent-of-peak: the peak of %s can't be read. Add --peak",
                    context->info.device_name);
    if (options->memory == MEMORY_MANAGED &&
        !(context->backend->capabilities & CAPABILITY_MANAGED_MEMORY))
        return fail(err, STATUS_USAGE, "--memory managed: the %s back end has no managed memory",
                    context->info.backend);
    return STATUS_OK;
}

static const char *size_option(const struct bench *bench)
{
    return bench->stage ? "--size" : "--arraysize";
}

static status choose_sizes(struct bench *bench, struct arrays *arrays, struct error *err)
{
    const struct stream_options *options = bench->options;
    struct stream *stream = bench->state;
    const struct sweep sweep = options->common.sweep;
    stream->caches = caches_of(bench->context, stream->threads.opened);
    stream->budget = options->numa_matrix ? stream->matrix.budget
                                          : budget_of_rank(bench->context, stream->threads.opened);
    if (sweep.from && sweep.from < (uint64_t)arrays->element_bytes)
        return fail(err, STATUS_USAGE, "--sweep starts under one element of %d bytes",
                    arrays->element_bytes);
    if (sweep.from)
        return arrays_choose_count(bench->context, &stream->caches, &stream->budget,
                                   (struct size){SIZE_BYTES, (double)sweep.to}, "--sweep", arrays,
                                   err);

    const status outcome = arrays_choose_count(bench->context, &stream->caches, &stream->budget,
                                               options->size, size_option(bench), arrays, err);
    bench->sizes = (struct sweep){arrays_bytes(arrays), arrays_bytes(arrays)};
    return outcome;
}

/* One group of cases. `threads` is 0, and `cell` NULL, unless the options ask for them. */
static void add_kernels(struct bench *bench, int threads, const struct numa_cell *cell)
{
    const struct stream *stream = bench->state;
    const size_t first = bench->spec_count;
    for (int kernel = 0; kernel < KERNEL_COUNT; kernel++) {
        if (!(stream_kernels(bench->options) >> kernel & 1))
            continue;
        struct case_info info = {.subject = SUBJECT_DEVICE,
                                 .arrays = ARRAY_COUNT,
                                 .element_bytes = stream->arrays.element_bytes,
                                 .threads = threads};
        TEXT_SET(info.name, "%s", kernel_table[kernel].name);
        TEXT_SET(info.comparison_group, "%s", info.name);
        const bool joins = bench->spec_count > first;
        bench_add_case(bench, cell ? numa_cell_case(cell, info) : info, kernel)->joins_group =
            joins;
    }
}

static status list_kernels(struct bench *bench, struct error *err)
{
    const struct stream_options *options = bench->options;
    struct stream *stream = bench->state;
    struct thread_counts counts = options->threads;
    stream->arrays.element_bytes = options->single_precision ? sizeof(float) : sizeof(double);
    stream->percent_huge = 100;
    threads_open(bench->context, options->common.placement.bind, &stream->threads);

    status outcome = job_agree(check_device(options, bench->context, err), err);
    if (!outcome && (counts.sweep || counts.count > 0))
        outcome = scaling_resolve(&stream->threads, &counts, err);
    if (!outcome && options->numa_matrix)
        outcome = numa_matrix_survey(bench, &stream->threads, counts.list[0], &stream->matrix, err);
    if (!outcome)
        outcome = choose_sizes(bench, &stream->arrays, err);
    if (outcome)
        return outcome;

    const struct phrase unused =
        variants_unused(bench->context, &options->variants, stream_kernels(options));
    job_warn(unused.text[0],
             "--variant %s applies to none of the chosen kernels, so they run other variants. The "
             "Variant column names them",
             unused.text);
    for (size_t i = 0; i < stream->matrix.count; i++)
        add_kernels(bench, stream->matrix.cells[i].rank_threads, &stream->matrix.cells[i]);
    for (int i = 0; !options->numa_matrix && (i == 0 || i < counts.count); i++)
        add_kernels(bench, counts.list[i], NULL);
    return STATUS_OK;
}

/* How many of the three arrays the chosen kernels touch. */
static int arrays_touched(const struct bench *bench)
{
    int count = 0;
    for (int array = 0; array < ARRAY_COUNT; array++) {
        bool touched = false;
        for (size_t i = 0; i < bench->case_count; i++) {
            const struct kernel_info *kernel = &kernel_table[bench->cases[i].id];
            touched |= kernel->writes == array || kernel->reads[array] != UNREAD;
        }
        count += touched;
    }
    return count;
}

static void describe_case(const struct bench *bench, const struct caches *caches,
                          struct bench_case *c)
{
    const struct stream_options *options = bench->options;
    const struct kernel_info *kernel = &kernel_table[c->id];
    const struct call *call = c->parameters;
    const struct variant *variant = variant_at(bench->context, call->variant);
    const int arrays_counted = kernel_operand_count(kernel) + (kernel->writes != NO_ARRAY);
    c->row.bytes = (double)arrays_bytes(call->arrays) * arrays_counted;
    c->row.peak_bytes_per_second = bench->context->info.peak_bytes_per_second;
    c->row.variant =
        intern("%s%s", variant->name, options->memory == MEMORY_MANAGED ? "+managed" : "");
    if (!options->common.sweep.from)
        return;
    const struct phrase level = caches_level(caches, arrays_touched(bench), bench->bytes);
    const bool gpu_cache = bench->context->info.threads == 0 && level.text[0] == 'L';
    if (gpu_cache && kernel_reads_its_output(kernel))
        row_note(&c->row, "each pass waits for the one before, so this is not a cache's rate");
    else
        TEXT_SET(c->info.level, "%s", level.text);
}

/* Moves the threads to where the cases run. Returns whether this rank takes part in them. */
static bool place_threads(struct bench *bench)
{
    const struct stream_options *options = bench->options;
    struct stream *stream = bench->state;
    if (options->numa_matrix)
        return numa_cell_enter(&stream->matrix, bench);
    if (bench->cases->info.threads > 0)
        threads_change(&stream->threads, stream->threads.available, bench->cases->info.threads);
    return true;
}

static enum residence residence_of(const struct bench *bench, const struct caches *caches)
{
    const bool in_batches = ((const struct benchmark_options *)bench->options)->sweep.from;
    if (arrays_touched(bench) * bench->bytes <= caches->bytes)
        return in_batches ? IN_CACHE_IN_BATCHES : IN_CACHE;
    const bool near = bench->bytes < CACHE_MULTIPLE * caches->bytes;
    return in_batches && near ? NEAR_CACHE_IN_BATCHES : BEYOND_CACHE;
}

/* Collective. */
static status choose_variants(struct bench *bench, const struct caches *caches, struct error *err)
{
    const struct stream_options *options = bench->options;
    struct stream *stream = bench->state;
    const enum residence residence = residence_of(bench, caches);
    struct candidates candidates[KERNEL_COUNT];
    const status outcome =
        job_agree(variants_find(bench->context, &options->variants, stream_kernels(options),
                                residence, candidates, err),
                  err);
    if (!outcome)
        tune_variants(bench, options->memory, stream->arrays, candidates);
    stream->tuned = true;
    return outcome;
}

static void allocate(struct bench *bench)
{
    const struct stream_options *options = bench->options;
    struct arrays *arrays = &((struct stream *)bench->state)->arrays;
    arrays_allocate(bench->context, options->memory, arrays);
    for (int array = 0; array < ARRAY_COUNT && options->numa_matrix; array++)
        if (!numa_cell_bind(bench, arrays->data[array], arrays_bytes(arrays))) {
            arrays_release(bench->context, options->memory, arrays);
            arrays->count = 0;
        }
}

static status set_up(struct bench *bench, struct error *err)
{
    const struct stream_options *options = bench->options;
    struct stream *stream = bench->state;
    stream->arrays.count = place_threads(bench) ? bench->cases->info.elements : 0;
    for (size_t i = 0; i < bench->case_count; i++) {
        stream->calls[i].arrays = &stream->arrays;
        stream->calls[i].seed = validator_seed();
        bench->cases[i].parameters = &stream->calls[i];
    }
    /* The cells of a matrix are compared with each other, so all keep the variants of the first. */
    const struct caches caches = caches_of(bench->context, stream->threads.current);
    const status outcome =
        options->numa_matrix && stream->tuned ? STATUS_OK : choose_variants(bench, &caches, err);
    if (outcome)
        return outcome;
    allocate(bench);

    struct run *run = bench->run;
    const double launch_seconds = launch_overhead(bench, bench->cases);
    if (launch_seconds > 0)
        run->launch_seconds = launch_seconds;
    for (struct bench_case *c = bench->cases; c < bench->cases + bench->case_count; c++) {
        if (c->role == ROLE_ACTIVE)
            describe_case(bench, &caches, c);
        if (options->common.sweep.from)
            tune_batch(bench, c, run->launch_seconds + run->barrier_seconds);
    }
    bench->rounds = options->order == ORDER_ISOLATED ? (int)bench->case_count : 1;
    return STATUS_OK;
}

/* In isolated order, each kernel has a round to itself. */
static void begin_round(struct bench *bench)
{
    const struct stream_options *options = bench->options;
    struct stream *stream = bench->state;
    for (int i = 0; i < bench->rounds; i++)
        if (i != bench->round)
            bench->cases[i].role = ROLE_ABSENT;

    validator_start(&stream->validator, bench->context, &stream->arrays);
    for (int array = 0; array < ARRAY_COUNT && options->numa_matrix; array++)
        numa_cell_check(bench, stream->arrays.data[array], arrays_bytes(&stream->arrays));
}

static void prepare(struct bench *bench, struct bench_case *c)
{
    struct stream *stream = bench->state;
    const bool first_of_iteration = c == &bench->cases[bench->round];
    if (first_of_iteration)
        validator_begin_iteration(&stream->validator);
}

static void reduce_sum(struct bench *bench, struct bench_case *c)
{
    struct stream *stream = bench->state;
    if (kernel_table[c->id].writes != NO_ARRAY)
        return;
    stream->reduced.sum = c->role == ROLE_ACTIVE ? ((const struct call *)c->parameters)->sum : 0;
    stream->reduced.failed_ranks = c->role == ROLE_SKIPPED || !context_works(bench->context);
    comm_sum(COMM_JOB, (double *)&stream->reduced, sizeof stream->reduced / sizeof(double));
}

static void verify(struct bench *bench, struct bench_case *c)
{
    struct stream *stream = bench->state;
    const struct kernel_info *kernel = &kernel_table[c->id];
    const struct call *call = c->parameters;
    const uint64_t passes = variant_at(bench->context, call->variant)->for_caches ? c->batch : 1;
    if (kernel->writes != NO_ARRAY)
        validator_check_arrays(&stream->validator, c->id, c->batch);
    else
        validator_check_sums(&stream->validator, kernel, passes, call->sum,
                             stream->reduced.failed_ranks > 0 ? NULL : &stream->reduced.sum);
}

/* Reasons to doubt that a rate is the memory's. */
static void note_caveats(struct bench *bench, struct bench_case *c, double percent_huge)
{
    struct stream *stream = bench->state;
    struct row *row = &c->row;
    const double span = row->seconds.best * (double)c->batch;
    const bool costly_launch = bench->run->launch_seconds > NOTABLE_OVERHEAD * span;
    const bool costly_barrier = bench->run->barrier_seconds > NOTABLE_OVERHEAD * span;
    const bool over_peak = row_percent_of_peak(row) > 100;

    if (bench->bytes < caches_outgrown_at(&stream->caches)) {
        row_note(row, "arrays under %d times the %s", CACHE_MULTIPLE, caches_name(&stream->caches));
        stream->bytes_near_cache = bench->bytes;
    }
    if (percent_huge < ENOUGH_HUGE_PERCENT)
        row_note(row, "only %.0f%% on huge pages", percent_huge);
    if (costly_launch)
        row_note(row, "launch over 5%% of the kernel");
    if (costly_barrier)
        row_note(row, "barrier over 5%% of the kernel");
    if (over_peak)
        row_note(row, "above the device's peak");
    stream->any_too_short |= costly_launch || costly_barrier;
    stream->any_over_peak |= over_peak;
    stream->percent_huge = fmin(stream->percent_huge, percent_huge);
}

/* Collective. One warning for each kind of caveat. */
static void warn_of_caveats(const struct bench *bench)
{
    const struct stream *stream = bench->state;
    caches_warn_if_near(&stream->caches, &stream->budget, ARRAY_COUNT, stream->bytes_near_cache,
                        "an array", size_option(bench));
    job_warn(stream->any_too_short,
             "a launch or barrier takes more than 5%% of a kernel's time, which "
             "lowers the rates. Use a larger %s",
             size_option(bench));
    job_warn(stream->any_over_peak,
             "a rate is above the device's peak, so it is not the memory's. Use a "
             "larger %s",
             size_option(bench));
    pages_warn_if_small(stream->percent_huge, "which can lower the rates");
}

/* Huge pages are only asked for, and the system may give none without saying so. */
static double percent_on_huge_pages(const struct bench *bench)
{
    enum { MANY_HUGE_PAGES_BYTES = 64 << 20 };
    const struct arrays *arrays = &((const struct stream *)bench->state)->arrays;
    const bool matters = bench->context->info.threads > 0 && bench->is_largest &&
                         arrays_bytes(arrays) >= MANY_HUGE_PAGES_BYTES;
    double percent = 0;
    for (int array = 0; array < ARRAY_COUNT && matters; array++)
        percent += pages_percent_huge(arrays->data[array], arrays_bytes(arrays));
    return matters ? percent / ARRAY_COUNT : 100;
}

static void end_round(struct bench *bench)
{
    struct stream *stream = bench->state;
    const struct phrase wrong = validator_finish(&stream->validator);
    const char *culprit = stream->validator.culprit;
    const double percent_huge = percent_on_huge_pages(bench);
    for (struct bench_case *c = bench->cases; c < bench->cases + bench->case_count; c++) {
        if (c->role != ROLE_ACTIVE || !context_works(bench->context))
            continue;
        if (wrong.text[0])
            case_invalid(c, "%s", wrong.text);
        else if (bench->is_largest) /* a sweep's smaller sizes are meant to be in the cache */
            note_caveats(bench, c, percent_huge);
        /* The other kernels work on the same arrays, so they are invalid too. */
        if (culprit && !text_is(culprit, kernel_table[c->id].name))
            c->details.wrong_values = 0;
    }
}

static void tear_down(struct bench *bench)
{
    const struct stream_options *options = bench->options;
    struct stream *stream = bench->state;
    arrays_release(bench->context, options->memory, &stream->arrays);
}

static void conclude(struct bench *bench)
{
    const struct stream_options *options = bench->options;
    struct stream *stream = bench->state;
    warn_of_caveats(bench);
    for (int kernel = 0; kernel < KERNEL_COUNT && bench->run; kernel++)
        scaling_remark(bench->run, kernel_table[kernel].name, options->common.output.unit);
    free(stream->matrix.cells);
    threads_close(&stream->threads);
}

const struct benchmark stream_benchmark = {
    .command = {.name = "stream",
                .summary =
                    "Measure memory bandwidth with the STREAM kernels, on one device per rank",
                .groups = BENCHMARK_GROUPS("100, or 10 with several --threads or --numa-matrix",
                                           {"Kernels and arrays", stream_rows, 0}),
                .options_bytes = sizeof(struct stream_options),
                .is_benchmark = true},
    .check_options = stream_check_options,
    .state_bytes = sizeof(struct stream),
    .default_iterations = 100,
    .divides_min_time = true,
    .open = list_kernels,
    .set_up = set_up,
    .begin_round = begin_round,
    .iteration = {prepare, call_run, reduce_sum, verify},
    .end_round = end_round,
    .tear_down = tear_down,
    .close = conclude,
};
