/* Each rank and each row has a line of its own, so that grep and diff work on the file. The text is
 * written as it is made, as a fleet has millions of rows. Jansson escapes what needs it. */
#include "saved/fields.h"
#include "saved/saved.h"
#include "saved/saved_jansson.h"
#include "util/heap.h"
#include "util/printable.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

json_t *json_from_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;

    char *mended = heap_checked(strdup(text));
    for (char *at = mended; *at; at += first_character(at).bytes)
        if (first_character(at).kind == CHARACTER_INVALID)
            *at = '?';
    string = heap_checked(json_string(mended));
    free(mended);
    return string;
}

void json_write(FILE *out, const json_t *value, size_t flags)
{
    char *text = heap_checked(json_dumps(value, flags));
    const char *unwritten = text;
    for (const char *at = text; *at;) {
        const struct character next = first_character(at);
        if (next.kind == CHARACTER_CONTROL && *at != '\n') {
            fprintf(out, "%.*s\\u%04X", (int)(at - unwritten), unwritten, next.code);
            unwritten = at + next.bytes;
        }
        at += next.bytes;
    }
    fputs(unwritten, out);
    free(text);
}

struct writer {
    FILE *out; /* locked */
    const struct run *run;
    bool indents;  /* else a value stays on one line */
    bool is_empty; /* the innermost list or object, so far */
    int depth;
};

static void put_raw(struct writer *w, const char *text)
{
    for (; *text; text++)
        putc_unlocked(*text, w->out);
}

static void break_line(struct writer *w)
{
    if (w->indents)
        fprintf(w->out, "\n%*s", 2 * w->depth, "");
}

/* The key is NULL in a list. */
static void begin_value(struct writer *w, const char *key)
{
    if (w->depth > 0) {
        put_raw(w, w->is_empty ? "" : ",");
        break_line(w);
    }
    w->is_empty = false;
    if (key) {
        put_raw(w, "\"");
        put_raw(w, key);
        put_raw(w, w->indents ? "\": " : "\":");
    }
}

static void put_word(struct writer *w, const char *key, const char *word)
{
    begin_value(w, key);
    put_raw(w, word);
}

static void begin(struct writer *w, const char *key, const char *bracket)
{
    put_word(w, key, bracket);
    w->depth++;
    w->is_empty = true;
}

static void end(struct writer *w, const char *bracket)
{
    w->depth--;
    if (!w->is_empty)
        break_line(w);
    put_raw(w, bracket);
    w->is_empty = false;
}

