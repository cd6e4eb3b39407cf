/* Each rank of a check supervises one worker. Without a launcher, one process supervises a worker
 * for each GPU. Until the stages in the ranks, a supervisor never calls a GPU's driver, so no GPU
 * can make it hang or crash.
 *
 * A worker that is lost would keep the node's others at their next barrier. So they are all ended,
 * and new ones repeat the step without the part that was in use. A worker whose device is out stays
 * in the job, and takes part with its CPUs alone. */
#pragma once

#include "job/board.h"
#include "job/mail.h"

struct supervisor {
    struct board *board;
    int board_id;
    char *program; /* argv[0] */
    double timeout_seconds;
    int node;       /* its lowest rank */
    int first_seat; /* its own workers have this seat and those after it */
    struct worker *workers;
    int worker_count;
    struct seat *team; /* the seats whose workers meet at barriers */
    FILE *mail;        /* the letters for rank 0 */
    char *letters;
    size_t letter_bytes;
    int interrupts; /* the most that any rank has had */
};

/* Collective, like all that follow. Call supervisor_close unless it fails. */
status supervisor_open(struct supervisor *supervisor, const struct check_options *options,
                       struct error *err);
void supervisor_close(struct supervisor *supervisor);

/* Has the workers carry out the order, until they have done so or the node has given it up. All but
 * `active_seat` rest, unless that is -1. A node that does not `take_part` only waits. What happened
 * is entered in the run, which is also saved whenever a worker is lost. */
void supervisor_command(struct supervisor *supervisor, struct order order, bool take_part,
                        int active_seat, struct run *run, struct step_report *report);

/* For --independent: from now on each rank, with its worker, is a job of its own. */
void supervisor_leave_node(struct supervisor *supervisor, struct run *run);

/* Takes the devices of this node's ranks out of the check, if `state` is not DEVICE_WORKS. */
void supervisor_drop_devices(struct supervisor *supervisor, enum device_state state,
                             const char *reason);

/* These are not collective. */
int supervisor_team_size(const struct supervisor *supervisor);
/* The latest that is known of a seat's device. */
struct rank_context *seat_record(struct seat *seat);
const struct reply *supervisor_reply(const struct supervisor *supervisor);
