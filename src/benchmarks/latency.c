/* The time of one dependent load, on an idle device and under load. docs/memory.md defines it. */
#include "benchmarks/memory/batch.h"
#include "benchmarks/memory/numa_matrix.h"
#include "benchmarks/memory/pages.h"
#include "chain.h"
#include "comm/comm.h"
#include "comm/job.h"
#include "util/heap.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { IDLE = 1 << 0, LOADED = 1 << 1 };

struct latency_options {
    struct benchmark_options common;
    unsigned only; /* IDLE and LOADED; 0 for the default */
    bool numa_matrix;
};

static const struct option_row latency_rows[] = {
    {.name = "only",
     .letter = 'o',
     .argument = "NAME[,NAME]",
     FIELD(struct latency_options, only),
     .parse = parse_choice_set,
     .choices = (const char *const[]){"idle", "loaded", NULL},
     .help =
         "idle: nothing else runs. loaded: the rest of the device reads, in steps up to its full "
         "rate. Default: both, or only idle with --numa-matrix"},
    SIZE_OPTION("The size of the buffer that the pointers run through (default 1GiB, or four times "
                "the cache if that is more)"),
    NUMA_MATRIX_OPTION(struct latency_options),
    {0},
};

/* A loaded case's id is its percentage of the full read rate. The curve is steepest near the end.
 */
static const int LOAD_STEPS[] = {0, 20, 40, 60, 80, 90, 100};
enum { IDLE_CASE = -1 };

static const double DEFAULT_BYTES = 0x1p30;
static const double ITERATION_SECONDS = 0.01; /* a thousand times a launch */
enum { FEWEST_HOPS = 1 << 8, MOST_HOPS = 1 << 20, HUGE_PAGE_BYTES = 2 << 20 };

/* The parameters of a case: what its load has read in the iterations so far. */
struct traffic {
    uint64_t iterations;
    double bytes; /* without the discarded iteration */
};

struct latency {
    struct threads threads;
    struct numa_matrix matrix;
    struct memory_budget budget;
    struct chain chain;
    struct load load;
    struct chase chase;
    uint64_t step; /* where the chase must be in the cycle */
    struct traffic traffic[COUNT_OF(LOAD_STEPS)];
    uint64_t load_bytes;
    uint64_t bytes_near_cache; /* for the warning about a memory-side cache */
    double percent_huge;       /* the lowest so far */
};

static unsigned chosen(const struct latency_options *options)
{
    return options->only ? options->only : options->numa_matrix ? IDLE : IDLE | LOADED;
}

static bool on_cpus(const struct bench *bench)
{
    return bench->context->info.threads > 0;
}

/* A small buffer gets a huge page to itself. */
static uint64_t allocated_bytes(uint64_t bytes)
{
    return roundup(bytes, HUGE_PAGE_BYTES);
}

/* Collective. Each link has a cache line to itself. */
static uint64_t link_bytes(const struct bench *bench)
{
    enum { USUAL_CPU_LINE = 64, GPU_LINE = 128 };
    hwloc_obj_t cache =
        hwloc_get_obj_by_type(bench->context->machine.topology, HWLOC_OBJ_L1CACHE, 0);
    const unsigned stated = cache ? cache->attr->cache.linesize : 0;
    const bool on_gpu = context_works(bench->context) && !on_cpus(bench);
    return (uint64_t)job_max(on_gpu ? GPU_LINE : stated ? stated : USUAL_CPU_LINE);
}

/* Of the one thread that follows the chain. The caller frees it. */
static hwloc_cpuset_t cpu_of_chase(const struct latency *latency)
{
    hwloc_cpuset_t cpu = heap_checked(hwloc_bitmap_dup(latency->threads.current));
    hwloc_bitmap_singlify(cpu);
    return cpu;
}

static struct caches caches_of_chase(const struct bench *bench)
{
    hwloc_cpuset_t cpu = cpu_of_chase(bench->state);
    const struct caches caches = caches_of(bench->context, cpu);
    hwloc_bitmap_free(cpu);
    return caches;
}

