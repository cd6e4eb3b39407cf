#include "verdict/proof.h"

#include "util/heap.h"

#include <stdlib.h>

static const double LEAST_SHARE = 0.95; /* of the earlier size and duration */

enum statistic { BEST, MEDIAN, WORST_STRETCH };

/* A part of the earlier run, which may be freed. */
struct end {
    enum part_kind kind;
    const char *host, *name, *uuid; /* interned; NULL if there is no such end */
};

struct case_to_pass {
    const char *name;
    struct end part, other_part;
    double bytes;
    uint64_t iterations;
    enum statistic statistic;
    double speed; /* 0 if any will do that the later run has passed */
};

struct host_run *host_runs_index(struct run *run)
{
    const struct part *parts = run->parts.list;
    struct host_run *hosts = heap_array((size_t)run->parts.count, sizeof *hosts);
    for (int i = 0; i < run->parts.count; i++)
        hosts[i] = (struct host_run){run, i};
    FOR_EACH (const struct result, result, run->results, run->result_count)
        FOR_EACH_RANK_ROW (row, result) {
            struct host_run *own = &hosts[parts[row->part].host];
            struct host_run *other =
                row->other_part == NO_PART ? own : &hosts[parts[row->other_part].host];
            *HEAP_ADD(own->rows, own->row_count) = (struct row_ref){run, &result->info, row};
            if (other != own)
                *HEAP_ADD(other->rows, other->row_count) =
                    (struct row_ref){run, &result->info, row};
        }
    return hosts;
}

void host_runs_free(struct host_run *hosts, const struct run *run)
{
    for (int i = 0; i < run->parts.count; i++)
        free(hosts[i].rows);
    free(hosts);
}

/* How a host's CPUs are divided among its ranks says nothing about them. */
static bool takes_place_of(const struct part *later, const struct part *earlier)
{
    return later->kind == earlier->kind &&
           (later->kind == PART_CPUS || text_is(later->name, earlier->name));
}

const struct part *successor_of(const struct part *part, struct host_run later)
{
    const struct parts *parts = &later.run->parts;
    const int same = parts_find(parts, later.host, part);
    if (same != NO_PART)
        return &parts->list[same];
    FOR_EACH_PART_OF (other, parts, later.host)
        if (takes_place_of(other, part))
            return other;
    return NULL;
}

static const struct part *part_at(const struct row_ref *ref, bool other)
{
    const int part = other ? ref->row->other_part : ref->row->part;
    return part == NO_PART ? NULL : &ref->run->parts.list[part];
}

static struct end end_at(const struct row_ref *ref, bool other)
{
    const struct part *part = part_at(ref, other);
    return part ? (struct end){part->kind, ref->run->parts.list[part->host].name, part->name,
                               part->uuid}
                : (struct end){0};
}

/* The numbers in the name of a pair of GPUs depend on which ones a job sees. Matrices are the
 * same test with or without the memory test beside them, which counts as their size. */
static const char *name_of(const struct row_ref *ref)
{
    if (ref->info->metric == METRIC_FLOPS)
        return ref->info->benchmark;
    const bool is_gpu_pair = ref->info->subject == SUBJECT_DEVICE_PAIR && part_at(ref, true);
    return is_gpu_pair ? ref->info->comparison_group : ref->info->name;
}

static double speed_of(const struct row_ref *ref, enum statistic statistic)
{
    const struct row *row = ref->row;
    const double worst_stretch = row_details(row)->sustained.worst_seconds;
    const double seconds[] = {row->seconds.best, row->seconds.median,
                              worst_stretch ? worst_stretch : row->seconds.median};
    const double work = ref->info->metric == METRIC_TIME ? 1 : row->bytes;
    return seconds[statistic] > 0 ? work / seconds[statistic] : 0;
}

/* The size of these cases is only a limit. */
static double size_of(const struct row_ref *ref)
{
    const bool takes_what_it_gets = case_is_memtest(ref->info) || ref->info->metric == METRIC_FLOPS;
    return takes_what_it_gets ? (double)row_details(ref->row)->tested_bytes : case_bytes(ref->info);
}

