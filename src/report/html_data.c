/* The data is tables, with tabs between cells. A line that starts with = names a table's columns. A
 * table starts with a line of its name, and a row with a tab. Text starts with an apostrophe, and
 * an empty cell repeats the one above it. */
#include "report/html_data.h"

#include "report/excerpt.h"
#include "report/scaling.h"
#include "saved/fields.h"
#include "saved/outline.h"
#include "util/heap.h"
#include "util/printable.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void write_html_escaped(FILE *out, const char *text)
{
    for (struct character next; *text; text += next.bytes) {
        next = first_character(text);
        if (next.kind == CHARACTER_INVALID)
            fputc('?', out);
        else if (next.kind == CHARACTER_CONTROL || strchr("<>&\"", *text))
            fprintf(out, "&#%u;", next.code);
        else
            fwrite(text, 1, next.bytes, out);
    }
}

static void write_headings(FILE *out, const char *start, const struct field *fields,
                           unsigned outputs)
{
    fputs(start, out);
    FOR_EACH_FIELD (field, fields, outputs)
        fprintf(out, "\t%s", field->name);
}

static void write_columns(FILE *out)
{
    write_headings(out, "\n=run\tnumber\tstands\trankCount\tnodeCount\tcommand", run_fields,
                   EVERY_FIELD);
    write_headings(out, "\n=fault\tstands\tdrains", fault_fields, EVERY_FIELD);
    write_headings(out, "\n=stages", stage_fields, EVERY_FIELD);
    write_headings(out, "\n=ranks\trank\tisShown", rank_fields, EVERY_FIELD);
    write_headings(out, "", health_fields, EVERY_FIELD);
    write_headings(out, "\n=case\thasRows", result_fields, IN_CASE | IN_CASE_DETAILS);
    write_headings(out, "\n=matrix", matrix_fields, EVERY_FIELD);
    write_headings(out, "\n=rows", result_fields, IN_ROW);
    write_headings(out, "\n=trace", trace_fields, EVERY_FIELD);
    fputs("\n=hosts\tname\tunmeasured"
          "\n=spreads\tlow\tmedian\thigh"
          "\n=scaling\tseries\trun\tcase\taggregate\tperRank\tefficiency\tcaveat"
          "\n=findings\ttext\n=evidence\ttext\n=unchecked\ttext\n=remarks\ttext",
          out);
}

static void write_text_cell(FILE *out, const char *text)
{
    fputs("\t'", out);
    write_html_escaped(out, text ? text : "");
}

static const char *text_of(const struct field *field, const void *record)
{
    const char *text = field_text(field, record);
    return text ? text : "";
}

/* `above` is the record of the row before, or NULL. */
static void write_cells(FILE *out, const struct field *fields, unsigned outputs, const void *record,
                        const void *above)
{
    FOR_EACH_FIELD (field, fields, outputs)
        if (above &&
            (field_is_text(field) ? text_is(text_of(field, record), text_of(field, above))
                                  : field_number(field, record) == field_number(field, above)))
            fputc('\t', out);
        else if (field_is_text(field))
            write_text_cell(out, text_of(field, record));
        else if (field->kind == FIELD_REAL)
            fprintf(out, "\t%.9g", field_number(field, record));
        else
            fprintf(out, "\t%lld", (long long)field_number(field, record));
}

static void write_table(FILE *out, const char *name, const struct field *fields,
                        const void *records, size_t count, size_t bytes)
{
    fprintf(out, "\n%s", name);
    for (size_t i = 0; i < count; i++) {
        const char *record = (const char *)records + i * bytes;
        fputc('\n', out);
        write_cells(out, fields, EVERY_FIELD, record, i ? record - bytes : NULL);
    }
}

static void write_lines(FILE *out, const char *name, const struct lines *lines, size_t most)
{
    fprintf(out, "\n%s", name);
    for (size_t i = 0; i < MIN(lines->count, most); i++) {
        fputc('\n', out);
        write_text_cell(out, lines->text[i]);
    }
}

/* Over all ranks, for a page that lacks some: of the best iterations, of the medians, and of the
 * percentages of the peak. */
