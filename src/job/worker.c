/* A worker has one rank's device for the stages within a node. It takes its orders from standard
 * input, which is a socket, and answers there. To the benchmarks, the node's workers are the job.
 */
#include "comm/comm.h"
#include "comm/job.h"
#include "harness/collect.h"
#include "job/board.h"
#include "job/mail.h"
#include "job/records.h"
#include "util/clock.h"
#include "util/heap.h"
#include "util/interrupt.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static struct board *board;
static struct seat *seat;
static FILE *supervisor;

/* A worker that is stuck in the driver must hold nothing open that the launcher waits for. */
static void close_inherited_files(void)
{
    DIR *files = opendir("/proc/self/fd");
    for (const struct dirent *entry; files && (entry = readdir(files));) {
        const int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor > STDERR_FILENO && descriptor != dirfd(files))
            close(descriptor);
    }
    if (files)
        closedir(files);
}

/* A scheduler signals all processes of a job, so only the supervisor can tell what is meant. */
static void note_signal(int signal_number)
{
    seat->signal_number = signal_number;
}

static void post(enum letter_kind kind, const void *content, size_t bytes)
{
    letter_write(supervisor, (struct envelope){kind, .bytes = (unsigned)bytes}, content);
}

static void post_warning(const char *reporter, const char *words)
{
    struct warning warning = {phrase("%s", reporter)};
    error_set(&warning.words, "%s", words);
    post(LETTER_WARNING, &warning, sizeof warning);
}

static void post_facts(void)
{
    letter_write_facts(supervisor, (struct envelope){0},
                       records_read(&seat->context, !seat->has_read_facts));
    seat->has_read_facts = true;
}

static void post_pair_devices(const struct run *run)
{
    if (run->pair_device_count > 0)
        post(LETTER_PAIR_DEVICES, run->pair_devices,
             run->pair_device_count * sizeof *run->pair_devices);
}

/* Collective. No worker goes on before the results are safe, as it might crash in its next step. */
static void hand_over(const struct run *run, size_t first)
{
    const struct seat *seats = seat->is_alone ? seat : board->seats;
    int *ranks = heap_array((size_t)comm_size(COMM_JOB), sizeof *ranks);
    for (int i = 0; i < comm_size(COMM_JOB); i++)
        ranks[i] = seats[i].rank;
    const struct activity activity = progress->activity;
    progress_announce(USES_NO_PART, FILE_SECONDS, "handing over its results");
    if (first == 0)
        post_pair_devices(run);
    for (size_t i = first; i < run->result_count; i++)
        letter_write_result(supervisor, &run->results[i], ranks);
    free(ranks);
    comm_barrier();
    progress->extra_seconds = 0;
    progress->activity = activity;
}

static status measure(const struct check_options *options, struct order order, struct reply *reply)
{
    struct run run = {0};
    const status outcome =
        step_measure(options, order, &seat->context, &run, hand_over, &reply->reason);
    progress_announce(USES_NO_PART, FILE_SECONDS, "handing over its results");
    post_pair_devices(&run);
    for (size_t i = 0; i < run.remarks.count && comm_rank(COMM_JOB) == 0; i++)
        post(LETTER_REMARK, run.remarks.text[i], strlen(run.remarks.text[i]) + 1);
    reply->barrier_seconds = run.barrier_seconds;
    reply->launch_seconds = run.launch_seconds;
    run_free(&run);
    return outcome;
}

/* Without a launcher there is one worker for each GPU. The first counts them, so that the
 * supervisor never calls a driver. Whatever goes wrong here goes wrong again later, and is reported
 * then. */
static int count_gpus(const struct placement *placement)
{
    struct module module = {.state = MODULE_NO_DEVICE};
    for (enum backend_choice choice = BACKEND_AUTO + 1;
         choice < BACKEND_CHOICES && module.state != MODULE_READY; choice++) {
        const struct backend_traits *traits = backend_traits(choice);
        if (placement->backend == BACKEND_AUTO ? traits->automatic
                                               : placement->backend == choice && !traits->on_host)
            module_load(choice, &module);
    }
    if (module.state != MODULE_READY)
        return 1;

    const struct device_list *named = &placement->pick.devices;
    const struct rank_context context = {.backend = module.backend, .inventory = module.inventory};
    const int count = MIN(named->count ? named->count : module.inventory.count, board->capacity);
    for (int i = 0; i < count; i++) {
        const int index = named->count ? named->indices[i] : i;
        if (index < module.inventory.count)
            describe_from_inventory(&context, index, &board->seats[i].earlier.info);
    }
    return count;
}

static status open_device(struct check_options *options, struct error *err)
{
    struct placement *placement = &options->common.placement;
    if (board->size == 0) {
        const int size = count_gpus(placement);
        shared_job_init(board_job(board), size);
        board->size = size;
        post(LETTER_PAIR_DEVICES, "", 0); /* an empty letter wakes the supervisor */
    }
    if (!seat->is_alone)
        shared_job_join(board_job(board), (int)(seat - board->seats));
    placement->earlier = &seat->earlier;
    placement->avoided = board->avoided;
    placement->avoided_count = board->avoided_count;
    placement->stray_processes = board->stray_processes;
    return context_open(placement, &seat->context, err);
}

int worker_main(int board_id, int seat_number)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "rankstream");
    close_inherited_files();
    board = shmat(board_id, NULL, 0);
    if ((intptr_t)board == -1) {
        error_print(&(struct error){WORKER_OPTION " is only for the processes that check starts"});
        return STATUS_USAGE;
    }
    seat = &board->seats[seat_number];
    progress = &seat->progress;
    supervisor = heap_checked(fdopen(STDIN_FILENO, "w"));
    interrupt_handle(note_signal);
    job_act_for(board->host, seat->launched_rank);
    job_print_warning = post_warning;

    struct check_options options = board->options;
    struct reply opened = {0};
    opened.outcome = open_device(&options, &opened.reason);
    seat->has_opened = true;
    post_facts();
    struct order order = {ORDER_OPEN};
    while (order.kind != ORDER_CLOSE &&
           recv(STDIN_FILENO, &order, sizeof order, MSG_WAITALL) == sizeof order) {
        struct reply reply = opened;
        const double start = clock_seconds();
        const clock_t cpu_start = clock();
        if (order.kind == ORDER_MEASURE && !opened.outcome)
            reply.outcome = measure(&options, order, &reply);
        if (order.kind == ORDER_LEAVE_NODE) {
            comm_narrow_to_self();
            seat->has_read_facts = false;
            post_facts();
        }
        if (order.kind == ORDER_CLOSE) {
            collect_health(&seat->context);
            post_facts();
            context_close(&seat->context);
        } else {
            progress_announce(USES_DEVICE, 0, "waiting for the next step");
        }
        reply.seconds = clock_seconds() - start;
        reply.cpu_seconds = (double)(clock() - cpu_start) / CLOCKS_PER_SEC;
        post(LETTER_REPLY, &reply, sizeof reply);
    }
    return STATUS_OK;
}
