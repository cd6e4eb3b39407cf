#include "bench/p2p/links.h"

#include "bench/collect.h"
#include "comm/comm.h"
#include "comm/job.h"
#include "util/heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static void add_to_total(struct row *total, const struct row *row, bool first)
{
    const double bytes = total->bytes + row->bytes;
    const bool mixed =
        total->variant[0] && row->variant[0] && strcmp(row->variant, total->variant) != 0;
    if (first || row->status > total->status)
        *total = *row;
    if (mixed)
        TEXT_SET(total->variant, "mixed");
    total->bytes = bytes;
}

void links_add_row(struct links *links, struct row row, bool sent)
{
    row.bytes = sent ? row.bytes : 0;
    add_to_total(&links->total, &row, links->total.scope != SCOPE_RANK);
    if (!sent)
        return;
    links->rows = heap_resize(links->rows, links->count + 1, sizeof row);
    size_t place = links->count++;
    for (; place > 0 && links->rows[place - 1].peer > row.peer; place--)
        links->rows[place] = links->rows[place - 1];
    links->rows[place] = row;
}

static void add_timing(struct timing *sum, struct timing timing, double weight)
{
    sum->best += weight * timing.best;
    sum->median += weight * timing.median;
    sum->mean += weight * timing.mean;
    sum->worst += weight * timing.worst;
}

void links_add_round(struct links *links, const struct measurement *measurement)
{
    if (measurement->iterations == 0)
        return;
    struct measurement *sum = &links->sum;
    sum->iterations =
        links->rounds++ ? MIN(sum->iterations, measurement->iterations) : measurement->iterations;
    sum->batch = measurement->batch;
    add_timing(&sum->node, measurement->node, 1);
    add_timing(&sum->job, measurement->job, 1);
}

/* Collective. Puts the ranks' links in place of their totals. `result` is NULL but on rank 0. */
static void gather_links(const struct links *links, struct result *result)
{
    const size_t most = (size_t)job_max((double)links->count);
    struct row *own = heap_array(most, sizeof *own);
    for (size_t i = 0; i < most; i++)
        own[i] = i < links->count ? links->rows[i] : (struct row){.peer = NO_RANK};

    const size_t first = result ? result_first_rank_row(result) : 0;
    const size_t end = first + most * (size_t)comm_size(COMM_JOB);
    if (result)
        result->rows = heap_resize(result->rows, end, sizeof *own);
    comm_gather(own, result ? result->rows + first : NULL, most * sizeof *own);
    free(own);
    if (!result)
        return;
    result->row_count = first;
    for (size_t i = first; i < end; i++)
        if (result->rows[i].peer != NO_RANK)
            result->rows[result->row_count++] = result->rows[i];
}

void links_collect(const struct links *links, struct case_info info, struct run *run)
{
    struct measurement mean = {.iterations = links->sum.iterations, .batch = links->sum.batch};
    const double weight = 1.0 / MAX(1, links->rounds);
    add_timing(&mean.node, links->sum.node, weight);
    add_timing(&mean.job, links->sum.job, weight);
    struct row total = links->total;
    if (total.scope != SCOPE_RANK)
        ROW_NOTE(&total, "no partner");
    total.scope = SCOPE_RANK;
    total.rank = comm_rank(COMM_JOB);
    /* In a round trip the two directions take turns. */
    total.bytes *= info.latency ? weight / 2 : weight;
    collect_result(info, total, &mean, run);
    gather_links(links, comm_rank(COMM_JOB) == 0 ? &run->results[run->result_count - 1] : NULL);
}
