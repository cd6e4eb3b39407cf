/* Gives each component that is to blame its fault: the cause, the name and the worst measurement.
 */
#include "util/heap.h"
#include "verdict/faults.h"

#include <inttypes.h>
#include <string.h>

static struct phrase switch_name(const struct judge *judge, struct component component)
{
    const char *name = device_info_of(judge, component.a)->switch_path;
    for (int depth = 0; depth < component.b; depth++)
        name = strchr(name, '.') + 1;
    return phrase("%.*s", (int)strcspn(name, "."), name);
}

/* A switch that only the measurements show is named by the hosts behind it. */
static struct phrase identify_inferred_switch(const struct judge *judge, struct fault *fault,
                                              const struct suspect *suspect)
{
    enum { MOST_NAMED = 3 };
    const struct device_entry *from = &judge->devices[suspect->worst.from];
    const int rail = from->switches[0] == suspect->component.a
                         ? from->rail
                         : judge->devices[suspect->worst.to].rail;
    struct phrase hosts = {""};
    int count = 0;
    for (int rank = 0; rank < judge->run->rank_count; rank++) {
        const struct device_entry *entry = &judge->devices[rank];
        if (entry->switches[0] != suspect->component.a || entry->rail != rail)
            continue;
        if (count++ < MOST_NAMED)
            TEXT_APPEND(hosts.text, ", ", "%s", entry->info->host);
        fault_add_ranks_of(judge, fault, (struct component){COMPONENT_DEVICE, rank});
    }
    if (count > MOST_NAMED)
        TEXT_APPEND(hosts.text, " ", "and %d more", count - MOST_NAMED);
    fault_add_evidence(fault, "these %d hosts reach each other at the usual speed", count);
    fault_add_evidence(fault, "SLURM_TOPOLOGY_ADDR does not name their switch");
    return phrase("the switch between %s and the other hosts", hosts.text);
}

static struct phrase identify_switch(const struct judge *judge, struct fault *fault,
                                     const struct suspect *suspect)
{
    if (judge->switches_are_inferred)
        return identify_inferred_switch(judge, fault, suspect);
    TEXT_SET(fault->switch_name, "%s", switch_name(judge, suspect->component).text);
    if (!suspect->ambiguous)
        return phrase("switch %s", fault->switch_name);
    TEXT_SET(fault->other_switch, "%s", switch_name(judge, suspect->alternative).text);
    return phrase("switch %s or switch %s", fault->switch_name, fault->other_switch);
}

static void add_error_evidence(struct fault *fault, const struct rank_info *info)
{
    if (info->interface_errors > 0)
        fault_add_evidence(fault,
                           "the error counters of %s on %s rose by %" PRIu64 " during the run",
                           info->interface, info->host, info->interface_errors);
}

/* Does a card with a higher link rate serve most ranks? Returns one such rate, or 0. */
static double faster_link_rate(const struct judge *judge, const struct rank_info *info)
{
    double rate = 0;
    int faster = 0;
    for (int rank = 0; rank < judge->run->rank_count; rank++) {
        const double other = judge->run->ranks[rank].interface_bits_per_second;
        if (other > info->interface_bits_per_second)
            rate = faster++ == 0 || other < rate ? other : rate;
    }
    return 2 * faster >= judge->run->rank_count ? rate : 0;
}

/* Names a card only if the rank's traffic was seen on it. A node's cards are only evidence. */
static struct phrase identify_card(const struct judge *judge, struct fault *fault,
                                   struct component component)
{
    const struct rank_info *first = device_info_of(judge, component.a);
    TEXT_SET(fault->host, "%s", first->host);
    fault_add_ranks_of(judge, fault, component);
    for (size_t i = 0; i < fault->rank_count; i++) {
        const struct rank_info *info = &judge->run->ranks[fault->ranks[i] - judge->run->first_rank];
        const double usual = faster_link_rate(judge, info);
        if (info->interface_bits_per_second > 0)
            fault_add_evidence(
                fault, "the link of %s runs at %g Gbit/s%s", info->interface,
                info->interface_bits_per_second / 1e9,
                usual > 0 ? phrase(", and most others at %g Gbit/s", usual / 1e9).text : "");
        add_error_evidence(fault, info);
    }
    if (component.kind == COMPONENT_NODE || !first->interface[0])
        return phrase("the network connection of %s", first->host);
    TEXT_SET(fault->interface, "%s", first->interface);
    return phrase("the network card %s of %s", first->interface, first->host);
}

static bool shares_its_card(const struct judge *judge, int rank)
{
    const int card = judge->devices[rank].card;
    for (int other = 0; other < judge->run->rank_count && card != NO_RANK; other++)
        if (other != rank && judge->devices[other].card == card)
            return true;
    return false;
}

