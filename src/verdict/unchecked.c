/* Says what a verdict could not judge, so that its silence isn't taken for a pass. */
#include "result/runtime_error.h"
#include "util/heap.h"
#include "verdict/expectations.h"
#include "verdict/judge.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void unchecked_add(struct run *run, const char *format, ...)
{
    struct error sentence;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence.message, sizeof sentence.message, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < run->unchecked.count; i++)
        if (text_is(run->unchecked.text[i], sentence.message))
            return;
    lines_add(&run->unchecked, "%s", sentence.message);
}

static void describe_uncompared(const struct judge *judge)
{
    struct run *run = judge->run;
    struct {
        bool measured, compared;
    } *ranks = heap_array((size_t)run->rank_count, sizeof *ranks);
    for (size_t i = 0; i < judge->observation_count; i++) {
        const struct row *row = judge->observations[i].row;
        ranks[row->rank].measured |= row->status == ROW_OK;
        ranks[row->rank].compared |= row->group_seconds > 0;
        if (row->peer != NO_RANK)
            ranks[row->peer].compared |= row->group_seconds > 0;
    }
    int compared = 0;
    int left_out = 0;
    int first_left_out = 0;
    for (int rank = 0; rank < run->rank_count; rank++) {
        compared += ranks[rank].compared;
        if (ranks[rank].measured && !ranks[rank].compared && left_out++ == 0)
            first_left_out = rank;
    }
    free(ranks);

    if (policy_find(judge->policy, LIMIT_DEVIATION) && compared == 0)
        unchecked_add(run, "%s", NOTHING_TO_COMPARE);
    else if (policy_find(judge->policy, LIMIT_DEVIATION) && left_out > 0)
        unchecked_add(
            run,
            "--max-deviation left out %s with no other device of the same model, such as %s. "
            "Use --min-bandwidth too",
            format_count(left_out, "rank").text, describe_rank(run, first_left_out).text);
}

static bool is_skipped_under_a_floor(const struct judge *judge, const struct observation *seen)
{
    FOR_EACH (const struct limit, limit, judge->policy->limits, judge->policy->count)
        if (!row_is_measured(seen->row) && limit->kind == LIMIT_FLOOR &&
            limit_applies(limit, &seen->result->info) &&
            limit_holds_for(limit, device_info_of(judge, seen->from)))
            return true;
    return false;
}

static bool lacks_a_peak(const struct judge *judge, const struct observation *seen)
{
    return general_limit(judge->policy, LIMIT_PERCENT_OF_PEAK, device_info_of(judge, seen->from),
                         &seen->result->info) &&
           row_rate(seen->row) > 0 && seen->row->peak_bytes_per_second <= 0;
}

/* The run's first observation that passes the test, or NULL. */
static const struct observation *first_match(const struct judge *judge,
                                             bool (*test)(const struct judge *,
                                                          const struct observation *))
{
    const struct observation *first = NULL;
    for (const struct observation *seen = judge->observations;
         seen < judge->observations + judge->observation_count; seen++)
        if ((!first || seen->result < first->result) && test(judge, seen))
            first = seen;
    return first;
}

static void describe_unread_signals(const struct judge *judge)
{
    const struct rank_info *first = NULL;
    int count = 0;
    for (size_t i = 0; i < judge->device_count; i++) {
        const struct rank_info *info = judge->devices[i].info;
        if (judge->devices[i].number == (int)i && info->state == DEVICE_WORKS &&
            info->health.unread && count++ == 0)
            first = info;
    }
    if (first)
        unchecked_add(
            judge->run,
            "health was not checked in full on %s. On %s, device %s, these could not be read: %s",
            format_count(count, "device").text, first->host, describe_device(first).text,
            format_names(signal_names, first->health.unread).text);
}

