/* Measurements, in bytes and seconds. */
#pragma once

#include "result/device.h"
#include "result/statistics.h"
#include "result/wrong_words.h"

/* In rising order of precedence when rows are combined. */
enum __attribute__((packed)) row_status { ROW_SKIPPED, ROW_OK, ROW_SLOW, ROW_INVALID };
enum __attribute__((packed)) scope { SCOPE_AGGREGATE, SCOPE_NODE, SCOPE_RANK };
extern const char *const row_status_names[], *const scope_names[];

/* One of several measurements of the same thing. */
struct attempt {
    double best_seconds, median_seconds;
    bool alone; /* the other GPUs of the node rested meanwhile */
};

/* What most rows lack. It is kept apart, because a fleet has millions of rows. */
struct row_details {
    uint64_t wrong_values;                      /* at least so many were found */
    const struct memtest_findings *wrong_words; /* see wrong_words_keep; or NULL */
    uint64_t tested_bytes, memory_bytes;        /* bit for bit, and all that its part has */
    double load_bytes_per_second;               /* the other traffic during a loaded latency */
    struct sustained sustained;
    /* What its bytes took in the --baseline run; 0 if that has nothing like it. */
    double baseline_best_seconds, baseline_seconds;
    struct attempt *attempts; /* all of them, if there were several */
    int attempt_count;
    int idle_multiprocessors; /* that got no matrices, and so were not tested */
};

/* Make one with row_of. Its texts are interned, and never NULL. Its members leave no gaps. */
struct row {
    int rank;             /* a node's lowest; NO_RANK for the aggregate */
    int peer;             /* or NO_RANK */
    int part, other_part; /* that it measured, or the ends of a link: see parts_link */
    double bytes;         /* of one iteration; under METRIC_FLOPS, its operations */
    struct timing seconds;
    double peak_bytes_per_second; /* 0 when unknown */
    const char *variant, *note;
    const char *link;            /* its kind, as in "NV12+PHB"; only like links are compared */
    struct row_details *details; /* its own, or NULL; read them through row_details */
    enum scope scope;
    enum row_status status;
    bool link_failed; /* it is skipped because the link returned errors, although both ends work */
    bool disturbed;   /* it ran on CPUs while other processes used the node's CPUs */
    bool baseline_is_of_others; /* the baseline lacks this part, so like ones stand in */

    /* The judge sets these, and the status ROW_SLOW. */
    bool lagging;          /* slower than its comparison group, but not so slow that it fails */
    short shortfall_bytes; /* so many at the end of the note are the judge's */
    double group_seconds;  /* the typical median time of its comparison group; 0 if it has none */
    double floor_bytes_per_second; /* that it was held against; 0 if it had none */
};

/* What a slow or wrong row is evidence against. */
enum subject {
    SUBJECT_DEVICE,      /* the device of the row's rank */
    SUBJECT_DEVICE_PAIR, /* the case's source and destination, two devices of the rank's node */
    SUBJECT_NUMA_PAIR,   /* the case's source and destination, two NUMA nodes of the rank's node */
    SUBJECT_RANK_PAIR,   /* the row's rank and its peer */
    SUBJECT_JOB,         /* no single rank */
    SUBJECT_PORT,        /* of the rank's node; the case's name ends in it, after a slash */
};

/* What a case's speed is. Any row may also have a count of wrong values. */
enum metric { METRIC_RATE, METRIC_TIME, METRIC_FLOPS };

/* How the ranks' rows add up to a node's row and to the aggregate. */
enum aggregation {
    AGGREGATE_SUM,     /* the ranks run together: all their bytes, over the slowest rank's time */
    AGGREGATE_SLOWEST, /* a node's ranks run one at a time: the slowest rank's bytes and time */
    AGGREGATE_ONCE, /* the ranks do one piece of work: every row has its bytes and the job's time */
};

/* A kernel or transfer at one size. */
struct case_info {
    char benchmark[16];
    char name[64];
    enum subject subject;
    enum metric metric;
    enum aggregation aggregation;
    /* Cases of one group and size should be equally fast on like hardware. Empty for none. */
    char comparison_group[64];
    bool tests_network; /* its rank pairs are slow only if the network is */
    double bus_factor;  /* of a collective operation: its bus bandwidth over its rate; else 0 */
    int arrays;         /* how many arrays in the device's own memory it works on; else 0 */
    uint64_t elements;  /* per rank */
    int element_bytes;
    int threads;         /* per rank, if the user asked for that number; else 0 */
    uint64_t iterations; /* the discarded first one included */
    uint64_t batch;      /* above 1, that many runs were timed together; rows still describe one */
    char level[16];      /* in a sweep, where the data lives: "L2", "memory"; or empty */
    /* Unless this is empty, the case is shown in a matrix of this name. A case about rank pairs
     * fills the whole matrix, and any other case is the cell [source][destination]. */
    char matrix[48];
    int source, destination;
    char stage[16]; /* of a check */
};