static bool is_a_load(const struct case_info *info)
{
    return (case_is_of_memory(info) && !case_is_memtest(info)) || info->metric == METRIC_FLOPS;
}

/* Did the row show the fault, or was it the work during which the fault came? */
static bool bears_on(const struct row_ref *ref, const struct fault *fault)
{
    const struct row *row = ref->row;
    if (!text_is(ref->info->stage, fault->step.stage))
        return causes[fault->cause].needs_load && fault->pci_address[0] &&
               text_is(fault->step.stage, HEALTH_STAGE) && is_a_load(ref->info) &&
               row_is_measured(row);
    return row->status > ROW_OK || row->link_failed || text_is(ref->info->name, fault->step.name);
}

static struct case_to_pass case_of(const struct row_ref *ref, bool from_other_end,
                                   const struct fault *fault)
{
    struct case_to_pass wanted = {intern("%s", name_of(ref)), end_at(ref, from_other_end),
                                  end_at(ref, !from_other_end)};
    /* A later run pairs the ranks in another way, so any partner will do for a fault of one end. */
    if (ref->info->subject == SUBJECT_RANK_PAIR && !fault->other_host[0] &&
        !fault->other_pci_address[0])
        wanted.other_part = (struct end){0};
    wanted.bytes = row_is_measured(ref->row) ? size_of(ref) : 0;
    wanted.iterations = causes[fault->cause].needs_load && !ref->run->plan.min_seconds
                            ? ref->info->iterations / 2
                            : 0;
    const double required =
        fault->unit == FAULT_SECONDS && fault->required > 0 ? 1 / fault->required : fault->required;
    while (wanted.statistic < WORST_STRETCH && speed_of(ref, wanted.statistic) >= required)
        wanted.statistic++;
    if (text_is(ref->info->name, fault->case_name) && speed_of(ref, wanted.statistic) < required)
        wanted.speed = required;
    return wanted;
}

struct proof proof_needed(const struct fault *fault, struct host_run earlier)
{
    const struct parts *parts = &earlier.run->parts;
    const int named = part_of_fault(parts, fault);
    const bool is_of_one_part = named != NO_PART && (parts->list[named].kind == PART_GPU ||
                                                     text_is(fault->step.stage, LOOPBACK_STAGE));
    struct proof proof = {fault, {earlier.run, earlier.host}};
    FOR_EACH (const struct row_ref, ref, earlier.rows, earlier.row_count)
        for (int other = 0; other < 2 && bears_on(ref, fault); other++) {
            const struct part *end = part_at(ref, other);
            const struct part *far = part_at(ref, !other);
            const bool is_on_link =
                !fault->other_host[0] ||
                (far && text_is(parts->list[far->host].name, fault->other_host));
            if (end && end->host == earlier.host && is_on_link &&
                (!is_of_one_part || end == &parts->list[named]))
                *HEAP_ADD(proof.cases, proof.case_count) = case_of(ref, other, fault);
        }
    return proof;
}

static bool stands_for(const struct row_ref *ref, bool other, struct end part)
{
    const struct part *end = part_at(ref, other);
    if (!part.host || !end)
        return !part.host;
    const bool same_uuid = part.uuid[0] && text_is(end->uuid, part.uuid);
    return text_is(ref->run->parts.list[end->host].name, part.host) &&
           (part.kind == PART_HOST || same_uuid ||
            takes_place_of(end, &(struct part){part.kind, part.name}));
}

static bool has_passed(const struct case_to_pass *wanted, struct host_run later)
{
    FOR_EACH (const struct row_ref, ref, later.rows, later.row_count)
        for (int other = 0; other < 2 && text_is(name_of(ref), wanted->name); other++)
            if (stands_for(ref, other, wanted->part) &&
                stands_for(ref, !other, wanted->other_part) && ref->row->status == ROW_OK &&
                size_of(ref) >= LEAST_SHARE * wanted->bytes &&
                ref->info->iterations >= wanted->iterations &&
                speed_of(ref, wanted->statistic) >= wanted->speed)
                return true;
    return false;
}

