/* The text of `check`: a line for each stage and case, however large the job. */
#include "report/text_latency.h"
#include "report/text_sections.h"
#include "util/heap.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const char *stage_result(const struct run *run, const struct stage_record *record)
{
    if (record->result == PART_FAILED)
        return "FAULT";
    if (record->state == STAGE_FAILED || record->state == STAGE_RUNNING)
        return "UNFINISHED";
    FOR_EACH (const struct fault, fault, run->faults, run->fault_count)
        if (text_is(fault->step.stage, record->name))
            return "warning";
    if (record->result == PART_PASSED)
        return "passed";
    return record->state == STAGE_DONE ? "in part" : record->is_due ? "not measured" : "skipped";
}

/* The cells of a matrix share one line. */
static const char *line_name(const struct result *result)
{
    return result_is_cell(result) ? result->info.matrix : result->info.name;
}

static bool share_a_line(const struct result *a, const struct result *b)
{
    return text_is(a->info.stage, b->info.stage) && strcmp(line_name(a), line_name(b)) == 0;
}

static void add_value(struct table *table, const struct case_info *info, double value,
                      enum unit unit)
{
    add_figure(table, value,
               info->metric == METRIC_TIME ? describe_latency(info, value)
                                           : describe_case_rate(info, value, unit));
}

/* The best iterations of the rank rows of `first`, and of the later cases on its line. */
static void add_spread(struct table *table, const struct run *run, const struct result *first,
                       enum unit unit)
{
    const bool is_rate = first->info.metric != METRIC_TIME;
    double *values = NULL;
    size_t count = 0;
    double floor = 0;
    for (const struct result *result = first; result < run->results + run->result_count; result++)
        for (size_t i = result_first_rank_row(result);
             i < result->row_count && share_a_line(first, result); i++) {
            const struct row *row = &result->rows[i];
            if (row->seconds.best <= 0)
                continue;
            values = heap_append(values, count, sizeof *values);
            values[count++] = is_rate ? row_rate(row) : row->seconds.best;
            floor = fmax(floor, row->floor_bytes_per_second);
        }
    const double median = count > 0 ? median_of(values, count) : 0;
    table_cell(table, ALIGN_LEFT, "%s", line_name(first));
    add_value(table, &first->info, count > 0 ? values[is_rate ? 0 : count - 1] : 0, unit);
    add_value(table, &first->info, median, unit);
    add_value(table, &first->info, floor, unit);
    free(values);
}

static bool starts_a_line(const struct run *run, const struct result *result)
{
    for (const struct result *earlier = run->results; earlier < result; earlier++)
        if (share_a_line(earlier, result) && earlier->rows->status != ROW_SKIPPED)
            return false;
    return result->rows->status != ROW_SKIPPED;
}

static void add_stage(struct table *table, const struct run *run, const struct stage_record *record,
                      enum unit unit)
{
    int lines = 0;
    table_cell(table, ALIGN_LEFT, "%s", record->name);
    table_cell(table, ALIGN_LEFT, "%s", stage_result(run, record));
    for (const struct result *result = run->results; result < run->results + run->result_count;
         result++) {
        if (!text_is(result->info.stage, record->name) || !starts_a_line(run, result))
            continue;
        for (int column = 0; column < 2 && lines > 0; column++)
            table_cell(table, ALIGN_LEFT, "%s", "");
        add_spread(table, run, result, unit);
        table_end_row(table);
        lines++;
    }
    if (lines == 0)
        table_end_row(table);
}

static void write_title(FILE *out, const struct run *run)
{
    const int nodes = run_node_count(run);
    const struct rank_info *first = run_first_device(run);
    fprintf(out, "rankstream %s, %s check\n", run->version, run->level);
    if (run->label)
        fprintf(out, "Label: %s\n", run->label);
    fprintf(out, "Job: %s on %s\n", format_count(run->rank_count, "rank").text,
            nodes > 1 ? format_count(nodes, "node").text : first->host);
    if (first->device_name[0])
        fprintf(out, "Device: %s%s\n", first->device_name,
                strcmp(RUN_COMMON_TEXT(run, device_name), first->device_name) == 0
                    ? ""
                    : ", and others");
    const char *policy = RUN_COMMON_TEXT(run, memory_policy);
    if (policy[0] && strcmp(policy, "default") != 0)
        fprintf(out, "Memory policy: %s\n", policy);
}

