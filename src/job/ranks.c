#include "job/ranks.h"

#include "comm/comm.h"
#include "comm/job.h"
#include "harness/collect.h"
#include "harness/harness.h"
#include "job/mail.h"
#include "job/records.h"
#include "util/heap.h"
#include "util/printable.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static struct run *whole_run;
static struct error crash_message;

static void name_crash(int signal_number)
{
    (void)!write(STDERR_FILENO, crash_message.message, strlen(crash_message.message));
    raise(signal_number);
}

static void on_crash(void (*handler)(int))
{
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
    sigaction(SIGABRT, &action, NULL);
}

/* No supervisor can save the job now, so the rank at least says which part it used. */
static void expect_crash(const struct rank_info *info, const char *stage)
{
    error_set(&crash_message, "rankstream: %s, device %s, has crashed in the stage %s",
              job_member().text, describe_device(info).text, stage);
    make_printable(crash_message.message);
    TEXT_APPEND(crash_message.message, "", "\n");
    on_crash(name_crash);
}

/* Collective. Has this rank's GPU failed, or has a worker hung or crashed on it or on its host? */
static bool has_failed(const struct run *run)
{
    bool *failed = heap_array((size_t)comm_size(COMM_JOB), sizeof *failed);
    for (int rank = 0; rank < run->rank_count; rank++) {
        const int number = run->ranks[rank].part;
        const struct part *part = &run->parts.list[number];
        failed[rank] = part->result == PART_FAILED;
        FOR_EACH (const struct event, event, run->events, run->event_count)
            failed[rank] |= (event->kind == EVENT_HANG || event->kind == EVENT_CRASH) &&
                            (event->part == number || event->part == part->host) &&
                            event->place != AT_PAIR;
        failed[rank] &= part->kind == PART_GPU;
    }
    comm_broadcast(COMM_JOB, failed, (size_t)comm_size(COMM_JOB), 0);
    const bool own = failed[comm_rank(COMM_JOB)];
    free(failed);
    return own;
}

/* Collective. The run must just have been judged. */
static void open_devices(struct ranks_stage *ranks, const struct check_options *options,
                         const struct rank_context *known, const struct run *run)
{
    ranks->is_open = true;
    ranks->earlier = *known;
    ranks->is_left_out = has_failed(run) && known->info.state == DEVICE_WORKS;
    if (ranks->is_left_out)
        device_fail(&ranks->earlier.info, DEVICE_LEFT_OUT, "it has failed an earlier stage");
    struct placement placement = options->common.placement;
    placement.earlier = &ranks->earlier;
    ranks->outcome = context_open(&placement, &ranks->context, &ranks->reason);
    struct facts unused = {0}; /* from here on the rank listens for its GPU's events */
    monitor_read_facts(&ranks->context.monitor, &unused);
    free(unused.list);
}

/* Collective. The run gets what the ranks have learnt of their devices. */
static void update_devices(struct ranks_stage *ranks, struct run *run)
{
    struct rank_info own = ranks->context.info;
    if (ranks->is_left_out) {
        own.state = DEVICE_WORKS;
        own.failure[0] = own.failed_in.name[0] = '\0';
    } else if (own.state != DEVICE_WORKS && !own.failed_in.stage[0]) {
        TEXT_SET(ranks->context.info.failed_in.stage, "%s", ranks->stage);
        own = ranks->context.info;
    }
    collect_rank_infos(&own, run);
}

/* Collective. */
static void update_facts(const struct rank_context *context, struct run *run)
{
    char *letters = NULL;
    size_t bytes = 0;
    struct envelope envelope = {.rank = comm_rank(COMM_JOB), .node = comm_rank(COMM_JOB)};
    comm_broadcast(COMM_NODE, &envelope.node, sizeof envelope.node, 0);
    FILE *mail = heap_checked(open_memstream(&letters, &bytes));
    letter_write_facts(mail, envelope, records_read(context, false));
    fclose(mail);
    mail_deliver(letters, bytes, HEALTH_STAGE, run, &(struct step_report){run->result_count});
    free(letters);
}

/* The rows pass to the whole run at once, so that the watchdog can save them. */
static void hand_over(const struct run *run, size_t first)
{
    pthread_mutex_lock(&run_lock);
    for (size_t i = first; i < run->result_count; i++)
        run_add_result(whole_run, run->results[i]);
    pthread_mutex_unlock(&run_lock);
}

status ranks_measure(struct ranks_stage *ranks, const struct check_options *options,
                     struct order order, const struct rank_context *known, struct run *run,
                     struct error *err)
{
    whole_run = run;
    ranks->stage = stages[order.stage].name;
    expect_crash(&known->info, ranks->stage);
    if (!ranks->is_open)
        open_devices(ranks, options, known, run);
    *err = ranks->reason;
    if (ranks->outcome)
        return ranks->outcome;

    struct run own = {0};
    const status outcome = step_measure(options, order, &ranks->context, &own, hand_over, err);
    for (size_t i = 0; i < own.remarks.count; i++)
        lines_add_once(&run->remarks, own.remarks.text[i]);
    own.result_count = 0;
    run_free(&own);
    update_devices(ranks, run);
    return outcome;
}

void ranks_close(struct ranks_stage *ranks, struct run *run)
{
    if (ranks->is_open && !ranks->outcome) {
        progress_announce(USES_DEVICE, 0, "reading the GPU's health");
        monitor_finish(&ranks->context.monitor);
        update_devices(ranks, run);
        update_facts(&ranks->context, run);
    }
    if (ranks->is_open) {
        context_close(&ranks->context);
        on_crash(SIG_DFL);
    }
}
