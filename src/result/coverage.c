/* A part has passed only if every stage that is due has measured it. A benchmark has no stages, and
 * counts as one. */
#include "result/record.h"
#include "util/heap.h"

#include <stdlib.h>

/* Sets of stages, as in struct part's `unmeasured`. */
struct coverage {
    unsigned tried, measured, wrong, without_memory;
    bool is_slow_or_wrong;
};

static unsigned stage_bit(const struct run *run, const char *name)
{
    const struct stage_record *stage = run_stage(run, name);
    return stage ? 1U << (stage - run->stages) : run->stage_count == 0;
}

static bool is_device(const struct part *part)
{
    return part->kind == PART_GPU || part->kind == PART_CPUS;
}

/* Returns the stages that have a case for every device. */
static unsigned note_rows(const struct run *run, struct coverage *coverage)
{
    unsigned of_every_device = 0;
    FOR_EACH (const struct result, result, run->results, run->result_count) {
        const unsigned stage = stage_bit(run, result->info.stage);
        if (result->info.subject == SUBJECT_DEVICE && row_is_measured(result->rows))
            of_every_device |= stage;
        FOR_EACH_RANK_ROW (row, result)
            for (int end = 0; end <= (row->other_part != NO_PART); end++) {
                const struct row_details *details = row_details(row);
                struct coverage *own = &coverage[end ? row->other_part : row->part];
                own->tried |= stage;
                own->without_memory |= row_got_no_memory(row) ? stage : 0;
                own->measured |= row_is_measured(row) && !details->idle_multiprocessors ? stage : 0;
                own->wrong |=
                    details->wrong_values > 0 && result->info.subject == SUBJECT_DEVICE ? stage : 0;
                own->is_slow_or_wrong |= row->status > ROW_OK && !case_joins_ranks(&result->info) &&
                                         row->other_part == NO_PART;
            }
    }
    return of_every_device;
}

/* Ranks that share a part have tested different memory, as they held it at the same time. */
static void note_tested_memory(struct run *run)
{
    FOR_EACH (struct part, part, run->parts.list, run->parts.count)
        part->percent_tested = 0;
    FOR_EACH (const struct result, result, run->results, run->result_count)
        FOR_EACH_RANK_ROW (row, result)
            if (case_is_memtest(&result->info) && row_details(row)->memory_bytes > 0)
                run->parts.list[row->part].percent_tested +=
                    100 * (double)row_details(row)->tested_bytes /
                    (double)row_details(row)->memory_bytes;
}

/* The stages that a device has missed, of those in which it has a part to play. */
static unsigned missed_by_device(const struct run *run, const struct part *part,
                                 struct coverage own, unsigned of_every_device)
{
    const struct rank_info *info = run_device(run, part->device);
    const unsigned health = run->stage_count > 0 ? stage_bit(run, HEALTH_STAGE) : 0;
    const unsigned inventory = run->stage_count > 0 ? stage_bit(run, INVENTORY_STAGE) : 0;
    unsigned missed = part->device < run->rank_count || run->stage_count > 0 ? of_every_device : 0;
    if (info->state != DEVICE_WORKS)
        missed |= ~(health | inventory) & (own.tried | of_every_device);
    missed = (missed | own.without_memory) & ~own.measured;
    if (info->state != DEVICE_WORKS)
        missed |= stage_bit(run, info->failed_in.stage);
    if (part->kind == PART_GPU && !health_is_known(&info->health))
        missed |= health;
    return missed;
}

static void note_gaps(struct run *run, const struct coverage *coverage, unsigned of_every_device)
{
    unsigned due = run->stage_count == 0;
    unsigned pending = run->stage_count == 0 && run->cut_short;
    unsigned measured = 0;
    FOR_EACH (const struct coverage, own, coverage, run->parts.count)
        measured |= own->measured;
    FOR_EACH (const struct stage_record, stage, run->stages, run->stage_count) {
        const unsigned bit = stage->is_due ? stage_bit(run, stage->name) : 0;
        due |= bit;
        pending |= run->cut_short && stage->state != STAGE_DONE ? bit : 0;
        pending |= stage->state == STAGE_FAILED ? bit & ~measured : 0;
    }
    /* A stage that has lost all its devices looks like one that no part can take. */
    FOR_EACH (const struct rank_info, rank, run->ranks, run->rank_count)
        due |= rank->state == DEVICE_LEFT_OUT ? stage_bit(run, rank->failed_in.stage) : 0;
    FOR_EACH (struct part, part, run->parts.list, run->parts.count) {
        const struct coverage own = coverage[part - run->parts.list];
        const bool has_no_row =
            run->stage_count == 0 && part->kind == PART_HOST && !run_has_row(run, ROW_OK);
        part->unmeasured = part->kind == PART_PORT ? 0 : pending | has_no_row;
        const unsigned of_memory = run->stage_count > 0 ? stage_bit(run, HOST_MEMORY_STAGE) : 0;
        if (is_device(part))
            part->unmeasured |= missed_by_device(run, part, own, of_every_device);
        else if (part->kind == PART_MEMORY)
            part->unmeasured |= (own.tried | of_memory) & ~own.measured;
        else if (part->kind == PART_PORT && run->stage_count > 0)
            part->unmeasured |= own.tried & ~own.measured & stage_bit(run, LOOPBACK_STAGE);
    }
    FOR_EACH (const struct event, event, run->events, run->event_count)
        for (int end = 0; end < 2 && event->kind != EVENT_ABSENCE; end++) {
            const int part = end ? event->other_part : event->part;
            if (part != NO_PART)
                run->parts.list[part].unmeasured |= stage_bit(run, event->step.stage);
        }
    FOR_EACH (const struct rank_info, rank, run->ranks, run->rank_count)
        if (rank->state != DEVICE_WORKS && !is_device(&run->parts.list[rank->part]))
            run->parts.list[rank->part].unmeasured |= due;
    FOR_EACH (struct part, part, run->parts.list, run->parts.count) {
        const int rank =
            part->device == NO_RANK ? run->parts.list[part->host].device : part->device;
        part->unmeasured &= due & stages_due_of(run_device(run, rank));
        part->result = part->unmeasured ? PART_NOT_MEASURED : PART_PASSED;
    }
}

