#include "verdict/baseline.h"

#include "util/heap.h"
#include "verdict/comparable.h"
#include "verdict/limits.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

struct entry {
    struct row_ref ref;
    int part, peer_part; /* of its ranks, by their numbers in the baseline */
};

struct entries {
    struct entry *list;
    size_t count;
};

static const struct rank_info *rank_of(const struct row_ref *ref, int rank)
{
    return &ref->run->ranks[rank == NO_RANK ? 0 : rank];
}

static int size_order(const struct case_info *a, const struct case_info *b)
{
    return (case_bytes(a) > case_bytes(b)) - (case_bytes(a) < case_bytes(b));
}

/* 0 for the same case on the same part, at any size. */
static int identity_order(const struct entry *a, const struct entry *b)
{
    struct case_info resized = *b->ref.info;
    resized.elements = a->ref.info->elements;
    int order = case_order(a->ref.info, &resized);
    if (order == 0)
        order = a->part != b->part ? a->part - b->part : a->peer_part - b->peer_part;
    if (order != 0 || a->ref.row->scope == SCOPE_AGGREGATE)
        return order;
    return kind_order(rank_of(&a->ref, a->ref.row->rank), rank_of(&b->ref, b->ref.row->rank));
}

static int by_identity_then_size(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    const int order = identity_order(a, b);
    return order ? order : size_order(a->ref.info, b->ref.info);
}

static bool crosses_nodes(const struct row_ref *ref)
{
    return ref->row->peer != NO_RANK &&
           rank_of(ref, ref->row->peer)->node != rank_of(ref, ref->row->rank)->node;
}

/* 0 for rows that should be equally fast at the same size. */
static int likeness_order(const struct row_ref *a, const struct row_ref *b)
{
    const struct rank_info *ranks[] = {rank_of(a, a->row->rank), rank_of(b, b->row->rank)};
    const int orders[] = {
        strcmp(a->info->comparison_group, b->info->comparison_group),
        strcmp(a->info->benchmark, b->info->benchmark),
        a->info->element_bytes - b->info->element_bytes,
        a->info->threads - b->info->threads,
        strcmp(a->row->link, b->row->link),
        crosses_nodes(a) - crosses_nodes(b),
        kind_order(ranks[0], ranks[1]),
        a->info->subject == SUBJECT_NUMA_PAIR ? strcmp(ranks[0]->cpu_model, ranks[1]->cpu_model)
                                              : 0,
    };
    size_t i = 0;
    while (i + 1 < COUNT_OF(orders) && orders[i] == 0)
        i++;
    return orders[i];
}

static int by_likeness_then_size(const void *left, const void *right)
{
    const struct row_ref *a = left;
    const struct row_ref *b = right;
    const int order = likeness_order(a, b);
    return order ? order : size_order(a->info, b->info);
}

/* A node's row says nothing that its ranks' don't. Neither do the ranks' rows of a case about the
 * whole job. On a shared device, a rank's time depends on which rank ran first. */
static bool can_be_held(const struct row_ref *ref, bool same_job)
{
    if (ref->row->scope == SCOPE_NODE || case_is_memtest(ref->info) ||
        (row_is_measured(ref->row) && !row_has_valid_time(ref->row)))
        return false;
    if (ref->row->scope == SCOPE_AGGREGATE)
        return same_job;
    return ref->info->subject != SUBJECT_JOB && rank_of(ref, ref->row->rank)->device_ranks == 1;
}

/* `matches` is NULL for the baseline itself. A part that it lacks gets a number beyond its own. */
static int number_in_baseline(const struct run *run, int rank, const int *matches, int beyond)
{
    const int part = rank == NO_RANK ? NO_PART : run->ranks[rank].part;
    if (!matches || part == NO_PART)
        return part;
    return matches[part] == NO_PART ? beyond + part : matches[part];
}

static struct entries list_rows(const struct comparison *comparison, const struct run *run,
                                const int *matches)
{
    struct entries all = {heap_array(1, sizeof *all.list)};
    const int beyond = comparison->before->parts.count;
    FOR_EACH (const struct result, result, run->results, run->result_count)
        FOR_EACH (struct row, row, result->rows, result->row_count) {
            const struct row_ref ref = {run, &result->info, row};
            if (can_be_held(&ref, comparison->same_job))
                *HEAP_ADD(all.list, all.count) =
                    (struct entry){ref, number_in_baseline(run, row->rank, matches, beyond),
                                   number_in_baseline(run, row->peer, matches, beyond)};
        }
    qsort(all.list, all.count, sizeof *all.list, by_identity_then_size);
    return all;
}

