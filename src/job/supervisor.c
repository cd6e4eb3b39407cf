#include "job/supervisor.h"

#include "comm/comm.h"
#include "comm/job.h"
#include "job/process.h"
#include "job/run.h"
#include "topology/cpu_load.h"
#include "util/heap.h"
#include "util/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <time.h>

/* The ranks meet this often, so that a signal reaches them all, and the watchdog sees them get on.
 */
static const double ROUND_SECONDS = 0.2;

int supervisor_team_size(const struct supervisor *supervisor)
{
    return supervisor->team->is_alone || supervisor->board->size == 0 ? 1 : supervisor->board->size;
}

struct rank_context *seat_record(struct seat *seat)
{
    return seat->context.info.cpus[0] ? &seat->context : &seat->earlier;
}

const struct reply *supervisor_reply(const struct supervisor *supervisor)
{
    return &supervisor->workers->reply;
}

/* Collective. System V's memory needs no file system, and is gone with its last process. */
static status share_board(struct supervisor *supervisor, int capacity, struct error *err)
{
    const bool creates = comm_rank(COMM_NODE) == 0;
    supervisor->board_id = creates ? shmget(IPC_PRIVATE, board_bytes(capacity), 0600) : -1;
    comm_broadcast(COMM_NODE, &supervisor->board_id, sizeof supervisor->board_id, 0);
    supervisor->board = shmat(supervisor->board_id, NULL, 0);
    const int cause = (intptr_t)supervisor->board == -1 ? errno : 0;
    if (creates)
        shmctl(supervisor->board_id, IPC_RMID, NULL);
    return job_agree(cause ? fail(err, STATUS_FAILED, "cannot share memory with the workers: %s",
                                  strerror(cause))
                           : STATUS_OK,
                     err);
}

static void add_worker(struct supervisor *supervisor)
{
    const int own = supervisor->worker_count++;
    struct seat *seat = &supervisor->board->seats[supervisor->first_seat + own];
    seat->rank = comm_rank(COMM_JOB) + own;
    seat->launched_rank = job_launched_rank() + own;
    seat->earlier.info.device_ranks = 1;
    context_name_host(&seat->earlier.info);
    supervisor->workers[own] = (struct worker){seat, .socket = -1, .output = -1};
}

status supervisor_open(struct supervisor *supervisor, const struct check_options *options,
                       struct error *err)
{
    const bool counts_gpus = options->common.without_mpi;
    const int capacity = counts_gpus ? MAX_DEVICES : comm_size(COMM_NODE);
    *supervisor = (struct supervisor){.program = options->common.argv[0],
                                      .timeout_seconds = options->common.timeout_seconds,
                                      .node = comm_rank(COMM_JOB),
                                      .first_seat = comm_rank(COMM_NODE)};
    comm_broadcast(COMM_NODE, &supervisor->node, sizeof supervisor->node, 0);
    if (share_board(supervisor, capacity, err))
        return STATUS_FAILED;

    struct board *board = supervisor->board;
    if (supervisor->first_seat == 0) {
        board->options = *options;
        board->capacity = capacity;
        board->size = counts_gpus ? 0 : capacity;
        TEXT_SET(board->host, "%s", job_host());
    }
    signal(SIGCHLD, SIG_DFL);
    supervisor->team = board->seats;
    supervisor->workers = heap_array(counts_gpus ? MAX_DEVICES : 1, sizeof *supervisor->workers);
    supervisor->mail =
        heap_checked(open_memstream(&supervisor->letters, &supervisor->letter_bytes));
    add_worker(supervisor);
    comm_barrier();
    return STATUS_OK;
}

static bool has_loss(const struct supervisor *supervisor)
{
    FOR_EACH (const struct seat, seat, supervisor->team, supervisor_team_size(supervisor))
        if (seat->is_lost)
            return true;
    return false;
}

/* After a loss the others go on until they wait for it. So GPUs that fail together are found
 * together. */
