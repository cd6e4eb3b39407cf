/* Made-up jobs for test_campaign.c: their hardware, and the records that a check of it leaves. */
#pragma once

#include "campaign.h"

enum { ITERATIONS = 20, MOST_LINKS = 2000, MOST_PER_NODE = 8, NOBODY = -1 };

/* How a benchmark's cases relate to the hardware. */
enum shape {
    MEMORY,
    SOAK,
    HOST_LINK,
    DEVICE_PAIRS,
    ALL_RANK_PAIRS,
    LATENCY,
    NETWORK,
    WHOLE_JOB,
    NOISY_CPUS,
    SHAPE_COUNT
};

/* The pairs of all ranks, and their latencies, are those of `p2p`, which is no stage. */
static const char *const stage_of[SHAPE_COUNT] = {MEMORY_STAGE,     MEMORY_STAGE, HOST_LINK_STAGE,
                                                  PEER_LINKS_STAGE, "",           "",
                                                  "network",        "allreduce",  MEMORY_STAGE};

/* The first two have built-in floors. The rates are those of healthy parts, in bytes a second. */
static const struct model {
    const char *name, *link;
    double memory, host, peer;
} models[] = {{"NVIDIA H100 80GB HBM3", "NV18", 3090e9, 55e9, 370e9},
              {"NVIDIA A100-SXM4-80GB", "NV12", 1770e9, 25e9, 270e9},
              {"a model without a floor", "PHB", 900e9, 25e9, 20e9}};

enum target { A_DEVICE, A_NODE, A_LINK, A_SWITCH, THE_JOB };

enum symptom {
    STEADY,   /* every iteration is slow */
    LATE,     /* only the later stretches of a soak are */
    ERRATIC,  /* four iterations in five are, each by another amount, so the best is healthy */
    STUTTERS, /* one in five is, so the median is healthy too */
    CRASHES,
    HANGS,
    IS_KILLED, /* from outside, which is no fault of the part */
    SYMPTOM_COUNT
};

/* The steps in which a worker can be lost. The cases count from 0. */
enum { OPENING = -1, CASE_COUNT = 2 };
static const char *const case_names[CASE_COUNT] = {"Triad", "Dot"};
static const char *const copy_names[CASE_COUNT] = {"h2d/pinned/copy", "d2h/pinned/copy"};

struct planted {
    enum target target;
    int a, b;      /* ranks; for a node its first, for a switch its number */
    int sides;     /* bit 0: what it sends is slow; bit 1: what it receives */
    double factor; /* of its speed */
    enum symptom symptom;
    int step; /* in which its worker is lost */
};

struct job {
    enum shape shape;
    int nodes, per_node, nodes_per_switch;
    int model;
    bool mixed;    /* every other node has a second model */
    uint64_t salt; /* decides which parts are a little faster than others */
    struct planted faults[MAX_FAULTS];
    int fault_count;
    struct run run;
};

static int node_of(const struct job *job, int rank)
{
    return rank / job->per_node;
}

static bool is_of_links(const struct job *job)
{
    return job->shape >= DEVICE_PAIRS && job->shape <= NETWORK;
}

static bool has_workers(const struct job *job)
{
    return job->shape <= DEVICE_PAIRS;
}

static bool is_loss(const struct planted *fault)
{
    return fault->symptom >= CRASHES;
}

static const struct model *model_of(const struct job *job, int rank)
{
    return &models[(size_t)(job->model + (job->mixed && node_of(job, rank) % 2)) %
                   COUNT_OF(models)];
}

