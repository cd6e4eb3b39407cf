/* The faults that devices report themselves. */
#include "util/heap.h"
#include "verdict/expectations.h"
#include "verdict/faults.h"

#include <math.h>

static void check_memory(struct judge *judge, int device, const struct health *health)
{
    if (health->ecc_uncorrected > 0)
        device_fault(
            judge, device, CAUSE_ECC, health_severity(judge),
            "it has had %s since the driver was loaded",
            format_count((long long)health->ecc_uncorrected, "uncorrected ECC error").text);
    if (health->new_ecc_corrected > 0)
        device_fault(
            judge, device, CAUSE_ECC, SEVERITY_WARN, "it had %s during the run",
            format_count((long long)health->new_ecc_corrected, "corrected ECC error").text);
    if (health->remap_failed)
        device_fault(judge, device, CAUSE_ROW_REMAP, health_severity(judge),
                     "it could not remap a bad row of its memory");
    if (health->remap_pending)
        device_fault(judge, device, CAUSE_ROW_REMAP, health_severity(judge),
                     "a bad row of its memory waits to be remapped");
}

/* AMD's firmware has one signal for all that slows a GPU from outside, heat included. */
static bool is_hot(const struct health *health)
{
    enum { HOT_CELSIUS = 85 };
    return health->thermal_slowdown || health->highest_celsius >= HOT_CELSIUS;
}

static void check_clocks(struct judge *judge, int device, const struct health *health)
{
    if (health->power_brake)
        device_fault(judge, device, CAUSE_POWER_BRAKE, health_severity(judge),
                     "the external power brake slowed it down");
    if (health->hardware_slowdown && is_hot(health))
        device_fault(judge, device, CAUSE_THERMAL, health_severity(judge),
                     "it was throttled by %s, which is how it protects itself from overheating",
                     health->throttle_reasons);
    else if (health->hardware_slowdown)
        device_fault(
            judge, device, CAUSE_POWER_BRAKE, health_severity(judge),
            "its hardware slowed it down although it was not hot, which points to its power");
    else if (health->thermal_slowdown) /* routine on some cards */
        device_fault(judge, device, CAUSE_THERMAL, SEVERITY_WARN, "it was throttled by %s",
                     health->throttle_reasons);
}

static double link_rate(const struct health *health)
{
    return pcie_bytes_per_second(health->pcie_generation, health->pcie_width);
}

/* Virtual machines misreport the link. So it counts only if no copy was faster than it would allow.
 */
static bool has_degraded_link(const struct health *health)
{
    const double now = link_rate(health);
    return now < pcie_bytes_per_second(health->max_pcie_generation, health->max_pcie_width) &&
           health->pcie_bytes_per_second > 0 && health->pcie_bytes_per_second <= now;
}

static void check_pcie(struct judge *judge, int device, const struct health *health)
{
    const struct step reading = judge->step;
    judge->step = (struct step){HOST_LINK_STAGE, "reading the PCIe link"};
    /* Some clouds give every card a narrow link, and hide the slot that would explain it. */
    const bool may_be_meant =
        slot_is_hidden(device_info_of(judge, device)) &&
        link_rate(health) >= judge->devices[judge->devices[device].kind].fastest_pcie;
    if (has_degraded_link(health))
        device_fault(
            judge, device, CAUSE_PCIE_LINK, may_be_meant ? SEVERITY_WARN : health_severity(judge),
            "its link runs at PCIe %d x%d under load, below its %d x%d", health->pcie_generation,
            health->pcie_width, health->max_pcie_generation, health->max_pcie_width);
    judge->step = reading;
    if (health->new_pcie_replays > 0)
        device_fault(judge, device, CAUSE_PCIE_LINK, SEVERITY_WARN,
                     "its link had %s during the run",
                     format_count((long long)health->new_pcie_replays, "PCIe replay").text);
}

/* A virtual machine may get its GPUs without their NVLinks, and a single GPU has no use for them.
 */
