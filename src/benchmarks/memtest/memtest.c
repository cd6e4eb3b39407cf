/* Tests memory bit for bit: that of each rank's GPU, or that of each NUMA node of the host. The
 * first iteration takes the memory, as the harness discards its time. Each later one tests it.
 *
 * In a soak, one half is tested over and over while the other rests. They change places three
 * times, so that every bit rests once as 0 and once as 1. */
#include "benchmarks/memtest/host.h"
#include "util/clock.h"

enum { RESTS = 4 };

struct memtest_options {
    struct benchmark_options common;
    bool on_host, is_soak;
};

struct memtest {
    struct memtest_options options; /* with the time for one case */
    struct host_test host;
    struct region region;
    struct progress_of_case {
        uint64_t allowed_bytes, iterations;
        double start_seconds;
        struct span busy, resting;
        int rests;
        struct memtest_pass rest; /* that has written the resting half */
    } now;
};

static const struct option_row memtest_rows[] = {
    SIZE_OPTION("The most that is tested of a GPU or a NUMA node"),
    {.name = "host", FIELD(struct memtest_options, on_host), .parse = parse_flag},
    {.name = "soak", FIELD(struct memtest_options, is_soak), .parse = parse_flag},
    {0},
};

static status list_cases(struct bench *bench, struct error *err)
{
    struct memtest *test = bench->state;
    test->options = *(const struct memtest_options *)bench->options;
    test->region.context = bench->context;
    bench->options = &test->options;
    if (!test->options.on_host) {
        bench_add_case(bench, (struct case_info){.name = "memtest", .arrays = 1}, 0);
        return STATUS_OK;
    }
    const status outcome =
        host_test_open(&test->host, bench, (struct case_info){.name = "host-memtest", .arrays = 1},
                       test->options.is_soak, err);
    if (bench->spec_count > 0)
        test->options.common.duration.min_seconds /= (double)bench->spec_count;
    return outcome;
}

static status set_up(struct bench *bench, struct error *err)
{
    struct memtest *test = bench->state;
    struct bench_case *c = bench->cases;
    test->now =
        (struct progress_of_case){.start_seconds = clock_seconds(), .rest.seed = new_seed()};
    if (test->options.on_host) {
        test->now.allowed_bytes = host_test_enter(&test->host, bench);
        return STATUS_OK;
    }
    const char *obstacle = NULL;
    test->now.allowed_bytes =
        region_open_gpu(&test->region, bench, test->options.is_soak, &obstacle);
    c->details.memory_bytes = bench->context->info.memory_bytes;
    c->row.peak_bytes_per_second = bench->context->info.peak_bytes_per_second;
    if (obstacle)
        case_skip(c, "%s", obstacle);
    return STATUS_OK;
}

static void check_rested_half(struct memtest *test)
{
    test->now.rest.action = MEMTEST_CHECK;
    region_pass(&test->region, test->now.resting, test->now.rest);
}

static void change_halves_if_due(struct bench *bench, struct bench_case *c)
{
    struct memtest *test = bench->state;
    struct progress_of_case *now = &test->now;
    const struct duration duration = test->options.common.duration;
    const double done = duration.iterations
                            ? (double)now->iterations / (double)duration.iterations
                            : (clock_seconds() - now->start_seconds) / duration.min_seconds;
    if (!test->options.is_soak || now->iterations == 0 || now->rests == RESTS ||
        now->rests > done * RESTS)
        return;
    check_rested_half(test);
    const uint64_t middle = test->region.bytes / 2 / MEMTEST_ALIGNMENT * MEMTEST_ALIGNMENT;
    const struct span halves[] = {{0, middle}, {middle, test->region.bytes}};
    now->resting = halves[now->rests % 2];
    now->busy = halves[1 - now->rests % 2];
    now->rest = (struct memtest_pass){MEMTEST_WRITE, now->rest.seed, .inverted = now->rests >= 2};
    now->rests++;
    region_pass(&test->region, now->resting, now->rest);
}

static void take_memory(struct bench *bench, struct bench_case *c)
{
    struct memtest *test = bench->state;
    if (test->options.on_host)
        host_test_take(&test->host, bench, &test->region, test->now.allowed_bytes);
    else
        region_take(&test->region, test->now.allowed_bytes);
    test->now.busy = (struct span){0, test->region.bytes};
    if (test->region.bytes == 0 && c->role == ROLE_ACTIVE) {
        const uint64_t memory_bytes = c->details.memory_bytes;
        case_skip(c, "no memory could be allocated");
        c->details.memory_bytes = memory_bytes;                   /* see row_got_no_memory */
    } else if (test->options.is_soak && c->role == ROLE_ACTIVE) { /* it may end before a change */
        region_test(&test->region, test->now.busy);
    }
}

static void run(struct bench *bench, struct bench_case *c)
{
    struct memtest *test = bench->state;
    if (test->now.iterations++ == 0)
        take_memory(bench, c);
    else
        region_test(&test->region, test->now.busy);
    monitor_expect_power_cap(&bench->context->monitor);
}

static void end_round(struct bench *bench)
{
    struct memtest *test = bench->state;
    struct bench_case *c = bench->cases;
    check_rested_half(test);
    if (c->role == ROLE_ACTIVE)
        c->row.bytes = ACCESSES_PER_TEST * (double)(test->now.busy.to - test->now.busy.from);
    region_close(&test->region, c);
}

static void close_host(struct bench *bench)
{
    host_test_close(&((struct memtest *)bench->state)->host);
}

const struct benchmark memtest_benchmark = {
    .command = {.name = MEMTEST_STAGE,
                .groups = BENCHMARK_GROUPS("none", {"Memory", memtest_rows, 0}),
                .options_bytes = sizeof(struct memtest_options)},
    .state_bytes = sizeof(struct memtest),
    .open = list_cases,
    .set_up = set_up,
    .iteration = {.prepare = change_halves_if_due, .run = run},
    .end_round = end_round,
    .close = close_host,
};
