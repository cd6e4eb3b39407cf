#include "job/mail.h"

#include "comm/comm.h"
#include "harness/harness.h"
#include "result/combine.h"
#include "util/heap.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* The trace follows the rows. */
struct packed_result {
    struct case_info info;
    size_t row_count, trace_count;
    struct packed_row rows[];
};

struct packed_fact {
    struct fact fact;
    char subject[64], name[48], text[208];
};

static size_t padded(size_t bytes)
{
    return roundup(bytes, sizeof(struct envelope));
}

void letter_write(FILE *out, struct envelope envelope, const void *content)
{
    static const char padding[sizeof envelope];
    fwrite(&envelope, sizeof envelope, 1, out);
    fwrite(content, 1, envelope.bytes, out);
    fwrite(padding, 1, padded(envelope.bytes) - envelope.bytes, out);
    fflush(out);
}

void letter_write_result(FILE *out, const struct result *result, const int *ranks)
{
    const size_t trace_bytes = result->trace_count * sizeof *result->trace;
    const size_t bytes =
        sizeof(struct packed_result) + result->row_count * sizeof(struct packed_row) + trace_bytes;
    struct packed_result *packed = heap_array(1, bytes);
    *packed = (struct packed_result){result->info, result->row_count, result->trace_count};
    for (size_t i = 0; i < result->row_count; i++) {
        struct row row = result->rows[i];
        /* Whichever worker leads, a pair of GPUs is listed under the node's first rank. */
        if (row.scope == SCOPE_RANK)
            row.rank = ranks[result->info.subject == SUBJECT_DEVICE_PAIR ? 0 : row.rank];
        packed->rows[i] = row_pack(&row, row_details(&row));
    }
    if (trace_bytes > 0)
        memcpy(&packed->rows[result->row_count], result->trace, trace_bytes);
    letter_write(out, (struct envelope){LETTER_RESULT, .bytes = (unsigned)bytes}, packed);
    free(packed);
}

void letter_write_facts(FILE *out, struct envelope envelope, struct facts facts)
{
    progress_announce(USES_NO_PART, FILE_SECONDS, "handing over its records");
    envelope.kind = LETTER_FACT;
    envelope.bytes = sizeof(struct packed_fact);
    FOR_EACH (const struct fact, fact, facts.list, facts.count) {
        struct packed_fact packed = {*fact};
        TEXT_SET(packed.subject, "%s", fact->subject);
        TEXT_SET(packed.name, "%s", fact->name);
        TEXT_SET(packed.text, "%s", fact->text);
        letter_write(out, envelope, &packed);
    }
    free(facts.list);
}

size_t letter_length(const char *bytes, size_t count)
{
    if (count < sizeof(struct envelope))
        return 0;
    const size_t length = sizeof(struct envelope) + padded(((const struct envelope *)bytes)->bytes);
    return length <= count ? length : 0;
}

static void enter_result(struct run *run, const struct packed_result *packed,
                         const struct step_report *report)
{
    struct result result = {
        packed->info, heap_array(packed->row_count, sizeof(struct row)), packed->row_count,
        heap_copy(&packed->rows[packed->row_count], packed->trace_count, sizeof *result.trace),
        packed->trace_count};
    for (size_t i = 0; i < result.row_count; i++)
        result.rows[i] = row_unpack(&packed->rows[i]);
    if (!report->is_retest) {
        run_add_result(run, result);
        return;
    }
    run_add_attempts(run, report->first_result, &result, report->alone);
    result_free(&result);
}

/* Adds the devices to those that `listed` has. A node's new list replaces its earlier one. */
static void enter_pair_devices(struct run *listed, const struct envelope *envelope,
                               const char *stage)
{
    const struct rank_info *devices = (const struct rank_info *)(envelope + 1);
    while (listed->pair_device_count > 0 &&
           listed->pair_devices[listed->pair_device_count - 1].node == envelope->node)
        listed->pair_device_count--;
    FOR_EACH (const struct rank_info, device, devices, envelope->bytes / sizeof *devices) {
        struct rank_info *added = HEAP_ADD(listed->pair_devices, listed->pair_device_count);
        *added = *device;
        added->node = envelope->node;
        TEXT_SET(added->failed_in.stage, "%s", added->state == DEVICE_WORKS ? "" : stage);
    }
}