/* In that stage; or in any, if it is one that measures nothing. */
static bool has_worked(const struct part *part, const char *stage, struct host_run later)
{
    const bool any = text_is(stage, INVENTORY_STAGE) || text_is(stage, HEALTH_STAGE) || !stage[0];
    FOR_EACH (const struct row_ref, ref, later.rows, later.row_count)
        if (row_is_measured(ref->row) && (any || text_is(ref->info->stage, stage)) &&
            (part->kind != PART_GPU || part_at(ref, false) == part || part_at(ref, true) == part))
            return true;
    return false;
}

/* A host answers for all its devices, as any that was left alone may be the faulty one. */
static bool is_in_order(const struct part *part, const struct fault *fault, struct host_run later)
{
    const struct run *run = later.run;
    const struct stage_record *stage = run_stage(run, fault->step.stage);
    const bool has_stage = fault->step.stage[0];
    if (has_stage
            ? !stage || stage->state != STAGE_DONE || part->unmeasured >> (stage - run->stages) & 1
            : run->cut_short)
        return false;
    FOR_EACH_PART_OF (own, &run->parts, later.host)
        if ((own == part || part->kind == PART_HOST) && own->device != NO_RANK &&
            own->device < run->rank_count && run->ranks[own->device].state != DEVICE_WORKS)
            return false;
    if (part->device == NO_RANK)
        return true;
    const struct rank_info *info = run_device(run, part->device);
    const int count =
        fault->cause == CAUSE_MISSING ? info->node_devices : info->health.fabric_links_up;
    return info->state == DEVICE_WORKS && !(info->health.unread & causes[fault->cause].signals) &&
           count >= fault->expected_count;
}

static bool has_read_again(const struct fault *fault, struct host_run later)
{
    const int node = later.run->parts.list[later.host].device;
    for (enum fact_owner owner = OF_HOST; owner <= OF_PORT; owner++)
        FOR_EACH_SUBJECT (own, facts_of(later.run->facts, node, owner)) {
            const char *subject = own.list->subject;
            if ((owner == OF_HOST || text_is(subject, fault->interface) ||
                 text_is(subject, fault->pci_address)) &&
                fact_named(own, fault->fact)->value >= fault->least_value)
                return true;
        }
    return false;
}

bool proof_is_given(const struct proof *proof, struct host_run later)
{
    const struct fault *fault = proof->fault;
    const struct run *earlier = proof->earlier.run;
    const struct part *host = &later.run->parts.list[later.host];
    const bool is_of_gpu = (fault->pci_address[0] || fault->uuid[0]) &&
                           text_is(fault->host, host->name) && fault->cause != CAUSE_MISSING;
    const struct part *part =
        is_of_gpu ? successor_of(&(struct part){PART_GPU, fault->pci_address, fault->uuid}, later)
                  : host;
    if (!part || !is_in_order(part, fault, later) ||
        (fault->fact[0] && !has_read_again(fault, later)))
        return false;

    const bool was_only_read =
        text_is(fault->step.stage, INVENTORY_STAGE) || text_is(fault->step.stage, HEALTH_STAGE);
    const bool must_work =
        !was_only_read || fault->cause == CAUSE_BROKEN || fault->cause == CAUSE_HUNG;
    if (must_work && !has_worked(part, fault->step.stage, later))
        return false;
    if (causes[fault->cause].needs_load && !text_is(fault->step.stage, INVENTORY_STAGE) &&
        later.run->plan.min_seconds < LEAST_SHARE * earlier->plan.min_seconds)
        return false;
    FOR_EACH (const struct fault, again, later.run->faults, later.run->fault_count)
        if (faults_are_alike(fault, again) && again->severity >= fault->severity)
            return false;
    FOR_EACH (const struct case_to_pass, wanted, proof->cases, proof->case_count)
        if (!has_passed(wanted, later))
            return false;
    return true;
}
