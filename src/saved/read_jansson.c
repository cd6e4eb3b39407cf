/* A message starts with the place of the fault, such as ".results[7].rank: ", to which each caller
 * adds its own key or index. Unknown keys are ignored, as later releases may add some. */
#include "result/record.h"
#include "saved/fields.h"
#include "saved/saved.h"
#include "saved/saved_jansson.h"
#include "saved/upgrade.h"
#include "util/heap.h"
#include "util/hostlist.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REFUSE(err, ...) fail(err, STATUS_USAGE, __VA_ARGS__)

static status within(const char *key, status outcome, struct error *err)
{
    return outcome ? fail(err, outcome, ".%s%s", key, err->message) : STATUS_OK;
}

static status at_index(size_t index, status outcome, struct error *err)
{
    return outcome ? fail(err, outcome, "[%zu]%s", index, err->message) : STATUS_OK;
}

static bool is_absent(const struct value *value)
{
    return !value || value_is(value, JSON_NULL);
}

static status expected(const char *what, const struct value *value, struct error *err)
{
    return REFUSE(err, ": %sexpected %s", value ? "" : "missing; ", what);
}

static status read_text(const struct field *field, const struct value *value, void *record,
                        struct error *err)
{
    const char *text = value_text(value);
    void *member = (char *)record + field->offset;
    const size_t room = field->kind == FIELD_INTERNED ? sizeof(struct error) : field->bytes;
    if (!text)
        return expected("text", value, err);
    if (field->kind == FIELD_STRING)
        *(char **)member = heap_checked(strdup(text));
    else if (strlen(text) >= room)
        return REFUSE(err, ": longer than %zu bytes", room - 1);
    else if (field->kind == FIELD_INTERNED)
        *(const char **)member = text[0] ? intern("%s", text) : "";
    else
        memcpy(member, text, strlen(text) + 1);
    return STATUS_OK;
}

static status read_set(const struct field *field, const struct value *value, void *record,
                       struct error *err)
{
    if (!value_is(value, JSON_STRING))
        return expected("text", value, err);
    unsigned set = 0;
    for (int i = 0; field->choices[i]; i++)
        set |= strstr(value_text(value), field->choices[i]) ? 1U << i : 0;
    field_set_number(field, record, set);
    return STATUS_OK;
}

/* Into UTC, as runs are sorted by this text and some tools rewrite it: with an offset, with a
 * space for the T, or with parts of a second. */
static status read_time(const struct field *field, const struct value *value, void *record,
                        struct error *err)
{
    struct tm date = {0};
    const char *text = value_text(value);
    const char *rest = text ? strptime(text, "%F", &date) : NULL;
    if (rest)
        rest = strptime(rest + (*rest == 'T'), " %T", &date);
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (rest)
        rest = strptime(rest, "%z", &date);
    if (!rest || *rest)
        return expected("a time such as 2026-01-31T12:00:00Z", value, err);
    const long offset = date.tm_gmtoff;
    const time_t moment = timegm(&date) - offset;
    strftime((char *)record + field->offset, field->bytes, "%FT%TZ", gmtime_r(&moment, &date));
    return STATUS_OK;
}

static status read_choice(const struct field *field, const struct value *value, void *record,
                          struct error *err)
{
    const char *text = value_text(value);
    for (int i = 0; text && field->choices[i]; i++)
        if (strcmp(text, field->choices[i]) == 0) {
            field_set_number(field, record, i);
            return STATUS_OK;
        }
    struct phrase known = {""};
    for (int i = 0; field->choices[i]; i++)
        TEXT_APPEND(known.text, field->choices[i + 1] ? ", " : " or ", "%s", field->choices[i]);
    return expected(known.text, value, err);
}

static status read_number(const struct field *field, const struct value *value, void *record,
                          struct error *err)
{
    const bool whole = field->kind != FIELD_REAL;
    const double number = value_number(value);
    if (!value_is(value, JSON_REAL) || number < field->minimum || number > field->maximum ||
        (whole && number != floor(number)))
        return expected(phrase("a %snumber from %.16g to %.16g", whole ? "whole " : "",
                               field->minimum, field->maximum)
                            .text,
                        value, err);
    field_set_number(field, record, number);
    return STATUS_OK;
}

