/* What the files of the verdict share. The steps are:
 *
 *   events.c     makes faults of what hung, crashed or returned errors;
 *   health.c     makes faults of what the devices reported;
 *   records.c    makes faults of what the drivers and the kernel have recorded;
 *   xids.c       does that for NVIDIA's Xids;
 *   ports.c      makes faults of the network's ports that differ from like ones;
 *   outliers.c   makes faults of the devices and nodes that differ from most others;
 *   groups.c     finds what is typical of each row's comparison group;
 *   grade.c      holds each row against its floor, its group and its baseline;
 *   untried.c    lowers to warnings what an untried kernel has found;
 *   fabric.c     finds the switches from the grades, if the launcher has not named them;
 *   path.c       lists the components that each row depends on;
 *   blame.c      finds few components that explain all rows that fall short;
 *   suspects.c   turns those components into faults;
 *   explain.c    lists each value with its limit, on request;
 *   unchecked.c  says what could not be judged.
 */
#pragma once

#include "verdict/limits.h"

/* A device's number is that of its lowest rank. Those that no rank owns follow after the ranks. */
enum { NO_DEVICE_NUMBER = -1 };

/* In rising order of gravity. */
enum grade {
    GRADE_NONE, /* it is no evidence either way */
    GRADE_GOOD,
    GRADE_MARGINAL, /* it passes, but only just */
    GRADE_LAGGING,  /* it deserves a look, and fails nothing */
    GRADE_SLOW,
    GRADE_WRONG,
};

enum standard { BY_FLOOR, BY_GROUP, BY_BEST, BY_BASELINE };

/* A rank row that was measured. Speeds are bytes a second; for a time, they are its reciprocal. */
struct observation {
    const struct result *result;
    struct row *row;
    int from, to;         /* device numbers; `to` is NO_DEVICE_NUMBER unless it is a link */
    enum grade grade : 8; /* narrow, as a fleet has millions of these */
    enum standard standard : 8;
    bool late;      /* it fell short only in some stretches of a long run */
    bool explained; /* by a fault of a device, so it says nothing about other components */
    bool excused;   /* it fell short while other processes used its CPUs */
    bool has_limit_of_user;
    double speed, required;
    double typical; /* of its group; or, once it has fallen short of that, of its baseline */
    float group_scatter, share_of_best; /* the latter is `typical` over the group's best */
};

/* From the smallest to the largest, which is the order of preference between equal explanations. */
enum component_kind {
    COMPONENT_LINK,      /* between devices a and b */
    COMPONENT_NUMA_PATH, /* on node a; b stands for the two NUMA nodes */
    COMPONENT_CARD,      /* the network interface that rank a is the lowest to use */
    COMPONENT_DEVICE,    /* a */
    COMPONENT_HOST_LINK, /* between nodes a and b */
    COMPONENT_NODE,      /* a */
    COMPONENT_SWITCH,    /* at depth b in the switch path of node a */
    COMPONENT_JOB,
    COMPONENT_RAIL, /* b, of all nodes; a is 0. It comes last, as a job may have only one */
};

struct component {
    enum component_kind kind;
    int a, b;
};

/* A component that is to blame. */
struct suspect {
    struct component component;
    struct observation worst;
    int observations;
    bool ambiguous; /* `alternative` explains exactly the same observations */
    struct component alternative;
};

enum { MAX_SWITCH_DEPTH = 4 };

struct judge {
    struct run *run;
    const struct policy *policy;
    bool judged; /* slowness and bad health fail the run */
    bool explains;
    struct step step; /* that the next fault gets */

    /* The ranks, and then the run's pair_devices. */
    size_t device_count;
    struct device_entry {
        const struct rank_info *info;
        int number;       /* shared by the entries for one physical device */
        int kind;         /* shared by those of one model, back end, thread count and sharing */
        int card;         /* the node's lowest rank on the same interface; NO_RANK if unknown */
        int rail;         /* a rank's position among those of its node */
        int next_on_node; /* the next rank, or NO_RANK */
        int node_ranks;   /* of the node whose lowest rank this is */
        int switches[MAX_SWITCH_DEPTH]; /* by depth: a node under the same switch, or NO_RANK */
        /* Each starts a list in `next_fault`, or is -1. The last is for what a node's facts show.
         */
        int faults, node_faults, other_faults;
        double fastest_pcie;    /* in the entry that `kind` names: of all devices of that kind */
        bool kind_has_computed; /* in the entry that `kind` names: see untried.c */
    } * devices;
    struct pair_list *pairs; /* see run_pair_lists */
    int *next_fault;
    bool switches_are_inferred; /* so they have no names */

    struct observation *observations; /* those that can be compared with each other are together */
    size_t observation_count;
    struct suspect *suspects;
    size_t suspect_count;
};

static inline const struct rank_info *device_info_of(const struct judge *judge, int device)
{
    return judge->devices[device].info;
}

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration can't have them
#define FOR_EACH_PAIR_DEVICE(entry, judge, node) \
    for (int entry = (judge)->pairs[node].first; \
         entry < (judge)->pairs[node].first + (judge)->pairs[node].count; entry++)
// NOLINTEND(bugprone-macro-parentheses)

static inline bool is_link(const struct observation *seen)
{
    return seen->to != NO_DEVICE_NUMBER;
}

