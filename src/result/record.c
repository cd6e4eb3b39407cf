#include "result/record.h"

#include "util/heap.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

const char *const stage_state_names[] = {"done", "skipped", "failed", "running", NULL};

struct pair_list *run_pair_lists(const struct run *run)
{
    struct pair_list *lists = heap_array((size_t)run->rank_count, sizeof *lists);
    for (int entry = 0; entry < run_device_count(run); entry++) {
        const struct rank_info *info = run_device(run, entry);
        struct pair_list *list = &lists[info->node];
        if (entry < run->rank_count && !info->is_pair_device)
            continue;
        if (list->count == 0)
            list->first = entry;
        list->count += entry == list->first + list->count;
    }
    return lists;
}

bool result_is_largest(const struct run *run, const struct result *result)
{
    if (result->info.stage[0])
        return true;
    FOR_EACH (const struct result, other, run->results, run->result_count)
        if ((other->info.elements > result->info.elements ||
             other->info.threads > result->info.threads) &&
            text_is(other->info.name, result->info.name))
            return false;
    return true;
}

struct error describe_local_pair(const struct run *run, const struct case_info *info,
                                 const struct row *row)
{
    const char *host = run->ranks[row->rank].host;
    struct error text;
    char from[16];
    char to[16];
    if (info->subject == SUBJECT_PORT)
        error_set(&text, "%s", describe_part(&run->parts, row->part).text);
    else if (case_is_memtest(info))
        error_set(&text, "the memory of NUMA node %d on %s", info->destination, host);
    else if (info->subject == SUBJECT_NUMA_PAIR)
        error_set(&text, "the path from NUMA node %d to NUMA node %d on %s", info->source,
                  info->destination, host);
    else if (sscanf(row->variant, "%15s to %15s", from, to) == 2)
        error_set(&text, "the link from GPU %d (%s) to GPU %d (%s) on %s", info->source, from,
                  info->destination, to, host);
    else
        error_set(&text, "the link from GPU %d to GPU %d on %s", info->source, info->destination,
                  host);
    return text;
}

struct phrase describe_rank(const struct run *run, int rank)
{
    const struct rank_info *info = &run->ranks[rank];
    if (info->state == DEVICE_MISSING || !info->device_name[0])
        return phrase("rank %d on %s", run->first_rank + rank, info->host);
    return phrase("rank %d on %s, device %s", run->first_rank + rank, info->host,
                  describe_device(info).text);
}

bool run_has_row(const struct run *run, enum row_status which)
{
    for (size_t r = 0; r < run->result_count; r++)
        for (size_t i = 0; i < run->results[r].row_count; i++)
            if (run->results[r].rows[i].status == which)
                return true;
    return false;
}

struct stage_record *run_stage(const struct run *run, const char *name)
{
    FOR_EACH (struct stage_record, stage, run->stages, run->stage_count)
        if (text_is(stage->name, name))
            return stage;
    return NULL;
}

void run_set_time_to_now(struct run *run)
{
    const time_t now = time(NULL);
    strftime(run->time, sizeof run->time, "%FT%TZ", gmtime_r(&now, &(struct tm){0}));
}

long long unix_time(const char *text)
{
    struct tm date = {0};
    return strptime(text, "%FT%TZ", &date) ? timegm(&date) : 0;
}

long long run_unix_time(const struct run *run)
{
    return unix_time(run->time);
}

bool run_stands(const struct run *run)
{
    FOR_EACH (const int, host, run->parts.hosts, run->parts.host_count)
        if (!run->parts.list[*host].is_replaced)
            return true;
    return false;
}

bool run_has_open_fault(const struct run *run)
{
    FOR_EACH (const struct fault, fault, run->faults, run->fault_count)
        if (!fault->is_past)
            return true;
    return false;
}

const struct rank_info *run_first_device(const struct run *run)
{
    const struct rank_info *first = run->ranks;
    while (!first->device_name[0] && first + 1 < run->ranks + run->rank_count)
        first++;
    return first;
}

int run_node_count(const struct run *run)
{
    int nodes = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        nodes += run->ranks[rank].node == rank;
    return nodes;
}

const char *run_common_text(const struct run *run, size_t offset)
{
    const char *common = NULL;
    for (const struct rank_info *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        const char *text = (const char *)rank + offset;
        if (rank->state == DEVICE_MISSING)
            continue;
        if (common && strcmp(text, common) != 0)
            return "mixed";
        common = text;
    }
    return common ? common : "";
}

struct result *run_add_result(struct run *run, struct result result)
{
    struct result *added = HEAP_ADD(run->results, run->result_count);
    *added = result;
    return added;
}

void run_free(struct run *run)
{
    FOR_EACH (struct result, result, run->results, run->result_count)
        result_free(result);
    FOR_EACH (struct fault, fault, run->faults, run->fault_count)
        fault_free(fault);
    lines_free(&run->remarks);
    lines_free(&run->findings);
    lines_free(&run->unchecked);
    parts_free(&run->parts);
    free(run->policy.limits);
    free(run->explanations);
    free(run->faults);
    free(run->events);
    free(run->facts.list);
    free(run->stages);
    free(run->pair_devices);
    free(run->command_line);
    free(run->label);
    free(run->outline);
    free(run->results);
    free(run->ranks);
    *run = (struct run){0};
}
