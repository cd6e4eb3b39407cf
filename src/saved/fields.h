/* The saved name and the bounds of each member of record.h's structs. These tables drive the JSON
 * writer, its reader and the HTML report's data. A new member needs a line here and one in
 * docs/schema.json, and must be optional, so that earlier files still read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Those that are saved as text come first. */
enum field_kind {
    FIELD_TEXT,   /* char[] */
    FIELD_TIME,   /* char[], as in 2026-01-31T12:00:00Z */
    FIELD_STRING, /* char *, on the heap */
    FIELD_CHOICE, /* an enum, saved by name */
    FIELD_FLAG,   /* bool */
    FIELD_INT,    /* int */
    FIELD_COUNT,  /* uint64_t */
    FIELD_REAL,   /* double */
};

struct field {
    const char *name; /* NULL ends a table */
    enum field_kind kind;
    size_t offset, bytes;
    double minimum, maximum;
    const char *const *choices; /* ends in NULL */
    bool optional;              /* may be null or left out */
    double absent;              /* the value of an optional number that null stands for */
};

/* Of struct run, struct rank_info, struct health, struct row and struct trace_point. */
extern const struct field run_fields[], rank_fields[], health_fields[], row_fields[],
    trace_fields[];

/* Of struct case_info: what every row repeats, what only the aggregate has, and a matrix's cell. */
extern const struct field case_fields[], case_detail_fields[], matrix_fields[];

static inline bool field_is_text(const struct field *field)
{
    return field->kind <= FIELD_CHOICE;
}

/* For a field that is text. NULL for a string that isn't set. */
const char *field_text(const struct field *field, const void *record);

/* For the other kinds, and for a choice's position. */
double field_number(const struct field *field, const void *record);
void field_set_number(const struct field *field, void *record, double value);

/* Whether a record of FIELD_TEXT and numbers has anything but zeroes. */
bool fields_any_set(const struct field *fields, const void *record);