/* Collective. The load's buffer is as large as the chain's, and far beyond the rank's cache. */
static status choose_sizes(struct bench *bench, struct error *err)
{
    const struct latency_options *options = bench->options;
    struct latency *latency = bench->state;
    const struct caches caches = caches_of_chase(bench);
    hwloc_cpuset_t cpu = cpu_of_chase(latency);
    latency->budget =
        options->numa_matrix ? latency->matrix.budget : budget_of_rank(bench->context, cpu);
    hwloc_bitmap_free(cpu);
    const bool loaded = chosen(options) & LOADED;
    const double share = job_min(budget_default_bytes(&latency->budget)) / (loaded ? 2 : 1);
    if (!bench->sizes.from) {
        const double wanted = job_max(fmax(DEFAULT_BYTES, (double)caches_outgrown_at(&caches)));
        bench->sizes.from = bench->sizes.to =
            (uint64_t)exp2(fmin(ceil(log2(wanted)), floor(log2(fmax(share, HUGE_PAGE_BYTES)))));
    }
    const double beyond_cache = fmin(share, CACHE_MULTIPLE * (double)bench->context->cache_bytes);
    latency->load_bytes =
        loaded ? allocated_bytes(MAX(bench->sizes.to, (uint64_t)beyond_cache)) : 0;

    const char *option = options->common.sweep.from ? "--sweep" : "--size";
    latency->chain.link_bytes = link_bytes(bench);
    if (bench->sizes.from < 2 * latency->chain.link_bytes)
        return fail(err, STATUS_USAGE,
                    "%s must be at least two cache lines, which is %" PRIu64 " bytes", option,
                    2 * latency->chain.link_bytes);
    const double bytes = (double)allocated_bytes(bench->sizes.to) + (double)latency->load_bytes;
    return job_agree(memory_budget_check(&latency->budget, bytes, "buffers", option, err), err);
}

/* `cell` is NULL without --numa-matrix. A sweep measures the loaded cases at its last size. */
static void add_cases(struct bench *bench, const struct numa_cell *cell)
{
    struct case_info info = {.name = "idle",
                             .subject = SUBJECT_DEVICE,
                             .metric = METRIC_TIME,
                             .comparison_group = "idle"};
    if (chosen(bench->options) & IDLE)
        bench_add_case(bench, cell ? numa_cell_case(cell, info) : info, IDLE_CASE);

    /* Near the full rate, a small difference in the load makes a large one in the latency. So these
     * cases can't be held against those of other devices. */
    info.comparison_group[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(LOAD_STEPS) && chosen(bench->options) & LOADED; i++) {
        TEXT_SET(info.name, "loaded/%d%%", LOAD_STEPS[i]);
        struct case_spec *spec =
            bench_add_case(bench, cell ? numa_cell_case(cell, info) : info, LOAD_STEPS[i]);
        spec->joins_group = i > 0;
        spec->sizes.from = spec->sizes.to;
    }
}

static status list_cases(struct bench *bench, struct error *err)
{
    const struct latency_options *options = bench->options;
    struct latency *latency = bench->state;
    latency->percent_huge = 100;
    threads_open(bench->context, options->common.placement.bind, &latency->threads);
    status outcome = options->numa_matrix
                         ? numa_matrix_survey(bench, &latency->threads, 0, &latency->matrix, err)
                         : STATUS_OK;
    if (!outcome)
        outcome = choose_sizes(bench, err);
    for (size_t i = 0; i < latency->matrix.count && !outcome; i++)
        add_cases(bench, &latency->matrix.cells[i]);
    if (!outcome && !options->numa_matrix)
        add_cases(bench, NULL);
    return outcome;
}

static void follow(struct bench *bench, uint64_t hops, int load_percent)
{
    struct rank_context *context = bench->context;
    struct latency *latency = bench->state;
    latency->chase.hops = hops;
    latency->load.share = load_percent / 100.0;
    latency->step = (latency->step + hops) % latency->chain.links;
    (void)DEVICE_CALL(context, "following the pointers",
                      context->backend->chase(context->device, &latency->chase,
                                              load_percent > 0 ? &latency->load : NULL));
}

static void run(struct bench *bench, struct bench_case *c)
{
    follow(bench, c->batch, c->id);
}

static void count_traffic(struct bench *bench, struct bench_case *c)
{
    const struct latency *latency = bench->state;
    struct traffic *traffic = c->parameters;
    if (traffic->iterations++ > 0)
        traffic->bytes += latency->chase.values_read * sizeof(double);
}

/* Over the iterations of a round that is finished. */
static double load_rate(const struct bench_case *c)
{
    const struct traffic *traffic = c->parameters;
    const double seconds =
        c->row.seconds.mean * (double)c->batch * (double)(traffic->iterations - 1);
    return traffic->bytes > 0 ? traffic->bytes / seconds : 0;
}

