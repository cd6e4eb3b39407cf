/* The sections of the text report.
 *
 * Harnesses take any line of the form "Triad, then numbers" for a result, and some take the words
 * fail, error, fatal, core and crash for a failure. Keep the first to the main table, and the
 * second out of a healthy run. */
#pragma once

#include "report/table.h"
#include "result/record.h"
#include "util/text.h"

#include <stdio.h>
#include <sys/param.h>

/* More cases than this don't fit side by side. */
enum { MAX_CASE_COLUMNS = 6 };

/* Every case of a run, each at its largest size. */
struct cases {
    const struct result **list;
    size_t count;
};

/* Those from `first` on that fit side by side. */
static inline struct cases next_columns(struct cases cases, size_t first)
{
    return (struct cases){cases.list + first, MIN(cases.count - first, MAX_CASE_COLUMNS)};
}

/* Do all work on the same arrays? False if there are no cases. */
bool cases_share_arrays(struct cases cases);

typedef void text_section(FILE *out, const struct run *run, struct cases cases, enum unit unit);

/* Each writes nothing where the run has nothing of its kind. */
text_section write_text_header, write_text_cases, write_text_matrices, write_text_sweep,
    write_text_trace, write_text_ranks;
/* Each distinct note once, with the cases that it concerns unless that is all of them. */
void write_text_notes(FILE *out, struct cases cases);
/* All that a check prints. */
void write_text_check(FILE *out, const struct run *run, enum unit unit);
void write_text_conclusion(FILE *out, const struct run *run);

/* A dash unless `value` is above 0. */
void add_figure(struct table *table, double value, struct phrase formatted);

/* The best rate; or, for a latency, the best time. */
void add_reading(struct table *table, const struct result *result, const struct row *row,
                 enum unit unit);

/* The aggregate's best bus bandwidth; a dash if `result` is NULL. */
void add_bus_rate(struct table *table, const struct result *result, enum unit unit);

/* Ends a row of headings with the unit, so that no case's name is followed by a number. */
void end_headings(struct table *table, enum unit unit);

/* False for one process of a build without MPI. A fleet has ranks, but no MPI library. */
static inline bool is_of_ranks(const struct run *run)
{
    return run->mpi_library[0] || run->rank_count > 1;
}