static struct job make_job(void)
{
    struct job job = {.shape = below(SHAPE_COUNT)};
    job.nodes = (int)exp2(uniform(0, 9.01));
    job.per_node = 1 + below(MOST_PER_NODE);
    job.model = below(COUNT_OF(models));
    job.mixed = below(4) == 0;
    job.salt = (uint64_t)nrand48(seed) << 32;
    job.nodes = MIN(job.nodes, 512);
    if (job.shape == DEVICE_PAIRS)
        job.per_node = MAX(job.per_node, 2);
    if (job.shape == NETWORK || job.shape == WHOLE_JOB)
        job.nodes = MAX(job.nodes, 2);
    if ((job.shape == ALL_RANK_PAIRS || job.shape == LATENCY) && job.nodes == 1)
        job.per_node = MAX(job.per_node, 2);
    /* Jobs of all pairs stay small, as real ones do. */
    while ((job.shape == ALL_RANK_PAIRS || job.shape == LATENCY) &&
           pow(job.nodes * job.per_node, 2) > MOST_LINKS)
        job.nodes /= 2;
    while (job.shape == DEVICE_PAIRS && job.nodes * job.per_node * job.per_node > MOST_LINKS)
        job.nodes /= 2;
    job.nodes_per_switch = 3 + below(14);
    return job;
}

static struct rank_info make_rank(const struct job *job, int rank)
{
    const int node = node_of(job, rank);
    const bool cpus = job->shape == NOISY_CPUS;
    struct rank_info info = {.node = node * job->per_node,
                             .device_index = rank % job->per_node,
                             .device_ranks = 1,
                             .threads = cpus ? 8 : 0};
    TEXT_SET(info.host, "n%d", node);
    TEXT_SET(info.device_name, "%s%s", cpus ? "the CPUs beside " : "", model_of(job, rank)->name);
    if (cpus) {
        TEXT_SET(info.cpus, "%d-%d", 8 * info.device_index, 8 * info.device_index + 7);
    } else {
        info.health = (struct health){.max_pcie_generation = 5, .max_pcie_width = 16};
        TEXT_SET(info.pci_address, "0000:%02x:00.0", 1 + info.device_index);
        TEXT_SET(info.uuid, "GPU-%d", rank);
    }
    if (job->shape == NETWORK) {
        TEXT_SET(info.interface, "mlx5_%d", info.device_index);
        TEXT_SET(info.switch_path, "core.leaf%d", node / job->nodes_per_switch);
    }
    return info;
}

static bool touches(const struct job *job, const struct planted *fault, int rank)
{
    if (fault->target == A_SWITCH)
        return node_of(job, rank) / job->nodes_per_switch == fault->a;
    return fault->target == A_NODE ? node_of(job, rank) == node_of(job, fault->a)
                                   : rank == fault->a;
}

/* `to` is NOBODY for a row that is about one device. */
static bool affects(const struct job *job, const struct planted *fault, int from, int to)
{
    if (fault->target == THE_JOB)
        return true;
    if (fault->target == A_LINK)
        return (from == fault->a && to == fault->b) ||
               (fault->sides == 3 && from == fault->b && to == fault->a);
    if (to == NOBODY)
        return touches(job, fault, from);
    /* A node's or a switch's fault lies in its connection to the rest, if there is a rest. */
    const bool is_outer =
        fault->target == A_SWITCH || (fault->target == A_NODE && job->shape != DEVICE_PAIRS);
    if (is_outer && touches(job, fault, from) && touches(job, fault, to))
        return false;
    return (fault->sides & 1 && touches(job, fault, from)) ||
           (fault->sides & 2 && touches(job, fault, to));
}

static double healthy_speed(const struct job *job, int from, int to)
{
    const struct model *model = model_of(job, from);
    if (job->shape == WHOLE_JOB || (to != NOBODY && node_of(job, from) != node_of(job, to)))
        return 1e11;
    return to != NOBODY ? model->peer : job->shape == HOST_LINK ? model->host : model->memory;
}

/* From -1 to 1. A second measurement of a part finds it as far off its model's rate as the first.
 */
static double own_offset(const struct job *job, int from, int to)
{
    uint64_t bits = job->salt + ((uint64_t)from << 16) + (uint64_t)(to + 1); /* as in SplitMix64 */
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return (double)(bits >> 11) * 0x1p-52 - 1;
}

