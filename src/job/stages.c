/* Takes a check through its stages. All ranks go in step, and rank 0 has the run. */
#include "comm/comm.h"
#include "comm/job.h"
#include "harness/collect.h"
#include "harness/harness.h"
#include "job/ranks.h"
#include "job/run.h"
#include "job/supervisor.h"
#include "util/clock.h"
#include "util/heap.h"
#include "verdict/baseline.h"

#include <math.h>
#include <stdlib.h>

struct check {
    const struct check_options *options;
    struct run *run;
    struct supervisor supervisor;
    struct job_shape shape;
    bool shares_memory; /* some rank has CPUs for its device, or shares its GPU */
    bool workers_have_closed;
    struct ranks_stage ranks;
};

static bool is_rank_zero(void)
{
    return comm_rank(COMM_JOB) == 0;
}

static void set_state(struct run *run, int stage, enum stage_state state, const char *reason)
{
    pthread_mutex_lock(&run_lock);
    run->stages[stage].state = state;
    TEXT_SET(run->stages[stage].reason, "%s", reason);
    pthread_mutex_unlock(&run_lock);
}

static void plan_stages(const struct check_options *options, struct run *run)
{
    for (int i = 0; stages[i].name; i++) {
        struct stage_record *record = HEAP_ADD(run->stages, run->stage_count);
        TEXT_SET(record->name, "%s", stages[i].name);
        record->is_due = !why_not_chosen(options, i);
        record->is_named = record->is_due && options->only;
        set_state(run, i, STAGE_SKIPPED,
                  record->is_due ? "the check stopped before this stage"
                                 : why_not_chosen(options, i));
        for (int step = 0; step < MAX_STEPS && record->is_due; step++)
            if (step_words(options, i, step))
                TEXT_APPEND(record->options, "; ", "%s %s",
                            stages[i].steps[step].benchmark->command.name,
                            step_words(options, i, step));
    }
}

/* Of this node's devices alone, but for the numbers of ranks. */
static struct job_shape shape_of_node(const struct check *check)
{
    const struct supervisor *supervisor = &check->supervisor;
    struct job_shape shape = check->shape;
    shape.visible_gpus = 0;
    FOR_EACH (struct seat, seat, supervisor->team, supervisor_team_size(supervisor))
        if (seat_record(seat)->info.threads == 0)
            keep_highest(&shape.visible_gpus, seat_record(seat)->inventory.count);
    return shape;
}

/* Collective. A node that can't start while others can is no reason to stop. If it is the one that
 * lacks GPUs, it is at fault. */
static status open_devices(struct check *check, struct error *err)
{
    struct supervisor *supervisor = &check->supervisor;
    struct step_report report = {0};
    supervisor_command(supervisor, (struct order){ORDER_OPEN}, true, -1, check->run, &report);
    free(report.stops);
    struct reply own = *supervisor_reply(supervisor);
    if (!job_any(!own.outcome)) {
        comm_broadcast(COMM_JOB, &own, sizeof own, 0);
        *err = own.reason;
        return own.outcome;
    }

    const struct rank_info *info = &seat_record(supervisor->team)->info;
    const bool on_cpus = !own.outcome && info->threads > 0;
    const bool lacks_gpus = job_any(!own.outcome && !on_cpus &&
                                    (info->device_name[0] || info->state == DEVICE_MISSING)) &&
                            on_cpus;
    if (job_any(lacks_gpus || own.outcome)) {
        supervisor_drop_devices(
            supervisor,
            lacks_gpus || own.outcome == STATUS_USAGE ? DEVICE_MISSING
            : own.outcome                             ? DEVICE_LEFT_OUT
                                                      : DEVICE_WORKS,
            lacks_gpus ? "found no GPU, although other ranks did. See `rankstream --list` there"
                       : own.reason.message);
        report = (struct step_report){0};
        supervisor_command(supervisor, (struct order){ORDER_OPEN}, true, -1, check->run, &report);
        free(report.stops);
    }
    return STATUS_OK;
}

static bool has_verbs_port(const struct run *run)
{
    FOR_EACH_SUBJECT (own, run->facts)
        if (fact_named(own, FACT_ACTIVE)->value > 0 &&
            !strstr(fact_named(own, FACT_MODEL)->text, "Slingshot"))
            return true;
    return false;
}

/* Collective. */
static void survey_job(struct check *check)
{
    const struct supervisor *supervisor = &check->supervisor;
    const struct rank_context *first = seat_record(supervisor->team);
    bool shares_memory = false;
    FOR_EACH (struct seat, seat, supervisor->team, supervisor_team_size(supervisor))
        shares_memory |=
            seat_record(seat)->info.threads > 0 || seat_record(seat)->info.device_ranks > 1;
    check->shares_memory = job_any(shares_memory);
    check->shape = (struct job_shape){job_any(first->info.threads == 0),
                                      (int)job_max(shape_of_node(check).visible_gpus),
                                      job_any(comm_size(COMM_NODE) < comm_size(COMM_JOB)),
                                      comm_size(COMM_JOB) > 1, job_any(has_verbs_port(check->run))};
    if (first->choice[0])
        lines_add(&check->run->remarks, "%s", first->choice);
}

