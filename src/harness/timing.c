/* The only timing loop. docs/method.md defines what it measures.
 *
 * Iterations run in short blocks. Within a block the ranks meet only at barriers. Between blocks
 * they reduce their times and agree on when to stop. So the memory needed grows neither with the
 * number of ranks nor with the length of the run. */
#include "comm/comm.h"
#include "comm/job.h"
#include "harness/harness.h"
#include "harness/progress_bar.h"
#include "util/clock.h"
#include "util/heap.h"
#include "util/interrupt.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MAX_BLOCK_ITERATIONS = 256 };
static const double BLOCK_SECONDS = 0.25;
static const double TRACE_POINT_SECONDS = 0.15; /* the least time between two points of a trace */

/* A long run is also judged stretch by stretch. */
static const double LONG_RUN_SECONDS = 5;
static const double SHORTEST_STRETCH_SECONDS = 1, LONGEST_STRETCH_SECONDS = 30;
enum { STRETCHES = 10 };

/* A case that at least one rank runs. */
struct timed_case {
    struct bench_case *c;
    double node_active, job_active; /* how many ranks run it */
    struct series own, node, job;
    double traced_sum; /* of the job's times that are in the trace already */
    uint64_t traced_count;
    struct stretch *stretches; /* of the rank's own times */
    size_t stretch_count;
    double stretched_sum; /* of the own times that are in those already */
    uint64_t stretched_count;
};

struct loop {
    struct bench *bench;
    const struct iteration *hooks;
    bool recorded; /* false for a rehearsal */
    struct timed_case *cases;
    size_t count;
    double stretch_seconds;   /* 0 unless the run is long */
    int most_node_ranks;      /* set only if a case runs one rank at a time */
    double *own, *node, *job; /* the times of one block, as [iteration][case] */
};

static bool must_stop(void)
{
    return interrupt_pending() || progress->must_stop;
}

/* Do the ranks of a node run the case one at a time? */
static bool case_is_serialized(const struct case_info *info)
{
    return info->aggregation == AGGREGATE_SLOWEST;
}

/* A rank's time leaves out its wait at the closing barrier, and the job's time includes it.
 * Inactive ranks do no work but still enter the barriers. */
static void time_once(const struct loop *loop, struct bench_case *c, bool active, double *own,
                      double *node, double *job)
{
    const struct iteration *hooks = loop->hooks;
    c->device_seconds = 0;
    if (c->info.name[0])
        progress_continue(c->info.name);
    if (active && hooks->prepare)
        hooks->prepare(loop->bench, c);

    comm_barrier();
    const double start = clock_seconds();
    if (active && c->role == ROLE_ACTIVE) /* a hook may skip the case */
        hooks->run(loop->bench, c);
    *own = *node = clock_seconds() - start;
    if (hooks->combine)
        hooks->combine(loop->bench, c);
    comm_barrier();
    *job = clock_seconds() - start;

    if (c->device_seconds > 0) {
        *own = c->device_seconds;
        /* Only the host's clock can tell whether several ranks' work overlapped. */
        *node = fmax(*node, *own);
        *job = comm_size(COMM_JOB) == 1 ? *own : fmax(*job, *own);
    }
    if (active && c->role == ROLE_ACTIVE && hooks->verify)
        hooks->verify(loop->bench, c);
}

/* Collective. In the discarded iteration no rank waits for its turn, so that devices which hang are
 * all found within one timeout. */
static void run_block(const struct loop *loop, size_t iterations, bool is_discarded)
{
    for (size_t i = 0; i < iterations * loop->count; i++) {
        struct bench_case *c = loop->cases[i % loop->count].c;
        const bool serialized = case_is_serialized(&c->info) && !is_discarded;
        for (int slot = 0; slot < (serialized ? loop->most_node_ranks : 1); slot++) {
            double unused[3];
            if (!serialized || slot == comm_rank(COMM_NODE))
                time_once(loop, c, c->role == ROLE_ACTIVE, &loop->own[i], &loop->node[i],
                          &loop->job[i]);
            else
                time_once(loop, c, false, &unused[0], &unused[1], &unused[2]);
        }
    }
}

/* Collective. The maximum over ranks comes first, and the statistics over iterations second. */
static void record_block(const struct loop *loop, size_t iterations)
{
    const size_t spans = iterations * loop->count;
    comm_max(COMM_NODE, loop->node, spans);
    comm_max(COMM_JOB, loop->job, spans);
    for (size_t i = 0; i < spans; i++) {
        struct timed_case *timed = &loop->cases[i % loop->count];
        const double batch = (double)timed->c->batch;
        series_add(&timed->own, loop->own[i] / batch);
        series_add(&timed->node, loop->node[i] / batch);
        series_add(&timed->job, loop->job[i] / batch);
    }
}

