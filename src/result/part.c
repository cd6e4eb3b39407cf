#include "result/record.h"
#include "util/heap.h"

#include <stdlib.h>

const char *const part_kind_names[] = {"host", "gpu", "cpus", "memory", "port", NULL};
const char *const part_result_names[] = {"passed", "not-measured", "failed", NULL};

static bool is_same_part(const struct part *a, const struct part *b)
{
    return a->kind == b->kind &&
           (a->uuid[0] && b->uuid[0] ? text_is(a->uuid, b->uuid) : text_is(a->name, b->name));
}

int parts_find(const struct parts *parts, int host, const struct part *like)
{
    if (host == NO_PART || like->kind == PART_HOST)
        return host;
    FOR_EACH_PART_OF (part, parts, host)
        if (is_same_part(part, like))
            return (int)(part - parts->list);
    return NO_PART;
}

/* A part that is new goes last among its host's. A new host is given NO_PART for its host. */
static int find_or_add(struct parts *parts, int host, struct part part)
{
    const int known = parts_find(parts, host, &part);
    if (known != NO_PART)
        return known;
    int last = host;
    while (last != NO_PART && parts->list[last].next != NO_PART)
        last = parts->list[last].next;
    if (last != NO_PART)
        parts->list[last].next = parts->count;
    part.host = host == NO_PART ? parts->count : host;
    part.next = NO_PART;
    part.name = intern("%s", part.name);
    part.uuid = intern("%s", part.uuid);
    *HEAP_ADD(parts->list, parts->count) = part;
    return parts->count - 1;
}

static int host_of_rank(const struct run *run, int rank)
{
    return run->parts.list[run->ranks[rank].part].host;
}

static void link_device(struct run *run, int entry)
{
    struct parts *parts = &run->parts;
    struct rank_info *info = run_device(run, entry);
    const bool is_first = entry == 0 || info->node == entry;
    const int host =
        is_first
            ? find_or_add(parts, NO_PART, (struct part){PART_HOST, info->host, "", .device = entry})
            : host_of_rank(run, info->node);
    if (is_first)
        *HEAP_ADD(parts->hosts, parts->host_count) = host;

    const struct phrase number = phrase("%d", info->device_index);
    const struct part gpu = {PART_GPU, info->pci_address[0] ? info->pci_address : number.text,
                             info->uuid, .device = entry};
    const struct part cpus = {PART_CPUS, info->cpus, "", .device = entry};
    const bool is_known = info->device_name[0] && info->state != DEVICE_MISSING;
    info->part = is_known ? find_or_add(parts, host, device_is_gpu(info) ? gpu : cpus) : host;
    if (info->interface[0])
        find_or_add(parts, host, (struct part){PART_PORT, info->interface, "", .device = NO_RANK});
}

/* Files of release 1.0 list no pair devices. */
static int pair_part(const struct run *run, struct pair_list pairs, int index)
{
    return index >= 0 && index < pairs.count ? run_device(run, pairs.first + index)->part : NO_PART;
}

static void link_row(struct run *run, const struct pair_list *pairs, const struct case_info *info,
                     struct row *row)
{
    const struct rank_info *rank = &run->ranks[row->rank];
    const int host = host_of_rank(run, row->rank);
    row->part = rank->part;
    row->other_part = row->peer == NO_RANK ? NO_PART : run->ranks[row->peer].part;
    if (info->subject == SUBJECT_NUMA_PAIR) {
        const struct phrase number = phrase("%d", info->destination);
        row->part = find_or_add(&run->parts, host,
                                (struct part){PART_MEMORY, number.text, "", .device = NO_RANK});
    } else if (info->subject == SUBJECT_PORT) {
        const char *slash = strrchr(info->name, '/');
        row->part = find_or_add(
            &run->parts, host,
            (struct part){PART_PORT, slash ? slash + 1 : info->name, "", .device = NO_RANK});
    } else if (info->subject == SUBJECT_DEVICE_PAIR) {
        const int from = pair_part(run, pairs[rank->node], info->source);
        const int to = pair_part(run, pairs[rank->node], info->destination);
        row->part = from == NO_PART || to == NO_PART ? host : from;
        row->other_part = from == NO_PART ? NO_PART : to;
    }
}

static int gpu_or_host(const struct parts *parts, int host, const char *uuid)
{
    const int gpu = parts_find(parts, host, &(struct part){PART_GPU, "", uuid});
    return gpu == NO_PART ? host : gpu;
}

static void link_event(const struct run *run, struct event *event)
{
    event->part = event->other_part = NO_PART;
    if (event->place == AT_JOB)
        return;
    const int host = host_of_rank(run, event->rank);
    if (event->place == AT_HOST)
        event->part = host;
    else
        event->part = event->uuid[0] ? gpu_or_host(&run->parts, host, event->uuid)
                                     : run->ranks[event->rank].part;
    if (event->place == AT_PAIR)
        event->other_part = gpu_or_host(&run->parts, host, event->other_uuid);
    if (event->place == AT_LINK)
        event->other_part = run->ranks[event->other_rank].part;
}

