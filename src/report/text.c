#include "report/text_latency.h"
#include "report/text_sections.h"
#include "report/writers.h"
#include "util/heap.h"
#include "util/printable.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_FINDINGS_LISTED = 8 };

bool cases_share_arrays(struct cases cases)
{
    bool shared = cases.count > 0;
    for (size_t i = 0; i < cases.count; i++)
        shared &= cases.list[i]->info.arrays > 0 &&
                  cases.list[i]->info.elements == cases.list[0]->info.elements;
    return shared;
}

void add_figure(struct table *table, double value, struct phrase formatted)
{
    table_cell(table, ALIGN_RIGHT, "%s", value > 0 ? formatted.text : "-");
}

void add_reading(struct table *table, const struct result *result, const struct row *row,
                 enum unit unit)
{
    const struct case_info *info = &result->info;
    if (info->metric == METRIC_TIME)
        add_figure(table, row->seconds.best, describe_latency(info, row->seconds.best));
    else
        add_figure(table, row_rate(row), format_rate(row_rate(row), unit));
}

static const char *caveat(const struct result *result)
{
    /* The verdict says what is slow or invalid. */
    return result->rows[0].status > ROW_OK ? "" : result->rows[0].note;
}

void write_text_notes(FILE *out, struct cases cases)
{
    enum { MAX_NAMED = 5 };
    for (size_t i = 0; i < cases.count; i++) {
        const char *note = caveat(cases.list[i]);
        struct error names = {""};
        size_t count = 0;
        bool written = !note[0];
        for (size_t j = 0; j < cases.count && !written; j++) {
            if (strcmp(caveat(cases.list[j]), note) != 0)
                continue;
            written = j < i;
            if (count++ < MAX_NAMED)
                TEXT_APPEND(names.message, ", ", "%s", cases.list[j]->info.name);
        }
        if (written)
            continue;
        if (count > MAX_NAMED)
            TEXT_APPEND(names.message, " ", "and %zu more", count - MAX_NAMED);
        fprintf(out, "%s: %s", cases.list[i]->rows[0].status == ROW_SKIPPED ? "Skipped" : "Note",
                note);
        if (count < cases.count)
            fprintf(out, " (%s)", names.message);
        fputc('\n', out);
    }
}

void write_explanations(FILE *out, const struct run *run)
{
    struct table table = {0};
    const struct explanation headings = {"Part", "Measure", "Value", "Limit",
                                         "Source of the limit"};
    for (size_t i = 0; i <= run->explanation_count && run->explanation_count > 0; i++) {
        const struct explanation *line = i ? &run->explanations[i - 1] : &headings;
        const char *const cells[] = {line->part,
                                     line->what,
                                     line->value,
                                     line->limit,
                                     !i ? "Met" : line->is_met ? "yes" : "NO",
                                     line->source};
        for (size_t cell = 0; cell < COUNT_OF(cells); cell++) {
            struct error text;
            error_set(&text, "%s", cells[cell]);
            table_cell(&table, cell == 2 || cell == 3 ? ALIGN_RIGHT : ALIGN_LEFT, "%s",
                       make_printable(text.message));
        }
        table_end_row(&table);
    }
    table_flush(&table, out);
}

void write_text_conclusion(FILE *out, const struct run *run)
{
    const char *headline = run->headline.message[0] ? run->headline.message : run->verdict.message;
    if (run->explanation_count > 0) {
        fputc('\n', out);
        write_explanations(out, run);
        fputc('\n', out);
    }
    for (size_t i = 0; i < run->unchecked.count; i++)
        fprintf(out, "Not judged: %s\n", run->unchecked.text[i]);
    /* Each distinct action once, for the faults that are listed. */
    for (size_t i = 0; i < run->fault_count && i <= MAX_FINDINGS_LISTED; i++) {
        bool written =
            run->faults[i].severity == SEVERITY_WARN && run->faults->severity == SEVERITY_FAIL;
        for (size_t earlier = 0; earlier < i; earlier++)
            written |= strcmp(run->faults[earlier].action, run->faults[i].action) == 0;
        if (!written)
            fprintf(out, "To do (%s): %s\n", run->faults[i].cause_name, run->faults[i].action);
    }
    if (run->findings.count > 0 && run->headline.message[0] &&
        !strstr(headline, run->findings.text[0]))
        fprintf(out, "Finding: %s\n", run->findings.text[0]);
    for (size_t i = 1; i < run->findings.count && i <= MAX_FINDINGS_LISTED; i++)
        fprintf(out, "Also: %s\n", run->findings.text[i]);
    fprintf(out, "Verdict: %s\n", headline);
}

void write_text(FILE *out, const struct run *run, enum unit unit)
{
    if (run->stage_count > 0) {
        write_text_check(out, run, unit);
        return;
    }
    struct cases cases = {heap_array(run->result_count, sizeof(void *)), 0};
    for (size_t i = 0; i < run->result_count; i++)
        if (result_is_largest(run, &run->results[i]))
            cases.list[cases.count++] = &run->results[i];

    const bool with_mpi = is_of_ranks(run);
    write_text_header(out, run, cases, unit);
    fputc('\n', out);
    int working = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        working += run->ranks[rank].state == DEVICE_WORKS || run->ranks[rank].state == DEVICE_HUNG;
    if (with_mpi && cases.count > 0 && working > 0)
        fprintf(out, "Aggregate of %s%s\n",
                working < run->rank_count ? phrase("%d of ", working).text : "",
                format_count(run->rank_count, "rank").text);
    write_text_cases(out, run, cases, unit);
    write_text_notes(out, cases);
    write_text_matrices(out, run, cases, unit);
    write_text_sweep(out, run, cases, unit);
    write_text_trace(out, run, cases, unit);
    if (with_mpi)
        write_text_ranks(out, run, cases, unit);
    fputc('\n', out);
    for (size_t i = 0; i < run->remarks.count; i++)
        fprintf(out, "%s\n", run->remarks.text[i]);
    write_text_conclusion(out, run);
    free(cases.list);
}
