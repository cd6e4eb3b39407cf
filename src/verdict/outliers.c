/* Finds the devices and nodes whose health or set-up differs from that of most others of their
 * model. */
#include "util/heap.h"
#include "verdict/faults.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A device's value of some property, among the devices with the same model and the same `variant`.
 */
struct sample {
    const struct rank_info *info;
    int entry, variant;
    uint64_t number;
    const char *text;
    bool needs_like_cpus;
};

static int likeness_order(const struct sample *a, const struct sample *b)
{
    int order = strcmp(a->info->device_name, b->info->device_name);
    if (order == 0 && a->needs_like_cpus)
        order = strcmp(a->info->cpu_model, b->info->cpu_model);
    return order ? order : a->variant - b->variant;
}

static int by_likeness_then_value(const void *left, const void *right)
{
    const struct sample *a = left;
    const struct sample *b = right;
    int order = likeness_order(a, b);
    if (order == 0)
        order = (a->number > b->number) - (a->number < b->number);
    return order || !a->text ? order : strcmp(a->text, b->text);
}

struct property {
    const char *stage;
    /* Returns false if this device has no known value. */
    bool (*read)(const struct judge *judge, struct sample *sample);
    /* `share` of the like devices have the usual value. */
    void (*report)(struct judge *judge, const struct sample *odd, const struct sample *usual,
                   double share);
};

struct majority {
    const struct sample *sample;
    size_t count;
};

/* Of samples that are sorted by value. On a tie the highest counts. */
static struct majority commonest_value(const struct sample *samples, size_t count)
{
    struct majority best = {samples};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_likeness_then_value(&samples[first], &samples[end]) == 0)
            end++;
        if (end - first >= best.count)
            best = (struct majority){&samples[first], end - first};
    }
    return best;
}

/* Reports each device whose value is not the commonest among like devices. */
static void find_odd_ones(struct judge *judge, struct property property)
{
    struct sample *samples = heap_array(judge->device_count, sizeof *samples);
    size_t count = 0;
    for (size_t entry = 0; entry < judge->device_count; entry++) {
        samples[count] = (struct sample){judge->devices[entry].info, (int)entry};
        count += judge->run->parts.list[samples[count].info->part].kind != PART_HOST &&
                 property.read(judge, &samples[count]);
    }
    qsort(samples, count, sizeof *samples, by_likeness_then_value);

    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && likeness_order(&samples[first], &samples[end]) == 0)
            end++;
        const struct majority usual = commonest_value(samples + first, end - first);
        for (size_t i = first; i < end; i++)
            if (by_likeness_then_value(&samples[i], usual.sample) != 0)
                property.report(judge, &samples[i], usual.sample,
                                (double)usual.count / (double)(end - first));
    }
    free(samples);
}

/* Each physical device counts once. */
static bool is_checked(const struct judge *judge, const struct sample *sample, enum signal signal)
{
    return judge->devices[sample->entry].number == sample->entry &&
           health_was_checked(&sample->info->health, signal);
}

static bool read_ecc_mode(const struct judge *judge, struct sample *sample)
{
    sample->number = sample->info->health.ecc_enabled;
    return is_checked(judge, sample, SIGNAL_ECC);
}

static void report_ecc_mode(struct judge *judge, const struct sample *odd,
                            const struct sample *usual, double share)
{
    if (!odd->number)
        device_fault(judge, odd->entry, CAUSE_ECC, SEVERITY_WARN,
                     "ECC is off, although other devices of its model have it on");
}

static bool read_fabric_links(const struct judge *judge, struct sample *sample)
{
    sample->number = (uint64_t)sample->info->health.fabric_links_up;
    return is_checked(judge, sample, SIGNAL_FABRIC_LINKS) && !sample->info->partition;
}