/* Neighbours with the same reason share a line. A stage that was not asked for took no time. */
static void write_skipped(FILE *out, const struct run *run)
{
    const struct stage_record *const end = run->stages + run->stage_count;
    struct phrase names = {""};
    for (const struct stage_record *record = run->stages; record < end; record++) {
        if (record->state != STAGE_SKIPPED || record->seconds == 0)
            continue;
        TEXT_APPEND(names.text, " and ", "%s", record->name);
        if (record + 1 < end && strcmp(record[1].reason, record->reason) == 0)
            continue;
        fprintf(out, "Skipped %s: %s\n", names.text, record->reason);
        names = (struct phrase){""};
    }
    for (const struct result *result = run->results; result < run->results + run->result_count;
         result++)
        if (result->rows->status == ROW_SKIPPED && result->info.subject == SUBJECT_JOB)
            fprintf(out, "Skipped %s: %s\n", result->info.name, result->rows->note);
}

static void write_memory_notes(FILE *out, const struct run *run)
{
    struct cases cases = {heap_array(run->result_count, sizeof(void *)), 0};
    FOR_EACH (const struct result, result, run->results, run->result_count)
        if (text_is(result->info.stage, MEMORY_STAGE) && row_is_measured(result->rows))
            cases.list[cases.count++] = result;
    write_text_notes(out, cases);
    free(cases.list);
}

/* Rounded down, so that 100% is all of it. */
static struct phrase format_percent(double percent)
{
    return phrase("%s%%", format_decimal(percent < 1 ? percent : floor(10 * percent + 1e-9) / 10,
                                         percent > 0, 1)
                              .text);
}

static struct phrase describe_tested(const struct parts *parts, enum part_kind kind,
                                     const char *noun)
{
    const struct part *least = NULL;
    double most = 0;
    int count = 0;
    FOR_EACH (const struct part, part, parts->list, parts->count)
        if (part->kind == kind) {
            least = count++ == 0 || part->percent_tested < least->percent_tested ? part : least;
            most = fmax(most, part->percent_tested);
        }
    if (!least || most == 0)
        return phrase("none of any %s", noun);
    const struct phrase lowest = format_percent(least->percent_tested);
    const struct phrase name = describe_part(parts, (int)(least - parts->list));
    if (count == 1)
        return phrase("%s of %s", lowest.text, name.text);
    if (text_is(lowest.text, format_percent(most).text))
        return phrase("%s of each of %s", lowest.text, format_count(count, noun).text);
    return phrase("up to %s of each of %s, but %s of %s", format_percent(most).text,
                  format_count(count, noun).text, lowest.text, name.text);
}

static void write_memory_test(FILE *out, const struct run *run)
{
    const struct stage_record *stage = run_stage(run, MEMTEST_STAGE);
    if (!stage || stage->state == STAGE_SKIPPED)
        return;
    fprintf(out, "Memory tested bit for bit: %s; %s\n",
            describe_tested(&run->parts, PART_GPU, "GPU").text,
            describe_tested(&run->parts, PART_MEMORY, "NUMA node").text);
}

/* A summary has room for only one wrong word. */
static void write_wrong_values(FILE *out, const struct run *run)
{
    enum { MOST_FAULTS = 4 };
    FOR_EACH (const struct fault, fault, run->faults, MIN(run->fault_count, MOST_FAULTS)) {
        const bool is_exact =
            text_is(fault->step.stage, MEMTEST_STAGE) || text_is(fault->step.stage, COMPUTE_STAGE);
        if (fault->cause != CAUSE_WRONG_VALUES || !is_exact || fault->evidence.count == 0)
            continue;
        fprintf(out, "Wrong values on %s%s%s:\n", fault->host,
                fault->pci_address[0] ? ", GPU " : "", fault->pci_address);
        for (size_t i = 0; i < fault->evidence.count; i++)
            fprintf(out, "  %s\n", fault->evidence.text[i]);
    }
}