/* The nodes that have sent no list this time keep theirs. */
static void replace_pair_devices(struct run *run, struct run *listed)
{
    bool *is_listed = heap_array((size_t)run->rank_count, sizeof *is_listed);
    FOR_EACH (const struct rank_info, device, listed->pair_devices, listed->pair_device_count)
        is_listed[device->node] = true;
    FOR_EACH (const struct rank_info, device, run->pair_devices, run->pair_device_count)
        if (!is_listed[device->node])
            *HEAP_ADD(listed->pair_devices, listed->pair_device_count) = *device;
    free(run->pair_devices);
    run->pair_devices = listed->pair_devices;
    run->pair_device_count = listed->pair_device_count;
    free(is_listed);
}

static void enter_fact(struct facts *facts, int node, const struct packed_fact *packed)
{
    facts_add(facts, packed->fact.owner, packed->subject, packed->name, packed->fact.value,
              packed->text);
    facts->list[facts->count - 1].node = node;
    facts->list[facts->count - 1].gain = packed->fact.gain;
}

/* Like nodes give the same warnings, and each is printed once. */
static void print_warning(const struct warning *warning, const char *host)
{
    static struct lines printed;
    if (!lines_add_once(&printed, warning->words.message))
        return;
    const char *reporter = warning->reporter.text[0] || !host ? warning->reporter.text : host;
    warn("%s%s%s", reporter, reporter[0] ? ": " : "", warning->words.message);
}

/* The results from `first` on are that node's. */
static void enter_reply(struct run *run, size_t first, int node, const struct reply *reply,
                        struct step_report *report)
{
    FOR_EACH (struct result, result, run->results + first, run->result_count - first)
        FOR_EACH_RANK_ROW (row, result)
            row->disturbed = reply->disturbed;
    run->barrier_seconds = fmax(run->barrier_seconds, reply->barrier_seconds);
    run->launch_seconds = fmax(run->launch_seconds, reply->launch_seconds);
    report->seconds = fmax(report->seconds, reply->seconds);
    report->replies++;
    if (!reply->outcome)
        return;
    if (report->refusals == 0 || reply->outcome < report->refusal.outcome)
        report->refusal = *reply;
    struct event *stop = HEAP_ADD(report->stops, report->refusals);
    *stop = (struct event){EVENT_STOP, AT_HOST, .rank = node, .other_rank = NO_RANK};
    TEXT_SET(stop->text, "%s", reply->reason.message);
}

static void enter_device(struct run *run, const struct envelope *envelope)
{
    while (run->rank_count <= envelope->rank)
        *HEAP_ADD(run->ranks, run->rank_count) = (struct rank_info){0};
    run->ranks[envelope->rank] = *(const struct rank_info *)(envelope + 1);
    run->ranks[envelope->rank].node = envelope->node;
}

void mail_deliver(const char *letters, size_t bytes, const char *stage, struct run *run,
                  struct step_report *report)
{
    size_t total = 0;
    char *all = comm_gather_any(letters, bytes, &total);
    struct run listed = {0};
    size_t first_of_node = run->result_count;
    pthread_mutex_lock(&run_lock);
    for (size_t done = 0; done < total; done += letter_length(all + done, total - done)) {
        const struct envelope *envelope = (const struct envelope *)(all + done);
        const void *content = envelope + 1;
        const bool names_host =
            comm_size(COMM_NODE) < comm_size(COMM_JOB) && envelope->node < run->rank_count;
        switch (envelope->kind) {
        case LETTER_RESULT:
            enter_result(run, content, report);
            break;
        case LETTER_PAIR_DEVICES:
            enter_pair_devices(&listed, envelope, stage);
            break;
        case LETTER_FACT:
            enter_fact(&listed.facts, envelope->node, content);
            break;
        case LETTER_REMARK:
            lines_add_once(&run->remarks, content);
            break;
        case LETTER_WARNING:
            print_warning(content, names_host ? run->ranks[envelope->node].host : NULL);
            break;
        case LETTER_REPLY:
            enter_reply(run, first_of_node, envelope->node, content, report);
            first_of_node = run->result_count;
            break;
        case LETTER_DEVICE:
            enter_device(run, envelope);
            break;
        case LETTER_EVENT:
            *HEAP_ADD(run->events, run->event_count) = *(const struct event *)content;
            break;
        }
    }
    replace_pair_devices(run, &listed);
    facts_merge(&run->facts, &listed.facts);
    run_join_results(run, report->first_result);
    pthread_mutex_unlock(&run_lock);
    free(all);
}
