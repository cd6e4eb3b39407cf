#include "result/fleet.h"

#include "result/combine.h"
#include "util/heap.h"

#include <limits.h>
#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <strings.h>

enum { MOST_STAGES = 32 };

struct fleet_host {
    const char *name;
    int node;        /* its lowest rank; NO_RANK for a further name of a host */
    int last_rank;   /* that was added */
    int gpus;        /* among its ranks */
    uint64_t series; /* whose rows about the whole host a newer run has given */
    bool takes_gpus; /* the newer runs saw only a part of it */
    bool has_facts;
    int first_pair, pairs; /* in the pair devices; or NO_RANK first, if its ranks stand for them */
};

struct fleet_rank {
    int run;      /* that gave its device */
    int previous; /* on its host, or NO_RANK */
    int rows_of;  /* the last run that was mapped to it */
    uint64_t series;
};

/* Where one rank of the run that is being added goes. */
struct place {
    struct fleet_host *host;
    int rank;              /* NO_RANK if its device is no longer in the host */
    uint64_t series_taken; /* of its device */
    /* For a node's lowest rank. */
    struct fleet_host before;
    bool is_newest, gives_pairs;
    bool has_other_pairs; /* its pairs are of other GPUs than the fleet's of the same numbers */
};

struct fleet_case {
    struct case_info info;
    size_t result;
};

static int by_name(const void *left, const void *right)
{
    return strcasecmp(((const struct fleet_host *)left)->name,
                      ((const struct fleet_host *)right)->name);
}

static struct fleet_host *host_named(struct fleet *fleet, const char *name)
{
    const struct fleet_host key = {intern("%s", name), NO_RANK, NO_RANK};
    struct fleet_host **found = heap_checked(tsearch(&key, &fleet->hosts, by_name));
    if (*found == &key)
        *found = heap_copy(&key, 1, sizeof key);
    return *found;
}

bool fleet_has_host(const struct fleet *fleet, const char *name)
{
    const struct phrase bare = phrase("%.*s", (int)strcspn(name, "."), name);
    struct fleet_host **without_domain =
        tfind(&(struct fleet_host){bare.text}, &fleet->hosts, by_name);
    return tfind(&(struct fleet_host){name}, &fleet->hosts, by_name) ||
           (without_domain && (*without_domain)->node != NO_RANK);
}

/* A part's rows of one stage give way only to newer ones that can be compared with the same others.
 * Else a slow node would pass by running a soak alone. */
static uint64_t series_bit(struct fleet *fleet, const struct case_info *info)
{
    const bool has_size = info->stage[0] && info->metric == METRIC_RATE && !case_is_memtest(info);
    const char *name =
        intern("%s %.0f%s", info->stage[0] ? info->stage : info->benchmark,
               has_size ? log2(case_bytes(info)) : 0, strchrnul(info->comparison_group, '@'));
    int index = 0;
    while (index < fleet->series_count && fleet->series[index] != name)
        index++;
    if (index == fleet->series_count)
        *HEAP_ADD(fleet->series, fleet->series_count) = name;
    return UINT64_C(1) << index % 64;
}

/* A floor that one node's run was given says nothing of another kind of node. */
static int origin_for(struct fleet *fleet, const struct policy *all, int own_origin)
{
    struct policy own = {0};
    FOR_EACH (const struct limit, limit, all->limits, all->count)
        if (!limit->origin || limit->origin == own_origin) {
            policy_add(&own, *limit);
            own.limits[own.count - 1].origin = 0;
        }
    FOR_EACH (const struct policy, known, fleet->policies, fleet->policy_count) {
        bool is_equal = known->count == own.count;
        for (size_t i = 0; i < own.count && is_equal; i++)
            is_equal = limits_are_equal(&known->limits[i], &own.limits[i]);
        if (is_equal) {
            free(own.limits);
            return (int)(known - fleet->policies) + 1;
        }
    }
    *HEAP_ADD(fleet->policies, fleet->policy_count) = own;
    return fleet->policy_count;
}

static int add_rank(struct fleet *fleet, struct fleet_host *host, const struct rank_info *info)
{
    const int rank = fleet->run.rank_count;
    fleet->ranks = heap_append(fleet->ranks, (size_t)rank, sizeof *fleet->ranks);
    fleet->ranks[rank] = (struct fleet_rank){fleet->run_count, host->last_rank, fleet->run_count};
    *HEAP_ADD(fleet->run.ranks, fleet->run.rank_count) = *info;
    host->node = fleet->run.ranks[rank].node = host->node == NO_RANK ? rank : host->node;
    host->last_rank = rank;
    return rank;
}