static void verify(struct bench *bench, struct bench_case *c)
{
    struct latency *latency = bench->state;
    struct chase *chase = &latency->chase;
    if (!context_works(bench->context))
        return;
    count_traffic(bench, c);
    const char *expected = chain_link(&latency->chain, latency->step);
    if (chase->position != expected)
        case_invalid(c, "the pointers led to byte %" PRIdPTR " of the buffer, expected %td",
                     (intptr_t)chase->position - (intptr_t)latency->chain.memory,
                     expected - latency->chain.memory);
    chase->position = expected;
    if (!pattern_close(chase->sum, LOAD_MEAN * chase->values_read,
                       chase->values_read * DBL_EPSILON))
        case_invalid(c,
                     "the sum of the load is wrong for the %.0f values that it claims to have read",
                     chase->values_read);
}

/* Returns whether this rank takes part in the cases. */
static bool place_threads(struct bench *bench)
{
    const struct latency_options *options = bench->options;
    struct latency *latency = bench->state;
    if (options->numa_matrix && !numa_cell_enter(&latency->matrix, bench))
        return false;
    const bool alone = on_cpus(bench) && (bench->context->info.threads == 1 ||
                                          hwloc_bitmap_weight(latency->threads.current) == 1);
    if (bench->cases->id == IDLE_CASE || !alone)
        return true;
    for (size_t i = 0; i < bench->case_count; i++)
        case_skip(&bench->cases[i], "a load needs a second thread on another CPU");
    return false;
}

/* Allocates and fills the buffers. Returns whether this rank can go on with the cases. */
static bool fill_buffers(struct bench *bench)
{
    struct rank_context *context = bench->context;
    struct latency *latency = bench->state;
    struct chain *chain = &latency->chain;
    struct load *load = &latency->load;
    const bool in_matrix = ((const struct latency_options *)bench->options)->numa_matrix;
    chain->memory = context_allocate(context, MEMORY_DEVICE, allocated_bytes(bench->bytes));
    if (bench->cases->id != IDLE_CASE)
        load->values = context_allocate(context, MEMORY_DEVICE, latency->load_bytes);
    if (in_matrix && !(numa_cell_bind(bench, chain->memory, allocated_bytes(bench->bytes)) &&
                       numa_cell_bind(bench, load->values, latency->load_bytes)))
        return false;

    load->count = latency->load_bytes / sizeof(double);
    if (load->values)
        (void)DEVICE_CALL(context, "filling the load",
                          context->backend->fill_load(context->device, load));
    if (!DEVICE_CALL(context, "linking the pointers",
                     context->backend->link_chain(context->device, chain)))
        return false;
    latency->chase = (struct chase){.position = chain_link(chain, 0)};
    return !in_matrix || (numa_cell_check(bench, chain->memory, chain->links * chain->link_bytes) &&
                          numa_cell_check(bench, load->values, latency->load_bytes));
}

/* Collective. The chase must not end where it began, or one that never ran would pass. */
static void choose_hops(struct bench *bench, struct bench_case *c)
{
    const struct latency *latency = bench->state;
    c->batch = FEWEST_HOPS;
    batch_lengthen(bench, c, run, ITERATION_SECONDS, MOST_HOPS);
    c->batch += c->batch % latency->chain.links == 0;
}

/* Collective. Finds the rate of which the other steps take their shares. */
static void find_full_rate(struct bench *bench, const struct bench_case *full)
{
    struct latency *latency = bench->state;
    struct traffic traffic = {0};
    struct bench_case trial = case_trial(full, &traffic);
    bench_rehearse(bench, &(struct iteration){.run = run, .verify = count_traffic}, &trial, 1,
                   (struct duration){.iterations = 6});
    latency->load.full_bytes_per_second = fmax(1, load_rate(&trial));
}

static void note_caveats(struct bench *bench, const struct caches *caches)
{
    struct latency *latency = bench->state;
    const double percent_huge =
        on_cpus(bench) ? pages_percent_huge(latency->chain.memory, bench->bytes) : 100;
    const bool near_cache = bench->is_largest && bench->bytes < caches_outgrown_at(caches);
    if (near_cache && caches->memory_side_bytes > 0)
        latency->bytes_near_cache = bench->bytes;
    latency->percent_huge = fmin(latency->percent_huge, percent_huge);
    for (struct bench_case *c = bench->cases; c < bench->cases + bench->case_count; c++) {
        if (near_cache)
            row_note(&c->row, "buffer under %d times the %s", CACHE_MULTIPLE, caches_name(caches));
        if (percent_huge < ENOUGH_HUGE_PERCENT)
            row_note(&c->row, "only %.0f%% on huge pages", percent_huge);
    }
}