static status read_field(const struct field *field, const struct value *value, void *record,
                         struct error *err)
{
    const bool absent = field->optional && is_absent(value);
    switch (field->kind) {
    case FIELD_TEXT:
    case FIELD_STRING:
    case FIELD_INTERNED:
        return absent ? STATUS_OK : read_text(field, value, record, err);
    case FIELD_SET:
        return absent ? STATUS_OK : read_set(field, value, record, err);
    case FIELD_TIME:
        return read_time(field, value, record, err);
    case FIELD_CHOICE:
        return absent ? STATUS_OK : read_choice(field, value, record, err);
    case FIELD_FLAG:
        field_set_number(field, record, value_is(value, JSON_TRUE));
        return absent || value_is(value, JSON_TRUE) || value_is(value, JSON_FALSE)
                   ? STATUS_OK
                   : expected("true or false", value, err);
    default:
        field_set_number(field, record, field->absent);
        return absent ? STATUS_OK : read_number(field, value, record, err);
    }
}

/* `record` starts zeroed. */
static status read_fields(const struct field *fields, unsigned outputs, const struct value *object,
                          void *record, struct error *err)
{
    if (!value_is(object, JSON_OBJECT))
        return expected("an object", object, err);
    FOR_EACH_FIELD (field, fields, outputs)
        if (!field->is_derived && read_field(field, value_member(object, field->name), record, err))
            return within(field->name, STATUS_USAGE, err);
    return STATUS_OK;
}

/* An object under `key` that may be left out. */
static status read_optional(const struct field *fields, const struct value *parent, const char *key,
                            void *record, struct error *err)
{
    const struct value *object = value_member(parent, key);
    return is_absent(object)
               ? STATUS_OK
               : within(key, read_fields(fields, EVERY_FIELD, object, record, err), err);
}

typedef status item_reader(const struct value *item, void *target, struct error *err);

static status read_list(const struct value *parent, const char *key, item_reader *read,
                        void *target, struct error *err)
{
    const struct value *list = value_member(parent, key);
    if (!value_is(list, JSON_ARRAY))
        return within(key, expected("a list", list, err), err);
    size_t index = 0;
    FOR_EACH_INSIDE(item, list)
    if (at_index(index++, read(item, target, err), err))
        return within(key, STATUS_USAGE, err);
    return STATUS_OK;
}

static status read_optional_list(const struct value *parent, const char *key, item_reader *read,
                                 void *target, struct error *err)
{
    return is_absent(value_member(parent, key)) ? STATUS_OK
                                                : read_list(parent, key, read, target, err);
}

/* The same for a list at the top of the file, which may be long. */
static status read_long_list(struct document *document, const char *key, item_reader *read,
                             void *target, struct error *err)
{
    size_t offset = document_list(document, key);
    if (!offset)
        return within(key, expected("a list", document_member(document, key), err), err);
    for (size_t i = 0;; i++) {
        const struct value *item = NULL;
        status outcome = document_next_item(document, &offset, &item, err);
        if (outcome || !item)
            return outcome;
        outcome = within(key, at_index(i, read(item, target, err), err), err);
        if (outcome)
            return outcome;
    }
}

static status read_line(const struct value *item, void *lines, struct error *err)
{
    if (!value_is(item, JSON_STRING))
        return expected("text", item, err);
    lines_add(lines, "%s", value_text(item));
    return STATUS_OK;
}

static status read_fault_rank(const struct value *item, void *target, struct error *err)
{
    static const struct field rank = {"", FIELD_INT, .maximum = INT_MAX};
    struct fault *fault = target;
    fault->ranks = heap_append(fault->ranks, fault->rank_count, sizeof *fault->ranks);
    return read_number(&rank, item, &fault->ranks[fault->rank_count++], err);
}

static status read_fault(const struct value *item, void *target, struct error *err)
{
    struct run *run = target;
    run->faults = heap_append(run->faults, run->fault_count, sizeof *run->faults);
    struct fault *fault = &run->faults[run->fault_count++];
    status outcome = read_fields(fault_fields, EVERY_FIELD, item, fault, err);
    fault->cause = cause_named(fault->cause_name);
    if (!outcome)
        outcome = read_list(item, "ranks", read_fault_rank, fault, err);
    return outcome ? outcome : read_list(item, "evidence", read_line, &fault->evidence, err);
}

static status read_stage(const struct value *item, void *target, struct error *err)
{
    struct run *run = target;
    if (run->stage_count == CHAR_BIT * sizeof run->parts.list->unmeasured)
        return REFUSE(err, ": there are more stages than check has");
    return read_fields(stage_fields, EVERY_FIELD, item, HEAP_ADD(run->stages, run->stage_count),
                       err);
}