static inline bool crosses_nodes(const struct judge *judge, const struct observation *seen)
{
    return is_link(seen) &&
           device_info_of(judge, seen->from)->node != device_info_of(judge, seen->to)->node;
}

/* How fast the row is when an iteration takes that long. */
static inline double speed_at(const struct observation *seen, double seconds)
{
    const bool is_time = seen->result->info.metric == METRIC_TIME || seen->row->bytes <= 0;
    return seconds > 0 ? (is_time ? 1 : seen->row->bytes) / seconds : 0;
}

/* False only in a check that left this stage out. */
static inline bool judges_stage(const struct judge *judge, const char *stage)
{
    const struct stage_record *record = run_stage(judge->run, stage);
    return !record || record->state != STAGE_SKIPPED || record->is_due;
}

static inline struct step step_of(const struct observation *seen)
{
    struct step step;
    TEXT_SET(step.stage, "%s", seen->result->info.stage);
    TEXT_SET(step.name, "%s", seen->result->info.name);
    return step;
}

/* Bad health fails only a run that is judged. */
static inline enum severity health_severity(const struct judge *judge)
{
    return judge->judged ? SEVERITY_FAIL : SEVERITY_WARN;
}

/* judge.c. Lists the devices and the observations. */
struct judge judge_open(struct run *run, const struct policy *policy);
void judge_close(struct judge *judge);
/* The end of the set of comparable observations that starts at `first`. */
struct observation *judge_set_end(const struct judge *judge, struct observation *first);

void events_find_faults(struct judge *judge);
bool event_blames_nobody(const struct judge *judge, const struct event *event);
/* The part, and what happened to it in which step. */
struct error describe_event(const struct judge *judge, const struct event *event);

void health_find_faults(struct judge *judge);
/* The limit for the node's count of GPUs or ports, or NULL if none applies. */
const struct limit *expected_count(const struct judge *judge, int node, enum limit_kind kind,
                                   double count);
void outliers_find_faults(struct judge *judge);
void records_find_faults(struct judge *judge);
/* It needs all other faults of the GPUs. */
void xids_find_faults(struct judge *judge);
/* It needs the grades, and explains the ports' own observations. */
void ports_find_faults(struct judge *judge);

static inline struct facts host_facts(const struct judge *judge, int node)
{
    return facts_of(judge->run->facts, node, OF_HOST);
}

/* Does a quota of CPU time hold back the threads that measured it? */
bool is_under_quota(const struct judge *judge, const struct observation *seen);

/* The fault of that device's health that explains why it is slow in that case; or NULL. */
struct fault *health_explanation(const struct judge *judge, int device,
                                 const struct case_info *info);

void groups_compare(struct judge *judge);

/* Speeds under the first three fail, and one under the hint deserves a look. */
struct limits {
    struct bound floor, group, baseline;
    double hint;
    bool is_by_best; /* the group's limit follows from its best member, and not from its median */
};
struct limits grade_limits(const struct judge *judge, const struct observation *seen);
double limits_required(struct limits limits);

void grade_all(struct judge *judge);
/* Lowers the grade of what passed a second measurement, or was disturbed. */
void grade_reconsider(struct judge *judge);
/* Sets the status and the note of the rows that fall short. */
void grade_mark_rows(const struct judge *judge);
void grade_unmark_rows(struct run *run);
struct phrase describe_speed(const struct observation *seen, double speed, enum unit unit);
/* "reached 2700.0 GB/s, required 2900.0 GB/s". */
struct phrase describe_shortfall(const struct observation *seen, enum unit unit);

/* For a row that is slower than its baseline: "Triad is 10.0% slower for `subject`, at ...". */
struct error describe_regression(const struct observation *seen, const char *subject,
                                 enum unit unit);

/* untried.c. The second needs the first, and the third needs the grades. */
void untried_note_passes(struct judge *judge);
bool untried_excuses(const struct judge *judge, int device, const char *stage);
void untried_reconsider(struct judge *judge);
#define UNTRIED_KERNEL \
    "This test is untried on such GPUs and no like GPU has passed it, so the test may be at fault"

/* fabric.c. Where the launcher has not told the switches apart, this sets each device's from the
 * grades: nodes that reach each other quickly, and others slowly, have a switch of their own. */
void fabric_infer_switches(struct judge *judge);

void blame_components(struct judge *judge);

/* suspects.c */
void faults_of_suspects(struct judge *judge);

/* explain.c. The latter does nothing unless the judge explains. `limit` is NULL if it is built in.
 */
void explain_speeds(const struct judge *judge);
#define AT_MOST "at most"
#define AT_LEAST "at least"
void explain_count(const struct judge *judge, int part, const char *what, uint64_t value,
                   const char *relation, uint64_t bound, const struct limit *limit);

void unchecked_describe(const struct judge *judge);
/* Adds a sentence, unless the run has it already. */
PRINTF_LIKE(2) void unchecked_add(struct run *run, const char *format, ...);
/* The first piece of work that was lost through nobody's fault; empty if there is none. */
struct error unchecked_first_gap(const struct judge *judge);
struct error unchecked_baseline(const struct run *run);
/* The first stage that --only names and that did not run, or NULL. */
const struct stage_record *unchecked_named_stage(const struct run *run);
