#include "harness/collect.h"

#include "comm/comm.h"
#include "comm/job.h"
#include "harness/harness.h"
#include "result/combine.h"
#include "util/heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A trace with fewer points shows no trend, and is not saved. */
enum { MIN_TRACE_POINTS = 8 };

pthread_mutex_t run_lock = PTHREAD_MUTEX_INITIALIZER;

/* Gives rank 0 a record from each rank, which it must free. The other ranks get NULL. */
static void *gather(const void *own, size_t bytes)
{
    void *all = comm_rank(COMM_JOB) == 0 ? heap_array((size_t)comm_size(COMM_JOB), bytes) : NULL;
    comm_gather(own, all, bytes);
    return all;
}

void collect_rank_infos(const struct rank_info *own, struct run *run)
{
    struct rank_info *ranks = gather(own, sizeof *ranks);
    pthread_mutex_lock(&run_lock);
    free(run->ranks);
    run->ranks = ranks;
    run->rank_count = comm_size(COMM_JOB);
    pthread_mutex_unlock(&run_lock);
}

void collect_ranks(struct rank_context *context, struct run *run)
{
    run->barrier_seconds = timing_empty_barrier(context);

    context->info.node = comm_rank(COMM_JOB);
    comm_broadcast(COMM_NODE, &context->info.node, sizeof context->info.node, 0);
    collect_rank_infos(&context->info, run);
}

static void add_to_total(struct collector *collector, const struct bench_case *c)
{
    const struct row *row = &c->row;
    struct row *total = &collector->total;
    const double bytes = total->bytes + (c->receives_only || c->is_repeat ? 0 : row->bytes);
    const bool mixed = collector->has_total && total->variant[0] && row->variant[0] &&
                       strcmp(row->variant, total->variant) != 0;
    if (!collector->has_total || row->status > total->status) {
        *total = *row;
        collector->details = c->details;
    }
    if (mixed)
        total->variant = "mixed";
    total->bytes = bytes;
    collector->has_total = true;
}

/* a + weight * b. */
static struct timing add_timing(struct timing a, struct timing b, double weight)
{
    return (struct timing){a.best + weight * b.best, a.median + weight * b.median,
                           a.mean + weight * b.mean, a.worst + weight * b.worst};
}

void collect_round(struct collector *collector, const struct bench_case *c)
{
    struct measurement *sum = &collector->sum;
    const bool counts = c->measured.iterations > 0 && !c->is_repeat;
    if (counts && collector->rounds++ == 0) {
        *sum = c->measured;
    } else if (counts) {
        sum->iterations = MIN(sum->iterations, c->measured.iterations);
        sum->node = add_timing(sum->node, c->measured.node, 1);
        sum->job = add_timing(sum->job, c->measured.job, 1);
    }
    if (c->role == ROLE_ABSENT)
        return;

    add_to_total(collector, c);
    if (c->info.subject == SUBJECT_RANK_PAIR && !c->receives_only)
        *HEAP_ADD(collector->links, collector->link_count) = row_pack(&c->row, &c->details);
}

/* Equal links stay in the order in which they were measured. */
static int by_link(const void *left, const void *right)
{
    const struct row *a = &(*(const struct packed_row *const *)left)->row;
    const struct row *b = &(*(const struct packed_row *const *)right)->row;
    if (a->rank != b->rank || a->peer != b->peer)
        return a->rank != b->rank ? a->rank - b->rank : a->peer - b->peer;
    return (a > b) - (a < b);
}

/* Other links may have held back the first attempt, so a link's row shows its fastest. */
static void repeat_link(struct row *known, struct row again)
{
    if (row_is_measured(known) && row_is_measured(&again))
        row_add_attempt(known, &again, false);
    if (known->status != ROW_INVALID &&
        (again.status != ROW_OK || again.seconds.median < known->seconds.median)) {
        struct row_details *earlier = row_edit_details(known);
        row_edit_details(&again)->attempts = earlier->attempts;
        again.details->attempt_count = earlier->attempt_count;
        free(earlier);
        *known = row_take(&again);
    }
    row_free(&again);
}