static bool is_working(const struct supervisor *supervisor, const struct worker *worker)
{
    if (!worker->process || worker->seat->is_lost)
        return false;
    if (worker->seat->signal_number)
        return true;
    if (worker->has_replied)
        return worker->is_closing;
    return !worker->seat->progress.waiting || !has_loss(supervisor);
}

static bool is_dying(const struct supervisor *supervisor, const struct worker *worker)
{
    return worker->process && worker->is_killed;
}

/* Without a launcher, the first worker says how many there are to be. */
static void add_counted_workers(struct supervisor *supervisor)
{
    while (supervisor->board->options.common.without_mpi &&
           supervisor->worker_count < supervisor->board->size) {
        add_worker(supervisor);
        struct worker *added = &supervisor->workers[supervisor->worker_count - 1];
        worker_start(supervisor, added);
        worker_send(added, (struct order){ORDER_OPEN});
    }
}

/* Collective. Watches the workers for as long as any in the job passes the test. */
static void supervise(struct supervisor *supervisor,
                      bool (*is_awaited)(const struct supervisor *, const struct worker *))
{
    for (double news[2] = {true}; news[0];) {
        for (double seconds = 0;; seconds += workers_watch(supervisor)) {
            add_counted_workers(supervisor);
            news[0] = false;
            FOR_EACH (const struct worker, worker, supervisor->workers, supervisor->worker_count)
                news[0] += is_awaited(supervisor, worker);
            if (!news[0] || seconds >= ROUND_SECONDS)
                break;
        }
        news[1] = interrupt_count();
        comm_max_idly(news, COUNT_OF(news));
        supervisor->interrupts = (int)news[1];
        FOR_EACH (struct worker, worker, supervisor->workers, supervisor->worker_count)
            worker->seat->progress.must_stop = supervisor->interrupts > 0;
    }
}

/* Collective. Ends this node's workers if `ends`, and keeps what they know of their devices. */
static void end_workers(struct supervisor *supervisor, bool ends)
{
    for (int i = 0; i < supervisor->worker_count && ends; i++)
        worker_kill(&supervisor->workers[i]);
    supervise(supervisor, is_dying);
    for (int i = 0; i < supervisor->worker_count && ends; i++) {
        struct seat *seat = supervisor->workers[i].seat;
        seat->earlier = *seat_record(seat);
        seat->context = (struct rank_context){0};
    }
}

void supervisor_close(struct supervisor *supervisor)
{
    end_workers(supervisor, true);
    FOR_EACH (struct worker, worker, supervisor->workers, supervisor->worker_count)
        free(worker->inbox);
    free(supervisor->workers);
    fclose(supervisor->mail);
    free(supervisor->letters);
    shmdt(supervisor->board);
}

static void post(struct supervisor *supervisor, const struct seat *seat, enum letter_kind kind,
                 const void *content, size_t bytes)
{
    letter_write(supervisor->mail,
                 (struct envelope){kind, seat->rank, supervisor->node, (unsigned)bytes}, content);
}

/* A GPU that has failed with two partners is left out of all pairs. Returns whether to go on. */
static bool avoid_gpus(struct board *board, const struct activity *lost_in)
{
    const int known = board->avoided_count;
    if (known > MOST_AVOIDED)
        return false;
    board->avoided[board->avoided_count++] = *lost_in;
    for (int i = 0; i < 4 * known && lost_in->uuids[1][0] && board->avoided_count == known + 1; i++)
        if (text_is(board->avoided[i / 4].uuids[i % 2], lost_in->uuids[i / 2 % 2]))
            memcpy(board->avoided[board->avoided_count++].uuids[0], lost_in->uuids[i / 2 % 2],
                   sizeof lost_in->uuids[0]);
    return board->avoided_count < MOST_AVOIDED;
}

/* Records the loss of a worker, and leaves out the part that it used. Returns false if a further
 * attempt would have nothing less to go wrong with. */
