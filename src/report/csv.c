#include "report/writers.h"

#include "util/heap.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { DIGITS = 7 };

void write_csv_text(FILE *out, const char *text)
{
    const char first = text[strspn(text, " ")];
    const bool formula = first && strchr("=+-@\t\r\n", first);
    const bool quoted = strpbrk(text, "\",\r\n") != NULL;
    if (quoted)
        fputc('"', out);
    if (formula)
        fputc('\'', out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    if (quoted)
        fputc('"', out);
}

static void text_cell(FILE *out, const char *text)
{
    fputc(',', out);
    write_csv_text(out, text);
}

/* Zero stands for a figure that doesn't apply. */
static void figure_cell(FILE *out, double value, int digits)
{
    fprintf(out, ",%s", value > 0 ? format_decimal(value, 0, digits).text : "");
}

static void rank_cell(FILE *out, int rank)
{
    fprintf(out, ",%s", rank == NO_RANK ? "" : phrase("%d", rank).text);
}

/* What the ranks of an aggregate or node row have in common. */
struct common {
    const char *backend, *device_name;
};

static void add_to_common(struct common *common, const struct rank_info *info)
{
    if (!common->backend)
        *common = (struct common){info->backend, info->device_name};
    if (strcmp(info->backend, common->backend) != 0)
        common->backend = "mixed";
    if (strcmp(info->device_name, common->device_name) != 0)
        common->device_name = "mixed";
}

/* The job's, then each node's at 1 + its lowest rank. The caller frees them. */
static struct common *find_commons(const struct run *run)
{
    struct common *commons = heap_array(1 + (size_t)run->rank_count, sizeof *commons);
    for (int rank = 0; rank < run->rank_count; rank++) {
        add_to_common(&commons[0], &run->ranks[rank]);
        add_to_common(&commons[1 + run->ranks[rank].node], &run->ranks[rank]);
    }
    return commons;
}

static void write_place(FILE *out, const struct run *run, const struct row *row,
                        struct common common)
{
    rank_cell(out, row->scope == SCOPE_RANK ? row->rank : NO_RANK);
    rank_cell(out, row->peer);
    text_cell(out, row->scope == SCOPE_AGGREGATE ? "" : run->ranks[row->rank].host);
    if (row->scope == SCOPE_RANK) {
        text_cell(out, run->ranks[row->rank].backend);
        text_cell(out, describe_device(&run->ranks[row->rank]).text);
    } else {
        text_cell(out, common.backend);
        text_cell(out, common.device_name);
    }
}

void write_csv_first_cells(FILE *out, const struct case_info *info, const struct row *row,
                           enum unit unit)
{
    write_csv_text(out, info->name);
    figure_cell(out, (double)info->iterations, 1);
    fprintf(out, ",%" PRIu64 ",%d", info->elements, info->element_bytes);
    figure_cell(out, row_rate(row) / unit_info(unit)->bytes, DIGITS);
    figure_cell(out, row->seconds.best, DIGITS);
    figure_cell(out, row->seconds.worst, DIGITS);
    figure_cell(out, row->seconds.mean, DIGITS);
}

static void begin_row(FILE *out, const struct run *run, const struct case_info *info,
                      const struct row *row, const struct common *commons, enum unit unit)
{
    write_csv_first_cells(out, info, row, unit);
    figure_cell(out, row->seconds.median, DIGITS);
    figure_cell(out, row_percent_of_peak(row), 4);
    text_cell(out, info->benchmark);
    fprintf(out, ",%s,%d", scope_name(row->scope), run->rank_count);
    write_place(out, run, row, commons[1 + row->rank]);
    text_cell(out, row->variant);
    text_cell(out, row_status_name(row->status));
}

void write_csv_first_headings(FILE *out, enum unit unit)
{
    fprintf(out, "function,num_times,n_elements,sizeof,%s,min_runtime,max_runtime,avg_runtime",
            unit_info(unit)->column);
}

/* Among several runs, a row's note starts with the time and label of its own. */
static void end_row(FILE *out, const struct run *run, const struct row *row, bool among_several)
{
    struct lines note = {0};
    if (among_several)
        lines_add(&note, "run of %s%s%s%s%s", run->time, run->label ? ", " : "",
                  run->label ? run->label : "", row->note[0] ? "; " : "", row->note);
    text_cell(out, among_several ? note.text[0] : row->note);
    lines_free(&note);
    fputc('\n', out);
}

static void write_rows(FILE *out, const struct run *run, bool among_several, enum unit unit)
{
    struct common *commons = find_commons(run);
    for (enum scope scope = SCOPE_AGGREGATE; scope <= SCOPE_RANK; scope++)
        for (size_t r = 0; r < run->result_count; r++) {
            const struct result *result = &run->results[r];
            for (size_t i = 0; i < result->row_count; i++)
                if (result->rows[i].scope == scope) {
                    begin_row(out, run, &result->info, &result->rows[i], commons, unit);
                    end_row(out, run, &result->rows[i], among_several);
                }
        }
    free(commons);
}

void write_csv(FILE *out, const struct run *runs, size_t count, enum unit unit)
{
    write_csv_first_headings(out, unit);
    fputs(",median_runtime,percent_of_peak,benchmark,scope,ranks,rank,peer,host,backend,device,"
          "variant,status,note\n",
          out);
    for (size_t i = 0; i < count; i++)
        write_rows(out, &runs[i], count > 1, unit);
}