/* The seat of the node's doubtful rank with that number, or -1. */
static int doubtful_seat(const struct supervisor *supervisor, const enum doubt *doubts, int number)
{
    for (int seat = 0; seat < supervisor_team_size(supervisor); seat++)
        if (doubts[supervisor->team[seat].rank] && number-- == 0)
            return seat;
    return -1;
}

/* Collective. Measures the step again on the nodes that have doubtful rows. Links and NUMA nodes
 * were measured one at a time already. A rank that shares its memory with others would be faster
 * alone even if it were faulty. */
static double retest(struct check *check, struct order order, size_t first_result)
{
    const struct benchmark_options *common = &check->options->common;
    struct supervisor *supervisor = &check->supervisor;
    const size_t ranks =
        common->without_mpi ? (size_t)check->run->rank_count : (size_t)comm_size(COMM_JOB);
    pthread_mutex_lock(&run_lock);
    if (common->baseline)
        free(baseline_apply(check->run, common->baseline, &common->policy).matches);
    enum doubt *doubts = is_rank_zero() ? verdict_doubts(check->run, &common->policy, first_result)
                                        : heap_array(ranks, sizeof *doubts);
    pthread_mutex_unlock(&run_lock);
    comm_broadcast(COMM_JOB, doubts, ranks * sizeof *doubts, 0);

    const bool alone = stages[order.stage].traits & RETESTS_ALONE && !check->shares_memory;
    double seconds = 0;
    for (int number = 0; (alone || number == 0) && !bench_interrupted(); number++) {
        const int seat = doubtful_seat(supervisor, doubts, number);
        if (!job_any(seat >= 0))
            break;
        order.doubt = DOUBT_SLOW;
        for (int other = 0; other < supervisor_team_size(supervisor); other++)
            if ((!alone || other == seat) && doubts[supervisor->team[other].rank] == DOUBT_ERRATIC)
                order.doubt = DOUBT_ERRATIC;
        struct step_report report = {first_result, .is_retest = true, .alone = alone};
        supervisor_command(supervisor, order, seat >= 0, alone ? seat : -1, check->run, &report);
        free(report.stops);
        seconds += report.seconds;
    }
    free(doubts);
    return seconds;
}

/* Collective. Only rank 0 gets the outcome. A node that refuses a step which others have run has
 * not been measured. */
static status run_in_workers(struct check *check, struct order order, double *seconds,
                             struct error *err)
{
    struct run *run = check->run;
    const struct job_shape shape = shape_of_node(check);
    struct step_report report = {run->result_count};
    supervisor_command(&check->supervisor, order,
                       !stage_obstacle(check->options, order.stage, &shape), -1, run, &report);
    *seconds += report.seconds + retest(check, order, report.first_result);
    const bool is_partial =
        report.refusals < report.replies && run->result_count > report.first_result;
    for (int i = 0; i < report.refusals && (is_partial || report.refusal.outcome == STATUS_FAILED);
         i++) {
        struct event *event = HEAP_ADD(run->events, run->event_count);
        *event = report.stops[i];
        TEXT_SET(event->step.stage, "%s", stages[order.stage].name);
    }
    free(report.stops);
    *err = report.refusal.reason;
    return is_partial ? STATUS_OK : report.refusal.outcome;
}

/* Collective. The workers read their devices' health once more as they close them. */
static void close_workers(struct check *check)
{
    struct step_report report = {check->run->result_count};
    const int health = (int)(run_stage(check->run, HEALTH_STAGE) - check->run->stages);
    if (!check->workers_have_closed)
        supervisor_command(&check->supervisor, (struct order){ORDER_CLOSE, health}, true, -1,
                           check->run, &report);
    check->workers_have_closed = true;
    free(report.stops);
}

static bool has_read_a_host(const struct run *run)
{
    FOR_EACH (const struct fact, fact, run->facts.list, run->facts.count)
        if (fact->owner == OF_PORT || (text_is(fact->name, FACT_EDAC) && fact->value > 0))
            return true;
    return false;
}

/* NULL if the stage has measured or read anything. */
static const char *why_nothing_came_of(const struct check *check, const char *stage)
{
    const struct run *run = check->run;
    const char *reason = NULL;
    FOR_EACH (const struct result, result, run->results, run->result_count) {
        if (text_is(result->info.stage, stage) && row_is_measured(result->rows))
            return NULL;
        if (text_is(result->info.stage, stage) && !reason)
            reason = result->rows->note;
    }
    if (!text_is(stage, HEALTH_STAGE))
        return reason;
    if (!check->shape.has_gpus)
        return has_read_a_host(run)
                   ? NULL
                   : "the job has no GPUs, and no host shows EDAC or network ports";
    FOR_EACH (const struct rank_info, rank, run->ranks, run->rank_count)
        if (health_is_known(&rank->health))
            return NULL;
    return "no GPU's health could be read";
}