static void write_spreads(FILE *out, const struct result *result)
{
    const bool is_time = result->info.metric == METRIC_TIME;
    double *values = heap_array(result->row_count, sizeof *values);
    for (int which = 0; which < 3; which++) {
        size_t count = 0;
        FOR_EACH_RANK_ROW (row, result) {
            const double own[] = {is_time ? row->seconds.best : row_rate(row),
                                  is_time ? row->seconds.median : row_median_rate(row),
                                  row_percent_of_peak(row)};
            if (row_is_measured(row) && row->seconds.best > 0)
                values[count++] = own[which];
        }
        if (count == 0)
            break;
        const double median = median_of(values, count);
        fprintf(out, "%s\n\t%.9g\t%.9g\t%.9g", which ? "" : "\nspreads", values[0], median,
                values[count - 1]);
    }
    free(values);
}

static void write_result(FILE *out, const struct excerpt *excerpt, const struct result *result)
{
    const struct run *run = excerpt->run;
    const bool has_rows = !excerpt->only_case || excerpt->only_case == result;
    struct flat_row flat;
    flatten_row(run, result, result->rows, &flat);
    fprintf(out, "\ncase\n\t%d", has_rows);
    write_cells(out, result_fields, IN_CASE | IN_CASE_DETAILS, &flat, NULL);
    write_table(out, "matrix", matrix_fields, &result->info, result->info.matrix[0] != 0, 0);
    write_table(out, "trace", trace_fields, result->trace, has_rows ? result->trace_count : 0,
                sizeof *result->trace);
    if (!has_rows || excerpt->host_limit < run->parts.host_count)
        write_spreads(out, result);

    fputs("\nrows", out);
    FOR_EACH (const struct row, row, result->rows, result->row_count)
        if (excerpt_has_row(excerpt, result, row)) {
            const struct flat_row above = flat;
            flatten_row(run, result, row, &flat);
            fputc('\n', out);
            write_cells(out, result_fields, IN_ROW, &flat, row == result->rows ? NULL : &above);
        }
}

/* What places a fault in the grid and among the hosts to drain. */
static struct fault without_texts(const struct fault *fault)
{
    struct fault brief = {fault->severity, .unit = fault->unit};
    TEXT_SET(brief.cause_name, "%s", fault->cause_name);
    TEXT_SET(brief.step.stage, "%s", fault->step.stage);
    TEXT_SET(brief.host, "%s", fault->host);
    TEXT_SET(brief.other_host, "%s", fault->other_host);
    TEXT_SET(brief.pci_address, "%s", fault->pci_address);
    return brief;
}

/* The page judges nothing, so it is told which faults still stand and which drain their host.
 * `texts_left` counts down those that get their texts. */
static void write_faults(FILE *out, const struct run *run, bool only_open, size_t *texts_left)
{
    struct fault above;
    bool has_above = false;
    FOR_EACH (const struct fault, fault, run->faults, run->fault_count) {
        if (only_open && fault->is_past)
            continue;
        const struct fault shown = *texts_left > 0 ? *fault : without_texts(fault);
        fprintf(out, "%s\n\t%d\t%d", has_above ? "" : "\nfault", !fault->is_past,
                fault_drains_host(fault));
        write_cells(out, fault_fields, EVERY_FIELD, &shown, has_above ? &above : NULL);
        above = shown;
        has_above = *texts_left == 0;
        if (*texts_left > 0) {
            write_lines(out, "evidence", &fault->evidence, SIZE_MAX);
            --*texts_left;
        }
    }
}

static void write_heading(FILE *out, const struct run *run, size_t index)
{
    const struct run_size size = outline_size(run);
    fprintf(out, "\nrun\n\t%zu\t%d\t%zu\t%zu", index + 1, run_stands(run), size.ranks, size.nodes);
    write_text_cell(out, run->command);
    write_cells(out, run_fields, EVERY_FIELD, run, NULL);
    write_lines(out, "findings", &run->findings, run->fault_count > 0 ? 1 : SIZE_MAX);
}