/* One case with a floor is enough for a device. Returns whether any device has none. */
static bool describe_missing_floors(const struct judge *judge, const char *stage)
{
    struct run *run = judge->run;
    const struct observation **bare = heap_array((size_t)run->rank_count, sizeof(void *));
    bool *has_floor = heap_array((size_t)run->rank_count, sizeof *has_floor);
    for (const struct observation *seen = judge->observations;
         seen < judge->observations + judge->observation_count; seen++)
        if (text_is(seen->result->info.stage, stage) && row_rate(seen->row) > 0) {
            bare[seen->row->rank] = seen;
            has_floor[seen->row->rank] |= seen->row->floor_bytes_per_second > 0;
        }
    const struct observation *first = NULL;
    int count = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        if (bare[rank] && !has_floor[rank] && count++ == 0)
            first = bare[rank];
    free(has_floor);
    free(bare);
    if (!first)
        return false;

    const struct rank_info *device = &run->ranks[first->row->rank];
    const char *reason = why_no_floor(device, &first->result->info);
    unchecked_add(
        run, "%s%s on %s%s has no floor, as %s, %s. Give one with --min-bandwidth",
        text_is(stage, HOST_LINK_STAGE) ? "the host link of " : "", device->device_name,
        device->host,
        count > 1 ? phrase(" (and %s)", format_count(count - 1, "other device").text).text : "",
        reason ? reason : "none is known for this model",
        first->typical > 0 ? "so it was only compared with other devices of its model"
                           : "and there was no other device of its model to compare it with");
    return true;
}

static void describe_gpus_without_ranks(const struct judge *judge)
{
    for (int rank = 0; rank < judge->run->rank_count; rank++) {
        const struct device_entry *node = &judge->devices[rank];
        if (node->info->node != rank || node->info->node_devices <= node->node_ranks)
            continue;
        unchecked_add(
            judge->run,
            "%s has %s and only %s, so the other GPUs were not checked. Start one rank for "
            "each GPU",
            node->info->host, format_count(node->info->node_devices, "GPU").text,
            format_count(node->node_ranks, "rank").text);
        return;
    }
}

static bool is_excused(const struct judge *judge, const struct observation *seen)
{
    return seen->excused;
}

static bool has_idle_multiprocessors(const struct judge *judge, const struct observation *seen)
{
    return row_details(seen->row)->idle_multiprocessors > 0;
}

static struct error describe_gap(const struct judge *judge, const struct event *event)
{
    struct error text = describe_event(judge, event);
    if (event->kind == EVENT_CRASH)
        TEXT_APPEND(
            text.message, ". ",
            "No like part has passed that stage without a crash, so the software may be at fault");
    else if (event->kind == EVENT_HANG)
        TEXT_APPEND(text.message, ". ", UNTRIED_KERNEL);
    return text;
}

/* Empty if this build could run on every device. */
static struct error describe_unfit_build(const struct judge *judge)
{
    struct error text = {""};
    int others = -1;
    FOR_EACH (const struct device_entry, entry, judge->devices, judge->device_count) {
        const struct rank_info *info = entry->info;
        const struct runtime_error *error =
            info->state == DEVICE_LEFT_OUT ? runtime_error_in(info->failure) : NULL;
        if (error && entry->number == entry - judge->devices && others++ < 0)
            error_set(&text, "this build cannot run on %s: %s. %.*s", info->host, info->failure,
                      (int)strlen(error->action) - 1, error->action);
    }
    if (others > 0)
        TEXT_APPEND(text.message, ". ", "It also left out %s",
                    format_count(others, "other GPU").text);
    return text;
}

/* One job measures all its devices or none, but a fleet's runs may have left out any stage. NO_RANK
 * if there is none. */
static int rank_that_no_floor_met(const struct judge *judge)
{
    const struct run *run = judge->run;
    if (!policy_find(judge->policy, LIMIT_FLOOR) &&
        !policy_find(judge->policy, LIMIT_PERCENT_OF_PEAK))
        return NO_RANK;
    bool *has_rate = heap_array((size_t)run->rank_count, sizeof *has_rate);
    FOR_EACH (const struct observation, seen, judge->observations, judge->observation_count)
        has_rate[seen->row->rank] |= row_rate(seen->row) > 0;
    int rank = run->rank_count;
    while (rank-- > 0 && (has_rate[rank] || !run->ranks[rank].origin))
        ;
    free(has_rate);
    return rank;
}