static bool is_same_device(const struct rank_info *a, const struct rank_info *b)
{
    if (device_is_gpu(a) != device_is_gpu(b) || !text_is(a->device_name, b->device_name))
        return false;
    if (!device_is_gpu(a))
        return text_is(a->cpus, b->cpus) && a->threads == b->threads;
    return a->uuid[0] && b->uuid[0] ? text_is(a->uuid, b->uuid)
                                    : text_is(a->pci_address, b->pci_address);
}

/* Slices of one card have one address. */
static bool has_place_of(const struct rank_info *newer, const struct rank_info *older)
{
    if (!device_is_gpu(older))
        return !device_is_gpu(newer);
    return text_is(newer->pci_address, older->pci_address) &&
           !(newer->partition && older->partition);
}

/* A device that a newer run left alone is as this run found it, but for its newer health. */
static void stand_in_for(struct rank_info *newer, const struct rank_info *older)
{
    if ((newer->state != DEVICE_BUSY && newer->state != DEVICE_LEFT_OUT) ||
        older->state != DEVICE_WORKS)
        return;
    const struct rank_info left_alone = *newer;
    *newer = *older;
    newer->node = left_alone.node;
    newer->node_devices = left_alone.node_devices;
    newer->sees_share = left_alone.sees_share;
    newer->origin = left_alone.origin;
    newer->stages_due = left_alone.stages_due;
    if (health_is_known(&left_alone.health)) {
        newer->health.ecc_uncorrected = left_alone.health.ecc_uncorrected;
        newer->health.remap_pending = left_alone.health.remap_pending;
        newer->health.remap_failed = left_alone.health.remap_failed;
        newer->health.fabric_links_up = left_alone.health.fabric_links_up;
    }
}

static int place_older_rank(struct fleet *fleet, const struct place *node,
                            const struct rank_info *info, bool is_wanted)
{
    for (int rank = node->before.last_rank; rank != NO_RANK; rank = fleet->ranks[rank].previous) {
        struct rank_info *newer = &fleet->run.ranks[rank];
        if (is_same_device(newer, info) && fleet->ranks[rank].rows_of != fleet->run_count) {
            fleet->ranks[rank].rows_of = fleet->run_count;
            stand_in_for(newer, info);
            return rank;
        }
        is_wanted &= !is_same_device(newer, info) && !has_place_of(newer, info);
    }
    return is_wanted ? add_rank(fleet, node->host, info) : NO_RANK;
}

static void place_rank(struct fleet *fleet, const struct run *run, int rank, struct place *places)
{
    struct rank_info info = run->ranks[rank];
    struct place *node = &places[info.node];
    struct fleet_host *host = places[rank].host = host_named(fleet, info.host);
    if (info.node == rank) {
        node->before = *host;
        node->is_newest = host->node == NO_RANK;
        host_named(fleet, short_host_name(&info).text);
        host_named(fleet, info.slurm_name);
    }
    if (!info.measured_at[0])
        TEXT_SET(info.measured_at, "%s", run->time);
    info.origin = origin_for(fleet, &run->policy, info.origin);
    /* Another fleet's pair devices are taken apart from its ranks. */
    info.is_pair_device = false;
    info.health.peers = info.health.peers_lacking = info.health.linked_peers_lacking = 0;

    const bool is_wanted = device_is_gpu(&info)
                               ? node->before.takes_gpus && info.state != DEVICE_MISSING
                               : run->plan.names_devices && info.threads > 0;
    const int count = fleet->run.rank_count;
    const int own = places[rank].rank = node->is_newest
                                            ? add_rank(fleet, host, &info)
                                            : place_older_rank(fleet, node, &info, is_wanted);
    places[rank].series_taken = own == NO_RANK ? UINT64_MAX : fleet->ranks[own].series;
    host->gpus += own == count && device_is_gpu(&info);
}

/* The newest run that saw the whole node says how many GPUs it has. */
static void count_gpus(struct fleet *fleet, const struct run *run, int node,
                       const struct place *place)
{
    struct fleet_host *host = place->host;
    struct rank_info *first = &fleet->run.ranks[host->node];
    const struct rank_info *own = &run->ranks[node];
    if (place->is_newest || first->sees_share) {
        first->sees_share = own->sees_share || (run->plan.names_devices && own->node_devices == 0);
        first->node_devices = own->node_devices;
    }
    if (first->sees_share && first->node_devices < host->gpus)
        first->node_devices = host->gpus;
    host->takes_gpus = first->sees_share || host->gpus < first->node_devices;
}

