/* Holds each row against its floor, its comparison group and its baseline. */
#include "util/heap.h"
#include "verdict/faults.h"

#include <math.h>
#include <stdlib.h>

static const double MARGIN_OVER_FLOOR = 1.03;
/* If most of a group is slow, so is its median. But no healthy GPU has twice the rate of another.
 */
static const double LEAST_SHARE_OF_BEST = 0.5;

static void fall_short(struct observation *seen, enum grade grade, enum standard standard,
                       double speed, double required)
{
    seen->grade = grade;
    seen->standard = standard;
    seen->speed = speed;
    seen->required = required;
}

static struct bound share_of(struct bound share, double speed)
{
    return (struct bound){share.value * speed, share.limit};
}

struct limits grade_limits(const struct judge *judge, const struct observation *seen)
{
    const struct policy *policy = judge->policy;
    const struct case_info *info = &seen->result->info;
    const struct rank_info *device = device_info_of(judge, seen->from);
    const struct row *row = seen->row;
    const double typical = speed_at(seen, row->group_seconds);
    struct limits limits = {
        floor_of(policy, device, info, row),
        share_of(group_share(policy, device, info, seen->group_scatter), typical),
        share_of(baseline_share(policy, device, info, row),
                 speed_at(seen, row_details(row)->baseline_seconds)),
        noise_share(device, info, seen->group_scatter) * typical};
    if (typical == 0 || device->threads > 0 || !case_is_of_memory(info) ||
        info->metric != METRIC_RATE)
        return limits;
    const double by_best = LEAST_SHARE_OF_BEST * typical / seen->share_of_best;
    limits.hint = fmax(limits.hint, by_best);
    limits.is_by_best =
        limits.group.value >= LEAST_SHARE_OF_BEST * typical && by_best > limits.group.value;
    if (limits.is_by_best)
        limits.group = (struct bound){by_best};
    return limits;
}

static double failing_floor(struct limits limits)
{
    return limits.floor.only_warns ? 0 : limits.floor.value;
}

double limits_required(struct limits limits)
{
    return fmax(failing_floor(limits), fmax(limits.group.value, limits.baseline.value));
}

/* Slow iterations are few, so the best and the median both hide them. A stretch of a long run falls
 * short if it misses a limit, and is also well under the device's own best stretch. */
static void grade_stretches(struct observation *seen, struct limits limits)
{
    const double best = speed_at(seen, row_details(seen->row)->sustained.best_seconds);
    const double worst = speed_at(seen, row_details(seen->row)->sustained.worst_seconds);
    const double required = fmax(failing_floor(limits), limits.group.value);
    /* One that is too slow even in its best stretch is simply slow. */
    if (!(worst < SLOW_STRETCH * best) || (seen->grade == GRADE_SLOW && best < required))
        return;
    if (worst < required)
        fall_short(seen, GRADE_SLOW, required == limits.floor.value ? BY_FLOOR : BY_GROUP, worst,
                   required);
    else if (worst < limits.hint && seen->grade < GRADE_SLOW)
        fall_short(seen, GRADE_LAGGING, BY_GROUP, worst, limits.hint);
    else
        return;
    seen->late = true;
}

/* A floor is held against the best iteration, which is the headline. Groups are compared by their
 * medians, in which one lucky iteration hides nothing. */
static void grade_speed(struct observation *seen, struct limits limits)
{
    const double best = speed_at(seen, seen->row->seconds.best);
    const double floor = seen->row->floor_bytes_per_second = limits.floor.value;
    const double halfway = (seen->typical + fmax(limits.group.value, limits.hint)) / 2;
    const enum standard by_group = limits.hint > seen->typical ? BY_BEST : BY_GROUP;
    seen->has_limit_of_user =
        (floor > 0 && limits.floor.limit) || (limits.group.value > 0 && limits.group.limit);
    if (best < failing_floor(limits))
        fall_short(seen, GRADE_SLOW, BY_FLOOR, best, floor);
    else if (seen->speed < limits.group.value)
        fall_short(seen, GRADE_SLOW, by_group, seen->speed, limits.group.value);
    else if (seen->speed < limits.hint)
        fall_short(seen, GRADE_LAGGING, by_group, seen->speed, limits.hint);
    else if (best < floor)
        fall_short(seen, GRADE_LAGGING, BY_FLOOR, best, floor);
    else
        seen->grade =
            seen->speed < halfway || best < MARGIN_OVER_FLOOR * floor ? GRADE_MARGINAL : GRADE_GOOD;
    grade_stretches(seen, limits);
}