/* Collective. Adds a point to each case's trace, for the iterations since the point before. */
static void record_trace_point(const struct loop *loop, double elapsed)
{
    struct monitor *monitor = &loop->bench->context->monitor;
    monitor_sample(monitor);
    const int clock_mhz = monitor->latest.lowest_clock_mhz;
    double extremes[] = {clock_mhz > 0 ? -(double)clock_mhz : -INFINITY,
                         monitor->latest.highest_celsius};
    comm_max(COMM_JOB, extremes, COUNT_OF(extremes));

    struct trace_point point = {elapsed, 0, isinf(extremes[0]) ? 0 : (int)-extremes[0],
                                (int)extremes[1]};
    for (struct timed_case *timed = loop->cases; timed < loop->cases + loop->count; timed++) {
        point.seconds =
            (timed->job.sum - timed->traced_sum) / (double)(timed->job.count - timed->traced_count);
        timed->traced_sum = timed->job.sum;
        timed->traced_count = timed->job.count;
        trace_add(&timed->c->measured.trace, point);
    }
}

/* Ends a stretch of each case, for the iterations since the stretch before. */
static void record_stretch(const struct loop *loop, double start)
{
    for (struct timed_case *timed = loop->cases; timed < loop->cases + loop->count; timed++) {
        timed->stretches =
            heap_append(timed->stretches, timed->stretch_count, sizeof *timed->stretches);
        timed->stretches[timed->stretch_count++] =
            (struct stretch){start, (timed->own.sum - timed->stretched_sum) /
                                        (double)(timed->own.count - timed->stretched_count)};
        timed->stretched_sum = timed->own.sum;
        timed->stretched_count = timed->own.count;
    }
}

/* 0 when the duration is met, but never before the discarded iteration and one that counts. The
 * arguments are the same on every rank, and so is the answer. */
static size_t next_block_length(struct duration duration, uint64_t done, double elapsed,
                                double each)
{
    if (duration.max_seconds > 0 && elapsed >= duration.max_seconds && done >= 2)
        return 0;
    const double remaining =
        duration.iterations ? (double)(duration.iterations - done)
                            : fmax(ceil((duration.min_seconds - elapsed) / each), done < 2 ? 1 : 0);
    return (size_t)fmin(remaining, fmin(ceil(BLOCK_SECONDS / each), MAX_BLOCK_ITERATIONS));
}

static double share_done(struct duration duration, uint64_t done, double elapsed)
{
    if (!duration.iterations)
        return elapsed / duration.min_seconds;
    return fmax((double)done / (double)duration.iterations,
                duration.max_seconds > 0 ? elapsed / duration.max_seconds : 0);
}

/* What all ranks learn after each block. Each is the highest of all ranks. */
struct loop_status {
    double minus_elapsed; /* negated, so that the highest gives the shortest time of all ranks */
    double interrupted;
    double any_work_left;   /* some rank can still measure something */
    double partner_is_lost; /* a device has just failed on which other ranks' times depend */
};

/* Collective. `worked` says that the rank's device worked when the loop began. */
static struct loop_status agree_on_status(const struct loop *loop, double elapsed, bool worked)
{
    struct loop_status all = {-elapsed, must_stop()};
    const bool works = context_works(loop->bench->context);
    for (const struct timed_case *timed = loop->cases; timed < loop->cases + loop->count; timed++) {
        const struct case_info *info = &timed->c->info;
        all.any_work_left += timed->c->role == ROLE_ACTIVE && (works || case_is_local_pair(info));
        all.partner_is_lost += worked && !works && case_joins_ranks(info);
    }
    comm_max(COMM_JOB, (double *)&all, sizeof all / sizeof(double));
    return all;
}

/* Collective. Returns the number of iterations. After an interrupt there are still at least two. */
static uint64_t run_blocks(const struct loop *loop, struct duration duration)
{
    const bool worked = context_works(loop->bench->context);
    uint64_t done = 0;
    double elapsed = 0;
    double traced_until = 0;
    double stretched_until = 0;
    const double start = clock_seconds();
    for (size_t length = 1; length > 0;) {
        run_block(loop, length, done == 0);
        if (done > 0 || duration.iterations == 1) /* the first of several is discarded */
            record_block(loop, length);
        done += length;

        const struct loop_status all = agree_on_status(loop, clock_seconds() - start, worked);
        const double each = (-all.minus_elapsed - elapsed) / (double)length;
        elapsed = -all.minus_elapsed;
        const bool stop =
            (all.interrupted && done >= 2) || !all.any_work_left || all.partner_is_lost;
        length = stop ? 0 : next_block_length(duration, done, elapsed, each);
        if (!loop->recorded || done < 2)
            continue;

        progress_bar_show(loop->bench, share_done(duration, done, elapsed));
        if (elapsed - traced_until >= TRACE_POINT_SECONDS || length == 0) {
            record_trace_point(loop, elapsed);
            traced_until = elapsed;
        }
        /* A remainder of less than half a stretch is added to the last one. */
        const bool stretch_ends = elapsed - stretched_until >= loop->stretch_seconds &&
                                  duration.min_seconds - elapsed >= loop->stretch_seconds / 2;
        if (loop->stretch_seconds > 0 && (stretch_ends || length == 0)) {
            record_stretch(loop, stretched_until);
            stretched_until = elapsed;
        }
    }
    progress_bar_clear();
    return done;
}