struct error unchecked_first_gap(const struct judge *judge)
{
    const struct run *run = judge->run;
    struct error text = describe_unfit_build(judge);
    FOR_EACH (const struct stage_record, stage, run->stages, run->stage_count)
        if (stage->state == STAGE_FAILED && !run->cut_short && !text.message[0])
            error_set(&text, "the stage %s could not run: %s", stage->name, stage->reason);
    FOR_EACH (const struct event, event, run->events, run->event_count)
        if (!text.message[0] && event_blames_nobody(judge, event))
            text = describe_gap(judge, event);
    for (int rank = 0; rank < run->rank_count && !text.message[0]; rank++)
        if (run->ranks[rank].state == DEVICE_BROKEN &&
            untried_excuses(judge, rank, run->ranks[rank].failed_in.stage))
            error_set(&text, "%s: %s. %s", describe_rank(run, rank).text, run->ranks[rank].failure,
                      UNTRIED_KERNEL);
    const int rank = text.message[0] ? NO_RANK : rank_that_no_floor_met(judge);
    if (rank != NO_RANK)
        error_set(&text, "no run has measured a rate of %s, so it cannot be held against the floor",
                  describe_rank(run, rank).text);
    return text;
}

struct error unchecked_baseline(const struct run *run)
{
    struct error text;
    error_set(&text, "--baseline can't be compared with this run: %s", run->baseline_refusal);
    return text;
}

const struct stage_record *unchecked_named_stage(const struct run *run)
{
    FOR_EACH (const struct stage_record, stage, run->stages, run->stage_count)
        if (stage->is_named && stage->state == STAGE_SKIPPED && !run->cut_short)
            return stage;
    return NULL;
}

static void describe_gaps(const struct judge *judge)
{
    enum { MOST_NAMED = 8 };
    struct run *run = judge->run;
    const struct error unfit = describe_unfit_build(judge);
    if (unfit.message[0])
        unchecked_add(run, "%s", unfit.message);
    FOR_EACH (const struct stage_record, stage, run->stages, run->stage_count)
        if (stage->is_named && stage->state == STAGE_SKIPPED && !run->cut_short)
            unchecked_add(run, "the stage %s did not run: %s", stage->name, stage->reason);
    FOR_EACH (const struct stage_record, stage, run->stages, run->stage_count)
        if (stage->state == STAGE_FAILED && !run->cut_short)
            unchecked_add(run, "the stage %s could not run: %s", stage->name, stage->reason);
    int count = 0;
    FOR_EACH (const struct event, event, run->events, run->event_count)
        if (count <= MOST_NAMED && event_blames_nobody(judge, event) && count++ < MOST_NAMED)
            unchecked_add(run, "%s", describe_gap(judge, event).message);
    if (count > MOST_NAMED)
        unchecked_add(run,
                      "further work was lost in the same way. The JSON lists it in run.events");
}

/* A stage that has no row in the baseline is judged all the same, by its floors and groups. */
static void describe_stages_without_baseline(const struct judge *judge)
{
    struct run *run = judge->run;
    struct phrase names = {""};
    FOR_EACH (const struct stage_record, stage, run->stages, run->stage_count) {
        bool measured = false;
        bool held = false;
        FOR_EACH (const struct result, result, run->results, run->result_count)
            for (size_t i = 0;
                 i < result->row_count && !held && text_is(result->info.stage, stage->name); i++) {
                measured |= result->rows[i].status == ROW_OK && !case_is_memtest(&result->info);
                held |= row_details(&result->rows[i])->baseline_seconds > 0;
            }
        if (measured && !held)
            TEXT_APPEND(names.text, ", ", "%s", stage->name);
    }
    if (names.text[0])
        unchecked_add(run, "the baseline has nothing like what these stages measured: %s",
                      names.text);
}