static void check_nvlinks(struct judge *judge, int device)
{
    const struct rank_info *info = device_info_of(judge, device);
    const int up = info->health.fabric_links_up;
    const int expected = expected_nvlinks(info);
    if (!health_was_checked(&info->health, SIGNAL_FABRIC_LINKS) || expected == 0 ||
        (up == 0 && info->node_devices < 2))
        return;
    explain_count(judge, info->part, "NVLinks", (uint64_t)up, AT_LEAST, (uint64_t)expected, NULL);
    if (up < expected)
        device_fault(judge, device, CAUSE_PEER_LINK,
                     up == 0 && slot_is_hidden(info) ? SEVERITY_WARN : health_severity(judge),
                     "%d of its NVLinks are up, and this model has %d", up, expected)
            ->expected_count = expected;
}

/* Two islands of four are a design. A device that is alone among connected ones is not. */
static void check_peer_access(struct judge *judge, int entry)
{
    const struct rank_info *info = device_info_of(judge, entry);
    if (info->health.peers > 0 || info->health.peers_lacking == 0)
        return;
    FOR_EACH_PAIR_DEVICE (other, judge, info->node) {
        const struct rank_info *like = judge->devices[other].info;
        if (like->health.peers > 0 && strcmp(like->device_name, info->device_name) == 0) {
            device_fault(judge, judge->devices[entry].number, CAUSE_PEER_LINK,
                         health_severity(judge),
                         "it has no peer access to any other GPU, although others of its model on "
                         "this node have");
            return;
        }
    }
}

/* Only a warning, as a site may have turned peer access off, as confidential computing does. */
static void check_linked_peers(struct judge *judge, int node)
{
    bool lacking = false;
    FOR_EACH_PAIR_DEVICE (entry, judge, node) {
        if (find_device_fault(judge, entry, CAUSE_PEER_LINK))
            return;
        lacking |= judge->devices[entry].info->health.linked_peers_lacking > 0;
    }
    if (lacking)
        node_fault(
            judge, node, CAUSE_PEER_LINK, SEVERITY_WARN,
            "some of its GPUs have no peer access, although NVLinks or XGMI links join them");
}

const struct limit *expected_count(const struct judge *judge, int node, enum limit_kind kind,
                                   double count)
{
    const struct rank_info *info = device_info_of(judge, node);
    const struct limit *limit = policy_for(judge->policy, kind, info);
    /* One who gives the count to a single run knows what that run should see. */
    const bool is_for_all_runs = limit && (limit->source[0] || (info->origin && !limit->origin));
    if (!is_for_all_runs || !info->sees_share || count >= limit->value)
        return limit;
    unchecked_add(judge->run, "%s was not applied where a run had only a share of its node",
                  describe_limit(limit).text);
    return NULL;
}

static void check_expected_devices(struct judge *judge, int node)
{
    const struct rank_info *info = device_info_of(judge, node);
    const struct limit *limit = expected_count(judge, node, LIMIT_DEVICES, info->node_devices);
    if (!limit)
        return;
    const int expected = (int)limit->value;
    explain_count(judge, judge->run->parts.list[info->part].host, "GPUs",
                  (uint64_t)info->node_devices, AT_LEAST, (uint64_t)expected, limit);
    /* Its GPUs can't be counted if its driver hung or crashed. */
    const bool was_counted =
        info->node_devices > 0 || info->state == DEVICE_WORKS || info->state == DEVICE_MISSING;
    if (info->node_devices < expected && was_counted)
        keep_highest(&node_fault(judge, node, CAUSE_MISSING, SEVERITY_FAIL,
                                 "it shows %s, and %s asks for %d",
                                 format_count(info->node_devices, "GPU").text,
                                 describe_limit(limit).text, expected)
                          ->expected_count,
                     expected);
}

static void check_other_processes(struct judge *judge, int entry)
{
    const struct rank_info *info = device_info_of(judge, entry);
    const int device = judge->devices[entry].number;
    if (info->state == DEVICE_BUSY)
        device_fault(judge, device, CAUSE_BUSY, SEVERITY_WARN, "%s", info->failure);
    else if (info->health.other_processes > 0 &&
             (entry < judge->run->rank_count || device == entry))
        device_fault(judge, device, CAUSE_BUSY, SEVERITY_WARN, "%s",
                     info->health.other_processes > 1 ? "other processes use it"
                                                      : "another process uses it");
}