static bool are_same_devices(const struct rank_info *a, const struct rank_info *b, int count)
{
    for (int i = 0; i < count; i++)
        if (!is_same_device(&a[i], &b[i]))
            return false;
    return true;
}

/* Do the host's first ranks say all that these do, but for their peers? */
static bool repeat_ranks(const struct run *all, int node, const struct rank_info *devices,
                         int count)
{
    for (int i = 0; i < count; i++)
        if (node + i == all->rank_count || all->ranks[node + i].node != node ||
            all->ranks[node + i].state != DEVICE_WORKS || devices[i].state != DEVICE_WORKS ||
            devices[i].failure[0] || devices[i].health.other_processes > 0)
            return false;
    return are_same_devices(&all->ranks[node], devices, count);
}

static void add_pair_devices(struct run *all, struct fleet_host *host,
                             const struct rank_info *devices, int count)
{
    const bool are_ranks = repeat_ranks(all, host->node, devices, count);
    host->first_pair = are_ranks ? NO_RANK : (int)all->pair_device_count;
    host->pairs = count;
    for (int i = 0; i < count; i++) {
        struct rank_info *own = are_ranks ? &all->ranks[host->node + i]
                                          : HEAP_ADD(all->pair_devices, all->pair_device_count);
        if (!are_ranks) {
            *own = devices[i];
            own->node = host->node;
            own->origin = all->ranks[host->node].origin;
        }
        own->is_pair_device = are_ranks;
        own->health.peers = devices[i].health.peers;
        own->health.peers_lacking = devices[i].health.peers_lacking;
        own->health.linked_peers_lacking = devices[i].health.linked_peers_lacking;
    }
}

static const struct rank_info *pair_devices_of(const struct run *all, const struct fleet_host *host)
{
    return host->first_pair == NO_RANK ? &all->ranks[host->node]
                                       : &all->pair_devices[host->first_pair];
}

/* Pairs are numbered by these, so they all come from one run, which must have today's GPUs. */
static void take_pair_devices(struct fleet *fleet, const struct run *run, struct place *places)
{
    struct pair_list *lists = run_pair_lists(run);
    for (int rank = 0; rank < run->rank_count; rank++)
        places[run->ranks[rank].node].has_other_pairs |=
            places[rank].rank == NO_RANK && lists[run->ranks[rank].node].count > 0;
    for (int rank = 0; rank < run->rank_count; rank++) {
        struct place *node = &places[rank];
        const int count = lists[rank].count;
        const struct rank_info *devices = run_device(run, lists[rank].first);
        if (count > 0 && node->host->pairs > 0) {
            node->has_other_pairs =
                count > node->host->pairs ||
                !are_same_devices(pair_devices_of(&fleet->run, node->host), devices, count);
        } else if (count > 0 && !node->has_other_pairs) {
            node->gives_pairs = true;
            add_pair_devices(&fleet->run, node->host, devices, count);
        }
    }
    free(lists);
}

bool fleet_takes_case(const struct case_info *info)
{
    return !case_joins_ranks(info);
}

static int by_case(const void *left, const void *right)
{
    const struct case_info *a = &((const struct fleet_case *)left)->info;
    const struct case_info *b = &((const struct fleet_case *)right)->info;
    const int order = joining_order(a, b);
    return order ? order : strcmp(a->matrix, b->matrix);
}

static struct result *result_for(struct fleet *fleet, const struct case_info *info)
{
    const struct fleet_case key = {*info, fleet->run.result_count};
    struct fleet_case **found = heap_checked(tsearch(&key, &fleet->cases, by_case));
    if (*found == &key) {
        *found = heap_copy(&key, 1, sizeof key);
        struct result *result = run_add_result(&fleet->run, (struct result){key.info});
        *HEAP_ADD(result->rows, result->row_count) = row_of(SCOPE_AGGREGATE, NO_RANK, NO_RANK);
    }
    struct result *result = &fleet->run.results[(*found)->result];
    if (info->iterations > 0 &&
        (!result->info.iterations || info->iterations < result->info.iterations))
        result->info.iterations = info->iterations;
    return result;
}