/* What the row's times are multiplied by, to give those for one byte. */
static double per_byte(const struct row_ref *ref)
{
    return ref->info->metric != METRIC_TIME && ref->row->bytes > 0 ? 1 / ref->row->bytes : 1;
}

static void set_baseline(struct row *row, double best_seconds, double seconds, bool is_of_others)
{
    if (seconds == 0 && !row->details)
        return;
    struct row_details *details = row_edit_details(row);
    details->baseline_best_seconds = best_seconds;
    details->baseline_seconds = seconds;
    row->baseline_is_of_others = is_of_others;
}

static void hold_against_itself(struct match *match, const struct policy *policy)
{
    const struct row *before = match->before.row;
    struct row *row = match->after.row;
    const bool is_skipped = !row_is_measured(row); /* as when peer access is lost */
    const double scale = per_byte(&match->before) / per_byte(&match->after);
    set_baseline(row, scale * before->seconds.best, scale * before->seconds.median, false);

    match->percent =
        is_skipped ? -100 : 100 * (row_details(row)->baseline_seconds / row->seconds.median - 1);
    const double allowed =
        100 *
        (1 -
         baseline_share(policy, rank_of(&match->after, row->rank), match->after.info, row).value);
    if (is_skipped || fabs(match->percent) > allowed + 1e-9)
        match->change = match->percent < 0 ? CHANGE_SLOWER : CHANGE_FASTER;
    else
        match->change = CHANGE_NONE;
}

static void match_rows(struct comparison *comparison, struct entries before, struct entries after,
                       const struct policy *policy)
{
    comparison->matches = heap_array(before.count + after.count, sizeof *comparison->matches);
    for (size_t i = 0, j = 0; i < before.count || j < after.count;) {
        int order = (i == before.count) - (j == after.count);
        if (order == 0)
            order = identity_order(&before.list[i], &after.list[j]);
        if (order == 0 && !sizes_are_alike(before.list[i].ref.info, after.list[j].ref.info))
            order = size_order(before.list[i].ref.info, after.list[j].ref.info);
        struct match match = {0};
        if (order <= 0 && row_has_valid_time(before.list[i++].ref.row))
            match.before = before.list[i - 1].ref;
        if (order >= 0)
            match.after = after.list[j++].ref;
        if (!match.before.row && !row_has_valid_time(match.after.row))
            continue;
        match.change = match.after.row ? CHANGE_NEW : CHANGE_MISSING;
        if (match.before.row && match.after.row)
            hold_against_itself(&match, policy);
        comparison->counts[match.change]++;
        comparison->matches[comparison->match_count++] = match;
    }
}

/* Keeps the rank rows that have a time, a comparison group and no baseline yet, sorted by kind. */
static struct entries keep_comparable(struct entries all, bool of_baseline)
{
    struct entries kept = {all.list};
    FOR_EACH (const struct entry, entry, all.list, all.count)
        if (entry->ref.row->scope == SCOPE_RANK && row_has_valid_time(entry->ref.row) &&
            entry->ref.info->comparison_group[0] &&
            (of_baseline || !row_details(entry->ref.row)->baseline_seconds))
            kept.list[kept.count++] = *entry;
    qsort(kept.list, kept.count, sizeof *kept.list, by_likeness_then_size);
    return kept;
}

static void hold_against_others(struct entries before, struct entries after)
{
    double *bests = heap_array(before.count, sizeof *bests);
    double *medians = heap_array(before.count, sizeof *medians);
    for (size_t first = 0, end = 0, start = 0; first < after.count; first = end) {
        const struct row_ref *own = &after.list[first].ref;
        while (start < before.count && likeness_order(&before.list[start].ref, own) < 0)
            start++;
        size_t count = 0;
        for (size_t i = start; i < before.count && likeness_order(&before.list[i].ref, own) == 0;
             i++) {
            const struct row_ref *like = &before.list[i].ref;
            bests[count] = per_byte(like) * like->row->seconds.best;
            medians[count] = per_byte(like) * like->row->seconds.median;
            count += sizes_are_alike(like->info, own->info);
        }
        const double best = count > 0 ? median_of(bests, count) : 0;
        const double median = count > 0 ? median_of(medians, count) : 0;
        for (; end < after.count && by_likeness_then_size(own, &after.list[end].ref) == 0; end++) {
            const struct row_ref *ref = &after.list[end].ref;
            set_baseline(ref->row, best / per_byte(ref), median / per_byte(ref), count > 0);
        }
    }
    free(bests);
    free(medians);
}

