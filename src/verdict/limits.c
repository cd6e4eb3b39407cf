#include "verdict/limits.h"

#include "util/heap.h"
#include "verdict/expectations.h"

#include <math.h>
#include <stdlib.h>

/* By how much healthy hardware of one kind differs. */
static const double GPU_MEMORY_SPREAD = 0.05;
static const double CPU_SPREAD = 0.10;
/* A card that has lost a tenth must fail on all its links, which differ by about 1%. If only some
 * failed, they would be blamed in its place. */
static const double GPU_LINK_SPREAD = 0.09;
/* A gap may be noise up to this many times the step from the best iteration to the median. */
static const double NOISE_FACTOR = 3;
/* Fewer iterations on CPUs, which other work disturbs, don't show how much they scatter. */
enum { LEAST_CPU_ITERATIONS = 6 };
/* Latencies jitter, so one must be three times the usual to count, whatever the rounding. */
static const double LATENCY_SHARE = (1 + 1e-6) / 3;
/* At its power cap, a chip's rate of operations depends on its silicon and its temperature. So the
 * first share only warns, and no option raises the second. Scatter widens neither: a best iteration
 * is merely the one before the cap took hold. */
static const double FLOPS_HINT_SHARE = 0.9, FLOPS_SHARE = 0.75;

bool limit_applies(const struct limit *limit, const struct case_info *info)
{
    if (info->metric != METRIC_RATE || limit->cases[0])
        return info->metric == METRIC_RATE && limit_covers(limit, info->name);
    if (info->stage[0])
        return text_is(info->stage, MEMORY_STAGE);
    return !limit->source[0] || case_is_of_memory(info);
}

/* Of the floors that were given together, in one rule or on one command line, the highest holds. */
static struct bound given_floor(const struct policy *policy, const struct rank_info *device,
                                const struct case_info *info)
{
    struct bound highest = {0};
    for (size_t i = policy->count; i-- > 0;) {
        const struct limit *limit = &policy->limits[i];
        const struct limit *later = highest.limit;
        if (later && (later->rule != limit->rule || later->origin != limit->origin ||
                      !later->source[0] != !limit->source[0]))
            break;
        if (limit->kind == LIMIT_FLOOR && limit->value >= highest.value &&
            limit_applies(limit, info) && limit_holds_for(limit, device))
            highest = (struct bound){limit->value, limit};
    }
    return highest;
}

const struct limit *general_limit(const struct policy *policy, enum limit_kind kind,
                                  const struct rank_info *device, const struct case_info *info)
{
    const struct limit *limit = policy_for(policy, kind, device);
    return limit && limit_applies(limit, info) ? limit : NULL;
}

struct bound floor_of(const struct policy *policy, const struct rank_info *device,
                      const struct case_info *info, const struct row *row)
{
    if (info->metric != METRIC_RATE)
        return (struct bound){0};
    struct bound highest = given_floor(policy, device, info);
    const struct limit *percent = general_limit(policy, LIMIT_PERCENT_OF_PEAK, device, info);
    if (percent && row->peak_bytes_per_second * percent->value / 100 >= highest.value)
        highest = (struct bound){row->peak_bytes_per_second * percent->value / 100, percent};
    return highest.value == 0 && policy->built_in
               ? (struct bound){expected_floor(device, info, row),
                                .only_warns = floors_are_untried(device)}
               : highest;
}

static double at_most_for_times(const struct case_info *info, double share)
{
    return info->metric == METRIC_TIME ? fmin(share, LATENCY_SHARE) : share;
}

double noise_share(const struct rank_info *device, const struct case_info *info, double scatter)
{
    if (info->metric == METRIC_FLOPS)
        return FLOPS_HINT_SHARE;
    const bool on_cpus = device->threads > 0 || info->subject == SUBJECT_NUMA_PAIR;
    /* A check cuts a slow case short, and must still find the part that slowed it. */
    if (on_cpus && info->iterations < LEAST_CPU_ITERATIONS)
        return at_most_for_times(info, info->stage[0] ? 0.5 : 0);
    const double gpu_spread = case_is_of_memory(info) ? GPU_MEMORY_SPREAD : GPU_LINK_SPREAD;
    const double spread = on_cpus ? CPU_SPREAD : gpu_spread;
    return at_most_for_times(info, fmin(1 - spread, pow(1 - scatter, NOISE_FACTOR)));
}

static struct bound at_most_for_flops(const struct case_info *info, struct bound share)
{
    return info->metric == METRIC_FLOPS && share.value > FLOPS_SHARE ? (struct bound){FLOPS_SHARE}
                                                                     : share;
}

struct bound group_share(const struct policy *policy, const struct rank_info *device,
                         const struct case_info *info, double scatter)
{
    const struct limit *deviation = policy_for(policy, LIMIT_DEVIATION, device);
    if (deviation)
        return at_most_for_flops(
            info, (struct bound){at_most_for_times(info, 1 - deviation->value / 100), deviation});
    return at_most_for_flops(
        info, (struct bound){policy->built_in ? noise_share(device, info, scatter) : 0});
}

struct bound baseline_share(const struct policy *policy, const struct rank_info *device,
                            const struct case_info *info, const struct row *row)
{
    const struct limit *tolerance = policy_for(policy, LIMIT_TOLERANCE, device);
    if (tolerance)
        return at_most_for_flops(info, (struct bound){1 - tolerance->value / 100, tolerance});
    const double best = row_details(row)->baseline_best_seconds;
    const double median = row_details(row)->baseline_seconds;
    const double scatter = median > 0 ? 1 - best / median : 0;
    const struct bound share = group_share(policy, device, info, scatter);
    return share.limit
               ? share
               : at_most_for_flops(info, (struct bound){noise_share(device, info, scatter)});
}