/* Collective. Leaves out the cases that no rank runs. */
static void list_timed_cases(struct loop *loop, struct bench_case *cases, size_t count)
{
    double *on_node = heap_array(2 * count, sizeof *on_node);
    double *in_job = on_node + count;
    for (size_t i = 0; i < count; i++)
        on_node[i] = in_job[i] = cases[i].role == ROLE_ACTIVE;
    comm_sum(COMM_NODE, on_node, count);
    comm_sum(COMM_JOB, in_job, count);

    loop->cases = heap_array(count, sizeof *loop->cases);
    for (size_t i = 0; i < count; i++) {
        cases[i].measured = (struct measurement){0};
        cases[i].batch = cases[i].batch ? cases[i].batch : 1;
        if (in_job[i] > 0)
            loop->cases[loop->count++] = (struct timed_case){&cases[i], on_node[i], in_job[i]};
        if (case_is_serialized(&cases[i].info))
            loop->most_node_ranks = (int)job_max(comm_size(COMM_NODE));
    }
    free(on_node);
}

/* Collective. */
static struct timing slowest_of(enum comm_scope scope, struct timing own)
{
    double seconds[] = {own.best, own.median, own.mean, own.worst};
    comm_max(scope, seconds, COUNT_OF(seconds));
    return (struct timing){seconds[0], seconds[1], seconds[2], seconds[3]};
}

/* Collective. */
static void finish_case(struct timed_case *timed, uint64_t iterations)
{
    struct bench_case *c = timed->c;
    struct measurement *measured = &c->measured;
    measured->iterations = iterations;
    measured->node = series_timing(&timed->node);
    measured->job = series_timing(&timed->job);
    c->row.seconds = c->role == ROLE_ACTIVE ? series_timing(&timed->own) : (struct timing){0};
    if (c->role == ROLE_ACTIVE)
        c->details.sustained = sustained_over(timed->stretches, timed->stretch_count);
    free(timed->stretches);
    series_free(&timed->own);
    series_free(&timed->node);
    series_free(&timed->job);

    /* Where no two ranks ran together, the barriers only add noise to the ranks' own times. */
    const bool serialized = case_is_serialized(&c->info);
    if (serialized || timed->node_active == 1)
        measured->node = slowest_of(COMM_NODE, c->row.seconds);
    if (serialized || (timed->job_active == 1 && comm_size(COMM_JOB) > 1)) {
        measured->job = slowest_of(COMM_JOB, c->row.seconds);
        measured->trace.count = 0; /* it has the times with the barriers */
    }
    /* A rank's own time in a collective operation tells only of its place in the algorithm. */
    if (c->info.aggregation == AGGREGATE_ONCE && c->role == ROLE_ACTIVE)
        c->row.seconds = measured->node = measured->job;
}

static void time_cases(struct loop loop, struct bench_case *cases, size_t count,
                       struct duration duration)
{
    list_timed_cases(&loop, cases, count);
    const size_t capacity = MAX_BLOCK_ITERATIONS * loop.count;
    loop.own = heap_array(3 * capacity, sizeof *loop.own);
    loop.node = loop.own + capacity;
    loop.job = loop.node + capacity;
    const uint64_t iterations = loop.count > 0 ? run_blocks(&loop, duration) : 0;
    for (size_t i = 0; i < loop.count; i++)
        finish_case(&loop.cases[i], iterations);
    free(loop.own);
    free(loop.cases);
}

void timing_measure(struct bench *bench, struct duration duration)
{
    const struct benchmark_options *options = bench->options;
    struct loop loop = {bench, &bench->benchmark->iteration, .recorded = true};
    /* The user's --min-time says whether the run is long. `duration` is this round's share. */
    if (options->duration.min_seconds >= LONG_RUN_SECONDS)
        loop.stretch_seconds =
            fmin(fmax(duration.min_seconds / STRETCHES, SHORTEST_STRETCH_SECONDS),
                 LONGEST_STRETCH_SECONDS);
    duration.max_seconds *= (double)bench->case_count; /* the limit is for each case */
    time_cases(loop, bench->cases, bench->case_count, duration);
}

void bench_rehearse(struct bench *bench, const struct iteration *iteration,
                    struct bench_case *cases, size_t count, struct duration duration)
{
    time_cases((struct loop){bench, iteration}, cases, count, duration);
}

bool bench_interrupted(void)
{
    return job_any(must_stop());
}

static void do_nothing(struct bench *bench, struct bench_case *c)
{
}

double timing_empty_barrier(struct rank_context *context)
{
    struct bench_case empty = {0};
    bench_rehearse(&(struct bench){.context = context}, &(struct iteration){.run = do_nothing},
                   &empty, 1, (struct duration){.iterations = 8});
    return empty.measured.job.median;
}
