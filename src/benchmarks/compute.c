/* Multiplies matrices on every multiprocessor of each rank's GPU, as compute.h describes. In a soak
 * the memory test runs beside it. */
#include "compute.h"

#include "benchmarks/memtest/region.h"
#include "util/clock.h"

/* Of one iteration. Beside the memory test it is longer, as its end is noticed late. */
enum { ROUNDS = 50, ROUNDS_BESIDE_MEMTEST = 500 };
_Static_assert((int)ROUNDS_BESIDE_MEMTEST <= MAX_COMPUTE_ROUNDS, "see compute.h");
enum { ITERATIONS_PER_SEED = 32, MOST_NAMED = 8 };

/* After that the memory test pauses, as its progress would hide that the matrices hang. */
static const double LONGEST_MEMTEST_SECONDS = 10;

struct compute_options {
    struct benchmark_options common;
    bool with_memtest;
};

struct compute {
    struct matrix_units units;
    uint64_t iterations;
    struct compute_findings latest, total;
    struct region region;
};

static const struct option_row compute_rows[] = {
    SIZE_OPTION("The most memory that is tested meanwhile"),
    {.name = MEMTEST_STAGE, FIELD(struct compute_options, with_memtest), .parse = parse_flag},
    {0},
};

static bool with_memtest(const struct bench *bench)
{
    return ((const struct compute_options *)bench->options)->with_memtest;
}

/* The memory test takes some of the power, so the two rates are not comparable. */
static status list_cases(struct bench *bench, struct error *err)
{
    struct case_info info = {.metric = METRIC_FLOPS};
    TEXT_SET(info.name, "matrices%s", with_memtest(bench) ? "+memtest" : "");
    TEXT_SET(info.comparison_group, "%s", info.name);
    bench_add_case(bench, info, 0);
    return STATUS_OK;
}

static void make_matrices(struct bench *bench)
{
    struct compute *compute = bench->state;
    struct rank_context *context = bench->context;
    const backend_fault fault =
        context->backend->compute->prepare(context->device, new_seed(), &compute->units);
    const struct phrase cause = phrase("%s", fault ? fault : "");
    if (fault)
        context_excuse_allocation(context);
    context_note(context, "making the matrices", fault ? cause.text : NULL);
}

static status set_up(struct bench *bench, struct error *err)
{
    struct compute *compute = bench->state;
    struct rank_context *context = bench->context;
    compute->region.context = context;
    compute->units.absence = "this back end has no test of the matrix units";
    if (context_works(context) && context->backend->compute) {
        context->info.compute_is_untried = context->backend->compute->is_untried;
        make_matrices(bench);
    }
    const char *obstacle = NULL; /* the stage memtest has reported it */
    const uint64_t bytes =
        with_memtest(bench) ? region_open_gpu(&compute->region, bench, true, &obstacle) : 0;
    if (compute->units.absence)
        case_skip(bench->cases, "%s", compute->units.absence);
    else
        region_take(&compute->region, bytes);
    return STATUS_OK;
}

static void change_matrices_if_due(struct bench *bench, struct bench_case *c)
{
    struct compute *compute = bench->state;
    if (++compute->iterations % ITERATIONS_PER_SEED == 0 && context_works(bench->context))
        make_matrices(bench);
}

static void add_findings(struct compute_findings *total, const struct compute_findings *more)
{
    FOR_EACH (const struct multiprocessor_tally, unit, more->multiprocessors, more->seen) {
        int known = 0;
        while (known < total->seen && total->multiprocessors[known].id != unit->id)
            known++;
        if (known == MAX_MULTIPROCESSORS)
            continue;
        total->seen += known == total->seen;
        total->multiprocessors[known].id = unit->id;
        total->multiprocessors[known].wrong_results += unit->wrong_results;
    }
}

static void run(struct bench *bench, struct bench_case *c)
{
    static const char activity[] = "multiplying matrices";
    struct compute *compute = bench->state;
    struct rank_context *context = bench->context;
    const struct compute_operations *operations = context->backend->compute;
    const struct compute_call call = {with_memtest(bench) ? ROUNDS_BESIDE_MEMTEST : ROUNDS};
    if (!DEVICE_CALL(context, activity, operations->start(context->device, &call)))
        return;
    /* The device times the work itself, so its sensors can be read while it is under load. */
    const double end = clock_seconds() + LONGEST_MEMTEST_SECONDS;
    bool done = compute->region.bytes == 0;
    do {
        region_test(&compute->region, (struct span){0, compute->region.bytes});
        monitor_expect_power_cap(&context->monitor);
        monitor_sample(&context->monitor);
    } while (!done && clock_seconds() < end &&
             DEVICE_CALL(context, activity, operations->is_done(context->device, &done)) && !done);
    if (!DEVICE_CALL(context, activity, operations->finish(context->device, &compute->latest)))
        return;
    monitor_expect_power_cap(&context->monitor);
    add_findings(&compute->total, &compute->latest);
    c->device_seconds = compute->latest.seconds;
    c->row.bytes = compute->latest.flops;
}

static void report_wrong_results(const struct compute_findings *total, struct bench_case *c)
{
    struct phrase names = {""};
    int count = 0;
    uint64_t wrong_results = 0;
    FOR_EACH (const struct multiprocessor_tally, unit, total->multiprocessors, total->seen) {
        wrong_results += unit->wrong_results;
        if (unit->wrong_results > 0 && count++ < MOST_NAMED)
            TEXT_APPEND(names.text, ", ", "%d", unit->id);
    }
    if (count == 0)
        return;
    if (count > MOST_NAMED)
        TEXT_APPEND(names.text, " ", "and %d more", count - MOST_NAMED);
    const struct phrase culprits =
        count == total->seen && count > 1
            ? phrase("all %d multiprocessors", count)
            : phrase("multiprocessor%s %s", count > 1 ? "s" : "", names.text);
    const struct phrase finding =
        phrase("%s computed %s", culprits.text,
               format_count((long long)wrong_results, "wrong matrix element").text);
    const uint64_t wrong_words = c->details.wrong_values;
    if (wrong_words > 0)
        row_note(&c->row, "%s", finding.text);
    case_invalid(c, "%s", finding.text);
    c->details.wrong_values = wrong_words + wrong_results;
}

static void end_round(struct bench *bench)
{
    struct compute *compute = bench->state;
    struct bench_case *c = bench->cases;
    region_close(&compute->region, c);
    if (c->role != ROLE_ACTIVE)
        return;
    report_wrong_results(&compute->total, c);
    keep_highest(&c->details.idle_multiprocessors,
                 compute->units.multiprocessors - compute->total.seen);
}

const struct benchmark compute_benchmark = {
    .command = {.name = COMPUTE_STAGE,
                .groups = BENCHMARK_GROUPS("none", {"Matrices", compute_rows, 0}),
                .options_bytes = sizeof(struct compute_options)},
    .state_bytes = sizeof(struct compute),
    .open = list_cases,
    .set_up = set_up,
    .iteration = {.prepare = change_matrices_if_due, .run = run},
    .end_round = end_round,
};
