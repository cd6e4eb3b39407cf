/* The tables of nodes and ranks: all of a small job; the spread and the slowest of a large one. */
#include "report/text_sections.h"
#include "util/heap.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_RANKS_LISTED = 32, SLOWEST_LISTED = 5 };

struct standing {
    int rank;
    enum row_status worst;
    double share_of_group; /* in its worst case */
};

/* The cases that have one row for each rank's device. The caller frees the list. */
static struct cases choose_columns(const struct run *run, struct cases cases)
{
    struct cases columns = {heap_array(cases.count, sizeof(void *)), 0};
    for (size_t i = 0; i < cases.count; i++) {
        const struct result *result = cases.list[i];
        if (result->info.subject == SUBJECT_DEVICE &&
            result->row_count - result_first_rank_row(result) == (size_t)run->rank_count)
            columns.list[columns.count++] = result;
    }
    return columns;
}

static void add_case_headings(struct table *table, struct cases columns, enum unit unit)
{
    for (size_t i = 0; i < columns.count; i++)
        table_cell(table, ALIGN_RIGHT, "%s", columns.list[i]->info.name);
    if (columns.count > 0 && columns.list[0]->info.metric == METRIC_RATE)
        end_headings(table, unit);
    else
        table_end_row(table);
}

static void add_rank(struct table *table, const struct run *run, struct standing standing,
                     struct cases columns, enum unit unit)
{
    const struct rank_info *info = &run->ranks[standing.rank];
    table_cell(table, ALIGN_RIGHT, "%d", run->first_rank + standing.rank);
    table_cell(table, ALIGN_LEFT, "%s", info->host);
    if (!info->device_name[0])
        table_cell(table, ALIGN_LEFT, "-");
    else
        table_cell(table, ALIGN_LEFT, "%d%s%s", info->device_index, info->pci_address[0] ? "@" : "",
                   info->pci_address);
    table_cell(table, ALIGN_LEFT, "%s", info->cpus);
    for (size_t i = 0; i < columns.count; i++)
        add_reading(table, columns.list[i], result_rank_row(columns.list[i], standing.rank), unit);
    if (info->state != DEVICE_WORKS)
        table_cell(table, ALIGN_LEFT, "%s", device_state_names[info->state]);
    else if (standing.worst > ROW_OK)
        table_cell(table, ALIGN_LEFT, "%s", row_status_names[standing.worst]);
    else if (info->device_ranks > 1)
        table_cell(table, ALIGN_LEFT, "shared");
    table_end_row(table);
}

static void write_rank_table(FILE *out, const struct run *run, const struct standing *listed,
                             int count, struct cases columns, enum unit unit)
{
    struct table table = {0};
    table_cell(&table, ALIGN_RIGHT, "Rank");
    table_cell(&table, ALIGN_LEFT, "Host");
    table_cell(&table, ALIGN_LEFT, "Device");
    table_cell(&table, ALIGN_LEFT, "CPUs");
    add_case_headings(&table, columns, unit);
    for (int i = 0; i < count; i++)
        add_rank(&table, run, listed[i], columns, unit);
    table_flush(&table, out);
}

static int slowest_row_first(const void *left, const void *right)
{
    const struct row *a = *(const struct row *const *)left;
    const struct row *b = *(const struct row *const *)right;
    if (a->seconds.best != b->seconds.best)
        return a->seconds.best > b->seconds.best ? -1 : 1;
    return (a > b) - (a < b);
}

static void add_spread(struct table *table, const struct run *run, const struct result *result,
                       enum unit unit)
{
    const struct row **rows = heap_array(result->row_count, sizeof(void *));
    size_t count = 0;
    for (size_t i = result_first_rank_row(result); i < result->row_count; i++)
        if (result->rows[i].seconds.best > 0)
            rows[count++] = &result->rows[i];
    qsort(rows, count, sizeof(void *), slowest_row_first);
    if (count > 1 && rows[0]->seconds.best > rows[count - 1]->seconds.best) {
        add_reading(table, result, rows[0], unit);
        add_reading(table, result, rows[count / 2], unit);
        add_reading(table, result, rows[count - 1], unit);
        /* The name comes after the numbers, and the slowest rank begins with a word. */
        table_cell(table, ALIGN_LEFT, "%s", result->info.name);
        table_cell(table, ALIGN_LEFT, "rank %d on %s%s", rows[0]->rank,
                   run->ranks[rows[0]->rank].host,
                   rows[0]->peer == NO_RANK ? "" : phrase(" to rank %d", rows[0]->peer).text);
        table_end_row(table);
    }
    free(rows);
}

static void write_spread(FILE *out, const struct run *run, struct cases cases, enum metric metric,
                         enum unit unit)
{
    struct table table = {0};
    table_cell(&table, ALIGN_RIGHT, "Slowest");
    table_cell(&table, ALIGN_RIGHT, "Median");
    table_cell(&table, ALIGN_RIGHT, "Fastest");
    table_cell(&table, ALIGN_LEFT, "Case");
    table_cell(&table, ALIGN_LEFT, "The slowest");
    table_end_row(&table);
    const size_t headings = table.cell_count;
    for (size_t i = 0; i < cases.count; i++)
        if (!result_is_cell(cases.list[i]) && cases.list[i]->info.metric == metric)
            add_spread(&table, run, cases.list[i], unit);
    if (table.cell_count > headings) {
        fprintf(out, "\nSpread per rank (%s)\n",
                metric == METRIC_TIME ? "latency" : unit_info(unit)->heading);
        table_flush(&table, out);
    }
    table_discard(&table);
}