const struct row_ref *match_subject(const struct match *match)
{
    return match->after.row ? &match->after : &match->before;
}

static int most_notable_first(const void *left, const void *right)
{
    const struct match *a = left;
    const struct match *b = right;
    if (a->change != b->change)
        return (int)a->change - (int)b->change;
    /* A device is a cause, and the aggregate only its effect. */
    const struct row_ref *first = match_subject(a);
    const struct row_ref *second = match_subject(b);
    if (first->row->scope != second->row->scope)
        return (int)second->row->scope - (int)first->row->scope;
    if (a->percent != b->percent)
        return fabs(a->percent) > fabs(b->percent) ? -1 : 1;
    int order = first->row->rank - second->row->rank;
    if (order == 0)
        order = case_order(first->info, second->info);
    return order ? order : first->row->peer - second->row->peer;
}

/* A stage that is newer than the baseline has nothing to be held against, and that is no mistake.
 * Neither has the memory test.
 */
static bool baseline_could_have(const struct run *baseline, const struct case_info *info)
{
    return !case_is_memtest(info) &&
           (baseline->stage_count == 0 || run_stage(baseline, info->stage));
}

static status check_applied(const struct comparison *comparison, struct error *err)
{
    enum {
        UNMEASURED,
        MEASURED,
        HELD
    } *ranks = heap_array((size_t)comparison->after->rank_count, sizeof *ranks);
    const struct run *run = comparison->after;
    bool applies = false;
    bool could_apply = run->result_count == 0;
    FOR_EACH (const struct result, result, run->results, run->result_count) {
        const bool counts = baseline_could_have(comparison->before, &result->info);
        could_apply |= counts;
        applies |= row_details(result->rows)->baseline_seconds > 0;
        FOR_EACH_RANK_ROW (row, result) {
            const struct row_ref ref = {run, &result->info, row};
            const bool is_due = counts && result->info.subject == SUBJECT_DEVICE &&
                                row_has_valid_time(row) && can_be_held(&ref, false);
            const bool is_held = row_details(row)->baseline_seconds > 0;
            applies |= is_held;
            ranks[row->rank] = MAX(ranks[row->rank], is_held  ? HELD
                                                     : is_due ? MEASURED
                                                              : UNMEASURED);
        }
    }
    int rank = 0;
    while (rank < run->rank_count && ranks[rank] != MEASURED)
        rank++;
    free(ranks);
    if (could_apply && !applies)
        return explain_difference(comparison->before, run, err);
    return rank < run->rank_count ? fail(err, STATUS_USAGE, "it has no device like that of %s",
                                         describe_rank(run, rank).text)
                                  : STATUS_OK;
}

struct comparison baseline_apply(struct run *run, const struct run *baseline,
                                 const struct policy *policy)
{
    parts_link(run);
    FOR_EACH (struct result, result, run->results, run->result_count)
        FOR_EACH (struct row, row, result->rows, result->row_count)
            set_baseline(row, 0, 0, false);
    struct comparison comparison = {baseline, run, is_same_job(baseline, run)};
    int *matches = parts_match(&run->parts, &baseline->parts);
    const struct entries before = list_rows(&comparison, baseline, NULL);
    const struct entries after = list_rows(&comparison, run, matches);
    match_rows(&comparison, before, after, policy);
    hold_against_others(keep_comparable(before, true), keep_comparable(after, false));
    qsort(comparison.matches, comparison.match_count, sizeof *comparison.matches,
          most_notable_first);
    free(before.list);
    free(after.list);
    free(matches);

    record_absent_gpus(run, baseline);
    struct error refusal;
    TEXT_SET(run->baseline_refusal, "%s",
             check_applied(&comparison, &refusal) ? refusal.message : "");
    return comparison;
}