/* A row that is skipped for a part that has failed says nothing new. */
static bool has_failed_end(const struct judge *judge, const struct observation *seen)
{
    const struct run *run = judge->run;
    const struct row *row = seen->row;
    bool failed = run->ranks[row->rank].state != DEVICE_WORKS &&
                  seen->result->info.subject != SUBJECT_DEVICE_PAIR;
    for (int end = 0; end <= is_link(seen); end++)
        failed |= device_info_of(judge, end ? seen->to : seen->from)->state != DEVICE_WORKS;
    FOR_EACH (const struct event, event, run->events, run->event_count)
        failed |=
            event->rank != NO_RANK && run->ranks[event->rank].node == run->ranks[row->rank].node;
    return failed || row->link_failed || run->plan.names_devices;
}

static void grade_against_baseline(const struct judge *judge, struct observation *seen,
                                   double required)
{
    const bool is_lost = !row_is_measured(seen->row) && !has_failed_end(judge, seen);
    const double speed = speed_at(seen, seen->row->seconds.median);
    const double earlier = speed_at(seen, row_details(seen->row)->baseline_seconds);
    const struct case_info *info = &seen->result->info;
    const double hint = info->metric == METRIC_FLOPS
                            ? noise_share(device_info_of(judge, seen->from), info, 0) * earlier
                            : 0;
    const bool fails = is_lost || (speed > 0 && speed < required * (1 - 1e-12));
    if (fails || (speed > 0 && speed < hint)) {
        fall_short(seen, fails ? GRADE_SLOW : GRADE_LAGGING, BY_BASELINE, speed,
                   fails ? required : hint);
        seen->typical = earlier;
        seen->late = false;
    } else if (seen->grade == GRADE_NONE && speed > 0) {
        seen->grade = GRADE_GOOD;
    }
}

void grade_all(struct judge *judge)
{
    const struct result *result = NULL;
    bool largest = false;
    for (struct observation *seen = judge->observations;
         seen < judge->observations + judge->observation_count; seen++) {
        if (seen == judge->observations || seen->result != result)
            largest = result_is_largest(judge->run, result = seen->result);
        const struct limits limits = grade_limits(judge, seen);
        if (seen->row->status == ROW_INVALID)
            seen->grade = GRADE_WRONG;
        else if (largest && seen->row->seconds.best > 0)
            grade_speed(seen, limits);
        if (row_details(seen->row)->baseline_seconds > 0 && seen->grade < GRADE_SLOW)
            grade_against_baseline(judge, seen, limits.baseline.value);
    }
}

void grade_reconsider(struct judge *judge)
{
    for (struct observation *seen = judge->observations;
         seen < judge->observations + judge->observation_count; seen++) {
        if (seen->grade != GRADE_SLOW && seen->grade != GRADE_LAGGING)
            continue;
        const double required = fmax(seen->required, limits_required(grade_limits(judge, seen)));
        const struct attempt *again = row_retest(seen->row);
        if (again && speed_at(seen, again->median_seconds) >= required && !seen->late) {
            /* A GPU that is measured alone has the power and cooling of its node to itself. */
            seen->grade = again->alone ? GRADE_LAGGING : GRADE_MARGINAL;
        } else if ((seen->row->disturbed || is_under_quota(judge, seen)) &&
                   seen->standard != BY_FLOOR) {
            seen->grade = GRADE_NONE;
            seen->excused = true;
        }
    }
}

struct phrase describe_speed(const struct observation *seen, double speed, enum unit unit)
{
    if (seen->result->info.metric != METRIC_TIME)
        return describe_case_rate(&seen->result->info, speed, unit);
    return phrase("%s us", format_decimal(speed > 0 ? 1e6 / speed : 0, 1, 4).text);
}

struct phrase describe_shortfall(const struct observation *seen, enum unit unit)
{
    const struct phrase reached = describe_speed(seen, seen->speed, unit);
    const struct phrase required = describe_speed(seen, seen->required, unit);
    const struct phrase typical = describe_speed(seen, seen->typical, unit);
    const struct sustained *sustained = &row_details(seen->row)->sustained;