static void take_rows(struct fleet *fleet, const struct run *run, struct result *result,
                      const struct place *places)
{
    struct case_info info = result->info;
    const bool is_of_device = info.subject == SUBJECT_DEVICE;
    /* A part that has worked for minutes is warmer than one that has just started. */
    if (run->plan.min_seconds > 0 && info.comparison_group[0] && is_of_device)
        TEXT_APPEND(info.comparison_group, "", "@%gs", run->plan.min_seconds);
    const uint64_t series = series_bit(fleet, &info);
    FOR_EACH_RANK_ROW (row, result) {
        const struct place *own = &places[row->rank];
        const struct place *node = &places[run->ranks[row->rank].node];
        if ((is_of_device ? own->series_taken : node->before.series) & series ||
            (info.subject == SUBJECT_DEVICE_PAIR && node->has_other_pairs) ||
            (!row_is_measured(row) && !row->link_failed && !row_got_no_memory(row)))
            continue;
        const int rank = own->rank == NO_RANK ? node->host->node : own->rank;
        *(is_of_device ? &fleet->ranks[rank].series : &node->host->series) |= series;
        struct result *joined = result_for(fleet, &info);
        struct row *copy = HEAP_ADD(joined->rows, joined->row_count);
        *copy = row_take(row);
        copy->rank = rank;
    }
}

static bool gave_gpu(const struct fleet *fleet, const struct fleet_host *host, const char *address)
{
    for (int rank = host->last_rank; rank != NO_RANK; rank = fleet->ranks[rank].previous)
        if (text_is(fleet->run.ranks[rank].pci_address, address))
            return fleet->ranks[rank].run == fleet->run_count;
    return false;
}

static void take_facts(struct fleet *fleet, const struct run *run, const struct place *places)
{
    FOR_EACH (const struct fact, fact, run->facts.list, run->facts.count) {
        const struct place *node = &places[fact->node];
        if (node->before.has_facts &&
            !(fact->owner == OF_GPU && gave_gpu(fleet, node->host, fact->subject)))
            continue;
        node->host->has_facts = true;
        struct fact *copy = HEAP_ADD(fleet->run.facts.list, fleet->run.facts.count);
        *copy = *fact;
        copy->node = node->host->node;
    }
}

/* What has happened to a part counts only if no newer run has had that part. */
static void take_events(struct fleet *fleet, const struct run *run, const struct place *places)
{
    FOR_EACH (const struct event, event, run->events, run->event_count) {
        if (event->place == AT_JOB || event->place == AT_LINK)
            continue;
        const int rank = places[event->rank].rank;
        const struct place *node = &places[run->ranks[event->rank].node];
        const bool is_newest = rank != NO_RANK && fleet->ranks[rank].run == fleet->run_count;
        if (rank == NO_RANK || !(event->place == AT_DEVICE ? is_newest
                                 : event->place == AT_PAIR ? node->is_newest || node->gives_pairs
                                                           : node->is_newest))
            continue;
        struct event *copy = HEAP_ADD(fleet->run.events, fleet->run.event_count);
        *copy = *event;
        copy->rank = rank;
        copy->other_rank = NO_RANK;
    }
}

static void note_lost_work(struct fleet *fleet, const struct run *run, int node)
{
    const struct stage_record *lost = NULL;
    FOR_EACH (const struct stage_record, stage, run->stages, run->stage_count)
        if (!lost && stage->is_due && stage->state != STAGE_DONE &&
            (run->cut_short || stage->state == STAGE_FAILED))
            lost = stage;
    if (!lost && !run->cut_short)
        return;
    struct event *event = HEAP_ADD(fleet->run.events, fleet->run.event_count);
    *event = (struct event){EVENT_STOP, AT_HOST, .rank = node, .other_rank = NO_RANK};
    TEXT_SET(event->step.stage, "%s", lost ? lost->name : "");
    TEXT_SET(event->text, "its run of %s %s%s", run->time,
             run->cut_short ? "did not finish" : "could not go on: ",
             run->cut_short ? "" : lost->reason);
}

static bool is_taken_stage(const struct run *run, const char *stage)
{
    FOR_EACH (const struct result, result, run->results, run->result_count)
        if (text_is(result->info.stage, stage) && !fleet_takes_case(&result->info))
            return false;
    return true;
}