/* The extremes of all GPUs. */
static void write_load(FILE *out, const struct run *run)
{
    const struct stage_record *stage = run_stage(run, COMPUTE_STAGE);
    struct health all = {0};
    FOR_EACH (const struct rank_info, rank, run->ranks, run->rank_count) {
        keep_highest(&all.highest_watts, rank->health.highest_watts);
        keep_highest(&all.highest_celsius, rank->health.highest_celsius);
        keep_lowest(&all.lowest_clock_mhz, rank->health.lowest_clock_mhz);
    }
    if (stage && stage->state == STAGE_DONE && all.highest_watts > 0)
        fprintf(out, "Under load: up to %d W and %d C, at clocks down to %d MHz\n",
                all.highest_watts, all.highest_celsius, all.lowest_clock_mhz);
}

/* A record counts as read if it was read wherever it exists. */
static void write_records(FILE *out, const struct run *run)
{
    struct error read = {""};
    struct error unread = {""};
    for (const char *const *name = record_names; *name; name++) {
        const struct fact *gap = NULL;
        bool any_read = false;
        FOR_EACH (const struct fact, fact, run->facts.list, run->facts.count)
            if (text_is(fact->name, *name)) {
                any_read |= fact->value != NOT_READ;
                gap = gap || fact->value != NOT_READ ? gap : fact;
            }
        if (gap)
            TEXT_APPEND(
                unread.message, ", ", "%s (%s%s%s%s)", *name, any_read ? "in part, as on " : "",
                any_read ? run->ranks[gap->node].host : "", any_read ? ": " : "", gap->text);
        else if (any_read)
            TEXT_APPEND(read.message, ", ", "%s", *name);
    }
    if (read.message[0])
        fprintf(out, "Records read: %s\n", read.message);
    if (unread.message[0])
        fprintf(out, "Records not read: %s\n", unread.message);
}

/* A host counts as a part of its own only if it has no others. */
static void write_parts(FILE *out, const struct run *run)
{
    enum { MOST_NAMED = 8 };
    static const char *const words[] = {"passed", "not measured", "failed"};
    int counts[COUNT_OF(words)] = {0};
    FOR_EACH (const struct part, part, run->parts.list, run->parts.count) {
        if (part->kind == PART_HOST && part->next != NO_PART)
            continue;
        if (counts[part->result]++ >= MOST_NAMED || part->result != PART_NOT_MEASURED)
            continue;
        struct phrase stages = {""};
        for (size_t i = 0; i < run->stage_count; i++)
            if (part->unmeasured >> i & 1)
                TEXT_APPEND(stages.text, ", ", "%s", run->stages[i].name);
        fprintf(out, "Not measured: %s, in %s\n",
                describe_part(&run->parts, (int)(part - run->parts.list)).text, stages.text);
    }
    struct phrase tally = {""};
    for (size_t result = 0; result < COUNT_OF(words); result++)
        if (counts[result] > 0)
            TEXT_APPEND(tally.text, ", ", "%d %s", counts[result], words[result]);
    fprintf(out, "Parts: %s\n", tally.text);
}

void write_text_check(FILE *out, const struct run *run, enum unit unit)
{
    static const char *const headings[] = {"Stage", "Result", "Case", "Slowest", "Median", "Floor"};
    write_title(out, run);
    fputc('\n', out);
    struct table table = {0};
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        table_cell(&table, i < 3 ? ALIGN_LEFT : ALIGN_RIGHT, "%s", headings[i]);
    table_end_row(&table);
    for (size_t i = 0; i < run->stage_count; i++)
        add_stage(&table, run, &run->stages[i], unit);
    table_flush(&table, out);
    write_memory_notes(out, run);

    fputc('\n', out);
    if (run->result_count > 0)
        fputs("Slowest and Median are over the devices or links, each by its best iteration\n",
              out);
    write_skipped(out, run);
    write_memory_test(out, run);
    write_load(out, run);
    write_wrong_values(out, run);
    for (size_t i = 0; i < run->remarks.count; i++)
        fprintf(out, "%s\n", run->remarks.text[i]);
    write_records(out, run);
    write_parts(out, run);
    write_text_conclusion(out, run);
}