static status read_limit(const struct value *item, void *target, struct error *err)
{
    struct policy *policy = target;
    struct limit *limit = HEAP_ADD(policy->limits, policy->count);
    const status outcome = read_fields(limit_fields, EVERY_FIELD, item, limit, err);
    return !outcome && limit->hosts[0] && hostlist_check(limit->hosts, err)
               ? REFUSE(err, ".host: %s", err->message)
               : outcome;
}

static status read_event(const struct value *item, void *target, struct error *err)
{
    struct run *run = target;
    struct event *event = HEAP_ADD(run->events, run->event_count);
    if (read_fields(event_fields, EVERY_FIELD, item, event, err))
        return STATUS_USAGE;
    const int lowest =
        event->place == AT_JOB && !event->ends_device && event->kind != EVENT_CRASH ? NO_RANK : 0;
    if (event->rank < lowest || event->rank >= run->rank_count ||
        event->other_rank >= run->rank_count ||
        (event->place == AT_LINK && event->other_rank == NO_RANK) ||
        (event->place == AT_JOB && event->kind == EVENT_CRASH))
        return REFUSE(err, ".rank: expected a rank from 0 to %d", run->rank_count - 1);
    return STATUS_OK;
}

/* What release 1.2 has added. It needs the ranks. */
static status read_plan_and_events(const struct value *object, struct run *run, struct error *err)
{
    const struct value *policy = value_member(object, "policy");
    run->has_policy = !is_absent(policy);
    status outcome = read_optional(plan_fields, object, "plan", run, err);
    if (!outcome)
        outcome = read_optional(policy_fields, object, "policy", run, err);
    if (!outcome && run->has_policy)
        outcome = within("policy", read_list(policy, "limits", read_limit, &run->policy, err), err);
    return outcome ? outcome : read_optional_list(object, "events", read_event, run, err);
}

static status read_description(const struct value *object, struct run *run, struct error *err)
{
    status outcome = read_fields(run_fields, EVERY_FIELD, object, run, err);
    if (!outcome)
        outcome = read_list(object, "findings", read_line, &run->findings, err);
    if (!outcome)
        outcome = read_list(object, "remarks", read_line, &run->remarks, err);
    if (!outcome)
        outcome = read_optional_list(object, "stages", read_stage, run, err);
    if (!outcome)
        outcome = read_optional_list(object, "faults", read_fault, run, err);
    return outcome ? outcome
                   : read_optional_list(object, "unchecked", read_line, &run->unchecked, err);
}

static status check_node(const struct run *run, int node, struct error *err)
{
    if (node >= run->rank_count || run->ranks[node].node != node)
        return REFUSE(err, ".node: expected the lowest rank on the same node");
    return STATUS_OK;
}

static status read_rank(const struct value *item, void *target, struct error *err)
{
    struct run *run = target;
    const int rank = run->rank_count++;
    run->ranks = heap_append(run->ranks, (size_t)rank, sizeof *run->ranks);
    struct rank_info *info = &run->ranks[rank];
    const status outcome = read_fields(rank_fields, EVERY_FIELD, item, info, err);
    if (outcome)
        return outcome;
    const struct value *number = value_member(item, "rank");
    if (!value_is(number, JSON_REAL) || value_number(number) != rank)
        return REFUSE(err, ".rank: expected %d, as every rank is listed, in order", rank);
    if (check_node(run, info->node, err))
        return STATUS_USAGE;
    return read_optional(health_fields, item, "health", &info->health, err);
}

static status read_pair_device(const struct value *item, void *target, struct error *err)
{
    struct run *run = target;
    run->pair_devices =
        heap_append(run->pair_devices, run->pair_device_count, sizeof *run->pair_devices);
    struct rank_info *info = &run->pair_devices[run->pair_device_count++];
    const status outcome = read_fields(rank_fields, EVERY_FIELD, item, info, err);
    if (outcome || check_node(run, info->node, err))
        return STATUS_USAGE;
    return read_optional(health_fields, item, "health", &info->health, err);
}