static void take_stages(struct fleet *fleet, const struct run *run)
{
    struct run *all = &fleet->run;
    FOR_EACH (const struct stage_record, stage, run->stages, run->stage_count) {
        struct stage_record *known = run_stage(all, stage->name);
        if (!known && all->stage_count < MOST_STAGES) {
            known = HEAP_ADD(all->stages, all->stage_count);
            *known = (struct stage_record){.state = STAGE_SKIPPED};
            TEXT_SET(known->name, "%s", stage->name);
            TEXT_SET(known->reason, "%s",
                     stage->reason[0] ? stage->reason : "no run has finished it");
        }
        if (!known || known->state == STAGE_DONE)
            continue;
        if (!is_taken_stage(run, stage->name))
            TEXT_SET(known->reason,
                     "each job that ran it is judged alone, and its faults are kept");
        else if (stage->state == STAGE_DONE)
            *known = *stage;
        else
            known->is_due |= stage->is_due;
        known->is_named = false;
    }
}

/* A stage that only other runs had says nothing of this device. A benchmark names no stages. */
static int stages_due_for(const struct run *all, const struct run *run, int rank)
{
    unsigned due = run->stage_count > 0 ? 0 : ~0U;
    FOR_EACH (const struct stage_record, stage, run->stages, run->stage_count) {
        const struct stage_record *known = run_stage(all, stage->name);
        if (known && stage->is_due && stages_due_of(&run->ranks[rank]) >> (stage - run->stages) & 1)
            due |= 1U << (known - all->stages);
    }
    return (int)(due & INT_MAX);
}

bool fleet_add(struct fleet *fleet, struct run *run)
{
    struct run *all = &fleet->run;
    fleet->run_count++;
    if (!all->time[0]) {
        TEXT_SET(all->time, "%s", run->time);
        all->policy.unit = run->policy.unit;
    }
    if (!all->level[0]) {
        TEXT_SET(all->command, "%s", run->command);
        TEXT_SET(all->level, "%s", run->level);
    }

    struct place *places = heap_array((size_t)run->rank_count, sizeof *places);
    for (int rank = 0; rank < run->rank_count; rank++)
        place_rank(fleet, run, rank, places);
    bool has_successor = false;
    for (int rank = 0; rank < run->rank_count; rank++) {
        if (run->ranks[rank].node != rank)
            continue;
        count_gpus(fleet, run, rank, &places[rank]);
        has_successor |= !places[rank].is_newest;
        if (places[rank].is_newest)
            note_lost_work(fleet, run, places[rank].host->node);
    }
    take_pair_devices(fleet, run, places);
    FOR_EACH (struct result, result, run->results, run->result_count)
        if (fleet_takes_case(&result->info))
            take_rows(fleet, run, result, places);
    take_facts(fleet, run, places);
    take_events(fleet, run, places);
    take_stages(fleet, run);
    for (int rank = 0; rank < run->rank_count; rank++)
        if (places[rank].rank != NO_RANK && fleet->ranks[places[rank].rank].run == fleet->run_count)
            all->ranks[places[rank].rank].stages_due = stages_due_for(all, run, rank);
    free(places);
    return has_successor;
}

void fleet_add_missing_host(struct fleet *fleet, const char *name)
{
    struct rank_info info = {.device_ranks = 1, .state = DEVICE_LEFT_OUT};
    info.origin = origin_for(fleet, &(struct policy){0}, 0);
    TEXT_SET(info.host, "%s", name);
    TEXT_SET(info.failure, "there is no run of it, and --expect-hosts asks for one");
    add_rank(fleet, host_named(fleet, name), &info);

    struct fault *fault = HEAP_ADD(fleet->run.faults, fleet->run.fault_count);
    *fault = (struct fault){SEVERITY_FAIL, CAUSE_MISSING, .step = {INVENTORY_STAGE},
                            .since_seconds = -1, .is_given = true};
    TEXT_SET(fault->cause_name, "%s", causes[CAUSE_MISSING].name);
    TEXT_SET(fault->host, "%s", name);
    fault->summary = heap_checked(strdup(phrase("node %s: %s", name, info.failure).text));
    fault->action = heap_checked(
        strdup("Check that the node is up, and that its check runs and saves its file."));
}

void fleet_finish(struct fleet *fleet)
{
    struct run *all = &fleet->run;
    FOR_EACH (struct result, result, all->results, all->result_count)
        result_add_up(all, result);
    facts_sort(all->facts);
    for (int origin = 1; origin <= fleet->policy_count; origin++) {
        const struct policy *own = &fleet->policies[origin - 1];
        FOR_EACH (struct limit, limit, own->limits, own->count) {
            limit->origin = origin;
            policy_add(&all->policy, *limit);
        }
        free(own->limits);
    }
    all->has_policy = true;
    parts_link(all);
    tdestroy(fleet->hosts, free);
    tdestroy(fleet->cases, free);
    free(fleet->policies);
    free(fleet->ranks);
    free(fleet->series);
}
