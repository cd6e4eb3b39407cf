/* Brings what each rank knows into rank 0's run. */
#pragma once

#include "harness/benchmark.h"

/* Collective. Starts the run: the cost of a barrier, and where every rank is. */
void collect_ranks(struct rank_context *context, struct run *run);

/* Collective. Brings the run's ranks up to date. */
void collect_rank_infos(const struct rank_info *own, struct run *run);

/* What one rank has measured of one case, over all rounds. Starts zeroed. */
struct collector {
    struct row total; /* what the rank adds to its node's row and to the aggregate */
    struct row_details details;
    bool has_total;
    struct packed_row *links; /* of a case about rank pairs; the caller frees them */
    size_t link_count;
    int rounds;             /* in which some rank ran the case */
    struct measurement sum; /* of those rounds */
};

void collect_round(struct collector *collector, const struct bench_case *c);

/* Collective. Adds a result for each case that has a row on any rank, and points the case to it.
 * With several rounds, the aggregate and the node rows describe the mean round. */
void collect_results(const struct collector *collectors, struct bench_case *cases, size_t count,
                     struct rank_context *context, struct run *run);

/* Collective. Reads the device's health for the last time, and warns if it was throttled. */
void collect_health(struct rank_context *context);