/* A fault of a whole node fails those of its parts whose own rows show it. */
static void note_fault(struct run *run, const struct coverage *coverage, const struct fault *fault)
{
    struct parts *parts = &run->parts;
    const int own = part_of_fault(parts, fault);
    if (own == NO_PART)
        return;
    struct part *part = &parts->list[own];
    const bool is_in_doubt =
        (fault->cause == CAUSE_BUSY && fault->unit) ||
        (fault->cause == CAUSE_WRONG_VALUES && fault->severity == SEVERITY_WARN);
    if (is_in_doubt && part->result == PART_PASSED) {
        part->unmeasured |= stage_bit(run, fault->step.stage);
        part->result = PART_NOT_MEASURED;
    }
    if (!fault_drains_host(fault))
        return;
    part->result = PART_FAILED;
    FOR_EACH_PART_OF (other, parts, part->host)
        if ((part->kind == PART_HOST && coverage[other - parts->list].is_slow_or_wrong) ||
            (other->kind == PART_GPU && text_is(other->name, fault->other_pci_address)))
            other->result = PART_FAILED;
}

/* A host is as good as its worst part. A check must also have had a rank for each of its GPUs. */
static void conclude_host(struct run *run, int host, unsigned of_every_device)
{
    struct part *own = &run->parts.list[host];
    int gpus = 0;
    FOR_EACH_PART_OF (part, &run->parts, host) {
        own->unmeasured |= part->unmeasured;
        own->result = part->result > own->result ? part->result : own->result;
        gpus += part->kind == PART_GPU;
    }
    if (run->stage_count > 0 && gpus < run->ranks[own->device].node_devices) {
        own->unmeasured |= of_every_device;
        own->result = own->result == PART_PASSED ? PART_NOT_MEASURED : own->result;
    }
}

/* A device that is wrong in several stages has one fault, but none of those stages has passed. */
static void conclude_stages(struct run *run, const struct coverage *coverage)
{
    unsigned unmeasured = 0;
    unsigned wrong = 0;
    FOR_EACH (const struct part, part, run->parts.list, run->parts.count) {
        unmeasured |= part->result == PART_NOT_MEASURED ? part->unmeasured : 0;
        wrong |= part->result == PART_FAILED ? coverage[part - run->parts.list].wrong : 0;
    }
    FOR_EACH (struct stage_record, stage, run->stages, run->stage_count) {
        const bool whole =
            stage->state == STAGE_DONE && !(unmeasured & stage_bit(run, stage->name));
        stage->result = wrong & stage_bit(run, stage->name) ? PART_FAILED
                        : whole                             ? PART_PASSED
                                                            : PART_NOT_MEASURED;
    }
    FOR_EACH (const struct fault, fault, run->faults, run->fault_count)
        if (fault->severity == SEVERITY_FAIL && run_stage(run, fault->step.stage))
            run_stage(run, fault->step.stage)->result = PART_FAILED;
}

void parts_conclude(struct run *run)
{
    struct coverage *coverage = heap_array((size_t)run->parts.count, sizeof *coverage);
    const unsigned of_every_device = note_rows(run, coverage);
    note_gaps(run, coverage, of_every_device);
    FOR_EACH (const struct fault, fault, run->faults, run->fault_count)
        note_fault(run, coverage, fault);
    for (int i = 0; i < run->parts.host_count; i++)
        conclude_host(run, run->parts.hosts[i], of_every_device);
    conclude_stages(run, coverage);
    note_tested_memory(run);
    free(coverage);
}
