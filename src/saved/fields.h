/* The saved name and the bounds of each member of record.h's structs. These tables drive the CSV,
 * the JSON writer and reader, and the HTML report's data. A new member needs a line here and one in
 * docs/schema.json, and must be optional, so that earlier files still read. */
#pragma once

#include "result/record.h"

#include <stdbool.h>
#include <stddef.h>

/* Those that are saved as text come first. */
enum field_kind {
    FIELD_TEXT,     /* char[] */
    FIELD_TIME,     /* char[], as in 2026-01-31T12:00:00Z */
    FIELD_STRING,   /* char *, on the heap */
    FIELD_INTERNED, /* const char *, never NULL */
    FIELD_SET,      /* an unsigned, saved as a list of names with commas */
    FIELD_CHOICE,   /* an enum, which may be packed; saved by name */
    FIELD_FLAG,     /* bool */
    FIELD_INT,      /* int */
    FIELD_COUNT,    /* uint64_t */
    FIELD_REAL,     /* double */
};

/* Where a field of `result_fields` is written. */
enum {
    IN_CSV = 1 << 0,
    IN_CASE = 1 << 1,         /* in JSON, on every row of the case */
    IN_CASE_DETAILS = 1 << 2, /* in JSON, on the case's aggregate row only */
    IN_ROW = 1 << 3,          /* in JSON */
    IN_ROW_ONLY = 1 << 4,     /* in JSON, but not in the HTML page's data */
    EVERY_FIELD = 0,
};

struct field {
    const char *name; /* NULL ends a table */
    enum field_kind kind;
    size_t offset, bytes;
    double minimum, maximum;
    const char *const *choices; /* ends in NULL */
    bool optional;              /* may be null or left out */
    double absent;              /* the value of an optional number that null stands for */
    bool sparse;                /* left out of the JSON when absent, to keep large files small */
    bool null_if_empty;
    bool is_new; /* it is not written for a run from before release 1.2, which then stays as it was
                  */
    bool is_derived;  /* it is not read back */
    unsigned outputs; /* IN_CSV and the like */
    int csv_digits;   /* significant ones; a number that has them is empty when 0 */
};

/* A row with all that the outputs show beside it. */
struct flat_row {
    struct case_info info;
    struct row row;
    struct row_details details;
    bool latency; /* the metric, as release 1.0 saved it */
    double bytes_per_second, rate_in_unit, percent_of_peak;
    double bus_bytes_per_second, bus_rate_in_unit;
    double flops, flops_per_second; /* in place of the bytes */
    double percent_tested;          /* of its part */
    struct attempt retest;          /* the fastest after the first */
    const char *shortfall;          /* the end of the note, which the judge has added */
    const char *part_result, *level;
    int ranks, nodes;
    int threads;  /* of each rank; 0 on a GPU. The caller sets it for the CSV */
    int own_rank; /* NO_RANK unless it is a rank row */
    const char *host;
    const char *backend, *device, *note, *time, *label,
        *uuid; /* the caller sets them for the CSV */
};

void flatten_row(const struct run *run, const struct result *result, const struct row *row,
                 struct flat_row *flat);

/* A JSON number can't hold 64 bits, so the values are text. */
struct flat_word {
    uint64_t offset;
    char expected[19], read[19], read_again[19], wrong_bits[19];
};

struct flat_word flatten_word(const struct wrong_word *word);
extern const struct field word_fields[];

/* Each is of the struct that it is named after. A matrix's cell is in struct case_info. */
extern const struct field run_fields[], stage_fields[], rank_fields[], health_fields[],
    fault_fields[], trace_fields[], matrix_fields[], attempt_fields[], event_fields[],
    fact_fields[], limit_fields[], part_fields[];
/* Both are of struct run. */
extern const struct field plan_fields[], policy_fields[];
/* Of struct flat_row, in the order of the CSV's columns. The CSV names two after their unit. */
#define RATE_COLUMN "rate"
#define BUS_RATE_COLUMN "bus rate"
extern const struct field result_fields[];

/* The first field from `field` on that goes to one of these outputs, or the end of the table. */
static inline const struct field *field_from(const struct field *field, unsigned outputs)
{
    while (field->name && outputs != EVERY_FIELD && !(field->outputs & outputs))
        field++;
    return field;
}

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration can't have them
#define FOR_EACH_FIELD(field, table, outputs)                                 \
    for (const struct field *field = field_from(table, outputs); field->name; \
         field = field_from(field + 1, outputs))
// NOLINTEND(bugprone-macro-parentheses)

static inline bool field_is_text(const struct field *field)
{
    return field->kind <= FIELD_CHOICE;
}

/* For a field that is text. NULL for a string that isn't set. */
const char *field_text(const struct field *field, const void *record);

/* For the other kinds, and for a choice's position. */
double field_number(const struct field *field, const void *record);
void field_set_number(const struct field *field, void *record, double value);

/* Is it empty, or the number that null stands for? */
bool field_is_absent(const struct field *field, const void *record);
bool fields_any_set(const struct field *fields, const void *record);