/* With the far ends of the links that are shown. */
static void write_ranks(FILE *out, const struct excerpt *excerpt)
{
    const struct run *run = excerpt->run;
    bool *is_peer = heap_array((size_t)run->rank_count, sizeof *is_peer);
    FOR_EACH (const struct result, result, run->results, run->result_count)
        FOR_EACH_RANK_ROW (row, result)
            if (row->peer != NO_RANK && excerpt_has_row(excerpt, result, row))
                is_peer[row->peer] = true;
    fputs("\nranks", out);
    const struct rank_info *above = NULL;
    for (int rank = 0; rank < run->rank_count; rank++)
        if (is_peer[rank] || excerpt_has_rank(excerpt, rank)) {
            const struct rank_info *info = &run->ranks[rank];
            fprintf(out, "\n\t%d\t%d", rank, excerpt_has_rank(excerpt, rank));
            write_cells(out, rank_fields, EVERY_FIELD, info, above);
            write_cells(out, health_fields, EVERY_FIELD, &info->health,
                        above ? &above->health : NULL);
            above = info;
        }
    free(is_peer);
}

static void write_excerpt(FILE *out, const struct excerpt *excerpt, size_t index)
{
    const struct run *run = excerpt->run;
    write_heading(out, run, index);
    write_faults(out, run, false, &(size_t){excerpt->fault_limit});
    write_table(out, "stages", stage_fields, run->stages, run->stage_count, sizeof *run->stages);
    unsigned done = 0; /* in a fleet, not on every host */
    for (size_t i = 0; i < run->stage_count; i++)
        done |= (unsigned)(run->stages[i].state == STAGE_DONE) << i;
    fputs("\nhosts", out);
    FOR_EACH (const struct part, part, run->parts.list, run->parts.count)
        if (part->kind == PART_HOST) {
            fputc('\n', out);
            write_text_cell(out, part->name);
            fprintf(out, "\t%u",
                    part->unmeasured | (done & ~stages_due_of(run_device(run, part->device))));
        }
    write_lines(out, "unchecked", &run->unchecked, SIZE_MAX);
    write_lines(out, "remarks", &run->remarks, SIZE_MAX);
    write_ranks(out, excerpt);
    FOR_EACH (const struct result, result, run->results, run->result_count)
        write_result(out, excerpt, result);
}

static bool write_if_it_fits(FILE *out, const struct excerpt *excerpt, size_t index, size_t share)
{
    if (excerpt_bytes(excerpt) > share)
        return false;
    char *text = heap_array(share, 1);
    FILE *trial = heap_checked(fmemopen(text, share, "w"));
    write_excerpt(trial, excerpt, index);
    const bool fits = fflush(trial) == 0 && !ferror(trial) && (size_t)ftell(trial) < share;
    if (fits)
        fwrite(text, 1, (size_t)ftell(trial), out);
    fclose(trial);
    free(text);
    return fits;
}

/* Returns whether it has written the run. It writes the newest in any case. */
static bool write_run(FILE *out, const struct run *run, size_t index, size_t share, bool is_newest)
{
    struct run scratch;
    const struct run *whole = outline_recall(run, &scratch);
    bool is_written = false;
    if (whole) {
        struct excerpt excerpt = excerpt_of(whole);
        do
            is_written = write_if_it_fits(out, &excerpt, index, share);
        while (!is_written && excerpt_shrink(&excerpt, share, is_newest));
        if (!is_written && is_newest)
            write_excerpt(out, &excerpt, index);
        free(excerpt.places);
    }
    run_free(&scratch);
    return is_written || is_newest;
}

bool run_has_open_trouble(const struct run *run)
{
    return run->fault_count > 0 ? run_has_open_fault(run)
                                : (run->outcome || run->findings.count > 0) && run_stands(run);
}

void write_html_data(FILE *out, const struct run *runs, size_t count, const size_t *shares)
{
    size_t texts_left = 1000; /* for the open faults of the runs that are left out */
    write_columns(out);
    for (size_t i = 0; i < count; i++) {
        const bool is_written =
            shares[i] > 0 && write_run(out, &runs[i], i, shares[i], i + 1 == count);
        if (!is_written && run_has_open_trouble(&runs[i])) {
            write_heading(out, &runs[i], i);
            write_faults(out, &runs[i], true, &texts_left);
        }
    }
    const struct scaling scaling = scaling_of(runs, count);
    fputs("\nscaling", out);
    FOR_EACH (const struct scaling_point, point, scaling.points, scaling.count) {
        fprintf(out, "\n\t%d\t%td\t%td\t%.9g\t%.9g\t%.9g", point->series, point->run - runs + 1,
                point->result - point->run->results, point->aggregate, point->per_rank,
                point->efficiency);
        write_text_cell(out, scaling_caveat(point));
    }
    free(scaling.points);
}