/* If its cards serve other ranks well, every node has this rank far from its card by design. */
static struct phrase identify_rail(const struct judge *judge, struct fault *fault,
                                   const struct suspect *suspect)
{
    const struct observation *seen = &suspect->worst;
    if (seen->grade != GRADE_WRONG && shares_its_card(judge, seen->from)) {
        fault->severity = seen->standard == BY_GROUP ? SEVERITY_WARN : fault->severity;
        fault_add_evidence(fault, "other ranks are faster on the same cards");
        fault_set_action(fault,
                         "Check whether these ranks or their GPUs are far from their cards.");
    } else if (seen->grade != GRADE_WRONG) {
        fault_set_action(fault,
                         "Check the switches of this rail, and which cards these ranks use.");
    }
    return phrase("the rail of local rank %d, on every node", suspect->component.b);
}

static enum cause cause_of(const struct judge *judge, const struct suspect *suspect)
{
    const struct observation *seen = &suspect->worst;
    const enum component_kind kind = suspect->component.kind;
    if (seen->grade == GRADE_WRONG)
        return CAUSE_WRONG_VALUES;
    if (kind == COMPONENT_SWITCH)
        return CAUSE_SWITCH;
    /* One rank that is slow on a card that serves others well has a fault of its own. */
    const bool own_fault =
        kind == COMPONENT_DEVICE && judge->devices[suspect->component.a].card != NO_RANK;
    if (seen->result->info.tests_network && kind < COMPONENT_JOB && !own_fault)
        return kind == COMPONENT_LINK || kind == COMPONENT_HOST_LINK ? CAUSE_NETWORK_LINK
                                                                     : CAUSE_NETWORK_CARD;
    if (seen->late)
        return CAUSE_SLOWDOWN;
    const bool between_gpus = seen->result->info.subject == SUBJECT_DEVICE_PAIR ||
                              (is_link(seen) && !crosses_nodes(judge, seen) &&
                               device_info_of(judge, seen->from)->threads == 0);
    return between_gpus ? CAUSE_PEER_LINK : CAUSE_SLOW;
}

/* Fills in what identifies the component. Returns its name, or "" where that is the name of its
 * worst observation. */
static struct phrase identify(const struct judge *judge, struct fault *fault,
                              const struct suspect *suspect)
{
    const struct component component = suspect->component;
    const struct observation *seen = &suspect->worst;
    const struct rank_info *info = device_info_of(judge, component.a);
    if (component.kind == COMPONENT_CARD || fault->cause == CAUSE_NETWORK_CARD)
        return identify_card(judge, fault, component);
    if (fault->cause == CAUSE_NETWORK_LINK) {
        add_error_evidence(fault, device_info_of(judge, seen->from));
        add_error_evidence(fault, device_info_of(judge, seen->to));
    }
    switch (component.kind) {
    case COMPONENT_LINK:
        fault_identify_link(judge, fault, seen);
        break;
    case COMPONENT_NUMA_PATH:
        TEXT_SET(fault->host, "%s", info->host);
        break;
    case COMPONENT_CARD:
    case COMPONENT_DEVICE:
        fault_identify_device(judge, fault, component.a);
        fault_add_device_evidence(fault, info);
        return is_link(seen) ? phrase("the links of %s", describe_entry(judge, component.a).text)
                             : phrase("%s", "");
    case COMPONENT_HOST_LINK:
        TEXT_SET(fault->host, "%s", info->host);
        TEXT_SET(fault->other_host, "%s", device_info_of(judge, component.b)->host);
        return phrase("every link between %s and %s", fault->host, fault->other_host);
    case COMPONENT_NODE:
        TEXT_SET(fault->host, "%s", info->host);
        fault_add_ranks_of(judge, fault, component);
        return phrase("%s node %s", is_link(seen) ? "every link of" : "the whole", info->host);
    case COMPONENT_SWITCH:
        return identify_switch(judge, fault, suspect);
    case COMPONENT_JOB:
        return phrase("the job as a whole");
    case COMPONENT_RAIL:
        return identify_rail(judge, fault, suspect);
    }
    return phrase("%s", "");
}

void fault_set_measurement(struct fault *fault, const struct observation *seen)
{
    const bool is_time = seen->result->info.metric == METRIC_TIME;
    TEXT_SET(fault->case_name, "%s", seen->result->info.name);
    fault->step = step_of(seen);
    if (seen->grade == GRADE_WRONG || seen->row->link_failed)
        return;
    fault->unit = is_time                                     ? FAULT_SECONDS
                  : seen->result->info.metric == METRIC_FLOPS ? FAULT_FLOPS_PER_SECOND
                                                              : FAULT_BYTES_PER_SECOND;
    fault->measured = is_time && seen->speed > 0 ? 1 / seen->speed : seen->speed;
    fault->required = is_time && seen->required > 0 ? 1 / seen->required : seen->required;
    fault->since_seconds = seen->late ? row_details(seen->row)->sustained.slow_since_seconds : -1;
}

