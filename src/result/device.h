/* What is known of a rank and its device. */
#pragma once

#include "health_signal.h"
#include "util/text.h"

#include <stdint.h>

enum { NO_RANK = -1 };

/* The stages of `check` that the judge knows by name. The first two measure nothing. */
#define INVENTORY_STAGE "inventory"
#define HEALTH_STAGE "health"
#define MEMORY_STAGE "memory"
#define MEMTEST_STAGE "memtest"
#define COMPUTE_STAGE "compute"
#define HOST_LINK_STAGE "host-link"
#define PEER_LINKS_STAGE "peer-links"
#define HOST_MEMORY_STAGE "host-memory"
#define LOOPBACK_STAGE "loopback"

/* When something happened. Only a check has stages. */
struct step {
    char stage[16];
    char name[64]; /* a case, or words such as "opening the GPU" */
};

/* What a device reported while it was measured. All zero if it is one that reports nothing. */
struct health {
    int lowest_clock_mhz, highest_clock_mhz;
    int lowest_memory_clock_mhz;
    int highest_celsius, highest_memory_celsius;
    int highest_watts;
    char throttle_reasons[64]; /* "power, heat" */
    bool thermal_slowdown, hardware_slowdown, power_brake;
    bool was_read; /* false in files of release 1.0, which don't say what was not checked */
    bool ecc_enabled;
    bool remap_pending, remap_failed;
    int other_processes;
    uint64_t ecc_corrected, ecc_uncorrected;      /* since the driver was loaded */
    uint64_t new_ecc_corrected, new_pcie_replays; /* during the run */
    int fabric_links_up;
    /* Only where host copies were measured: the link under load and at best, and the highest rate
     * that one direction reached. */
    int pcie_generation, pcie_width, max_pcie_generation, max_pcie_width;
    /* Only where pairs of devices were measured: how many of the node's other devices it has peer
     * access to, and how many more it should have, as far as the topology tells. */
    int peers, peers_lacking;
    int linked_peers_lacking; /* of those, how many have NVLinks or xGMI links to it */
    double pcie_bytes_per_second;
    unsigned unread; /* bit k is set if enum signal k could not be read */
    bool lost;       /* it answered at first, and no longer does */
};

/* Saved runs hold these names in `not_checked`, so they must not change. Ends in NULL. */
extern const char *const signal_names[];

static inline bool health_lacks(const struct health *health, enum signal signal)
{
    return health->unread >> signal & 1;
}

/* False also in files of release 1.0, which don't say. */
static inline bool health_was_checked(const struct health *health, enum signal signal)
{
    return health->was_read && !health_lacks(health, signal);
}

/* Could any signal be read that shows a fault? */
bool health_is_known(const struct health *health);

enum device_state {
    DEVICE_WORKS,
    DEVICE_MISSING,
    DEVICE_BROKEN,
    DEVICE_BUSY, /* it was left alone, as another process uses it */
    DEVICE_HUNG,
    DEVICE_LEFT_OUT, /* for a reason that is no fault of its own */
};
extern const char *const device_state_names[];

/* Where one rank ran, and on which device. */
struct rank_info {
    char host[72];
    char slurm_name[64]; /* as this rank's environment gives it, unless it is the host's own */
    int node;            /* the lowest rank on the same node */
    char cpus[96];
    char numa_nodes[32];
    char cpu_model[64];
    char memory_policy[48]; /* "default" or "interleave 0-3"; empty if it is not known */
    int threads;            /* 0 unless the device is the CPUs */
    char backend[16];
    int device_index;
    char device_name[96];
    char pci_address[16];
    char uuid[48];
    char driver_version[32];
    char runtime_version[32];
    double peak_bytes_per_second; /* 0 when unknown */
    int device_ranks;             /* how many ranks use this device, or any of these CPUs */
    int node_devices;             /* how many GPUs the node's ranks see between them */
    uint64_t memory_bytes, host_memory_bytes;
    char serial[32], vbios[48], kernel_driver[32];
    int power_limit_watts, default_power_limit_watts;
    bool partition;          /* the device is a slice of a card */
    bool compute_is_untried; /* see verdict/untried.c */
    bool sees_share;         /* it was given only some of the node's GPUs, as a Prolog is */
    bool far_from_device;    /* none of the rank's CPUs is near its device */
    enum device_state state;
    char failure[256]; /* unless the device works */
    struct step failed_in;
    char interface[32]; /* that was seen to carry the rank's traffic to other nodes */
    double interface_bits_per_second;
    uint64_t interface_errors; /* that its counters gained during the run */
    char switch_path[128];     /* the node's switches from the top down, as in "core.leaf3" */
    struct health health;
    int part; /* see parts_link */

    /* In a fleet, whose ranks come from many runs. */
    char measured_at[24]; /* the start of its run */
    int origin;           /* shared by the runs that had the same limits; from 1 */
    int stages_due;       /* bit k stands for the fleet's stage k, if its newest run had it due */
    bool is_pair_device;  /* too, which spares a second copy of it */
};

static inline unsigned stages_due_of(const struct rank_info *info)
{
    return info->stages_due ? (unsigned)info->stages_due : ~0U;
}

/* Without its domain. */
static inline struct phrase short_host_name(const struct rank_info *info)
{
    return phrase("%.*s", (int)strcspn(info->host, "."), info->host);
}

static inline bool device_is_gpu(const struct rank_info *info)
{
    return (info->threads == 0 || info->uuid[0]) && info->device_name[0];
}

/* Gives the device that state and reason in the step under way, unless it has failed already.
 * If the reason is that this build can't run on it, it is only left out. */
PRINTF_LIKE(3)
void device_fail(struct rank_info *info, enum device_state state, const char *format, ...);

/* As strcmp. Two ranks are of one kind if model, back end, threads and sharing are the same. */
int kind_order(const struct rank_info *a, const struct rank_info *b);

/* As strcmp: by their switches, and under one switch by their nodes. */
int network_order(const struct rank_info *a, const struct rank_info *b);

/* "0: NVIDIA H100 (0000:3b:00.0)", or "AMD EPYC 7763 (CPUs 0-15)". */
struct phrase describe_device(const struct rank_info *rank);

/* In one direction, after line coding and before packet headers. 0 for a link that is unknown. */
double pcie_bytes_per_second(int generation, int width);