/* Collective. Puts the ranks' links in place of their totals. `result` is NULL except on rank 0. */
static void gather_links(const struct collector *collector, struct result *result)
{
    size_t bytes = 0;
    struct packed_row *all =
        comm_gather_any(collector->links, collector->link_count * sizeof *all, &bytes);
    const size_t count = bytes / sizeof *all;
    const struct packed_row **sorted = heap_array(count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &all[i];
    qsort(sorted, count, sizeof(void *), by_link);
    if (result) {
        FOR_EACH_RANK_ROW (total, result)
            row_free(total);
        result->row_count = result_first_rank_row(result);
        result->rows = heap_resize(result->rows, result->row_count + count, sizeof *result->rows);
    }
    for (size_t i = 0; result && i < count; i++) {
        const struct row row = row_unpack(sorted[i]);
        struct row *last = &result->rows[result->row_count - 1];
        if (i > 0 && last->rank == row.rank && last->peer == row.peer)
            repeat_link(last, row);
        else
            result->rows[result->row_count++] = row;
    }
    free(sorted);
    free(all);
}

/* Collective. Gives NULL except on rank 0. */
static struct contribution *gather_contributions(const struct contribution *own,
                                                 const struct row_details *details)
{
    struct packed {
        struct packed_row row;
        struct timing node_seconds;
    } *packed =
        gather(&(struct packed){row_pack(&own->row, details), own->node_seconds}, sizeof *packed);
    struct contribution *all = packed ? heap_array((size_t)comm_size(COMM_JOB), sizeof *all) : NULL;
    for (int rank = 0; all && rank < comm_size(COMM_JOB); rank++)
        all[rank] = (struct contribution){row_unpack(&packed[rank].row), packed[rank].node_seconds};
    free(packed);
    return all;
}

/* Collective. Has no rows except on rank 0. */
static struct result collect_result(const struct collector *collector, const struct bench_case *c,
                                    const struct run *run)
{
    const bool of_links = c->info.subject == SUBJECT_RANK_PAIR;
    const struct measurement *sum = &collector->sum;
    const double weight = 1.0 / MAX(1, collector->rounds);
    struct contribution own = {collector->total, add_timing((struct timing){0}, sum->node, weight)};
    if (!collector->has_total) {
        own.row = row_of(SCOPE_RANK, comm_rank(COMM_JOB), NO_RANK);
        own.row.status = ROW_SKIPPED;
        own.row.note = of_links ? "no partner" : "";
    }
    /* In a round trip only one of the two directions is under way at a time. */
    own.row.bytes *= of_links && c->info.metric == METRIC_TIME ? weight / 2 : weight;

    struct result result = {.info = c->info};
    result.info.iterations = sum->iterations;
    result.info.batch = c->batch;
    struct contribution *all = gather_contributions(&own, &collector->details);
    if (all)
        result = result_combine(run, &result.info, all,
                                add_timing((struct timing){0}, sum->job, weight));
    free(all);
    if (of_links)
        gather_links(collector, result.rows ? &result : NULL);
    if (result.rows && collector->rounds == 1 && sum->trace.count >= MIN_TRACE_POINTS) {
        result.trace = heap_copy(sum->trace.points, sum->trace.count, sizeof *result.trace);
        result.trace_count = sum->trace.count;
    }
    return result;
}

void collect_results(const struct collector *collectors, struct bench_case *cases, size_t count,
                     struct rank_context *context, struct run *run)
{
    /* The totals must know which devices have failed, and so must a run that hangs later. */
    if (!context->is_borrowed && job_any(context->info.state != context->collected_state))
        collect_rank_infos(&context->info, run);
    context->collected_state = context->info.state;

    bool *has_rows = heap_array(count, sizeof *has_rows);
    for (size_t i = 0; i < count; i++) {
        has_rows[i] = job_any(collectors[i].has_total);
        const struct result result =
            has_rows[i] ? collect_result(&collectors[i], &cases[i], run) : (struct result){0};
        pthread_mutex_lock(&run_lock);
        if (result.rows)
            run_add_result(run, result);
        pthread_mutex_unlock(&run_lock);
    }
    /* Only now, as adding a result may move the others. */
    for (size_t i = count, next = run->result_count; i-- > 0 && next > 0;)
        cases[i].result = has_rows[i] ? &run->results[--next] : NULL;
    free(has_rows);
}

void bench_set_pair_devices(struct bench *bench, const struct rank_info *devices, size_t count)
{
    size_t bytes = 0;
    struct rank_info *all = comm_gather_any(devices, count * sizeof *devices, &bytes);
    pthread_mutex_lock(&run_lock);
    free(bench->run->pair_devices);
    bench->run->pair_devices = all;
    bench->run->pair_device_count = bytes / sizeof *all;
    pthread_mutex_unlock(&run_lock);
}

void collect_health(struct rank_context *context)
{
    progress_announce(USES_DEVICE, 0, "reading the GPU's health");
    monitor_finish(&context->monitor);
    const struct health *own = &context->info.health;
    job_warn(own->throttle_reasons[0] != '\0',
             "device %s was throttled by %s, down to %d MHz. Check its cooling and its limits",
             describe_device(&context->info).text, own->throttle_reasons, own->lowest_clock_mhz);
}
