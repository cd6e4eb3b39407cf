/* The aggregate over sizes, over threads, and over time. */
#include "report/text_sections.h"
#include "result/statistics.h"

#include <string.h>

/* What changes along a series. The other of the two stays at its largest. */
enum axis { BY_SIZE, BY_THREADS };

static double position_on(enum axis axis, const struct case_info *info)
{
    return axis == BY_SIZE ? case_bytes(info) : info->threads;
}

static bool is_in_series(enum axis axis, const struct case_info *info, const struct case_info *last)
{
    const enum axis other = axis == BY_SIZE ? BY_THREADS : BY_SIZE;
    return position_on(other, info) == position_on(other, last) &&
           strcmp(info->name, last->name) == 0;
}

static const struct result *result_at(const struct run *run, enum axis axis,
                                      const struct result *last, double position)
{
    for (size_t i = 0; i < run->result_count; i++)
        if (position_on(axis, &run->results[i].info) == position &&
            is_in_series(axis, &run->results[i].info, &last->info))
            return &run->results[i];
    return NULL;
}

/* The first position beyond `after` at which any of the cases ran; 0 if there is none. */
static double next_position(const struct run *run, enum axis axis, struct cases cases, double after)
{
    double next = 0;
    for (size_t i = 0; i < run->result_count; i++) {
        const struct case_info *info = &run->results[i].info;
        const double position = position_on(axis, info);
        for (size_t c = 0; c < cases.count && position > after; c++)
            if ((next == 0 || position < next) && is_in_series(axis, info, &cases.list[c]->info))
                next = position;
    }
    return next;
}

static void add_line(struct table *table, const struct run *run, enum axis axis, struct cases cases,
                     double position, enum unit unit)
{
    table_cell(table, ALIGN_RIGHT, "%s",
               axis == BY_SIZE ? format_size(position).text : phrase("%.0f", position).text);
    const char *level = "";
    bool invalid = false;
    for (size_t c = 0; c < cases.count; c++) {
        const struct result *result = result_at(run, axis, cases.list[c], position);
        const struct row *row = result ? &result->rows[0] : NULL;
        if (!result)
            table_cell(table, ALIGN_RIGHT, "-");
        else
            add_reading(table, result, row, unit);
        if (cases.list[c]->info.bus_factor > 0)
            add_bus_rate(table, result, unit);
        level = result && result->info.level[0] ? result->info.level : level;
        invalid |= row && row->status == ROW_INVALID;
    }
    table_cell(table, ALIGN_LEFT, "%s", invalid ? "invalid" : level);
    table_end_row(table);
}

static void write_table(FILE *out, const struct run *run, enum axis axis, struct cases cases,
                        enum unit unit)
{
    struct table table = {0};
    bool any_rate = false;
    table_cell(&table, ALIGN_RIGHT, axis == BY_SIZE ? "Size" : "Threads");
    for (size_t c = 0; c < cases.count; c++) {
        table_cell(&table, ALIGN_RIGHT, "%s", cases.list[c]->info.name);
        if (cases.list[c]->info.bus_factor > 0)
            table_cell(&table, ALIGN_RIGHT, "bus");
        any_rate |= cases.list[c]->info.metric == METRIC_RATE;
    }
    table_cell(&table, ALIGN_LEFT, "(%s)", any_rate ? unit_info(unit)->heading : "best time");
    table_end_row(&table);
    for (double position = 0; (position = next_position(run, axis, cases, position)) > 0;)
        add_line(&table, run, axis, cases, position, unit);
    fputs(axis == BY_SIZE ? "\nSweep\n" : "\nBy threads for each rank\n", out);
    table_flush(&table, out);
}

static void write_series(FILE *out, const struct run *run, enum axis axis, struct cases cases,
                         enum unit unit)
{
    const struct result *columns[MAX_CASE_COLUMNS];
    size_t count = 0;
    for (size_t i = 0; i < cases.count && cases.count < run->result_count; i++) {
        const struct cases alone = {&cases.list[i], 1};
        if (next_position(run, axis, alone, 0) < position_on(axis, &cases.list[i]->info) &&
            cases.list[i]->rows[0].status != ROW_SKIPPED)
            columns[count++] = cases.list[i];
        if (count == MAX_CASE_COLUMNS || (count > 0 && i + 1 == cases.count)) {
            write_table(out, run, axis, (struct cases){columns, count}, unit);
            count = 0;
        }
    }
}

void write_text_sweep(FILE *out, const struct run *run, struct cases cases, enum unit unit)
{
    write_series(out, run, BY_SIZE, cases, unit);
    write_series(out, run, BY_THREADS, cases, unit);
}

enum { STRETCHES = 10 };

/* One of STRETCHES equal sections of a trace, as a single point. */
static struct trace_point stretch_of(const struct result *result, size_t stretch)
{
    const size_t first = result->trace_count * stretch / STRETCHES;
    const size_t end = result->trace_count * (stretch + 1) / STRETCHES;
    return trace_join(&result->trace[first], end - first);
}

static void add_stretch(struct table *table, struct cases cases, size_t stretch, enum unit unit)
{
    /* Cases that ran one after another each saw other clocks. */
    struct trace_point all = stretch_of(cases.list[0], stretch);
    table_cell(table, ALIGN_RIGHT, "%.1f", all.elapsed_seconds);
    for (size_t i = 0; i < cases.count; i++) {
        const struct trace_point own = stretch_of(cases.list[i], stretch);
        const double rate = own.seconds > 0 ? cases.list[i]->rows[0].bytes / own.seconds : 0;
        add_figure(table, rate, format_rate(rate, unit));
        keep_lowest(&all.lowest_clock_mhz, own.lowest_clock_mhz);
        keep_highest(&all.highest_celsius, own.highest_celsius);
    }
    if (all.lowest_clock_mhz > 0)
        table_cell(table, ALIGN_LEFT, "%d MHz, %d C", all.lowest_clock_mhz, all.highest_celsius);
    table_end_row(table);
}

static void write_trace(FILE *out, struct cases cases, enum unit unit)
{
    bool fits = true;
    for (size_t i = 0; i < cases.count; i++)
        fits &=
            cases.list[i]->trace_count >= STRETCHES && cases.list[i]->info.metric == METRIC_RATE;
    if (!fits)
        return;

    struct table table = {0};
    table_cell(&table, ALIGN_RIGHT, "Until (s)");
    for (size_t i = 0; i < cases.count; i++)
        table_cell(&table, ALIGN_RIGHT, "%s", cases.list[i]->info.name);
    end_headings(&table, unit);
    for (size_t stretch = 0; stretch < STRETCHES; stretch++)
        add_stretch(&table, cases, stretch, unit);
    fputs("\nMean over time\n", out);
    table_flush(&table, out);
}

void write_text_trace(FILE *out, const struct run *run, struct cases cases, enum unit unit)
{
    for (size_t first = 0; first < cases.count; first += MAX_CASE_COLUMNS)
        write_trace(out, next_columns(cases, first), unit);
}
