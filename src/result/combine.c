#include "result/combine.h"

#include "util/heap.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A row that is being added up. */
struct total {
    struct row *row;
    const struct row *worst; /* the member whose status and note the total takes */
    const struct row *slowest;
    int members, without_device;
    bool notes_differ;
    bool peak_unknown;
};

static void add_member(struct total *total, const struct row *member, const struct rank_info *rank)
{
    total->members++;
    total->without_device += member->status == ROW_SKIPPED && rank->state != DEVICE_WORKS;
    const struct row *worst = total->worst;
    total->notes_differ |= worst &&
                           (member->status == ROW_SKIPPED) == (worst->status == ROW_SKIPPED) &&
                           strcmp(worst->note, member->note) != 0;
    if (!worst || member->status > worst->status ||
        (member->status == worst->status && !worst->note[0]))
        total->worst = member;
    if (member->status == ROW_SKIPPED)
        return;

    if (!total->slowest || member->seconds.best > total->slowest->seconds.best)
        total->slowest = member;
    struct row *row = total->row;
    row->bytes += member->bytes;
    /* A shared device counts once. */
    row->peak_bytes_per_second += member->peak_bytes_per_second / rank->device_ranks;
    total->peak_unknown |= member->peak_bytes_per_second <= 0;
    if (member->details) {
        row_edit_details(row)->load_bytes_per_second += member->details->load_bytes_per_second;
        row_edit_details(row)->wrong_values += member->details->wrong_values;
    }
    row->variant =
        !row->variant[0] || text_is(row->variant, member->variant) ? member->variant : "mixed";
}

static void finish_total(const struct total *total, enum aggregation aggregation)
{
    struct row *row = total->row;
    const struct row *worst = total->worst;
    if (!worst)
        return;
    row->status = worst->status;
    row->note = total->notes_differ && worst->note[0]
                    ? intern("rank %d: %s", worst->rank, worst->note)
                    : worst->note;
    if (total->without_device > 0 && row->status != ROW_SKIPPED)
        row_note(row, "this total covers %d of %d ranks", total->members - total->without_device,
                 total->members);
    if (total->peak_unknown)
        row->peak_bytes_per_second = 0;
    if (aggregation != AGGREGATE_SUM && total->slowest) {
        row->bytes = total->slowest->bytes;
        row->peak_bytes_per_second = total->slowest->peak_bytes_per_second;
    }
    if (row->status == ROW_SKIPPED)
        row->seconds = (struct timing){0};
}

static bool is_absent(const struct row *row)
{
    return row->status == ROW_SKIPPED && !row->note[0];
}

static struct total begin_total(struct result *result, enum scope scope, int rank,
                                struct timing seconds)
{
    struct row *row = &result->rows[result->row_count++];
    *row = row_of(scope, rank, NO_RANK);
    row->seconds = seconds;
    return (struct total){.row = row};
}

static void add_node_rows(struct result *result, const struct run *run,
                          const struct contribution *contributions)
{
    struct total *by_lowest_rank = heap_array((size_t)run->rank_count, sizeof *by_lowest_rank);
    for (int rank = 0; rank < run->rank_count; rank++) {
        const struct rank_info *info = &run->ranks[rank];
        if (info->node == rank)
            by_lowest_rank[rank] =
                begin_total(result, SCOPE_NODE, rank, contributions[rank].node_seconds);
        add_member(&by_lowest_rank[info->node], &contributions[rank].row, info);
    }
    for (int rank = 0; rank < run->rank_count; rank++)
        finish_total(&by_lowest_rank[rank], result->info.aggregation);
    free(by_lowest_rank);
}

struct result result_combine(const struct run *run, const struct case_info *info,
                             const struct contribution *contributions, struct timing job_seconds)
{
    const int nodes = run_node_count(run);
    const int rows = 1 + nodes + run->rank_count;
    struct result result = {.info = *info, .rows = heap_array((size_t)rows, sizeof(struct row))};

    struct total aggregate = begin_total(&result, SCOPE_AGGREGATE, NO_RANK, job_seconds);
    if (nodes > 1)
        add_node_rows(&result, run, contributions);
    for (int rank = 0; rank < run->rank_count; rank++) {
        add_member(&aggregate, &contributions[rank].row, &run->ranks[rank]);
        result.rows[result.row_count++] = contributions[rank].row;
    }
    finish_total(&aggregate, info->aggregation);

    size_t kept = 1;
    for (size_t i = 1; i < result.row_count; i++)
        if (!is_absent(&result.rows[i]))
            result.rows[kept++] = result.rows[i];
        else
            row_free(&result.rows[i]);
    result.row_count = kept;
    result.rows = heap_resize(result.rows, kept, sizeof *result.rows);
    return result;
}