/* "Triad reached 2700.0 GB/s, required 2900.0 GB/s". */
static struct error describe_finding(const struct judge *judge, const struct observation *seen)
{
    struct error text;
    if (seen->grade == GRADE_WRONG)
        error_set(&text, "%s", seen->row->note);
    else
        error_set(&text, "%s %s", seen->result->info.name,
                  describe_shortfall(seen, judge->policy->unit).text);
    return text;
}

static enum severity severity_of(const struct observation *seen)
{
    return seen->grade >= GRADE_SLOW ? SEVERITY_FAIL : SEVERITY_WARN;
}

/* A slow result with a known cause is one fault, under that cause. */
static void join_health_fault(const struct judge *judge, const struct suspect *suspect)
{
    const struct observation *seen = &suspect->worst;
    const struct rank_info *info = device_info_of(judge, suspect->component.a);
    struct fault *fault = health_explanation(judge, suspect->component.a, &seen->result->info);
    const char *statement = fault->summary + strlen(fault->subject) + strlen(": ");
    const bool busy = fault->cause == CAUSE_BUSY;
    if (fault->unit != FAULT_UNIT_NONE) /* another rank on the same device came first */
        return;

    if (busy)
        fault_set_summary(fault, "%s: %s, so its speed could not be judged (%s)", fault->subject,
                          statement, describe_finding(judge, seen).message);
    else
        fault_set_summary(fault, "%s: %s; %s", fault->subject,
                          describe_finding(judge, seen).message, statement);
    if (!busy && severity_of(seen) > fault->severity)
        fault->severity = severity_of(seen);
    if (!busy || seen->grade == GRADE_SLOW)
        fault_set_measurement(fault, seen);
    if (!busy)
        fault_add_device_evidence(fault, info);
}

/* A device that must be taken out of service anyway needs no second fault for being slow. */
static struct fault *graver_fault(const struct judge *judge, const struct suspect *suspect)
{
    struct fault *gravest = NULL;
    if (suspect->component.kind != COMPONENT_DEVICE || suspect->worst.grade == GRADE_WRONG)
        return NULL;
    for (int index = judge->devices[judge->devices[suspect->component.a].number].faults; index >= 0;
         index = judge->next_fault[index]) {
        struct fault *fault = &judge->run->faults[index];
        const bool covers =
            causes[fault->cause].condemns || (fault->unit && fault->cause != CAUSE_BUSY);
        if (covers && fault->severity >= severity_of(&suspect->worst))
            gravest = fault;
    }
    return gravest;
}

/* A device has one fault for all its wrong values, which must still name the multiprocessors. */
static void add_wrong_values(const struct judge *judge, struct fault *fault,
                             const struct observation *worst)
{
    const struct memtest_findings *found = row_details(worst->row)->wrong_words;
    for (int i = 0; found && i < found->listed; i++)
        fault_add_evidence(fault, "%s", describe_wrong_word(&found->words[i]).text);
    FOR_EACH (const struct result, result, judge->run->results, judge->run->result_count) {
        if (result->info.metric != METRIC_FLOPS)
            continue;
        FOR_EACH_RANK_ROW (row, result)
            if (row != worst->row && row->part == worst->row->part && row->status == ROW_INVALID)
                fault_add_evidence(fault, "in the stage %s, %s", result->info.stage, row->note);
    }
}