static bool record_loss(struct supervisor *supervisor, struct worker *worker, struct order order,
                        bool had_device)
{
    static const enum device_state states[] = {
        [EVENT_HANG] = DEVICE_HUNG, [EVENT_CRASH] = DEVICE_BROKEN, [EVENT_STOP] = DEVICE_LEFT_OUT};
    const struct activity *lost_in = &worker->lost_in;
    struct rank_info *info = &worker->seat->earlier.info;
    struct event *event = &worker->loss;
    const bool is_on_cpus = order_is_on_cpus(order) && worker->seat->has_opened;
    const bool is_of_gpus = lost_in->usage == USES_GPUS && event->kind != EVENT_STOP;
    const bool is_of_device = had_device && !is_on_cpus && !is_of_gpus &&
                              (lost_in->usage == USES_DEVICE || event->kind == EVENT_STOP);
    const bool ends_device = is_of_device || (had_device && !worker->seat->has_opened);
    event->rank = worker->seat->rank;
    event->other_rank = NO_RANK;
    event->place = is_of_gpus && lost_in->uuids[1][0] ? AT_PAIR
                   : is_of_gpus || is_of_device       ? AT_DEVICE
                                                      : AT_HOST;
    event->kind = !had_device && lost_in->usage == USES_DEVICE ? EVENT_STOP : event->kind;
    event->ends_device = ends_device && info->state == DEVICE_WORKS;
    TEXT_SET(event->step.stage, "%s", stages[order.stage].name);
    TEXT_SET(event->uuid, "%s", is_of_gpus ? lost_in->uuids[0] : is_of_device ? info->uuid : "");
    TEXT_SET(event->other_uuid, "%s", is_of_gpus ? lost_in->uuids[1] : "");
    if (event->ends_device) {
        device_fail(info, states[event->kind], "%s", event->text);
        info->failed_in = event->step;
    }
    post(supervisor, worker->seat, LETTER_EVENT, event, sizeof *event);
    return is_of_gpus ? avoid_gpus(supervisor->board, lost_in) : ends_device;
}

/* Collective. Returns whether this node should repeat the order. */
static bool recover(struct supervisor *supervisor, struct order order)
{
    const bool is_lost = has_loss(supervisor);
    bool had_device[MAX_DEVICES] = {0};
    for (int i = 0; i < supervisor->worker_count; i++)
        had_device[i] = supervisor->workers[i].seat->earlier.info.state == DEVICE_WORKS;
    end_workers(supervisor, is_lost);

    double gives_up = false;
    for (int i = 0; i < supervisor->worker_count; i++) {
        struct worker *worker = &supervisor->workers[i];
        if (worker->seat->is_lost && !record_loss(supervisor, worker, order, had_device[i]))
            gives_up = true;
        worker->seat->is_lost = false;
    }
    comm_max(COMM_NODE, &gives_up, 1);
    if (is_lost && gives_up)
        supervisor->workers->reply = (struct reply){STATUS_FAILED, {"a process was lost"}};
    if (is_lost &&
        supervisor->board->size == 0) /* the first worker was lost as it counted the GPUs */
        supervisor->board->size = 1;
    return is_lost && !gives_up && !supervisor->interrupts;
}

/* Collective. */
static void send_order(struct supervisor *supervisor, struct order order, bool take_part,
                       int active_seat)
{
    const bool starts = take_part && !supervisor->workers->process;
    if (starts && supervisor->first_seat == 0 && !supervisor->team->is_alone &&
        supervisor->board->size > 0)
        shared_job_init(board_job(supervisor->board), supervisor->board->size);
    comm_barrier();
    for (int i = 0; i < supervisor->worker_count && take_part; i++) {
        if (starts)
            worker_start(supervisor, &supervisor->workers[i]);
        order.rests =
            active_seat >= 0 && &supervisor->team[active_seat] != supervisor->workers[i].seat;
        worker_send(&supervisor->workers[i], order);
    }
}