static bool is_network_rate(const struct judge *judge, const struct observation *seen)
{
    return seen->result->info.tests_network && seen->result->info.metric == METRIC_RATE &&
           row_is_measured(seen->row);
}

static bool is_network_rate_with_floor(const struct judge *judge, const struct observation *seen)
{
    return is_network_rate(judge, seen) &&
           (seen->row->floor_bytes_per_second > 0 || row_details(seen->row)->baseline_seconds > 0);
}

static void describe_unmeasured_memory(struct run *run)
{
    const struct stage_record *stage = run_stage(run, HOST_MEMORY_STAGE);
    FOR_EACH (const struct part, part, run->parts.list, run->parts.count)
        if (stage && stage->state == STAGE_DONE && part->kind == PART_MEMORY &&
            part->unmeasured >> (stage - run->stages) & 1) {
            unchecked_add(
                run,
                "the stage %s left out some memory, such as %s. If no thread ran there, use "
                "--bind spread, without OMP_NUM_THREADS",
                stage->name, describe_part(&run->parts, (int)(part - run->parts.list)).text);
            return;
        }
}

static void describe_unchecked_stages(const struct judge *judge)
{
    struct run *run = judge->run;
    const struct observation *seen = first_match(judge, is_excused);
    if (seen)
        unchecked_add(
            run, "%s was slow on %s, but %s", seen->result->info.name,
            run->ranks[seen->row->rank].host,
            is_under_quota(judge, seen)
                ? "its cgroup's quota gave the threads too little CPU time. Measure it again "
                  "without a quota"
                : "other processes used that node's CPUs. Measure it again when it is idle");
    if ((seen = first_match(judge, has_idle_multiprocessors)))
        unchecked_add(
            run, "%s of %s got no matrices to multiply",
            format_count(row_details(seen->row)->idle_multiprocessors, "multiprocessor").text,
            describe_part(&run->parts, seen->row->part).text);
    describe_unmeasured_memory(run);
    describe_gpus_without_ranks(judge);
    if (!describe_missing_floors(judge, MEMORY_STAGE))
        describe_missing_floors(judge, HOST_LINK_STAGE);
    if (first_match(judge, is_network_rate) && !first_match(judge, is_network_rate_with_floor))
        unchecked_add(run,
                      "the network has no floor, so its links were only compared with each other. "
                      "Give one with --min-bandwidth network/bandwidth=RATE");
    if (run->baseline[0] && !run->baseline_refusal[0])
        describe_stages_without_baseline(judge);
}

/* It may be meant for another level, but its name may also be mistyped. */
static void describe_idle_floors(struct run *run)
{
    FOR_EACH (const struct limit, limit, run->policy.limits, run->policy.count)
        if (limit->kind == LIMIT_FLOOR && limit->source[0] && limit->cases[0] &&
            run->stage_count > 0 && !run->cut_short && !limit_has_a_rate(limit, run))
            unchecked_add(run, "%s: no rate of %s was measured", describe_limit(limit).text,
                          limit->cases);
}

void unchecked_describe(const struct judge *judge)
{
    struct run *run = judge->run;
    describe_gaps(judge);
    if (run->baseline_refusal[0])
        unchecked_add(run, "%s", unchecked_baseline(run).message);
    describe_uncompared(judge);
    describe_idle_floors(run);
    const struct observation *seen = first_match(judge, is_skipped_under_a_floor);
    if (seen)
        unchecked_add(run, "--min-bandwidth left out what was skipped, such as %s on %s: %s",
                      seen->result->info.name, run->ranks[seen->row->rank].host, seen->row->note);
    if ((seen = first_match(judge, lacks_a_peak)))
        unchecked_add(
            run,
            "--min-percent-of-peak left out what has no known peak, such as %s on %s. Use "
            "--min-bandwidth too",
            seen->result->info.name, run->ranks[seen->row->rank].host);
    if (judge->policy->built_in)
        describe_unchecked_stages(judge);
    if (judges_stage(judge, HEALTH_STAGE))
        describe_unread_signals(judge);
}
