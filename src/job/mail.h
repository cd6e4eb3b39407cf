/* Letters go from a worker to its supervisor, and from all supervisors to rank 0. Each is complete
 * in itself, so what a worker has sent before it is lost still counts. */
#pragma once

#include "place/context.h"

#include <stdio.h>

enum letter_kind {
    LETTER_RESULT,
    LETTER_PAIR_DEVICES,
    LETTER_FACT,
    LETTER_REMARK,  /* text */
    LETTER_WARNING, /* a struct warning */
    LETTER_REPLY,   /* a struct reply, the last letter for each order */
    LETTER_DEVICE,  /* a struct rank_info; this and the next are a supervisor's own */
    LETTER_EVENT,
};

/* Its content follows, padded to a multiple of its own size. */
struct envelope {
    enum letter_kind kind;
    int rank, node; /* the supervisor fills these in */
    unsigned bytes;
};

struct warning {
    struct phrase reporter;
    struct error words;
};

struct reply {
    status outcome;
    struct error reason;
    double seconds, cpu_seconds;
    double barrier_seconds, launch_seconds;
    bool disturbed; /* by other processes on the node's CPUs; the supervisor sets it */
};

void letter_write(FILE *out, struct envelope envelope, const void *content);
/* `ranks` has the run's number for each rank of the result. */
void letter_write_result(FILE *out, const struct result *result, const int *ranks);

/* Frees the facts. */
void letter_write_facts(FILE *out, struct envelope envelope, struct facts facts);

/* With the envelope. 0 if these bytes don't hold a whole letter. */
size_t letter_length(const char *bytes, size_t count);

/* What rank 0 has learnt of one step. */
struct step_report {
    size_t first_result; /* the caller sets this and the next two */
    bool is_retest, alone;
    double seconds;
    int replies, refusals; /* of nodes */
    struct reply refusal;  /* the first of the gravest kind */
    struct event *stops;   /* one for each refusal; the caller frees them */
};

/* Collective. Every rank gives its letters, and rank 0 enters them in the run. */
void mail_deliver(const char *letters, size_t bytes, const char *stage, struct run *run,
                  struct step_report *report);