/* A port that is down is no part, as many are unused. Neither is memory that nothing is to test. */
static void link_fact(struct run *run, struct fact *fact, struct facts own)
{
    const struct stage_record *stage = run_stage(run, HOST_MEMORY_STAGE);
    const int host = host_of_rank(run, fact->node);
    struct part part = {PART_GPU, fact->subject, "", .device = NO_RANK};
    fact->part = fact->owner == OF_GPU ? parts_find(&run->parts, host, &part) : NO_PART;
    part.kind = fact->owner == OF_PORT ? PART_PORT : PART_MEMORY;
    if ((fact->owner == OF_PORT && fact_named(own, FACT_ACTIVE)->value > 0) ||
        (fact->owner == OF_NUMA_NODE && stage && stage->is_due))
        fact->part = find_or_add(&run->parts, host, part);
    fact->part = fact->part == NO_PART ? host : fact->part;
}

static int by_name(const void *left, const void *right, void *list)
{
    const struct part *parts = list;
    const int a = *(const int *)left;
    const int b = *(const int *)right;
    const int order = strcmp(parts[a].name, parts[b].name);
    return order ? order : a - b;
}

void parts_link(struct run *run)
{
    struct parts *parts = &run->parts;
    parts_free(parts);
    if (run_device_count(run) <= 0)
        return;
    for (int entry = 0; entry < run_device_count(run); entry++)
        link_device(run, entry);
    struct pair_list *pairs = run_pair_lists(run);
    FOR_EACH (struct result, result, run->results, run->result_count)
        FOR_EACH (struct row, row, result->rows, result->row_count)
            if (row->scope == SCOPE_RANK)
                link_row(run, pairs, &result->info, row);
            else
                row->part = row->other_part = NO_PART;
    FOR_EACH (struct event, event, run->events, run->event_count)
        link_event(run, event);
    FOR_EACH_SUBJECT (own, run->facts)
        FOR_EACH (struct fact, fact, own.list, own.count)
            link_fact(run, fact, own);
    if (parts->hosts)
        qsort_r(parts->hosts, (size_t)parts->host_count, sizeof(int), by_name, parts->list);
    free(pairs);
}

void parts_free(struct parts *parts)
{
    free(parts->list);
    free(parts->hosts);
    *parts = (struct parts){0};
}

int parts_find_host(const struct parts *parts, const char *name)
{
    int low = 0;
    for (int high = parts->host_count; low < high;) {
        const int middle = (low + high) / 2;
        if (strcmp(parts->list[parts->hosts[middle]].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const bool found =
        low < parts->host_count && text_is(parts->list[parts->hosts[low]].name, name);
    return found ? parts->hosts[low] : NO_PART;
}

static int by_uuid(const void *left, const void *right)
{
    return strcmp((*(const struct part *const *)left)->uuid,
                  (*(const struct part *const *)right)->uuid);
}

/* The parts that have a UUID, sorted by it. Some virtual machines give every host the same UUIDs,
 * and then there are none. The caller frees them. */
static const struct part **index_unique_uuids(const struct parts *parts, size_t *count)
{
    const struct part **sorted = heap_array((size_t)parts->count, sizeof(void *));
    *count = 0;
    FOR_EACH (const struct part, part, parts->list, parts->count)
        if (part->uuid[0])
            sorted[(*count)++] = part;
    qsort(sorted, *count, sizeof(void *), by_uuid);
    for (size_t i = 1; i < *count; i++)
        if (by_uuid(&sorted[i - 1], &sorted[i]) == 0)
            *count = 0;
    return sorted;
}

int *parts_match(const struct parts *parts, const struct parts *others)
{
    size_t own_count = 0;
    size_t count = 0;
    free(index_unique_uuids(parts, &own_count));
    const struct part **sorted = index_unique_uuids(others, &count);
    int *matches = heap_array((size_t)parts->count, sizeof *matches);
    for (int i = 0; i < parts->count; i++) {
        const struct part *part = &parts->list[i];
        const int host =
            part->kind == PART_HOST ? parts_find_host(others, part->name) : matches[part->host];
        matches[i] = parts_find(others, host, part);
        const struct part **moved = matches[i] == NO_PART && own_count > 0 && part->uuid[0]
                                        ? bsearch(&part, sorted, count, sizeof(void *), by_uuid)
                                        : NULL;
        matches[i] = moved ? (int)(*moved - others->list) : matches[i];
    }
    free(sorted);
    return matches;
}

int part_of_fault(const struct parts *parts, const struct fault *fault)
{
    const struct part gpu = {PART_GPU, fault->pci_address, fault->uuid};
    const struct part port = {PART_PORT, fault->interface, ""};
    const int host = parts_find_host(parts, fault->host);
    const int part = parts_find(parts, host, fault->interface[0] ? &port : &gpu);
    return part == NO_PART ? host : part;
}

struct phrase describe_part(const struct parts *parts, int part)
{
    static const char *const words[] = {"node", "GPU", "CPUs", "NUMA node", "port"};
    const struct part *own = &parts->list[part];
    if (own->kind == PART_HOST)
        return phrase("node %s", own->name);
    return phrase("%s %s on %s", words[own->kind], own->name, parts->list[own->host].name);
}