static status read_fact(const struct value *item, void *target, struct error *err)
{
    struct run *run = target;
    struct fact *fact = HEAP_ADD(run->facts.list, run->facts.count);
    fact->subject = fact->name = fact->text = "";
    if (read_fields(fact_fields, EVERY_FIELD, item, fact, err))
        return STATUS_USAGE;
    return check_node(run, fact->node, err);
}

static status read_point(const struct value *item, void *target, struct error *err)
{
    struct result *result = target;
    result->trace = heap_append(result->trace, result->trace_count, sizeof *result->trace);
    return read_fields(trace_fields, EVERY_FIELD, item, &result->trace[result->trace_count++], err);
}

struct result_reader {
    struct run *run;
    bool lacks_subjects; /* so the file is of release 1.0 */
};

static status read_case_details(const struct value *item, struct flat_row *flat,
                                struct result_reader *reader, struct error *err)
{
    struct run *run = reader->run;
    struct result *result = &run->results[run->result_count - 1];
    status outcome = read_fields(result_fields, IN_CASE_DETAILS, item, flat, err);
    result->info = flat->info;
    if (!outcome)
        outcome = read_optional(matrix_fields, item, "matrix", &result->info, err);
    if (!outcome)
        outcome = read_optional_list(item, "trace", read_point, result, err);
    if (is_absent(value_member(item, "subject"))) {
        reader->lacks_subjects = true;
        upgrade_case(run, &result->info, flat->latency);
    }
    return outcome;
}

static status check_row(const struct run *run, const struct row *row, struct error *err)
{
    if (row->scope == SCOPE_AGGREGATE && row->rank != NO_RANK)
        return REFUSE(err, ".rank: expected null in an aggregate row");
    if (row->scope != SCOPE_AGGREGATE && (row->rank == NO_RANK || row->rank >= run->rank_count))
        return REFUSE(err, ".rank: expected a rank from 0 to %d", run->rank_count - 1);
    if (row->scope == SCOPE_NODE && run->ranks[row->rank].node != row->rank)
        return REFUSE(err, ".rank: expected a node's lowest rank");
    if (row->peer >= run->rank_count)
        return REFUSE(err, ".peer: expected null or a rank from 0 to %d", run->rank_count - 1);
    if ((row->seconds.best > 0) != (row->seconds.median > 0))
        return REFUSE(err, ": expected both min_runtime and median_runtime, or neither");
    return STATUS_OK;
}

static status check_order(const struct run *run, const struct case_info *info,
                          const struct row *row, struct error *err)
{
    const struct result *open = run->result_count ? &run->results[run->result_count - 1] : NULL;
    if (!open || case_order(&open->info, info) != 0)
        return REFUSE(err, ": expected the aggregate row of %s first", info->name);
    const struct row *last = &open->rows[open->row_count - 1];
    if (row->scope < last->scope || (row->scope == last->scope && row->rank < last->rank))
        return REFUSE(err, ": expected a case's node rows, then its rank rows, in rank order");
    if (row->scope == last->scope && row->rank == last->rank && row->peer == last->peer)
        return REFUSE(err, ": repeats the row before it");
    return STATUS_OK;
}

static status read_attempt(const struct value *item, void *target, struct error *err)
{
    struct row_details *details = row_edit_details(target);
    return read_fields(attempt_fields, EVERY_FIELD, item,
                       HEAP_ADD(details->attempts, details->attempt_count), err);
}

/* Files of release 1.1 have only the median of one second measurement. */
static status read_attempts(const struct value *item, const struct flat_row *flat, struct row *row,
                            struct error *err)
{
    const status outcome = read_optional_list(item, "attempts", read_attempt, row, err);
    const double seconds = flat->retest.median_seconds;
    if (row_details(row)->attempt_count == 0 && seconds > 0)
        row_add_attempt(row, &(struct row){.seconds = {seconds, seconds}}, flat->retest.alone);
    return outcome;
}

static status read_wrong_word(const struct value *item, void *found, struct error *err)
{
    struct flat_word flat = {0};
    const status outcome = read_fields(word_fields, EVERY_FIELD, item, &flat, err);
    memtest_list(found, (struct wrong_word){flat.offset, strtoull(flat.expected, NULL, 16),
                                            strtoull(flat.read, NULL, 16),
                                            strtoull(flat.read_again, NULL, 16)});
    return outcome;
}

static status read_wrong_words(const struct value *item, struct row *row, struct error *err)
{
    struct memtest_findings found = {0};
    const status outcome = read_optional_list(item, "wrong_words", read_wrong_word, &found, err);
    if (found.listed > 0)
        row_edit_details(row)->wrong_words = wrong_words_keep(&found);
    return outcome;
}

