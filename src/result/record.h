/* A run: what was planned, what happened, and what the judge made of it. */
#pragma once

#include "result/fact.h"
#include "result/fault.h"
#include "result/part.h"
#include "result/policy.h"
#include "result/row.h"

enum stage_state { STAGE_DONE, STAGE_SKIPPED, STAGE_FAILED, STAGE_RUNNING };
extern const char *const stage_state_names[];

/* Whether a stage of `check` could run. What it found is in the faults. */
struct stage_record {
    char name[16];
    enum stage_state state;
    double seconds;
    char reason[256];  /* unless it is done */
    char options[256]; /* the benchmarks that it runs, each with its options */
    bool is_named;     /* in --only */
    bool is_due; /* it was chosen and applies, so a part that it has not measured has not passed */
    enum part_result result;
};

/* The options that say how much work a run does. 0 stands for the level's or the benchmark's own.
 */
struct plan {
    uint64_t bytes, iterations;
    double min_seconds, timeout_seconds;
    bool names_devices; /* so it is not meant to use all GPUs of a node */
};

enum event_kind {
    EVENT_HANG,
    EVENT_CRASH,   /* a process ended by itself, with a signal or an exit */
    EVENT_STOP,    /* work was lost, and no part is to blame */
    EVENT_ABSENCE, /* a host has fewer GPUs than in the baseline */
};

enum event_place {
    AT_DEVICE, /* of the rank, or the GPU with `uuid` */
    AT_PAIR,   /* of GPUs, with `uuid` and `other_uuid` */
    AT_HOST,   /* of the rank */
    AT_LINK,   /* between the rank and the other rank */
    AT_JOB,
};

/* Something that happened, and left no row. */
struct event {
    enum event_kind kind;
    enum event_place place;
    struct step step;
    int rank, other_rank;
    char uuid[48], other_uuid[48];
    char pci_address[16], serial[32]; /* of a GPU that is absent */
    int count;                        /* of GPUs in the baseline */
    char text[320];
    bool ends_device;     /* the rank has had no device since */
    int part, other_part; /* see parts_link */
};

/* A line of --explain. Its texts are interned. */
struct explanation {
    const char *part, *what, *value, *limit, *source;
    bool is_met;
};

/* Owns all that it points to. */
struct run {
    char command[16];
    char *command_line;
    char *label;   /* or NULL */
    char time[24]; /* of the start: 2026-01-31T12:00:00Z */
    char version[32];
    char commit[48]; /* empty in a build outside git */
    char compiler[48];
    char mpi_library[96]; /* empty in a build without MPI */
    char level[16];       /* of `check`, which alone has stages */
    struct plan plan;
    struct policy policy;
    bool has_policy;            /* false in files from before release 1.2 */
    char baseline[256];         /* the name of its file */
    char baseline_refusal[256]; /* why it applies to nothing, if so */

    struct stage_record *stages;
    size_t stage_count;
    double barrier_seconds;
    double launch_seconds;
    struct rank_info *ranks;
    int rank_count;
    int first_rank; /* what the launcher calls rank 0, in a process that measures alone */
    /* Where pairs of devices were measured: all that one rank of each node saw, in its order. */
    struct rank_info *pair_devices;
    size_t pair_device_count;
    struct parts parts;
    struct result *results;
    size_t result_count;
    struct event *events;
    size_t event_count;
    struct facts facts;
    bool cut_short;          /* by a signal or a hang, or because it is unfinished */
    bool unfinished;         /* it was saved while it was still running */
    struct outline *outline; /* NULL unless this is only one: see saved/outline.h */
    struct lines remarks;    /* sentences for the reader, such as the choice of devices */

    struct fault *faults; /* the worst first */
    size_t fault_count;
    struct lines findings;  /* the faults' summaries; files of release 1.0 have only these */
    struct lines unchecked; /* sentences that say what was not judged */
    status outcome;
    struct error verdict;  /* one sentence */
    struct error headline; /* the same for the last line of a report; empty in older files */
    struct explanation *explanations;
    size_t explanation_count;
};

/* The ranks come first, and then the pair devices. */
static inline int run_device_count(const struct run *run)
{
    return run->rank_count + (int)run->pair_device_count;
}

static inline struct rank_info *run_device(const struct run *run, int entry)
{
    return entry < run->rank_count ? &run->ranks[entry]
                                   : &run->pair_devices[entry - run->rank_count];
}

/* A node's pair devices, as entries for run_device. */
struct pair_list {
    int first, count;
};

/* By each node's lowest rank. The caller frees them. */
struct pair_list *run_pair_lists(const struct run *run);

/* False for the smaller sizes and thread counts of a sweep. */
bool result_is_largest(const struct run *run, const struct result *result);

/* For a rank row of a local pair: "the link from GPU 1 (0000:a1:00.0) to GPU 0 (0000:a0:00.0) on
 * n01", or "the path from NUMA node 0 to NUMA node 1 on n01". */
struct error describe_local_pair(const struct run *run, const struct case_info *info,
                                 const struct row *row);

/* "rank 3 on n17, device 0: NVIDIA H100 (0000:3b:00.0)". */
struct phrase describe_rank(const struct run *run, int rank);

/* Whether any row of any case has that status. */
bool run_has_row(const struct run *run, enum row_status which);

/* NULL unless the run is a check that has this stage. */
struct stage_record *run_stage(const struct run *run, const char *name);

void run_set_time_to_now(struct run *run);
/* Seconds from 1970 to a time such as a run's, and to a run's start. */
long long unix_time(const char *text);
long long run_unix_time(const struct run *run);

/* Among several runs: is it still the newest on any host? */
bool run_stands(const struct run *run);

bool run_has_open_fault(const struct run *run);

/* The first rank whose device is known, or else the last. */
const struct rank_info *run_first_device(const struct run *run);
int run_node_count(const struct run *run);

/* What all ranks have in that text member of struct rank_info, or "mixed". */
#define RUN_COMMON_TEXT(run, member) run_common_text(run, offsetof(struct rank_info, member))
const char *run_common_text(const struct run *run, size_t offset);

/* The run takes over result.rows and result.trace. */
struct result *run_add_result(struct run *run, struct result result);
void run_free(struct run *run);