static void state_peak_of_result(const struct policy *policy, struct run *run,
                                 struct result *result)
{
    /* The job's first, then each node's by its lowest rank. */
    struct members {
        double peak, bytes;
    } *totals = heap_array(1 + (size_t)run->rank_count, sizeof *totals);
    const size_t first = result_first_rank_row(result);
    for (struct row *row = &result->rows[first]; row < result->rows + result->row_count; row++) {
        struct rank_info *rank = &run->ranks[row->rank];
        const struct limit *given = general_limit(policy, LIMIT_PEAK, rank, &result->info);
        const double peak = row->peak_bytes_per_second =
            given ? given->value : row->peak_bytes_per_second;
        /* Elsewhere it is the peak of a link, not of the device's memory. */
        if (given && result->info.arrays > 0)
            rank->peak_bytes_per_second = peak;
        struct members *const of[] = {&totals[0], &totals[1 + rank->node]};
        for (size_t i = 0; i < COUNT_OF(of) && row->status != ROW_SKIPPED; i++) {
            of[i]->peak += peak / rank->device_ranks; /* a shared device counts once */
            of[i]->bytes += row->bytes;
        }
    }
    /* Where ranks ran one at a time, a total has the bytes of only some, and so their peak. */
    for (struct row *total = result->rows; total < result->rows + first; total++) {
        const struct members of = totals[1 + total->rank];
        total->peak_bytes_per_second = of.bytes > 0 ? of.peak * total->bytes / of.bytes : 0;
    }
    free(totals);
}

void limits_state_peak(const struct policy *policy, struct run *run)
{
    const struct limit *any = policy_for(policy, LIMIT_PEAK, NULL);
    FOR_EACH (struct result, result, run->results, run->result_count)
        if (any && limit_applies(any, &result->info))
            state_peak_of_result(policy, run, result);
}

/* NO_RANK if every rank that needs a peak has a rate with a known one. */
static int rank_without_peak(const struct policy *policy, const struct run *run)
{
    enum knowledge {
        NO_RATE,
        RATE,
        RATE_AND_PEAK
    } *known = heap_array((size_t)run->rank_count, sizeof *known);
    for (size_t r = 0; r < run->result_count; r++) {
        const struct result *result = &run->results[r];
        for (size_t i = result_first_rank_row(result); i < result->row_count; i++) {
            const struct row *row = &result->rows[i];
            if (row->status != ROW_SKIPPED && known[row->rank] != RATE_AND_PEAK &&
                general_limit(policy, LIMIT_PERCENT_OF_PEAK, &run->ranks[row->rank], &result->info))
                known[row->rank] = row_percent_of_peak(row) > 0 ? RATE_AND_PEAK : RATE;
        }
    }
    int rank = 0;
    while (rank < run->rank_count && known[rank] != RATE)
        rank++;
    free(known);
    return rank < run->rank_count ? rank : NO_RANK;
}

bool limit_has_a_rate(const struct limit *limit, const struct run *run)
{
    FOR_EACH (const struct result, result, run->results, run->result_count)
        if (limit_applies(limit, &result->info) && row_is_measured(result->rows) &&
            result_is_largest(run, result))
            return true;
    return false;
}

/* By its group, its floor or its baseline. */
static bool has_judged_any_speed(const struct run *run)
{
    FOR_EACH (const struct result, result, run->results, run->result_count)
        FOR_EACH (const struct row, row, result->rows, result->row_count)
            if (row->group_seconds > 0 || row->floor_bytes_per_second > 0 ||
                row_details(row)->baseline_seconds > 0)
                return true;
    return false;
}

status limits_check_applied(const struct policy *policy, const struct run *run, struct error *err)
{
    FOR_EACH (const struct limit, limit, policy->limits, policy->count)
        if ((limit->kind == LIMIT_FLOOR || limit->kind == LIMIT_PERCENT_OF_PEAK) &&
            limit_is_asked(limit) && !limit_has_a_rate(limit, run))
            return fail(err, STATUS_USAGE, "--%s: no rate%s%s was measured",
                        limit_names[limit->kind], limit->cases[0] ? " of " : "", limit->cases);
    FOR_EACH (const int, host, run->parts.hosts,
              policy_find(policy, LIMIT_PORTS) ? run->parts.host_count : 0) {
        const struct part *part = &run->parts.list[*host];
        if (fact_named(facts_of(run->facts, part->device, OF_HOST), FACT_PORTS)->value == NOT_READ)
            return fail(err, STATUS_USAGE, "--expect-ports: the ports of %s were not read",
                        part->name);
    }
    const int rank = rank_without_peak(policy, run);
    if (rank != NO_RANK)
        return fail(
            err, STATUS_USAGE, "%s: no peak is known for %s. Add --peak",
            describe_limit(policy_for(policy, LIMIT_PERCENT_OF_PEAK, &run->ranks[rank])).text,
            describe_rank(run, rank).text);
    if (policy_find(policy, LIMIT_DEVIATION) && !has_judged_any_speed(run))
        return fail(err, STATUS_USAGE, "%s", NOTHING_TO_COMPARE);
    return STATUS_OK;
}