static void report_fabric_links(struct judge *judge, const struct sample *odd,
                                const struct sample *usual, double share)
{
    /* A card with no link at all may simply have no bridge, unless nearly all others have one. */
    if (odd->number < usual->number && (odd->number > 0 || share >= 0.75))
        device_fault(judge, odd->entry, CAUSE_PEER_LINK, health_severity(judge),
                     "%" PRIu64 " of its NVLinks or XGMI links are up, "
                     "and other devices of its model have %" PRIu64,
                     odd->number, usual->number)
            ->expected_count = (int)usual->number;
}

/* One sample for each node on which pairs of devices were measured, and no device is at fault
 * already. */
static bool read_peer_pairs(const struct judge *judge, struct sample *sample)
{
    const int node = sample->info->node;
    if (judge->pairs[node].count == 0 || sample->entry != judge->pairs[node].first)
        return false;
    FOR_EACH (const struct event, event, judge->run->events, judge->run->event_count)
        if (event->place == AT_PAIR && judge->run->ranks[event->rank].node == node)
            return false;
    FOR_EACH_PAIR_DEVICE (entry, judge, node) {
        const struct rank_info *info = judge->devices[entry].info;
        const struct rank_info *owner = device_info_of(judge, judge->devices[entry].number);
        if (info->failure[0] || owner->state != DEVICE_WORKS || info->health.other_processes > 0 ||
            find_device_fault(judge, entry, CAUSE_PEER_LINK))
            return false;
        sample->number += (uint64_t)info->health.peers;
        sample->variant++;
    }
    return true;
}

static void report_peer_pairs(struct judge *judge, const struct sample *odd,
                              const struct sample *usual, double share)
{
    if (odd->number < usual->number)
        node_fault(judge, odd->info->node, CAUSE_PEER_LINK, health_severity(judge),
                   "%" PRIu64
                   " pairs of its GPUs have peer access, and on other nodes of its kind %" PRIu64
                   " have",
                   odd->number / 2, usual->number / 2);
}

static bool read_device_count(const struct judge *judge, struct sample *sample)
{
    sample->number = (uint64_t)sample->info->node_devices;
    return judge->judged && sample->entry == sample->info->node && sample->number > 0 &&
           !(sample->info->origin && sample->info->sees_share);
}

/* Only a warning, as a scheduler may hide GPUs and nodes may differ. */
static void report_device_count(struct judge *judge, const struct sample *odd,
                                const struct sample *usual, double share)
{
    if (odd->number < usual->number)
        node_fault(judge, odd->entry, CAUSE_MISSING, SEVERITY_WARN,
                   "it shows %s, and other nodes show %" PRIu64,
                   format_count((long long)odd->number, "GPU").text, usual->number)
            ->expected_count = (int)usual->number;
}

/* Defines read_NAME and report_NAME for a setting that like nodes should share. */
#define SETTING(name, member, is_known, what, format, value)                                      \
    static bool read_##name(const struct judge *judge, struct sample *sample)                     \
    {                                                                                             \
        sample->member = sample->info->name;                                                      \
        return is_known;                                                                          \
    }                                                                                             \
    static void report_##name(struct judge *judge, const struct sample *odd,                      \
                              const struct sample *usual, double share)                           \
    {                                                                                             \
        node_fault(judge, odd->info->node, CAUSE_SETUP, SEVERITY_WARN,                            \
                   what " is " format ", and elsewhere it is " format, value(odd), value(usual)); \
    }

#define AS_TEXT(sample) (sample)->text
#define AS_NUMBER(sample) (sample)->number
SETTING(kernel_driver, text, sample->text[0], "the GPU driver", "%s", AS_TEXT)
SETTING(vbios, text, sample->text[0], "a GPU's VBIOS", "%s", AS_TEXT)
SETTING(power_limit_watts, number, sample->number > 0, "a GPU's power limit", "%" PRIu64 " W",
        AS_NUMBER)

/* Drivers and ECC settings reserve slightly different amounts, so this counts whole gigabytes. */
static bool read_memory(const struct judge *judge, struct sample *sample)
{
    sample->number = (sample->info->memory_bytes + 500000000) / 1000000000;
    return sample->info->memory_bytes > 0 && sample->info->threads == 0;
}