static bool has_had_work(const struct run *run, const char *stage)
{
    FOR_EACH (const struct result, result, run->results, run->result_count)
        FOR_EACH_RANK_ROW (row, result)
            if (text_is(result->info.stage, stage) &&
                (row_is_measured(row) || row_got_no_memory(row)))
                return true;
    return false;
}

/* The first loss of a process in that stage, or NULL. */
static const struct event *loss_in(const struct run *run, const char *stage)
{
    FOR_EACH (const struct event, event, run->events, run->event_count)
        if (text_is(event->step.stage, stage) && event->step.name[0])
            return event;
    return NULL;
}

/* Collective. */
static void conclude_stage(struct check *check, int stage, status outcome, const char *reason)
{
    struct run *run = check->run;
    const char *name = stages[stage].name;
    const char *nothing = why_nothing_came_of(check, name);
    const struct event *loss = loss_in(run, name);
    if (stages[stage].steps->benchmark && bench_interrupted())
        set_state(run, stage, STAGE_FAILED, "it was cut short");
    else if (loss && (outcome || nothing))
        set_state(run, stage, STAGE_FAILED,
                  phrase("%s: %s", describe_rank(run, loss->rank).text, loss->text).text);
    else if (outcome == STATUS_FAILED)
        set_state(run, stage, STAGE_FAILED, reason);
    else
        set_state(run, stage, outcome || nothing ? STAGE_SKIPPED : STAGE_DONE,
                  outcome   ? reason
                  : nothing ? nothing
                            : "");
    /* A stage that no part can take, such as peer-links without peer access, leaves nothing open.
     */
    run->stages[stage].is_due =
        run->stages[stage].state != STAGE_SKIPPED || has_had_work(run, name) ||
        (text_is(name, HEALTH_STAGE) && check->shape.has_gpus) || text_is(name, MEMORY_STAGE);
}

/* Collective. A stage that fails does not stop the others. */
static void run_stage_of(struct check *check, int stage)
{
    const struct check_options *options = check->options;
    const bool in_ranks = stages[stage].traits & RUNS_IN_RANKS;
    if (in_ranks)
        close_workers(check);
    if (stages[stage].steps->benchmark) {
        set_state(check->run, stage, STAGE_RUNNING, "it had not finished when the run was saved");
        run_save(
            in_ranks); /* a crash in the ranks ends the job, and no older output may outlive that */
        if (is_rank_zero() && options->common.output.format != FORMAT_DRAIN)
            fprintf(stderr, "Checking %s (stage %d of %zu)\n", stages[stage].name, stage + 1,
                    check->run->stage_count);
    }

    const double start = clock_seconds();
    double seconds = 0;
    struct error err = {""};
    status outcome = STATUS_OK;
    for (int step = 0; step < MAX_STEPS && (step == 0 || !bench_interrupted()); step++) {
        const struct order order = {ORDER_MEASURE, stage, step};
        struct error reason = {""};
        status own = STATUS_OK;
        if (step_words(options, stage, step))
            own = in_ranks ? ranks_measure(
                                 &check->ranks, options, order,
                                 seat_record(
                                     &check->supervisor.board->seats[check->supervisor.first_seat]),
                                 check->run, &reason)
                           : run_in_workers(check, order, &seconds, &reason);
        err = outcome ? err : reason;
        outcome = outcome ? outcome : own;
    }
    check->run->stages[stage].seconds = fmax(seconds, clock_seconds() - start);
    conclude_stage(check, stage, outcome, err.message);
}

static void run_stages(struct check *check)
{
    struct run *run = check->run;
    for (int stage = 0; stages[stage].name; stage++) {
        const char *obstacle = stage_obstacle(check->options, stage, &check->shape);
        if (obstacle && run->stages[stage].is_due) {
            set_state(run, stage, STAGE_SKIPPED, obstacle);
            run->stages[stage].is_due = false;
            run->stages[stage].seconds = 1e-9; /* only the stages that were chosen have a time */
        }
    }
    for (int stage = 0; stages[stage].name; stage++)
        if (!why_not_chosen(check->options, stage) &&
            !stage_obstacle(check->options, stage, &check->shape) &&
            (!stages[stage].steps->benchmark || !bench_interrupted()))
            run_stage_of(check, stage);
    close_workers(check);
    ranks_close(&check->ranks, run);
}

status stages_run(const struct check_options *options, struct run *run, struct error *err)
{
    struct check check = {options, run};
    plan_stages(options, run);
    status outcome = supervisor_open(&check.supervisor, options, err);
    if (outcome)
        return outcome;
    outcome = open_devices(&check, err);
    if (!outcome && options->common.independent)
        supervisor_leave_node(&check.supervisor, run);
    if (!outcome) {
        survey_job(&check);
        run_stages(&check);
    }
    supervisor_close(&check.supervisor);
    return outcome;
}