    struct phrase text;
    if (seen->late && sustained->slow_since_seconds == 0)
        text = phrase("was slow from the start, down to %s, and reached %s only at times",
                      reached.text,
                      describe_speed(seen, speed_at(seen, sustained->best_seconds), unit).text);
    else if (seen->late)
        text = phrase("fell from %s to %s, starting %.1f s into the run",
                      describe_speed(seen, speed_at(seen, sustained->best_seconds), unit).text,
                      reached.text, sustained->slow_since_seconds);
    else if (seen->standard == BY_FLOOR)
        text = phrase("reached %s", reached.text);
    else if (seen->standard == BY_BASELINE)
        text = phrase("is %.1f%% slower than %sin the earlier run, at %s against %s",
                      100 * (1 - seen->speed / seen->typical),
                      seen->row->baseline_is_of_others ? "like parts " : "", reached.text,
                      typical.text);
    else if (seen->standard == BY_BEST)
        text = phrase(
            "has under half the rate of the best in its comparison group: median %s against %s",
            reached.text, describe_speed(seen, seen->typical / seen->share_of_best, unit).text);
    else if (seen->result->info.metric == METRIC_TIME)
        text = phrase("takes %.1f times as long as its comparison group: median %s against %s",
                      seen->typical / seen->speed, reached.text, typical.text);
    else
        text = phrase("is %.1f%% under its comparison group: median %s against %s",
                      100 * (1 - seen->speed / seen->typical), reached.text, typical.text);
    if (seen->grade == GRADE_LAGGING && seen->standard == BY_FLOOR && seen->required > 0)
        TEXT_APPEND(text.text, ", ", "expected %s", required.text);
    if (seen->grade == GRADE_SLOW && seen->required > 0)
        TEXT_APPEND(text.text, ", ", "required %s", required.text);
    const struct attempt *again = row_retest(seen->row);
    if (again)
        TEXT_APPEND(text.text, "; ", "measured again%s: %s", again->alone ? " alone" : "",
                    describe_speed(seen, speed_at(seen, again->median_seconds), unit).text);
    return text;
}

struct error describe_regression(const struct observation *seen, const char *subject,
                                 enum unit unit)
{
    const char *name = seen->result->info.name;
    const struct phrase before = describe_speed(seen, seen->typical, unit);
    struct error text;
    if (seen->row->status == ROW_SKIPPED)
        error_set(&text, "%s ran at %s for %s, and is now skipped: %s", name, before.text, subject,
                  seen->row->note);
    else
        error_set(&text, "%s is %.1f%% slower for %s, at %s against %s%s", name,
                  100 * (1 - seen->speed / seen->typical), subject,
                  describe_speed(seen, seen->speed, unit).text, before.text,
                  seen->row->baseline_is_of_others ? " of like parts in the earlier run" : "");
    return text;
}

static void note_shortfall(struct row *row, const char *words)
{
    const size_t before = strlen(row->note);
    row_note(row, "%s", words);
    row->shortfall_bytes = (short)(row->shortfall_bytes + (int)(strlen(row->note) - before));
}

static void mark_total(struct row *total, const struct row *row, const char *shortfall)
{
    if (total->status != ROW_OK)
        return;
    total->status = ROW_SLOW;
    note_shortfall(total, intern("rank %d %s", row->rank, shortfall));
}

/* The node rows follow the aggregate, in the order of their lowest ranks. */
static struct row *node_row(const struct result *result, int node)
{
    size_t low = 1;
    for (size_t high = result->row_count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (result->rows[middle].scope == SCOPE_NODE && result->rows[middle].rank < node)
            low = middle + 1;
        else
            high = middle;
    }
    const bool found = low < result->row_count && result->rows[low].scope == SCOPE_NODE &&
                       result->rows[low].rank == node;
    return &result->rows[found ? low : 0];
}

void grade_mark_rows(const struct judge *judge)
{
    for (const struct observation *seen = judge->observations;
         seen < judge->observations + judge->observation_count; seen++) {
        struct row *row = seen->row;
        if ((seen->grade != GRADE_LAGGING && seen->grade != GRADE_SLOW) ||
            row->status == ROW_SKIPPED)
            continue;
        const struct phrase shortfall = describe_shortfall(seen, judge->policy->unit);
        note_shortfall(row, shortfall.text);
        const bool busy = find_device_fault(judge, seen->from, CAUSE_BUSY) ||
                          (is_link(seen) && find_device_fault(judge, seen->to, CAUSE_BUSY));
        if (busy)
            note_shortfall(row, "not judged, as another process uses the device");
        row->lagging = seen->grade == GRADE_LAGGING || busy;
        if (row->lagging)
            continue;
        row->status = ROW_SLOW;
        mark_total(&seen->result->rows[0], row, shortfall.text);
        mark_total(node_row(seen->result, judge->run->ranks[row->rank].node), row, shortfall.text);
    }
}

void grade_unmark_rows(struct run *run)
{
    FOR_EACH (struct result, result, run->results, run->result_count)
        FOR_EACH (struct row, row, result->rows, result->row_count) {
            if (row->shortfall_bytes > 0)
                row->note =
                    intern("%.*s", (int)strlen(row->note) - row->shortfall_bytes, row->note);
            row->status = row->status == ROW_SLOW ? ROW_OK : row->status;
            row->shortfall_bytes = 0;
            row->lagging = false;
            row->group_seconds = row->floor_bytes_per_second = 0;
        }
}
