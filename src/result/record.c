#include "result/record.h"

#include "util/heap.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const row_status_names[] = {"skipped", "ok", "slow", "invalid", NULL};
const char *const scope_names[] = {"aggregate", "node", "rank", NULL};

const char *row_status_name(enum row_status which)
{
    return row_status_names[which];
}

const char *scope_name(enum scope scope)
{
    return scope_names[scope];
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

double case_bytes(const struct case_info *info)
{
    return (double)info->elements * info->element_bytes;
}

const char *case_precision(const struct case_info *info)
{
    return info->element_bytes == sizeof(float) ? "float" : "double";
}

bool result_is_largest(const struct run *run, const struct result *result)
{
    for (const struct result *other = run->results; other < run->results + run->result_count;
         other++)
        if (other->info.elements > result->info.elements &&
            strcmp(other->info.name, result->info.name) == 0)
            return false;
    return true;
}

bool result_is_cell(const struct result *result)
{
    return result->info.matrix[0] && result->rows[result->row_count - 1].peer == NO_RANK;
}

bool row_is_of_a_way(const struct case_info *info, const struct row *row)
{
    /* On a machine of one NUMA node, copies on the host make no matrix. */
    const bool on_host = strncmp(info->name, "host/", strlen("host/")) == 0;
    return row->scope == SCOPE_RANK && row->peer == NO_RANK && (info->matrix[0] || on_host);
}

struct error describe_way(const struct run *run, const struct row *row)
{
    struct error way = {"the way"};
    if (row->variant[0])
        TEXT_APPEND(way.message, " ", "from %s", row->variant);
    TEXT_APPEND(way.message, " ", "on %s", run->ranks[row->rank].host);
    return way;
}

struct phrase describe_rate(double bytes_per_second, enum unit unit)
{
    return phrase("%s %s/s", format_rate(bytes_per_second, unit).text, unit_info(unit)->symbol);
}

struct phrase describe_device(const struct rank_info *rank)
{
    if (rank->threads > 0)
        return phrase("%s (CPUs %s)", rank->device_name, rank->cpus);
    struct phrase device = phrase("%d: %s", rank->device_index, rank->device_name);
    if (rank->pci_address[0])
        TEXT_APPEND(device.text, " ", "(%s)", rank->pci_address);
    return device;
}

struct phrase describe_rank(const struct run *run, int rank)
{
    const struct rank_info *info = &run->ranks[rank];
    return phrase("rank %d on %s, device %s", rank, info->host, describe_device(info).text);
}

bool run_has_row(const struct run *run, enum row_status which)
{
    for (size_t r = 0; r < run->result_count; r++)
        for (size_t i = 0; i < run->results[r].row_count; i++)
            if (run->results[r].rows[i].status == which)
                return true;
    return false;
}

bool run_is_of(const struct run *run, const char *benchmark)
{
    return run->result_count > 0 && strcmp(run->results[0].info.benchmark, benchmark) == 0;
}

int run_node_count(const struct run *run)
{
    int nodes = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        nodes += run->ranks[rank].node == rank;
    return nodes;
}

const char *run_common_text(const struct run *run, size_t offset)
{
    const char *first = (const char *)&run->ranks[0] + offset;
    for (int rank = 1; rank < run->rank_count; rank++)
        if (strcmp((const char *)&run->ranks[rank] + offset, first) != 0)
            return "mixed";
    return first;
}

void run_add_result(struct run *run, struct result result)
{
    run->results = heap_resize(run->results, run->result_count + 1, sizeof *run->results);
    run->results[run->result_count++] = result;
}

void lines_add(struct lines *lines, const char *format, ...)
{
    char *line = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    lines->text = heap_resize(lines->text, lines->count + 1, sizeof *lines->text);
    lines->text[lines->count++] = heap_checked(length < 0 ? NULL : line);
}

void lines_free(struct lines *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        free(lines->text[i]);
    free(lines->text);
}

void run_free(struct run *run)
{
    for (size_t i = 0; i < run->result_count; i++) {
        free(run->results[i].rows);
        free(run->results[i].trace);
    }
    lines_free(&run->remarks);
    lines_free(&run->findings);
    free(run->command_line);
    free(run->label);
    free(run->results);
    free(run->ranks);
    *run = (struct run){0};
}