static int worst_first(const void *left, const void *right)
{
    const struct standing *a = left;
    const struct standing *b = right;
    if (a->worst != b->worst)
        return (int)b->worst - (int)a->worst;
    if (a->share_of_group != b->share_of_group)
        return a->share_of_group < b->share_of_group ? -1 : 1;
    return a->rank - b->rank;
}

static struct standing *find_standings(const struct run *run, struct cases cases)
{
    struct standing *standings = heap_array((size_t)run->rank_count, sizeof *standings);
    for (int rank = 0; rank < run->rank_count; rank++)
        standings[rank] = (struct standing){rank, ROW_OK, INFINITY};
    for (size_t c = 0; c < cases.count; c++) {
        const struct result *result = cases.list[c];
        for (size_t i = result_first_rank_row(result); i < result->row_count; i++) {
            const struct row *row = &result->rows[i];
            struct standing *standing = &standings[row->rank];
            /* A link's fault may lie at either end, and the findings say at which. */
            if (result->info.subject != SUBJECT_DEVICE && result->info.subject != SUBJECT_JOB)
                continue;
            if (row->status > standing->worst)
                standing->worst = row->status;
            if (row->group_seconds > 0)
                standing->share_of_group =
                    fmin(standing->share_of_group, row->group_seconds / row->seconds.median);
        }
    }
    return standings;
}

/* Sorts the slowest ranks to the front. A rank that passed and was compared with no other is not
 * among them. */
static int count_slowest(struct standing *standings, int rank_count)
{
    qsort(standings, (size_t)rank_count, sizeof *standings, worst_first);
    int count = 0;
    while (count < SLOWEST_LISTED &&
           (standings[count].worst > ROW_OK || isfinite(standings[count].share_of_group)))
        count++;
    return count;
}

/* Only for cases whose ranks add up. A large job has the slowest nodes of the first case. */
static void write_nodes(FILE *out, const struct run *run, struct cases columns, enum unit unit)
{
    const int nodes = run_node_count(run);
    bool adds_up = nodes > 1 && columns.count > 0;
    for (size_t i = 0; i < columns.count; i++)
        adds_up &= columns.list[i]->info.metric == METRIC_RATE &&
                   columns.list[i]->info.aggregation == AGGREGATE_SUM &&
                   result_first_rank_row(columns.list[i]) == 1 + (size_t)nodes;
    if (!adds_up)
        return;
    const struct row **listed = heap_array((size_t)nodes, sizeof(void *));
    for (int node = 0; node < nodes; node++)
        listed[node] = &columns.list[0]->rows[1 + node];
    /* By its time, as a node with fewer ranks has a lower total without being slow. */
    if (nodes > MAX_RANKS_LISTED)
        qsort(listed, (size_t)nodes, sizeof(void *), slowest_row_first);

    struct table table = {0};
    table_cell(&table, ALIGN_LEFT, "Host");
    add_case_headings(&table, columns, unit);
    for (int node = 0; node < (nodes > MAX_RANKS_LISTED ? SLOWEST_LISTED : nodes); node++) {
        table_cell(&table, ALIGN_LEFT, "%s", run->ranks[listed[node]->rank].host);
        for (size_t i = 0; i < columns.count; i++)
            add_reading(&table, columns.list[i],
                        &columns.list[i]->rows[listed[node] - columns.list[0]->rows], unit);
        table_end_row(&table);
    }
    fputs(nodes > MAX_RANKS_LISTED ? "\nSlowest nodes (--csv has them all)\n" : "\nPer node\n",
          out);
    table_flush(&table, out);
    free(listed);
}

void write_text_ranks(FILE *out, const struct run *run, struct cases cases, enum unit unit)
{
    struct standing *standings = find_standings(run, cases);
    const struct cases columns = choose_columns(run, cases);
    const bool all_listed = run->rank_count <= MAX_RANKS_LISTED;
    for (size_t first = 0; first < columns.count; first += MAX_CASE_COLUMNS)
        write_nodes(out, run, next_columns(columns, first), unit);
    for (enum metric metric = METRIC_RATE; metric <= METRIC_TIME; metric++)
        if (run->rank_count > 1 && !(columns.count == cases.count && all_listed))
            write_spread(out, run, cases, metric, unit);
    const int count = all_listed ? run->rank_count : count_slowest(standings, run->rank_count);
    for (size_t first = 0; count > 0 && first < MAX(columns.count, 1); first += MAX_CASE_COLUMNS) {
        fputs(first > 0 ? "\n" : all_listed ? "\nPer rank\n" : "\nSlowest ranks\n", out);
        write_rank_table(out, run, standings, count, next_columns(columns, first), unit);
    }
    free(columns.list);
    free(standings);
}