static void report_memory(struct judge *judge, const struct sample *odd, const struct sample *usual,
                          double share)
{
    node_fault(judge, odd->info->node, CAUSE_SETUP, SEVERITY_WARN,
               "a GPU has %s of memory, and elsewhere it has %s",
               format_bytes((double)odd->info->memory_bytes).text,
               format_bytes((double)usual->info->memory_bytes).text);
}

static bool read_host_memory(const struct judge *judge, struct sample *sample)
{
    sample->needs_like_cpus = true;
    sample->number = (sample->info->host_memory_bytes + 500000000) / 1000000000;
    return sample->entry == sample->info->node && sample->info->host_memory_bytes > 0;
}

/* Kernels reserve slightly different amounts. One memory module of 48 is 2%. */
static void report_host_memory(struct judge *judge, const struct sample *odd,
                               const struct sample *usual, double share)
{
    const double own = (double)odd->info->host_memory_bytes;
    const double others = (double)usual->info->host_memory_bytes;
    if (fabs(own / others - 1) > 0.015)
        node_fault(judge, odd->entry, CAUSE_SETUP, SEVERITY_WARN,
                   "it has %s of host memory, and other nodes have %s", format_bytes(own).text,
                   format_bytes(others).text);
}

/* Defines read_NAME and report_NAME for a fact that like hosts should share. */
#define HOST_FACT(name, fact, words)                                                          \
    static bool read_##name(const struct judge *judge, struct sample *sample)                 \
    {                                                                                         \
        return read_host_fact(judge, sample, fact);                                           \
    }                                                                                         \
    static void report_##name(struct judge *judge, const struct sample *odd,                  \
                              const struct sample *usual, double share)                       \
    {                                                                                         \
        node_fault(judge, odd->entry, CAUSE_SETUP, SEVERITY_WARN,                             \
                   "it has %" PRIu64 " " words ", and like nodes have %" PRIu64, odd->number, \
                   usual->number);                                                            \
    }

static bool read_host_fact(const struct judge *judge, struct sample *sample, const char *name)
{
    const double value = sample->entry == sample->info->node
                             ? fact_named(host_facts(judge, sample->entry), name)->value
                             : NOT_READ;
    sample->needs_like_cpus = true;
    sample->number = (uint64_t)fmin(fmax(value, 0), 1e18);
    return value != NOT_READ;
}

HOST_FACT(modules, FACT_MODULES, "memory modules")
HOST_FACT(module_speed, FACT_MODULE_SPEED, "MT/s in its slowest memory module")
HOST_FACT(numa_nodes, FACT_NUMA_NODES, "NUMA nodes with memory")
HOST_FACT(cores, FACT_CORES, "cores")

static double memory_in_numa_nodes(const struct judge *judge, int node)
{
    const struct facts nodes = facts_of(judge->run->facts, node, OF_NUMA_NODE);
    double bytes = 0;
    FOR_EACH (const struct fact, fact, nodes.list, nodes.count)
        bytes += fact->value;
    return bytes;
}

/* A node with all its memory has lost cores, and is no smaller kind. So its rates are held against
 * the others', although it has fewer threads. */
static void report_lost_cores(struct judge *judge, const struct sample *odd,
                              const struct sample *usual, double share)
{
    report_cores(judge, odd, usual, share);
    const struct device_entry *like = &judge->devices[usual->entry];
    if (odd->number < usual->number && odd->info->threads > 0 && share > 0.5 &&
        judge->devices[odd->entry].node_ranks == like->node_ranks &&
        memory_in_numa_nodes(judge, odd->entry) > 0.9 * memory_in_numa_nodes(judge, usual->entry))
        for (int rank = odd->entry; rank != NO_RANK; rank = judge->devices[rank].next_on_node)
            judge->devices[rank].kind = like->kind;
}