static void put_text(struct writer *w, const char *key, const char *text)
{
    const char *at = text;
    while (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
        at++;
    put_word(w, key, *at ? "" : "\"");
    if (*at) {
        json_t *string = json_from_text(text);
        json_write(w->out, string, JSON_ENCODE_ANY);
        json_decref(string);
    } else {
        put_raw(w, text);
        put_raw(w, "\"");
    }
}

static void put_whole(struct writer *w, const char *key, long long value)
{
    char digits[24] = "";
    char *first = digits + sizeof digits - 1;
    for (long long rest = llabs(value); rest > 0 || !*first; rest /= 10)
        *--first = (char)('0' + rest % 10);
    put_word(w, key, value < 0 ? "-" : "");
    put_raw(w, first);
}

/* An exponent has no plus sign and no leading zero, as in the files of earlier releases. */
static void put_real(struct writer *w, const char *key, double value)
{
    char text[32];
    strfromd(text, sizeof text, "%.17g", value);
    char *exponent = strchr(text, 'e');
    if (exponent)
        *exponent = '\0';
    put_word(w, key, text);
    if (exponent) {
        put_raw(w, exponent[1] == '-' ? "e-" : "e");
        put_raw(w, exponent + 2 + (exponent[2] == '0'));
    } else if (!strchr(text, '.')) {
        put_raw(w, ".0");
    }
}

static void put_field(struct writer *w, const struct field *field, const void *record)
{
    if (field_is_text(field)) {
        const char *text = field_text(field, record);
        if (text && (text[0] || !field->null_if_empty))
            put_text(w, field->name, text);
        else
            put_word(w, field->name, "null");
        return;
    }
    const double value = field_number(field, record);
    if (field->kind == FIELD_FLAG)
        put_word(w, field->name, value != 0 ? "true" : "false");
    else if (!isfinite(value) || (field->optional && value == field->absent))
        put_word(w, field->name, "null");
    else if (value == floor(value) && fabs(value) <= 0x1p53)
        put_whole(w, field->name, (long long)value);
    else
        put_real(w, field->name, value);
}

static void put_fields(struct writer *w, const struct field *fields, unsigned outputs,
                       const void *record)
{
    FOR_EACH_FIELD (field, fields, outputs)
        if ((!field->sparse || !field_is_absent(field, record)) &&
            (!field->is_new || w->run->has_policy))
            put_field(w, field, record);
}

static void put_object(struct writer *w, const char *key, const struct field *fields,
                       const void *record)
{
    begin(w, key, "{");
    put_fields(w, fields, EVERY_FIELD, record);
    end(w, "}");
}

static void put_list(struct writer *w, const char *key, const struct field *fields,
                     const void *records, size_t count, size_t bytes)
{
    begin(w, key, "[");
    for (size_t i = 0; i < count; i++)
        put_object(w, NULL, fields, (const char *)records + i * bytes);
    end(w, "]");
}

#define PUT_LIST(w, key, fields, records, count) \
    put_list(w, key, fields, records, (size_t)(count), sizeof *(records))

static void put_lines(struct writer *w, const char *key, const struct lines *lines)
{
    begin(w, key, "[");
    for (size_t i = 0; i < lines->count; i++)
        put_text(w, NULL, lines->text[i]);
    end(w, "]");
}

static void put_fault(struct writer *w, const struct fault *fault)
{
    begin(w, NULL, "{");
    put_fields(w, fault_fields, EVERY_FIELD, fault);
    begin(w, "ranks", "[");
    FOR_EACH (const int, rank, fault->ranks, fault->rank_count)
        put_whole(w, NULL, *rank);
    end(w, "]");
    put_lines(w, "evidence", &fault->evidence);
    end(w, "}");
}

static void put_description(struct writer *w)
{
    const struct run *run = w->run;
    begin(w, "run", "{");
    put_fields(w, run_fields, EVERY_FIELD, run);
    put_text(w, "driver_version", RUN_COMMON_TEXT(run, driver_version));
    put_text(w, "runtime_version", RUN_COMMON_TEXT(run, runtime_version));
    put_lines(w, "findings", &run->findings);
    begin(w, "faults", "[");
    FOR_EACH (const struct fault, fault, run->faults, run->fault_count)
        put_fault(w, fault);
    end(w, "]");
    PUT_LIST(w, "stages", stage_fields, run->stages, run->stage_count);
    put_lines(w, "unchecked", &run->unchecked);
    put_lines(w, "remarks", &run->remarks);
    if (run->has_policy) {
        put_object(w, "plan", plan_fields, run);
        begin(w, "policy", "{");
        put_fields(w, policy_fields, EVERY_FIELD, run);
        PUT_LIST(w, "limits", limit_fields, run->policy.limits, run->policy.count);
        end(w, "}");
        PUT_LIST(w, "events", event_fields, run->events, run->event_count);
    }
    end(w, "}");
}

static void put_part(struct writer *w, int number)
{
    const struct run *run = w->run;
    const struct part *part = &run->parts.list[number];
    begin(w, NULL, "{");
    put_whole(w, "part", number);
    if (part->host == number)
        put_word(w, "parent", "null");
    else
        put_whole(w, "parent", part->host);
    put_text(w, "host", run->parts.list[part->host].name);
    put_fields(w, part_fields, EVERY_FIELD, part);
    begin(w, "unmeasured_stages", "[");
    for (size_t i = 0; i < run->stage_count; i++)
        if (part->unmeasured >> i & 1)
            put_text(w, NULL, run->stages[i].name);
    end(w, "]");
    end(w, "}");
}

static void put_device(struct writer *w, const struct rank_info *info, int rank)
{
    begin(w, NULL, "{");
    if (rank != NO_RANK)
        put_whole(w, "rank", rank);
    put_fields(w, rank_fields, EVERY_FIELD, info);
    if (fields_any_set(health_fields, &info->health))
        put_object(w, "health", health_fields, &info->health);
    end(w, "}");
}

static void put_wrong_words(struct writer *w, const struct memtest_findings *found)
{
    struct flat_word words[MAX_LISTED_WORDS];
    for (int i = 0; i < found->listed; i++)
        words[i] = flatten_word(&found->words[i]);
    PUT_LIST(w, "wrong_words", word_fields, words, found->listed);
}

static void put_row(struct writer *w, const struct result *result, const struct row *row)
{
    const bool aggregate = row->scope == SCOPE_AGGREGATE;
    struct flat_row flat;
    flatten_row(w->run, result, row, &flat);
    begin(w, NULL, "{");
    put_fields(w, result_fields, IN_CASE | IN_ROW | IN_ROW_ONLY | (aggregate ? IN_CASE_DETAILS : 0),
               &flat);
    if (aggregate && result->info.matrix[0])
        put_object(w, "matrix", matrix_fields, &result->info);
    if (aggregate && result->trace_count > 0)
        PUT_LIST(w, "trace", trace_fields, result->trace, result->trace_count);
    if (flat.details.attempt_count > 0 && w->run->has_policy)
        PUT_LIST(w, "attempts", attempt_fields, flat.details.attempts, flat.details.attempt_count);
    if (flat.details.wrong_words)
        put_wrong_words(w, flat.details.wrong_words);
    end(w, "}");
}

/* A list at the top of the file is left out unless it has an item. */
static struct writer *on_next_line(struct writer *w, const char *list, size_t index)
{
    if (index == 0)
        fprintf(w->out, "\n],\n\"%s\": [", list);
    put_raw(w, index ? ",\n  " : "\n  ");
    return w;
}

status saved_check_support(struct error *err)
{
    return STATUS_OK;
}

void saved_write(FILE *out, const struct run *run)
{
    struct writer *w = &(struct writer){out, run};
    flockfile(out);
    fprintf(out, "{\n\"schema_version\": %d,\n", SCHEMA_VERSION);
    put_description(&(struct writer){out, run, .indents = true});
    put_raw(w, ",\n\"ranks\": [");
    for (int rank = 0; rank < run->rank_count; rank++) {
        put_raw(w, rank ? ",\n  " : "\n  ");
        put_device(w, &run->ranks[rank], rank);
    }
    for (size_t i = 0; i < run->pair_device_count; i++)
        put_device(on_next_line(w, "pair_devices", i), &run->pair_devices[i], NO_RANK);
    for (int part = 0; part < run->parts.count && run->has_policy; part++)
        put_part(on_next_line(w, "parts", (size_t)part), part);
    for (size_t i = 0; i < run->facts.count; i++)
        put_object(on_next_line(w, "facts", i), NULL, fact_fields, &run->facts.list[i]);
    put_raw(w, "\n],\n\"results\": [");
    FOR_EACH (const struct result, result, run->results, run->result_count)
        FOR_EACH (const struct row, row, result->rows, result->row_count) {
            put_raw(w, row == run->results->rows ? "\n  " : ",\n  ");
            put_row(w, result, row);
        }
    put_raw(w, "\n]\n}\n");
    funlockfile(out);
}