static struct row make_row(const struct job *job, int from, int to)
{
    double factors[SYMPTOM_COUNT] = {[STEADY] = 1, [LATE] = 1, [ERRATIC] = 1, [STUTTERS] = 1};
    FOR_EACH (const struct planted, fault, job->faults, job->fault_count)
        if (affects(job, fault, from, to))
            factors[fault->symptom] *= fault->factor;

    /* A shared CPU host is off by some percent for a whole run, and its iterations scatter by 20%.
     */
    const bool cpus = job->shape == NOISY_CPUS;
    const double seconds = 1e9 / (healthy_speed(job, from, to) * factors[STEADY] *
                                  (1 + (cpus ? 0.05 : 0.01) * own_offset(job, from, to)));
    const double wobble = cpus ? 0.2 : uniform(0.001, 0.004);
    double times[ITERATIONS];
    double sum = 0;
    for (int i = 0; i < ITERATIONS; i++) {
        times[i] = seconds * (1 + uniform(-wobble, wobble));
        if (below(200) == 0)
            times[i] *= uniform(2, 6);
        if (factors[ERRATIC] < 1 && below(5) > 0)
            times[i] *= 1 + uniform(1, 2) * (1 / factors[ERRATIC] - 1);
        if (factors[STUTTERS] < 1 && below(5) == 0)
            times[i] *= 1 + 5 * (1 / factors[STUTTERS] - 1);
        sum += times[i];
    }
    const double median = median_of(times, ITERATIONS);

    struct row row = timed_row(from, NO_RANK, 1e9, median);
    row.seconds = (struct timing){times[0], median, sum / ITERATIONS, times[ITERATIONS - 1]};
    /* A stretch has hundreds of iterations, so the rare slow ones add up to about 1.5%. */
    if (job->shape == SOAK)
        row_edit_details(&row)->sustained = (struct sustained){
            seconds * (1 - wobble), seconds * uniform(1, 1.04) / factors[LATE], 7};
    return row;
}

static struct row skipped_row(int rank)
{
    struct row row = row_of(SCOPE_RANK, rank, NO_RANK);
    row.status = ROW_SKIPPED;
    row.note = "its worker was lost";
    return row;
}

static struct result *add_case(struct job *job, enum subject subject, const char *name)
{
    struct result result = {
        {"made-up", .subject = subject, .metric = job->shape == LATENCY ? METRIC_TIME : METRIC_RATE,
         .tests_network = job->shape == NETWORK,
         .arrays = job->shape <= SOAK || job->shape == NOISY_CPUS ? 3 : 0, .elements = 1U << 27,
         .element_bytes = 8, .iterations = ITERATIONS + 1}};
    TEXT_SET(result.info.stage, "%s", stage_of[job->shape]);
    TEXT_SET(result.info.name, "%s", name);
    TEXT_SET(result.info.comparison_group, "%.4s", subject == SUBJECT_JOB ? "" : name);
    result.rows = heap_append(NULL, 0, sizeof(struct row));
    result.rows[result.row_count++] = aggregate_row();
    run_add_result(&job->run, result);
    return &job->run.results[job->run.result_count - 1];
}

static struct row *add_row(struct result *result, struct row row)
{
    result->rows = heap_append(result->rows, result->row_count, sizeof row);
    result->rows[result->row_count] = row;
    return &result->rows[result->row_count++];
}

/* The fault that costs a worker which uses that device or pair, or NULL. */
static const struct planted *loss_of(const struct job *job, int from, int to)
{
    FOR_EACH (const struct planted, fault, job->faults, job->fault_count)
        if (is_loss(fault) && affects(job, fault, from, to))
            return fault;
    return NULL;
}