static status set_up(struct bench *bench, struct error *err)
{
    struct latency *latency = bench->state;
    latency->chain.links = bench->bytes / latency->chain.link_bytes;
    latency->chain.seed = pattern_bits(0, (uint64_t)comm_rank(COMM_JOB));
    latency->step = 0;
    const bool takes_part = place_threads(bench) && fill_buffers(bench);
    const struct caches caches = caches_of_chase(bench);
    if (takes_part)
        note_caveats(bench, &caches);
    /* Other threads may have linked it. One pass brings it into the caches that can hold it. */
    if (takes_part && bench->bytes <= 2 * caches.bytes)
        follow(bench, latency->chain.links, 0);

    for (size_t i = bench->case_count; i-- > 0;) {
        struct bench_case *c = &bench->cases[i];
        latency->traffic[i] = (struct traffic){0};
        c->parameters = &latency->traffic[i];
        TEXT_SET(c->info.level, "%s", caches_level(&caches, 1, bench->bytes).text);
        choose_hops(bench, c);
        if (c->id == 100)
            find_full_rate(bench, c);
    }
    return STATUS_OK;
}

/* A row's bytes are those that the load reads during one hop, so its rate is the load's. */
static void end_round(struct bench *bench)
{
    for (struct bench_case *c = bench->cases; c < bench->cases + bench->case_count; c++) {
        c->details.load_bytes_per_second = load_rate(c);
        c->row.bytes = c->details.load_bytes_per_second * c->row.seconds.best;
    }
}

static void tear_down(struct bench *bench)
{
    const struct rank_context *context = bench->context;
    struct latency *latency = bench->state;
    if (latency->load.values)
        context->backend->release(context->device, MEMORY_DEVICE, latency->load.values,
                                  latency->load_bytes);
    if (latency->chain.memory)
        context->backend->release(context->device, MEMORY_DEVICE, latency->chain.memory,
                                  allocated_bytes(bench->bytes));
    latency->load.values = NULL;
    latency->chain.memory = NULL;
}

static void conclude(struct bench *bench)
{
    struct latency *latency = bench->state;
    const struct caches caches = caches_of_chase(bench);
    caches_warn_if_near(&caches, &latency->budget, chosen(bench->options) & LOADED ? 2 : 1,
                        latency->bytes_near_cache, "a buffer", "--size");
    pages_warn_if_small(latency->percent_huge, "so the latencies include more misses in the TLB");
    free(latency->matrix.cells);
    threads_close(&latency->threads);
}

static status latency_check_options(const char *command, void *values, struct error *err)
{
    const struct latency_options *options = values;
    const struct policy *policy = &options->common.policy;
    if (policy_find(policy, LIMIT_FLOOR) || policy_find(policy, LIMIT_PERCENT_OF_PEAK) ||
        policy_find(policy, LIMIT_PEAK))
        return fail(err, STATUS_USAGE,
                    "--min-bandwidth, --min-percent-of-peak and --peak apply to rates, and latency "
                    "measures times. Use them with stream");
    if (options->common.sweep.from && !(chosen(options) & IDLE))
        return fail(err, STATUS_USAGE,
                    "--sweep applies to the idle latency, which --only leaves out. Use --size");
    return STATUS_OK;
}

const struct benchmark latency_benchmark = {
    .command = {.name = "latency",
                .summary = "Measure memory latency, idle and under load, on one device per rank",
                .groups = BENCHMARK_GROUPS("20", {"Cases and buffer", latency_rows, 0}),
                .unlisted =
                    (const char *const[]){"min-bandwidth", "min-percent-of-peak", "peak", NULL},
                .options_bytes = sizeof(struct latency_options),
                .is_benchmark = true},
    .check_options = latency_check_options,
    .state_bytes = sizeof(struct latency),
    .default_iterations = 20,
    .divides_min_time = true,
    .open = list_cases,
    .set_up = set_up,
    .iteration = {.run = run, .verify = verify},
    .end_round = end_round,
    .tear_down = tear_down,
    .close = conclude,
};
