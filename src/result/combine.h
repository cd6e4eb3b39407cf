/* Makes the aggregate and node rows of a result from its rank rows. */
#pragma once

#include "result/record.h"

/* What one rank hands in for one case. A rank that has no part in it is skipped without a note. */
struct contribution {
    struct row row;
    struct timing node_seconds;
};

/* `contributions` has one entry for each rank of the run. The result takes over their details. */
struct result result_combine(const struct run *run, const struct case_info *info,
                             const struct contribution *contributions, struct timing job_seconds);

/* Joins the results from `first` on that are of one case, and that nodes have measured apart. The
 * job's time is that of the slowest node. If a rank has two rows, the later is a further attempt.
 */
void run_join_results(struct run *run, size_t first);

/* As strcmp. 0 for results that can be joined. */
int joining_order(const struct case_info *a, const struct case_info *b);

/* For a result that has an empty aggregate row, and then rank rows in any order. */
void result_add_up(const struct run *run, struct result *result);

/* Adds the rows of a second measurement to the attempts of the results from `first` on. */
void run_add_attempts(struct run *run, size_t first, const struct result *again, bool alone);