/* As record_loss in src/job/supervisor.c. */
static struct event *add_loss(struct job *job, const struct planted *fault, int rank,
                              const char *stage, const char *step)
{
    struct event *event = HEAP_ADD(job->run.events, job->run.event_count);
    *event = (struct event){fault->symptom == CRASHES ? EVENT_CRASH
                            : fault->symptom == HANGS ? EVENT_HANG
                                                      : EVENT_STOP,
                            AT_DEVICE, .rank = rank, .other_rank = NO_RANK};
    TEXT_SET(event->step.stage, "%s", stage);
    TEXT_SET(event->step.name, "%s", step);
    TEXT_SET(event->text, "its worker was lost in %s", step);
    return event;
}

static void lose_device(struct job *job, const struct planted *fault, int rank, const char *stage,
                        const char *step)
{
    static const enum device_state states[] = {
        [EVENT_HANG] = DEVICE_HUNG, [EVENT_CRASH] = DEVICE_BROKEN, [EVENT_STOP] = DEVICE_LEFT_OUT};
    struct rank_info *info = &job->run.ranks[rank];
    struct event *event = add_loss(job, fault, rank, stage, step);
    event->ends_device = true;
    TEXT_SET(event->uuid, "%s", info->uuid);
    info->state = states[event->kind];
    info->failed_in = event->step;
    TEXT_SET(info->failure, "%s", event->text);
}

/* Where every GPU crashes, some do so in an earlier step. Two of each node stay for the pairs. */
static bool crashes_early(const struct job *job, const struct planted *fault, int rank)
{
    return fault->target == THE_JOB && rank % job->per_node >= 2 && below(4) == 0;
}

static void lose_devices_in(struct job *job, int step, const char *stage, const char *name)
{
    for (int rank = 0; rank < job->run.rank_count; rank++) {
        const struct planted *fault = loss_of(job, rank, NOBODY);
        if (fault && job->run.ranks[rank].state == DEVICE_WORKS &&
            (fault->step == step || crashes_early(job, fault, rank)))
            lose_device(job, fault, rank, stage, name);
    }
}

static void measure_devices(struct job *job)
{
    for (int step = 0; step < CASE_COUNT; step++) {
        const char *name = job->shape == HOST_LINK ? copy_names[step] : case_names[step];
        struct result *result =
            add_case(job, job->shape == WHOLE_JOB ? SUBJECT_JOB : SUBJECT_DEVICE, name);
        lose_devices_in(job, step, result->info.stage, name);
        for (int rank = 0; rank < job->run.rank_count; rank++)
            add_row(result, job->run.ranks[rank].state == DEVICE_WORKS ? make_row(job, rank, NOBODY)
                                                                       : skipped_row(rank));
    }
}

/* As avoid_gpus in src/job/supervisor.c: a pair that was lost is not tried again, and neither is a
 * GPU that was lost with two partners. `lost_with` has a bit for each partner of each rank. */
static struct row measure_pair(struct job *job, const char *name, int from, int to,
                               unsigned *lost_with)
{
    struct rank_info *devices = job->run.pair_devices;
    const int leader = devices[from].node;
    if (devices[from].state != DEVICE_WORKS || devices[to].state != DEVICE_WORKS ||
        lost_with[from] >> (to - leader) & 1)
        return skipped_row(leader);
    const struct planted *fault = loss_of(job, from, to);
    if (!fault || fault->symptom == IS_KILLED) {
        struct row row = make_row(job, from, to);
        row.rank = leader;
        row.link = model_of(job, from)->link;
        return row;
    }
    struct event *event = add_loss(job, fault, leader, PEER_LINKS_STAGE, name);
    event->place = AT_PAIR;
    TEXT_SET(event->uuid, "%s", devices[from].uuid);
    TEXT_SET(event->other_uuid, "%s", devices[to].uuid);
    if (lost_with[from] || lost_with[to])
        devices[lost_with[from] ? from : to].state = DEVICE_LEFT_OUT;
    lost_with[from] |= 1U << (to - leader);
    lost_with[to] |= 1U << (from - leader);
    return skipped_row(leader);
}