static void add_suspect_fault(struct judge *judge, const struct suspect *suspect)
{
    const struct observation *seen = &suspect->worst;
    const struct component component = suspect->component;
    int *list = component.kind == COMPONENT_DEVICE
                    ? &judge->devices[judge->devices[component.a].number].faults
                    : NULL;
    struct fault *fault = fault_add(judge, list, cause_of(judge, suspect), severity_of(seen));
    fault_set_measurement(fault, seen);
    if (seen->grade == GRADE_WRONG)
        add_wrong_values(judge, fault, seen);
    const struct phrase name = identify(judge, fault, suspect);
    const struct error observed = describe_observed(judge, seen);

    fault->subject = intern("%s", name.text[0] ? name.text : observed.message);
    struct error subject;
    if (!name.text[0] ||
        (component.kind == COMPONENT_JOB && !is_link(seen) && seen->grade != GRADE_WRONG))
        error_set(&subject, "%s", name.text[0] ? name.text : observed.message);
    else
        error_set(&subject, "%s, at worst on %s", name.text, observed.message);
    if (seen->grade != GRADE_WRONG && seen->standard == BY_BASELINE) {
        const struct error sentence =
            describe_regression(seen, subject.message, judge->policy->unit);
        fault_set_summary(fault, "%s", sentence.message);
        if (row_is_measured(seen->row))
            fault->subject = intern("%s is %.1f%% slower for %s", fault->case_name,
                                    100 * (1 - seen->speed / seen->typical), fault->subject);
    } else {
        fault_set_summary(fault, "%s: %s", subject.message, describe_finding(judge, seen).message);
    }

    const struct rank_info *info = device_info_of(judge, component.a);
    if (component.kind == COMPONENT_DEVICE && seen->grade != GRADE_WRONG &&
        info->health.throttle_reasons[0])
        fault_set_summary(fault, "%s; throttled by %s", fault->summary,
                          info->health.throttle_reasons);
    if (component.kind == COMPONENT_DEVICE && seen->grade != GRADE_WRONG && info->device_ranks > 1)
        fault_set_summary(fault, "%s; the device is shared by %d ranks", fault->summary,
                          info->device_ranks);
    if (suspect->observations > 1)
        fault_add_evidence(fault, "it explains %d measurements that are %s", suspect->observations,
                           seen->grade == GRADE_WRONG ? "wrong" : "slow");
    if (suspect->ambiguous)
        fault_add_evidence(
            fault, "%s",
            component.kind == COMPONENT_SWITCH
                ? "the measurements fit either switch equally well"
                : "the measurements fit the link and one of its ends equally well, so "
                  "both ends are named");
    if (suspect->ambiguous && component.kind != COMPONENT_SWITCH)
        fault_set_summary(fault, "%s; either end may be at fault", fault->summary);
}

/* A library that fails in a collective operation doesn't say which part is at fault. */
static void add_failed_collective(struct judge *judge)
{
    for (const struct observation *seen = judge->observations;
         seen < judge->observations + judge->observation_count; seen++)
        if (seen->row->link_failed && seen->result->info.subject == SUBJECT_JOB) {
            judge->step = step_of(seen);
            struct fault *fault = fault_add(judge, NULL, CAUSE_BROKEN, SEVERITY_FAIL);
            fault->subject = "the job as a whole";
            fault_set_action(fault,
                             "Run it again with NCCL_DEBUG=WARN, and run `rankstream network`.");
            fault_set_summary(fault, "the job as a whole: %s stopped on %s",
                              seen->result->info.name, seen->row->note);
            return;
        }
}

/* A total that is slower than in the baseline is a fault only if no part explains it. The totals of
 * a check are those of its slowest node, so there only a case about the whole job counts. */
static void add_slower_total(struct judge *judge)
{
    const struct run *run = judge->run;
    FOR_EACH (const struct fault, fault, run->faults, run->fault_count)
        if (fault->severity == SEVERITY_FAIL || (fault->unit && fault->cause == CAUSE_BUSY))
            return;
    struct suspect job = {{COMPONENT_JOB}};
    FOR_EACH (const struct result, result, run->results, run->result_count) {
        struct observation seen = {result,           result->rows, 0,
                                   NO_DEVICE_NUMBER, GRADE_SLOW,   BY_BASELINE};
        if (!row_is_measured(seen.row) ||
            (result->info.stage[0] && result->info.subject != SUBJECT_JOB))
            continue;
        seen.speed = speed_at(&seen, seen.row->seconds.median);
        seen.typical = speed_at(&seen, row_details(seen.row)->baseline_seconds);
        seen.required =
            seen.typical * baseline_share(judge->policy, run->ranks, &result->info, seen.row).value;
        if (seen.speed < seen.required * (1 - 1e-12) &&
            (!job.worst.row || seen.speed / seen.required < job.worst.speed / job.worst.required))
            job.worst = seen;
    }
    if (job.worst.row)
        add_suspect_fault(judge, &job);
}

void faults_of_suspects(struct judge *judge)
{
    add_failed_collective(judge);
    for (const struct suspect *suspect = judge->suspects;
         suspect < judge->suspects + judge->suspect_count; suspect++) {
        struct fault *graver = suspect->worst.explained ? NULL : graver_fault(judge, suspect);
        if (suspect->worst.explained)
            join_health_fault(judge, suspect);
        else if (graver)
            fault_add_evidence(graver, "it is also slow: %s",
                               describe_finding(judge, &suspect->worst).message);
        else
            add_suspect_fault(judge, suspect);
    }
    add_slower_total(judge);
}