static bool read_other_models(const struct judge *judge, struct sample *sample)
{
    for (int rank = sample->info->node; rank != NO_RANK; rank = judge->devices[rank].next_on_node) {
        const struct rank_info *other = &judge->run->ranks[rank];
        if (device_is_gpu(other) && !text_is(other->device_name, sample->info->device_name))
            sample->text = other->device_name;
    }
    sample->number = !sample->text;
    sample->text = sample->text ? sample->text : "";
    return sample->entry < judge->run->rank_count && device_is_gpu(sample->info);
}

static void report_other_models(struct judge *judge, const struct sample *odd,
                                const struct sample *usual, double share)
{
    if (odd->number < usual->number)
        node_fault(judge, odd->info->node, CAUSE_SETUP, SEVERITY_WARN,
                   "it has a %s beside its %s, and like nodes have only one model", odd->text,
                   odd->info->device_name);
}

/* Memory hardly slows with the clock, so the rates may not show it. */
static bool read_clock(const struct judge *judge, struct sample *sample)
{
    sample->number = (uint64_t)sample->info->health.highest_clock_mhz;
    return sample->number > 0 && sample->entry < judge->run->rank_count &&
           is_checked(judge, sample, SIGNAL_THROTTLING);
}

static void report_clock(struct judge *judge, const struct sample *odd, const struct sample *usual,
                         double share)
{
    const struct health *health = &odd->info->health;
    const bool is_explained = health->thermal_slowdown || health->hardware_slowdown ||
                              health->power_brake || health->other_processes > 0;
    if (4 * odd->number < 3 * usual->number && health->throttle_reasons[0] && !is_explained)
        fault_set_action(device_fault(judge, odd->entry, CAUSE_SETUP, SEVERITY_WARN,
                                      "%s held its clock at %" PRIu64
                                      " MHz or less, and like GPUs reached %" PRIu64 " MHz",
                                      health->throttle_reasons, odd->number, usual->number),
                         "Reset the GPU's clocks and its power limit. If they are not set, check "
                         "its power supply.");
}

static bool read_binding(const struct judge *judge, struct sample *sample)
{
    sample->number = !sample->info->far_from_device;
    return sample->entry < judge->run->rank_count;
}

static void report_binding(struct judge *judge, const struct sample *odd,
                           const struct sample *usual, double share)
{
    if (odd->info->far_from_device)
        node_fault(judge, odd->info->node, CAUSE_SETUP, SEVERITY_WARN,
                   "a rank is bound to CPUs far from its GPU, and most ranks are not");
}

void outliers_find_faults(struct judge *judge)
{
    static const struct property properties[] = {
        {HEALTH_STAGE, read_ecc_mode, report_ecc_mode},
        {HEALTH_STAGE, read_fabric_links, report_fabric_links},
        {HEALTH_STAGE, read_clock, report_clock},
        {PEER_LINKS_STAGE, read_peer_pairs, report_peer_pairs},
        {INVENTORY_STAGE, read_kernel_driver, report_kernel_driver},
        {INVENTORY_STAGE, read_vbios, report_vbios},
        {INVENTORY_STAGE, read_power_limit_watts, report_power_limit_watts},
        {INVENTORY_STAGE, read_memory, report_memory},
        {INVENTORY_STAGE, read_host_memory, report_host_memory},
        {INVENTORY_STAGE, read_other_models, report_other_models},
        {INVENTORY_STAGE, read_modules, report_modules},
        {INVENTORY_STAGE, read_module_speed, report_module_speed},
        {INVENTORY_STAGE, read_numa_nodes, report_numa_nodes},
        {INVENTORY_STAGE, read_cores, report_lost_cores},
        {INVENTORY_STAGE, read_binding, report_binding},
        {INVENTORY_STAGE, read_device_count, report_device_count},
    };
    FOR_EACH (const struct property, property, properties, COUNT_OF(properties)) {
        judge->step = (struct step){.name = "comparing like parts"};
        TEXT_SET(judge->step.stage, "%s", property->stage);
        if (judges_stage(judge, property->stage))
            find_odd_ones(judge, *property);
    }
}
