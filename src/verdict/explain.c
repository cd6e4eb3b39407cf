/* --explain: each part's value, its limit, and where that limit comes from. */
#include "util/heap.h"
#include "verdict/faults.h"

#include <inttypes.h>

static void add(const struct judge *judge, struct explanation line)
{
    *HEAP_ADD(judge->run->explanations, judge->run->explanation_count) = line;
}

static const char *describe_source(const struct judge *judge, const struct limit *limit)
{
    if (!limit)
        return "built in";
    const bool is_rate = limit->kind == LIMIT_FLOOR;
    const struct phrase value =
        is_rate ? describe_rate(limit->value, judge->policy->unit) : phrase("%g", limit->value);
    return intern(limit->source[0] ? "%s, %s: %s%s%s" : "%s--%s %s%s%s", limit->source,
                  limit_names[limit->kind], limit->cases, limit->cases[0] ? "=" : "", value.text);
}

static const char *name_part(const struct judge *judge, const struct row *row)
{
    const struct parts *parts = &judge->run->parts;
    if (row->other_part == NO_PART)
        return intern("%s", describe_part(parts, row->part).text);
    return intern("%s to %s", describe_part(parts, row->part).text,
                  describe_part(parts, row->other_part).text);
}

static void explain_bound(const struct judge *judge, const struct observation *seen, bool of_best,
                          struct bound bound, const char *reference)
{
    const enum unit unit = judge->policy->unit;
    const double speed =
        speed_at(seen, of_best ? seen->row->seconds.best : seen->row->seconds.median);
    if (bound.value > 0)
        add(judge, (struct explanation){
                       name_part(judge, seen->row),
                       intern("%s, %s", seen->result->info.name, of_best ? "best" : "median"),
                       intern("%s", describe_speed(seen, speed, unit).text),
                       intern("%s", describe_speed(seen, bound.value, unit).text),
                       intern("%s: %s", describe_source(judge, bound.limit), reference),
                       speed >= bound.value});
}

static void explain_row(const struct judge *judge, const struct observation *seen)
{
    const enum unit unit = judge->policy->unit;
    const struct row *row = seen->row;
    const struct limits limits = grade_limits(judge, seen);
    const double earlier = speed_at(seen, row_details(row)->baseline_seconds);
    const size_t before = judge->run->explanation_count;
    explain_bound(judge, seen, true, limits.floor,
                  limits.floor.limit
                      ? "the floor"
                      : intern("the floor for %s", device_info_of(judge, seen->from)->device_name));
    explain_bound(judge, seen, false, limits.group,
                  limits.is_by_best ? "half of the best in its comparison group"
                                    : intern("%.3g%% of its comparison group's %s",
                                             100 * limits.group.value / seen->typical,
                                             describe_speed(seen, seen->typical, unit).text));
    explain_bound(judge, seen, false, limits.baseline,
                  intern("%.3g%% of %s %s in the baseline %s",
                         100 * limits.baseline.value / earlier,
                         row->baseline_is_of_others ? "like parts'" : "its own",
                         describe_speed(seen, earlier, unit).text, judge->run->baseline));
    if (judge->run->explanation_count == before)
        add(judge,
            (struct explanation){
                name_part(judge, row), intern("%s, median", seen->result->info.name),
                intern("%s", describe_speed(seen, speed_at(seen, row->seconds.median), unit).text),
                "none", "no limit applies", true});
}

void explain_count(const struct judge *judge, int part, const char *what, uint64_t value,
                   const char *relation, uint64_t bound, const struct limit *limit)
{
    if (judge->explains)
        add(judge,
            (struct explanation){intern("%s", describe_part(&judge->run->parts, part).text), what,
                                 intern("%" PRIu64, value), intern("%s %" PRIu64, relation, bound),
                                 describe_source(judge, limit),
                                 text_is(relation, AT_MOST) ? value <= bound : value >= bound});
}

void explain_speeds(const struct judge *judge)
{
    FOR_EACH (const struct observation, seen, judge->observations, judge->observation_count) {
        const uint64_t wrong_values = row_details(seen->row)->wrong_values;
        if (seen->grade == GRADE_WRONG)
            explain_count(judge, seen->row->part,
                          intern("%s, wrong values", seen->result->info.name),
                          wrong_values ? wrong_values : 1, AT_MOST, 0, NULL);
        else if (seen->row->seconds.best > 0 && result_is_largest(judge->run, seen->result))
            explain_row(judge, seen);
    }
}