/* An aggregate row opens a result, and the rows that follow join it. */
static status read_row(const struct value *item, void *target, struct error *err)
{
    struct result_reader *reader = target;
    struct run *run = reader->run;
    struct flat_row flat = {.row = row_of(SCOPE_RANK, 0, 0), .shortfall = ""};
    status outcome = read_fields(result_fields, IN_CASE | IN_ROW | IN_ROW_ONLY, item, &flat, err);
    const size_t lengths[] = {strlen(flat.row.note), strlen(flat.shortfall)};
    if (lengths[1] <= lengths[0] &&
        text_is(flat.row.note + lengths[0] - lengths[1], flat.shortfall))
        flat.row.shortfall_bytes = (short)lengths[1];
    const bool aggregate = flat.row.scope == SCOPE_AGGREGATE;
    if (!outcome)
        outcome = check_row(run, &flat.row, err);
    if (!outcome && !aggregate)
        outcome = check_order(run, &flat.info, &flat.row, err);
    if (outcome)
        return outcome;

    if (aggregate)
        run_add_result(run, (struct result){0});
    struct result *result = &run->results[run->result_count - 1];
    struct row *row = HEAP_ADD(result->rows, result->row_count);
    *row = flat.row;
    row_set_details(row, &flat.details);
    row->bytes += flat.flops;
    outcome = read_attempts(item, &flat, row, err);
    if (!outcome)
        outcome = read_wrong_words(item, row, err);
    return aggregate && !outcome ? read_case_details(item, &flat, reader, err) : outcome;
}

static status check_version(const struct value *value, struct error *err)
{
    const double version = value_number(value);
    if (!value)
        return REFUSE(err, ".schema_version: missing, so this is not a run that rankstream saved");
    if (version < 1 || version != floor(version))
        return REFUSE(err, ".schema_version: expected a whole number from 1");
    if (version > SCHEMA_VERSION)
        return REFUSE(err,
                      ".schema_version: %.16g is newer than the %d that this release reads. Use a "
                      "newer rankstream",
                      version, SCHEMA_VERSION);
    return STATUS_OK;
}

static status read_run(struct document *document, struct run *run, struct error *err)
{
    struct result_reader reader = {run};
    status outcome = check_version(document_member(document, "schema_version"), err);
    if (!outcome)
        outcome = within("run", read_description(document_member(document, "run"), run, err), err);
    if (!outcome)
        outcome = read_long_list(document, "ranks", read_rank, run, err);
    if (!outcome && run->rank_count == 0)
        outcome = REFUSE(err, ".ranks: expected at least one rank");
    if (!outcome && document_list(document, "pair_devices"))
        outcome = read_long_list(document, "pair_devices", read_pair_device, run, err);
    if (!outcome && document_list(document, "facts"))
        outcome = read_long_list(document, "facts", read_fact, run, err);
    facts_sort(run->facts);
    if (!outcome)
        outcome = read_long_list(document, "results", read_row, &reader, err);
    if (!outcome)
        outcome =
            within("run", read_plan_and_events(document_member(document, "run"), run, err), err);
    if (outcome)
        return outcome;
    if (reader.lacks_subjects)
        upgrade_rows(run);
    parts_link(run);
    if (!run->has_policy)
        upgrade_plan(run);
    parts_conclude(run);
    return STATUS_OK;
}

static status read_head(struct document *document, struct run *run, struct error *err)
{
    const status outcome = check_version(document_member(document, "schema_version"), err);
    const struct value *head = document_member(document, "run");
    return outcome ? outcome
                   : within("run", read_fields(run_fields, EVERY_FIELD, head, run, err), err);
}

static status read_file(const char *path, __typeof__(read_run) *read, struct run *run,
                        struct error *err)
{
    *run = (struct run){0};
    struct document document;
    status outcome = document_open(path, &document, err);
    if (!outcome)
        outcome = read(&document, run, err);
    document_close(&document);
    return outcome ? fail(err, outcome, "%.400s: %s", path, err->message) : STATUS_OK;
}

status saved_read(const char *path, struct run *run, struct error *err)
{
    return read_file(path, read_run, run, err);
}

status saved_read_head(const char *path, struct run *run, struct error *err)
{
    return read_file(path, read_head, run, err);
}