static struct timing slower_of(struct timing a, struct timing b)
{
    return (struct timing){fmax(a.best, b.best), fmax(a.median, b.median), fmax(a.mean, b.mean),
                           fmax(a.worst, b.worst)};
}

/* Moves the result's rank rows into the contributions. */
static void contribute(const struct run *run, struct result *result, struct contribution *all)
{
    for (const struct row *row = result->rows + 1; row < result->rows + result->row_count; row++)
        if (row->scope == SCOPE_NODE && all[row->rank].node_seconds.best == 0)
            all[row->rank].node_seconds = row->seconds;
    FOR_EACH_RANK_ROW (row, result) {
        struct contribution *node = &all[run->ranks[row->rank].node];
        struct row *known = &all[row->rank].row;
        if (row_is_measured(row) && node->node_seconds.best == 0)
            node->node_seconds = result->rows->seconds;
        if (row_is_measured(known) && row_is_measured(row)) {
            row_add_attempt(known, row, false);
        } else if (!row_is_measured(known)) {
            row_free(known);
            *known = row_take(row);
        }
    }
}

/* Frees the results that it joins. */
static struct result join(const struct run *run, struct result **results, size_t count)
{
    struct contribution *all = heap_array((size_t)run->rank_count, sizeof *all);
    for (int rank = 0; rank < run->rank_count; rank++) {
        all[rank].row = row_of(SCOPE_RANK, rank, NO_RANK);
        all[rank].row.status = ROW_SKIPPED;
    }
    struct result slowest = {results[0]->info};
    struct timing seconds = {0};
    for (size_t i = 0; i < count; i++) {
        struct result *own = results[i];
        contribute(run, own, all);
        if (own->info.iterations > 0 &&
            (!slowest.info.iterations || own->info.iterations < slowest.info.iterations))
            slowest.info.iterations = own->info.iterations;
        if (own->rows->seconds.mean > seconds.mean) {
            free(slowest.trace);
            slowest.trace = own->trace;
            slowest.trace_count = own->trace_count;
            own->trace = NULL;
        }
        seconds = slower_of(seconds, own->rows->seconds);
        result_free(own);
        own->rows = NULL;
    }
    struct result joined = result_combine(run, &slowest.info, all, seconds);
    joined.trace = slowest.trace;
    joined.trace_count = slowest.trace_count;
    free(all);
    return joined;
}

int joining_order(const struct case_info *a, const struct case_info *b)
{
    int order = case_order(a, b);
    if (order == 0)
        order = strcmp(a->comparison_group, b->comparison_group);
    return order ? order : strcmp(a->stage, b->stage);
}

static int by_case_then_position(const void *left, const void *right)
{
    const struct result *a = *(struct result *const *)left;
    const struct result *b = *(struct result *const *)right;
    const int order = joining_order(&a->info, &b->info);
    return order ? order : (a > b) - (a < b);
}

void run_join_results(struct run *run, size_t first)
{
    struct result **sorted = heap_array(run->result_count - first, sizeof(void *));
    size_t count = 0;
    for (size_t i = first; i < run->result_count; i++)
        if (!case_joins_ranks(&run->results[i].info))
            sorted[count++] = &run->results[i];
    qsort(sorted, count, sizeof(void *), by_case_then_position);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && joining_order(&sorted[start]->info, &sorted[end]->info) == 0)
            end++;
        *sorted[start] = join(run, sorted + start, end - start);
    }
    free(sorted);

    size_t kept = first;
    for (size_t i = first; i < run->result_count; i++)
        if (run->results[i].rows)
            run->results[kept++] = run->results[i];
    run->result_count = kept;
}

static int by_rank(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    return a->scope != b->scope ? (int)a->scope - (int)b->scope : a->rank - b->rank;
}

void result_add_up(const struct run *run, struct result *result)
{
    qsort(result->rows, result->row_count, sizeof *result->rows, by_rank);
    struct total total = {result->rows};
    FOR_EACH_RANK_ROW (row, result) {
        add_member(&total, row, &run->ranks[row->rank]);
        total.row->seconds = slower_of(total.row->seconds, row->seconds);
    }
    finish_total(&total, result->info.aggregation);
}

void run_add_attempts(struct run *run, size_t first, const struct result *again, bool alone)
{
    for (struct result *result = run->results + first; result < run->results + run->result_count;
         result++) {
        if (!text_is(result->info.name, again->info.name))
            continue;
        FOR_EACH_RANK_ROW (row, again) {
            struct row *known = bsearch(row, result->rows, result->row_count, sizeof *row, by_rank);
            if (!known || !row_is_measured(known) || !row_is_measured(row))
                continue;
            row_add_attempt(known, row, alone);
            if (known->status == ROW_INVALID)
                result->rows->status = ROW_INVALID;
        }
    }
}