static void measure_device_pairs(struct job *job)
{
    struct run *run = &job->run;
    FOR_EACH (const struct planted, fault, job->faults, job->fault_count)
        if (fault->symptom == IS_KILLED && fault->step != OPENING)
            lose_device(job, fault, fault->a, PEER_LINKS_STAGE, "peer");
    run->pair_device_count = (size_t)run->rank_count;
    run->pair_devices = heap_copy(run->ranks, run->pair_device_count, sizeof *run->ranks);
    FOR_EACH (struct rank_info, device, run->pair_devices, run->pair_device_count)
        device->state = device->state == DEVICE_WORKS ? DEVICE_WORKS : DEVICE_LEFT_OUT;

    unsigned *lost_with = heap_array(run->pair_device_count, sizeof *lost_with);
    for (int from = 0; from < job->per_node; from++)
        for (int to = 0; to < job->per_node; to++) {
            if (from == to)
                continue;
            struct result *result =
                add_case(job, SUBJECT_DEVICE_PAIR, phrase("peer/%d-%d", from, to).text);
            result->info.source = from;
            result->info.destination = to;
            for (int first = 0; first < run->rank_count; first += job->per_node)
                add_row(result,
                        measure_pair(job, result->info.name, first + from, first + to, lost_with));
        }
    free(lost_with);
}

/* The network is measured rail by rail: among all nodes of a small job, and else with near and far
 * ones. */
static bool is_measured(const struct job *job, int from, int to)
{
    if (job->shape != NETWORK)
        return from != to;
    const int apart = abs(node_of(job, from) - node_of(job, to));
    const int distance = MIN(apart, job->nodes - apart);
    return from % job->per_node == to % job->per_node && distance > 0 &&
           (job->nodes <= 16 || distance <= 2 || distance == job->nodes / 2 ||
            distance == job->nodes / 3);
}

static void measure_rank_pairs(struct job *job)
{
    struct result *result = add_case(job, SUBJECT_RANK_PAIR, "link");
    const int step = job->shape == NETWORK ? job->per_node : 1;
    for (int from = 0; from < job->run.rank_count; from++)
        for (int to = from % step; to < job->run.rank_count; to += step)
            if (is_measured(job, from, to))
                add_row(result, make_row(job, from, to))->peer = to;
}

/* As retest in src/job/stages.c: what the judge doubts gets a second attempt, which may clear it.
 */
static void measure_again(struct job *job, const struct policy *policy)
{
    struct run *run = &job->run;
    enum doubt *doubts = verdict_doubts(run, policy, 0);
    FOR_EACH (const struct result, result, run->results, run->result_count)
        FOR_EACH_RANK_ROW (row, result) {
            if (!doubts[row->rank] || !row_is_measured(row))
                continue;
            struct row again = job->shape == DEVICE_PAIRS
                                   ? make_row(job, row->rank + result->info.source,
                                              row->rank + result->info.destination)
                                   : make_row(job, row->rank, NOBODY);
            row_add_attempt(row, &again, job->shape <= SOAK);
            row_free(&again);
        }
    free(doubts);
}

static void check_job(struct job *job, const struct policy *policy)
{
    struct run *run = &job->run;
    run->rank_count = job->nodes * job->per_node;
    run->ranks = heap_array((size_t)run->rank_count, sizeof *run->ranks);
    for (int rank = 0; rank < run->rank_count; rank++)
        run->ranks[rank] = make_rank(job, rank);
    if (stage_of[job->shape][0]) {
        add_stage(run, INVENTORY_STAGE);
        add_stage(run, stage_of[job->shape]);
    }
    lose_devices_in(job, OPENING, INVENTORY_STAGE, "opening the GPU");

    if (job->shape == DEVICE_PAIRS)
        measure_device_pairs(job);
    else if (is_of_links(job))
        measure_rank_pairs(job);
    else
        measure_devices(job);
    /* A second attempt only ever clears a part, so a healthy job has to pass without one. */
    if (has_workers(job) && job->fault_count > 0)
        measure_again(job, policy);
    verdict_judge(run, policy);
}
