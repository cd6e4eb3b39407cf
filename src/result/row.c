#include "result/row.h"

#include "util/heap.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char *const row_status_names[] = {"skipped", "ok", "slow", "invalid", NULL};
const char *const scope_names[] = {"aggregate", "node", "rank", NULL};

static const struct row_details no_details;

const struct row_details *row_details(const struct row *row)
{
    return row->details ? row->details : &no_details;
}

struct row_details *row_edit_details(struct row *row)
{
    if (!row->details)
        row->details = heap_array(1, sizeof *row->details);
    return row->details;
}

void row_set_details(struct row *row, const struct row_details *details)
{
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a difference costs only memory
    const bool has_none = memcmp(details, &no_details, sizeof *details) == 0;
    row->details = has_none ? NULL : heap_copy(details, 1, sizeof *details);
}

struct row row_take(struct row *row)
{
    const struct row taken = *row;
    row->details = NULL;
    return taken;
}

void row_free(struct row *row)
{
    if (row->details)
        free(row->details->attempts);
    free(row->details);
}

void row_note(struct row *row, const char *format, ...)
{
    struct error words;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words.message, sizeof words.message, format, arguments);
    va_end(arguments);
    row->note = intern("%s%s%s", row->note, row->note[0] ? "; " : "", words.message);
}

void row_add_attempt(struct row *row, const struct row *again, bool alone)
{
    struct row_details *details = row_edit_details(row);
    if (details->attempt_count == 0)
        *HEAP_ADD(details->attempts, details->attempt_count) =
            (struct attempt){row->seconds.best, row->seconds.median};
    const double scale = again->bytes > 0 ? row->bytes / again->bytes : 1;
    *HEAP_ADD(details->attempts, details->attempt_count) =
        (struct attempt){scale * again->seconds.best, scale * again->seconds.median, alone};
    if (again->status == ROW_INVALID && row->status != ROW_INVALID) {
        row->status = ROW_INVALID;
        details->wrong_values = row_details(again)->wrong_values;
        details->wrong_words = row_details(again)->wrong_words;
        row->note = again->note;
        row->shortfall_bytes = 0;
    }
}

const struct attempt *row_retest(const struct row *row)
{
    const struct row_details *details = row_details(row);
    const struct attempt *fastest = NULL;
    for (int i = 1; i < details->attempt_count; i++)
        if (!fastest || details->attempts[i].median_seconds < fastest->median_seconds)
            fastest = &details->attempts[i];
    return fastest;
}

struct packed_row row_pack(const struct row *row, const struct row_details *details)
{
    struct packed_row packed = {*row, *details};
    TEXT_SET(packed.variant, "%s", row->variant);
    TEXT_SET(packed.link, "%s", row->link);
    TEXT_SET(packed.note, "%s", row->note);
    if (details->wrong_words)
        packed.wrong_words = *details->wrong_words;
    return packed;
}

struct row row_unpack(const struct packed_row *packed)
{
    struct row row = packed->row;
    row.variant = intern("%s", packed->variant);
    row.link = intern("%s", packed->link);
    row.note = intern("%s", packed->note);
    row_set_details(&row, &packed->details);
    if (row.details)
        row.details->wrong_words =
            packed->wrong_words.listed ? wrong_words_keep(&packed->wrong_words) : NULL;
    return row;
}

static double ratio(double amount, double divisor)
{
    return divisor > 0 ? amount / divisor : 0;
}

double row_rate(const struct row *row)
{
    return ratio(row->bytes, row->seconds.best);
}

double row_median_rate(const struct row *row)
{
    return ratio(row->bytes, row->seconds.median);
}

double row_percent_of_peak(const struct row *row)
{
    return 100 * ratio(row_rate(row), row->peak_bytes_per_second);
}

struct phrase describe_rate(double bytes_per_second, enum unit unit)
{
    return phrase("%s %s/s", format_rate(bytes_per_second, unit).text, unit_info(unit)->symbol);
}

struct phrase describe_case_rate(const struct case_info *info, double rate, enum unit unit)
{
    return info->metric == METRIC_FLOPS
               ? phrase("%s TFLOP/s", format_decimal(rate / 1e12, 1, 4).text)
               : describe_rate(rate, unit);
}

double case_bytes(const struct case_info *info)
{
    return (double)info->elements * info->element_bytes;
}

bool sizes_are_alike(const struct case_info *a, const struct case_info *b)
{
    const double share = a->stage[0] && b->stage[0] ? 0.95 : 1;
    return fmin(case_bytes(a), case_bytes(b)) >= share * fmax(case_bytes(a), case_bytes(b));
}

const char *case_precision(const struct case_info *info)
{
    return info->element_bytes == sizeof(float) ? "float" : "double";
}

bool case_is_local_pair(const struct case_info *info)
{
    return info->subject == SUBJECT_DEVICE_PAIR || info->subject == SUBJECT_NUMA_PAIR ||
           info->subject == SUBJECT_PORT;
}

bool case_joins_ranks(const struct case_info *info)
{
    return info->subject == SUBJECT_RANK_PAIR || info->subject == SUBJECT_JOB;
}

bool case_is_of_memory(const struct case_info *info)
{
    return info->subject == SUBJECT_DEVICE && info->arrays > 0;
}

bool case_is_memtest(const struct case_info *info)
{
    return text_is(info->stage, MEMTEST_STAGE);
}

bool case_is_of_host_link(const struct case_info *info)
{
    return info->subject == SUBJECT_DEVICE && text_is(info->stage, HOST_LINK_STAGE);
}

int case_order(const struct case_info *a, const struct case_info *b)
{
    int order = strcmp(a->benchmark, b->benchmark);
    if (order == 0)
        order = strcmp(a->name, b->name);
    if (order == 0)
        order = a->element_bytes - b->element_bytes;
    if (order == 0)
        order = a->threads - b->threads;
    return order ? order : (a->elements > b->elements) - (a->elements < b->elements);
}

size_t result_first_rank_row(const struct result *result)
{
    size_t first = 0;
    while (first < result->row_count && result->rows[first].scope != SCOPE_RANK)
        first++;
    return first;
}

const struct row *result_rank_row(const struct result *result, int rank)
{
    return &result->rows[result_first_rank_row(result) + (size_t)rank];
}

bool result_is_cell(const struct result *result)
{
    return result->info.matrix[0] && result->info.subject != SUBJECT_RANK_PAIR;
}

void result_free(struct result *result)
{
    for (size_t i = 0; i < result->row_count; i++)
        row_free(&result->rows[i]);
    free(result->rows);
    free(result->trace);
}
