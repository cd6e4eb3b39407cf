/* Lists a run's devices and observations in the form that the other steps need. */
#include "verdict/judge.h"

#include "util/heap.h"

#include <stdlib.h>
#include <string.h>

typedef int info_order(const struct rank_info *a, const struct rank_info *b, int depth);

struct ordering {
    info_order *order;
    int depth;
};

static int by_ordering(const void *left, const void *right, void *how)
{
    const struct ordering *ordering = how;
    const struct device_entry *a = *(struct device_entry *const *)left;
    const struct device_entry *b = *(struct device_entry *const *)right;
    const int order = ordering->order(a->info, b->info, ordering->depth);
    return order ? order : (a > b) - (a < b);
}

/* Sets the int at `offset` in each entry to the index of the first entry that is equal to it. */
static void number_equal_entries(struct judge *judge, struct ordering ordering, size_t offset)
{
    struct device_entry **sorted = heap_array(judge->device_count, sizeof(void *));
    for (size_t i = 0; i < judge->device_count; i++)
        sorted[i] = &judge->devices[i];
    qsort_r(sorted, judge->device_count, sizeof(void *), by_ordering, &ordering);
    for (size_t i = 0, first = 0; i < judge->device_count; i++) {
        if (ordering.order(sorted[first]->info, sorted[i]->info, ordering.depth) != 0)
            first = i;
        *(int *)((char *)sorted[i] + offset) = (int)(sorted[first] - judge->devices);
    }
    free(sorted);
}

static int by_kind(const struct rank_info *a, const struct rank_info *b, int depth)
{
    return kind_order(a, b);
}

static int by_interface(const struct rank_info *a, const struct rank_info *b, int depth)
{
    return a->node != b->node ? a->node - b->node : strcmp(a->interface, b->interface);
}

/* The length of the path down to that depth; 0 if it is not that deep. */
static size_t path_length(const char *path, int depth)
{
    size_t length = strcspn(path, ".");
    for (; depth > 0 && path[length]; depth--)
        length += 1 + strcspn(path + length + 1, ".");
    return depth > 0 ? 0 : length;
}

static int by_switch(const struct rank_info *a, const struct rank_info *b, int depth)
{
    const size_t length = path_length(a->switch_path, depth);
    const size_t other = path_length(b->switch_path, depth);
    return length != other ? (length > other) - (length < other)
                           : memcmp(a->switch_path, b->switch_path, length);
}

static void list_devices(struct judge *judge)
{
    const struct run *run = judge->run;
    const size_t ranks = (size_t)run->rank_count;
    judge->device_count = ranks + run->pair_device_count;
    judge->devices = heap_array(judge->device_count, sizeof *judge->devices);
    judge->pairs = run_pair_lists(run);
    bool any_switch = false;
    for (size_t i = 0; i < judge->device_count; i++) {
        const struct rank_info *info = run_device(run, (int)i);
        const struct part *part = &run->parts.list[info->part];
        judge->devices[i] = (struct device_entry){info,
                                                  part->kind == PART_GPU ? part->device : (int)i,
                                                  .next_on_node = NO_RANK,
                                                  .faults = -1,
                                                  .node_faults = -1,
                                                  .other_faults = -1};
        judge->devices[i].rail = judge->devices[info->node].node_ranks;
        judge->devices[info->node].node_ranks += i < ranks;
        any_switch |= info->switch_path[0] != '\0';
    }

    for (int rank = run->rank_count; rank-- > 0;) {
        struct device_entry *first = &judge->devices[run->ranks[rank].node];
        if (rank != run->ranks[rank].node) {
            judge->devices[rank].next_on_node = first->next_on_node;
            first->next_on_node = rank;
        }
    }
    number_equal_entries(judge, (struct ordering){by_kind}, offsetof(struct device_entry, kind));
    number_equal_entries(judge, (struct ordering){by_interface},
                         offsetof(struct device_entry, card));
    for (int depth = 0; depth < MAX_SWITCH_DEPTH && any_switch; depth++)
        number_equal_entries(judge, (struct ordering){by_switch, depth},
                             offsetof(struct device_entry, switches) + (size_t)depth * sizeof(int));
    for (struct device_entry *entry = judge->devices; entry < judge->devices + judge->device_count;
         entry++) {
        entry->card = entry->info->interface[0] ? entry->card : NO_RANK;
        for (int depth = 0; depth < MAX_SWITCH_DEPTH; depth++)
            if (path_length(entry->info->switch_path, depth) == 0)
                entry->switches[depth] = NO_RANK;
    }
}

static struct observation observe(const struct judge *judge, const struct result *result,
                                  struct row *row)
{
    struct observation seen = {result, row, judge->devices[row->rank].number, NO_DEVICE_NUMBER};
    if (result->info.subject == SUBJECT_RANK_PAIR && row->peer != NO_RANK) {
        /* Ranks that share a device still have a link between them. */
        seen.from = row->rank;
        seen.to = row->peer;
    } else if (row->other_part != NO_PART && result->info.subject == SUBJECT_DEVICE_PAIR) {
        seen.from = judge->run->parts.list[row->part].device;
        seen.to = judge->run->parts.list[row->other_part].device;
    }
    return seen;
}

/* 0 if the two are expected to be equally fast at the same size. */
static int set_order(const struct result *a, const struct result *b)
{
    int order = a == b ? 0 : strcmp(a->info.comparison_group, b->info.comparison_group);
    if (order == 0 && !a->info.comparison_group[0])
        return (a > b) - (a < b);
    if (order == 0)
        order = strcmp(a->info.benchmark, b->info.benchmark);
    return order ? order : a->info.threads - b->info.threads;
}

static int by_set(const void *left, const void *right)
{
    const struct result *a = *(const struct result *const *)left;
    const struct result *b = *(const struct result *const *)right;
    const double bytes[] = {case_bytes(&a->info), case_bytes(&b->info)};
    int order = set_order(a, b);
    if (order == 0)
        order = (bytes[0] > bytes[1]) - (bytes[0] < bytes[1]);
    return order ? order : (a > b) - (a < b);
}

static void list_observations(struct judge *judge)
{
    const struct run *run = judge->run;
    const struct result **sorted = heap_array(run->result_count, sizeof(void *));
    size_t rows = 0;
    for (size_t i = 0; i < run->result_count; i++) {
        sorted[i] = &run->results[i];
        rows += run->results[i].row_count;
    }
    qsort(sorted, run->result_count, sizeof(void *), by_set);

    judge->observations = heap_array(rows, sizeof *judge->observations);
    for (size_t i = 0; i < run->result_count; i++)
        for (struct row *row = sorted[i]->rows; row < sorted[i]->rows + sorted[i]->row_count; row++)
            if (row->scope == SCOPE_RANK)
                judge->observations[judge->observation_count++] = observe(judge, sorted[i], row);
    free(sorted);
}

struct judge judge_open(struct run *run, const struct policy *policy)
{
    struct judge judge = {run, policy, policy_judges(policy)};
    parts_link(run);
    list_devices(&judge);
    list_observations(&judge);
    return judge;
}

void judge_close(struct judge *judge)
{
    free(judge->devices);
    free(judge->pairs);
    free(judge->next_fault);
    free(judge->observations);
    free(judge->suspects);
}

struct observation *judge_set_end(const struct judge *judge, struct observation *first)
{
    struct observation *end = first + 1;
    while (end < judge->observations + judge->observation_count &&
           (end->result == end[-1].result ||
            (set_order(first->result, end->result) == 0 &&
             sizes_are_alike(&end[-1].result->info, &end->result->info))))
        end++;
    return end;
}
