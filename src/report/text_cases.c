/* The main table, and the tables of latencies. */
#include "report/text_latency.h"
#include "report/text_sections.h"

void end_headings(struct table *table, enum unit unit)
{
    table_cell(table, ALIGN_LEFT, "(%s)", unit_info(unit)->heading);
    table_end_row(table);
}

void add_bus_rate(struct table *table, const struct result *result, enum unit unit)
{
    const double rate = result ? row_rate(result->rows) * result->info.bus_factor : 0;
    add_figure(table, rate, format_rate(rate, unit));
}

struct columns {
    bool latency, nanoseconds, bus, peak, load, size;
};

static void add_headings(struct table *table, struct columns columns, enum unit unit)
{
    const char *const of_rates[] = {unit_info(unit)->heading, "Min (sec)", "Max", "Average"};
    const char *const of_latencies[] = {columns.nanoseconds ? "Min (ns)" : "Min (us)", "Median",
                                        "Max", "Average"};
    table_cell(table, ALIGN_LEFT, columns.latency ? "Latency" : "Function");
    if (columns.bus) {
        table_cell(table, ALIGN_RIGHT, "Algorithm (%s)", unit_info(unit)->heading);
        table_cell(table, ALIGN_RIGHT, "Bus (%s)", unit_info(unit)->heading);
    }
    for (size_t i = columns.bus; i < COUNT_OF(of_rates); i++)
        table_cell(table, ALIGN_RIGHT, "%s", (columns.latency ? of_latencies : of_rates)[i]);
    if (columns.peak)
        table_cell(table, ALIGN_RIGHT, "%% of peak");
    if (columns.load)
        table_cell(table, ALIGN_RIGHT, "Load (%s)", unit_info(unit)->heading);
    if (columns.size)
        table_cell(table, ALIGN_RIGHT, "Size");
    table_cell(table, ALIGN_LEFT, columns.nanoseconds ? "Level" : "Variant");
    table_end_row(table);
}

static void add_case(struct table *table, const struct result *result, struct columns columns,
                     enum unit unit)
{
    const struct row *row = &result->rows[0];
    const double times[] = {row->seconds.best, row->seconds.median, row->seconds.worst,
                            row->seconds.mean};
    table_cell(table, ALIGN_LEFT, "%s", result->info.name);
    if (!columns.latency)
        add_reading(table, result, row, unit);
    if (columns.bus)
        add_bus_rate(table, result, unit);
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        if (columns.latency)
            add_figure(table, times[i], format_latency(&result->info, times[i]));
        else if (i != 1) /* BabelStream's columns have no median */
            add_figure(table, times[i], format_decimal(times[i], 6, 3));
    }
    if (columns.peak)
        add_figure(table, row_percent_of_peak(row), format_decimal(row_percent_of_peak(row), 1, 1));
    if (columns.load)
        add_figure(table, row_details(row)->load_bytes_per_second,
                   format_rate(row_details(row)->load_bytes_per_second, unit));
    if (columns.size)
        add_figure(table, case_bytes(&result->info), format_size(case_bytes(&result->info)));
    table_cell(table, ALIGN_LEFT, "%s", columns.nanoseconds ? result->info.level : row->variant);
    if (row->status != ROW_OK)
        table_cell(table, ALIGN_LEFT, "%s", row_status_names[row->status]);
    table_end_row(table);
}

/* Skipped cases are in the notes, and the cells of a matrix in its own table. */
static bool is_listed(const struct result *result, struct columns columns)
{
    return (result->info.metric == METRIC_TIME) == columns.latency &&
           is_in_nanoseconds(&result->info) == columns.nanoseconds &&
           (result->info.bus_factor > 0) == columns.bus && result->rows[0].status != ROW_SKIPPED &&
           !result_is_cell(result);
}

static bool write_table(FILE *out, const char *lead, struct cases cases, struct columns columns,
                        enum unit unit)
{
    bool any = false;
    for (size_t i = 0; i < cases.count; i++) {
        const bool listed = is_listed(cases.list[i], columns);
        any |= listed;
        columns.peak |= listed && row_percent_of_peak(&cases.list[i]->rows[0]) > 0;
        columns.load |= listed && row_details(cases.list[i]->rows)->load_bytes_per_second > 0;
    }
    if (!any)
        return false;
    struct table table = {0};
    add_headings(&table, columns, unit);
    for (size_t i = 0; i < cases.count; i++)
        if (is_listed(cases.list[i], columns))
            add_case(&table, cases.list[i], columns, unit);
    fputs(lead, out);
    table_flush(&table, out);
    return true;
}

void write_text_cases(FILE *out, const struct run *run, struct cases cases, enum unit unit)
{
    /* The header gives the size of arrays. */
    const bool size = !cases_share_arrays(cases);
    const struct columns tables[] = {{.size = size},
                                     {.bus = true, .size = size},
                                     {.latency = true, .nanoseconds = true, .size = size},
                                     {.latency = true, .size = size}};
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        any |= write_table(out, any ? "\n" : "", cases, tables[i], unit);
}