/* rows[0] is the aggregate. Node rows follow if there are several nodes, then the rank rows in rank
 * order. A rank may have several, each with another peer, or none. */
struct result {
    struct case_info info;
    struct row *rows;
    size_t row_count;
    struct trace_point *trace;
    size_t trace_count;
};

static inline struct row row_of(enum scope scope, int rank, int peer)
{
    return (struct row){rank,       peer,           .variant = "",   .note = "",
                        .link = "", .scope = scope, .status = ROW_OK};
}

static inline bool row_is_measured(const struct row *row)
{
    return row->status != ROW_SKIPPED;
}

/* All 0 for a row that has none. */
const struct row_details *row_details(const struct row *row);
struct row_details *row_edit_details(struct row *row);
/* For a row that has none yet. Takes no memory if they are all 0. */
void row_set_details(struct row *row, const struct row_details *details);
/* Returns the row, and leaves it without its details. */
struct row row_take(struct row *row);
void row_free(struct row *row);

/* Was it to test memory, and could allocate none? Its part has then not passed. */
static inline bool row_got_no_memory(const struct row *row)
{
    return !row_is_measured(row) && row_details(row)->memory_bytes > 0;
}

/* The time of a kernel that gave wrong values means nothing. */
static inline bool row_has_valid_time(const struct row *row)
{
    return row && (row->status == ROW_OK || row->status == ROW_SLOW) && row->seconds.best > 0;
}

PRINTF_LIKE(2) void row_note(struct row *row, const char *format, ...);

/* Adds a further measurement to the row's attempts. A wrong value counts, whichever shows it. */
void row_add_attempt(struct row *row, const struct row *again, bool alone);
/* The fastest attempt after the first, or NULL. */
const struct attempt *row_retest(const struct row *row);

/* A row as it passes from one process to another, before it has had a second attempt. */
struct packed_row {
    struct row row;
    struct row_details details;
    char variant[48], link[16], note[320];
    struct memtest_findings wrong_words;
};
struct packed_row row_pack(const struct row *row, const struct row_details *details);
struct row row_unpack(const struct packed_row *packed);

/* Bytes per second of the best and of the median iteration; 0 for a row that has no timing. */
double row_rate(const struct row *row);
double row_median_rate(const struct row *row);

/* 0 when the peak is unknown. */
double row_percent_of_peak(const struct row *row);

/* How far its iterations lie apart, as a share of the median. A rare slow one doesn't count. */
static inline double row_scatter(const struct row *row)
{
    return 1 - row->seconds.best / row->seconds.median;
}

/* "2900.0 GB/s". */
struct phrase describe_rate(double bytes_per_second, enum unit unit);

/* The same, or "630.0 TFLOP/s" if that is what the case counts. */
struct phrase describe_case_rate(const struct case_info *info, double rate, enum unit unit);

/* Of one array or buffer. */
double case_bytes(const struct case_info *info);
/* Each node of a check fits its arrays to its own free memory, so there they may differ a little.
 */
bool sizes_are_alike(const struct case_info *a, const struct case_info *b);

/* "float" or "double", for a case that has arrays. */
const char *case_precision(const struct case_info *info);

/* Is it about two devices, two NUMA nodes or a port of one host, which its rank only measured? */
bool case_is_local_pair(const struct case_info *info);
/* Do its ranks depend on each other, in pairs or all together? */
bool case_joins_ranks(const struct case_info *info);
/* Is it a kernel on arrays in the memory of the rank's device? */
bool case_is_of_memory(const struct case_info *info);
/* Does it test memory bit for bit? Its speed is then not judged. */
bool case_is_memtest(const struct case_info *info);
/* Is it a check's copy between the host and a GPU? */
bool case_is_of_host_link(const struct case_info *info);
/* As strcmp. Two cases are the same if benchmark, name, precision, threads and size are. */
int case_order(const struct case_info *a, const struct case_info *b);

/* Index of the first rank row; row_count if there is none. */
size_t result_first_rank_row(const struct result *result);

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration can't have them
#define FOR_EACH_RANK_ROW(item, result)                                     \
    for (struct row *item = (result)->rows + result_first_rank_row(result); \
         item < (result)->rows + (result)->row_count; item++)
// NOLINTEND(bugprone-macro-parentheses)

/* Only for a result that has one row for each rank. */
const struct row *result_rank_row(const struct result *result, int rank);

/* Is it one cell of a matrix? */
bool result_is_cell(const struct result *result);

void result_free(struct result *result);
