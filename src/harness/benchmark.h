/* The contract between a benchmark and the harness. CONTRIBUTING.md has an example.
 *
 * A benchmark lists its cases and says how to run them. The harness calls its hooks in this order:
 *
 *     open
 *     for each group of cases, for each size:
 *         set_up
 *         for each round:
 *             begin_round
 *             for each iteration, for each case: prepare, barrier, run, combine, barrier, verify
 *             end_round
 *         the harness collects the results
 *         tear_down
 *     close
 *
 * Only `open` and `iteration.run` are required. Every rank calls every hook, so hooks may use
 * collective calls. The exceptions are prepare, run and verify, which a rank skips unless its role
 * is active.
 *
 * A rank whose device has failed goes on through all hooks, and the harness skips its rows. If a
 * device fails while ranks work in pairs or all together, the harness starts the round again,
 * and may then have left out end_round. */
#pragma once

#include "harness/options.h"

/* A case as a benchmark lists it. */
struct case_spec {
    struct case_info info; /* the harness adds the benchmark, the size and the iterations */
    int id;                /* for the benchmark's own use */
    bool joins_group;      /* it is set up and interleaved with the case listed before it */
    struct sweep sizes;    /* those of a group's first case count */
};

/* What one rank does in one case. */
enum role {
    ROLE_ACTIVE,
    ROLE_SKIPPED, /* it can't run the case, and its row says why */
    ROLE_ABSENT,  /* the case is for other ranks, so this one has no row */
};

/* The times of one case in one round, beyond the rank's own. */
struct measurement {
    uint64_t iterations; /* the discarded first one included; 0 if no rank ran the case */
    struct timing node, job;
    struct trace trace;
};

/* A case at one size, on this rank. Each round starts from what set_up left here. */
struct bench_case {
    struct case_info info;
    int id;
    void *parameters; /* for the benchmark's own use */
    enum role role;
    bool receives_only; /* of a rank pair: the peer lists the row, and this rank does not */
    /* This round measures links again, and the totals ignore it. */
    bool is_repeat;
    uint64_t batch; /* how many times one call of `run` does the work; times are divided by it */
    double device_seconds; /* `run` may set it, if the device has timed the work itself */
    struct row row; /* the benchmark gives the bytes and the variant, the harness the times */
    struct row_details details; /* of the row */
    struct measurement measured;
    const struct result *result; /* for tear_down; NULL except on rank 0 */
};

/* A benchmark while it runs. */
struct bench {
    const struct benchmark *benchmark;
    const void *options; /* the benchmark's own struct */
    void *state;         /* the benchmark's own struct, which starts zeroed */
    struct rank_context *context;
    struct run *run; /* only rank 0 has its ranks and results */
    /* Only `check` sets these. A group is left out if `is_wanted` rejects its first case. */
    const char *stage;
    bool (*is_wanted)(const struct case_info *info);
    /* Collective. It is called as soon as the run has new results, which begin at `first`. */
    void (*hand_over)(const struct run *run, size_t first);

    struct sweep sizes; /* from --size or --sweep. If they are zero, `open` sets the default */
    struct case_spec *specs;
    size_t spec_count;

    /* The group and the size that are being measured. */
    struct bench_case *cases;
    size_t case_count;
    uint64_t bytes;
    bool is_largest;   /* size of the sweep */
    int round, rounds; /* there is one round, unless set_up or end_round asks for more */

    /* For the time that is left. The amounts have no unit. */
    struct work_done {
        double total, before, of_size;
        double start_seconds; /* of the first timed round */
    } work;
};

typedef void case_hook(struct bench *bench, struct bench_case *c);

struct iteration {
    case_hook *prepare; /* not timed */
    case_hook *run;     /* the rank's own time; its work is complete on return */
    case_hook *combine; /* counts in the job's time only */
    case_hook *verify;  /* not timed */
};

/* A status ends the whole run, so all ranks must return the same one: see job_agree(). An error
 * from the device is no such status. It is noted in the rank's context: see DEVICE_CALL(). */
struct benchmark {
    struct command command;
    size_t state_bytes;
    uint64_t default_iterations;
    bool divides_min_time; /* among the sizes and the rounds; else each gets all of --min-time */
    bool leaves_out_failed_ranks; /* so its cases about the job can run without them */

    /* Refuses options that make no sense, and completes the others. `check` does not call it. */
    status (*check_options)(const char *command, void *options, struct error *err);
    status (*open)(struct bench *bench, struct error *err); /* lists the cases */
    status (*set_up)(struct bench *bench, struct error *err);
    void (*begin_round)(struct bench *bench);
    struct iteration iteration;
    void (*end_round)(struct bench *bench);
    void (*tear_down)(struct bench *bench); /* also after set_up has failed */
    void (*close)(struct bench *bench);     /* also after open has failed */
};

/* For `open`. The case takes the sizes in bench->sizes. The pointer is valid until the next call.
 */
struct case_spec *bench_add_case(struct bench *bench, struct case_info info, int id);

/* These mark the case's row as skipped or as invalid, and give the reason. Of several wrong values,
 * the first is reported. */
PRINTF_LIKE(2) void case_skip(struct bench_case *c, const char *format, ...);
PRINTF_LIKE(2) void case_invalid(struct bench_case *c, const char *format, ...);

/* A case like `c`, with a row of its own, for bench_rehearse. */
struct bench_case case_trial(const struct bench_case *c, void *parameters);

/* Collective. Times cases without recording them, so that a benchmark can choose between them.
 * The first iteration is discarded, unless `duration` asks for only one. */
void bench_rehearse(struct bench *bench, const struct iteration *iteration,
                    struct bench_case *cases, size_t count, struct duration duration);

/* Collective. Tells the run the devices whose pairs are measured. One rank of each node gives them
 * in the order of the cases' numbers, and the other ranks give none. */
void bench_set_pair_devices(struct bench *bench, const struct rank_info *devices, size_t count);

/* Collective. Has a signal asked the job to stop? */
bool bench_interrupted(void);