/* Collective. Have processes other than ours used the node's CPUs since `before`? */
static bool was_disturbed(const struct supervisor *supervisor, struct cpu_load before,
                          clock_t own_start)
{
    double ours = (double)(clock() - own_start) / CLOCKS_PER_SEC;
    FOR_EACH (const struct worker, worker, supervisor->workers, supervisor->worker_count)
        ours += worker->reply.cpu_seconds;
    comm_sum(COMM_NODE, &ours, 1);
    return cpu_load_has_others(before, ours);
}

static void post_devices(struct supervisor *supervisor, const struct stage *stage)
{
    FOR_EACH (const struct worker, worker, supervisor->workers, supervisor->worker_count) {
        struct rank_info *info = &seat_record(worker->seat)->info;
        if (info->state != DEVICE_WORKS && !info->failed_in.stage[0])
            TEXT_SET(info->failed_in.stage, "%s", stage->name);
        post(supervisor, worker->seat, LETTER_DEVICE, info, sizeof *info);
    }
}

void supervisor_command(struct supervisor *supervisor, struct order order, bool take_part,
                        int active_seat, struct run *run, struct step_report *report)
{
    const struct stage *stage = &stages[order.stage];
    for (bool again = true; again;) {
        const struct cpu_load before = cpu_load_read();
        const clock_t own_start = clock();
        progress_announce(USES_NO_PART, 0, "supervising its worker");
        send_order(supervisor, order, take_part, active_seat);
        supervise(supervisor, is_working);
        const bool any_loss = job_any(has_loss(supervisor));
        const bool disturbed = was_disturbed(supervisor, before, own_start);
        const bool repeats =
            any_loss && recover(supervisor, order) && order.kind != ORDER_CLOSE && take_part;

        struct reply reply = supervisor->workers->reply;
        reply.disturbed = disturbed && (order_is_on_cpus(order) ||
                                        seat_record(supervisor->team)->info.threads > 0);
        if (take_part && comm_rank(COMM_NODE) == 0)
            post(supervisor, supervisor->workers->seat, LETTER_REPLY,
                 repeats ? &(struct reply){0} : &reply, sizeof reply);
        post_devices(supervisor, stage);
        progress_announce(USES_NO_PART, FILE_SECONDS, "collecting the results");
        mail_deliver(supervisor->letters, supervisor->letter_bytes, stage->name, run, report);
        rewind(supervisor->mail);
        if (any_loss)
            run_save(true);
        take_part = repeats;
        again = job_any(repeats);
    }
}

void supervisor_leave_node(struct supervisor *supervisor, struct run *run)
{
    struct worker *worker = supervisor->workers;
    comm_narrow_to_self();
    supervisor->team = worker->seat;
    supervisor->node = worker->seat->rank = worker->loss.rank = 0;
    worker->seat->is_alone = true;
    /* The run keeps only this rank, with the loss of its worker if there was one. */
    run->rank_count = 0;
    run->event_count = run->facts.count = 0;
    if (worker->loss.text[0])
        post(supervisor, worker->seat, LETTER_EVENT, &worker->loss, sizeof worker->loss);
    supervisor_command(supervisor, (struct order){ORDER_LEAVE_NODE}, true, -1, run,
                       &(struct step_report){0});
}

void supervisor_drop_devices(struct supervisor *supervisor, enum device_state state,
                             const char *reason)
{
    end_workers(supervisor, state != DEVICE_WORKS);
    for (int i = 0; i < supervisor->worker_count && state != DEVICE_WORKS; i++) {
        struct seat *seat = supervisor->workers[i].seat;
        seat->earlier.info = (struct rank_info){
            .device_ranks = 1, .state = state, .failed_in = {INVENTORY_STAGE, "opening the GPU"}};
        context_name_host(&seat->earlier.info);
        TEXT_SET(seat->earlier.info.failure, "%s", reason);
        struct event event = {EVENT_STOP, AT_HOST, seat->earlier.info.failed_in, seat->rank,
                              NO_RANK};
        TEXT_SET(event.text, "%s", reason);
        if (state == DEVICE_LEFT_OUT && seat->rank == supervisor->node)
            post(supervisor, seat, LETTER_EVENT, &event, sizeof event);
    }
}