static void explain_health(const struct judge *judge, const struct rank_info *info)
{
    const struct health *health = &info->health;
    if (health_was_checked(health, SIGNAL_ECC))
        explain_count(judge, info->part, "uncorrected ECC errors", health->ecc_uncorrected, AT_MOST,
                      0, NULL);
    if (health_was_checked(health, SIGNAL_ROW_REMAP))
        explain_count(judge, info->part, "pending or failed remappings",
                      health->remap_pending + health->remap_failed, AT_MOST, 0, NULL);
    if (health_was_checked(health, SIGNAL_THROTTLING))
        explain_count(judge, info->part, "kinds of hardware slowdown",
                      health->hardware_slowdown + health->power_brake, AT_MOST, 0, NULL);
}

static void check_device(struct judge *judge, int entry)
{
    const struct rank_info *info = device_info_of(judge, entry);
    const int device = judge->devices[entry].number;
    judge->step = (struct step){PEER_LINKS_STAGE, "asking for peer access"};
    check_peer_access(judge, entry);
    judge->step = (struct step){HEALTH_STAGE, "reading the GPU's health"};
    check_other_processes(judge, entry);
    /* A device that a rank owns has that rank's readings, which are better than a bystander's. */
    if (entry >= judge->run->rank_count && device != entry)
        return;
    if (judges_stage(judge, HEALTH_STAGE)) {
        explain_health(judge, info);
        check_memory(judge, device, &info->health);
        check_clocks(judge, device, &info->health);
        if (judge->policy->built_in)
            check_nvlinks(judge, device);
        if (info->health.lost)
            device_fault(judge, device, CAUSE_BROKEN, health_severity(judge),
                         "it has stopped answering its vendor's management library");
    }
    check_pcie(judge, device, &info->health);
}

void health_find_faults(struct judge *judge)
{
    FOR_EACH (const struct device_entry, entry, judge->devices, judge->device_count) {
        double *fastest = &judge->devices[entry->kind].fastest_pcie;
        *fastest = fmax(*fastest, link_rate(&entry->info->health));
    }
    for (int entry = 0; entry < (int)judge->device_count; entry++)
        check_device(judge, entry);
    outliers_find_faults(judge);
    FOR_EACH (const int, host, judge->run->parts.hosts, judge->run->parts.host_count) {
        const int node = judge->run->parts.list[*host].device;
        judge->step = (struct step){INVENTORY_STAGE, "counting the GPUs"};
        check_expected_devices(judge, node);
        judge->step = (struct step){PEER_LINKS_STAGE, "asking for peer access"};
        check_linked_peers(judge, node);
    }
}

struct fault *health_explanation(const struct judge *judge, int device,
                                 const struct case_info *info)
{
    const bool uses_links = info->arrays == 0 && info->metric != METRIC_FLOPS;
    struct fault *fault = find_device_fault(judge, device, CAUSE_BUSY);
    if (!fault && info->subject == SUBJECT_JOB)
        return NULL;
    if (!fault && uses_links && has_degraded_link(&device_info_of(judge, device)->health))
        fault = find_device_fault(judge, device, CAUSE_PCIE_LINK);
    if (!fault && info->subject != SUBJECT_DEVICE && !info->tests_network)
        fault = find_device_fault(judge, device, CAUSE_PEER_LINK);
    if (!fault)
        fault = find_device_fault(judge, device, CAUSE_POWER_BRAKE);
    /* The routine kind of thermal slowdown is no reason to blame this end of a link. */
    if (!fault && (info->subject == SUBJECT_DEVICE ||
                   device_info_of(judge, device)->health.hardware_slowdown))
        fault = find_device_fault(judge, device, CAUSE_THERMAL);
    return fault;
}
