#include "bench/transfer/flush.h"
#include "bench/transfer/measure.h"
#include "cli/benchmark.h"
#include "cli/command.h"
#include "comm/comm.h"
#include "comm/job.h"
#include "report/file.h"
#include "util/quantity.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct options {
    struct benchmark_options common;
    struct transfer_options transfer;
    bool list_cases;
    int node_ranks; /* no option: counted before --independent narrows the job */
};

static status parse_patterns(const struct option_row *row, const char *text, void *field,
                             struct error *err)
{
    struct patterns *patterns = field;
    do {
        const size_t length = strcspn(text, ",");
        if (length == 0 || length >= MAX_CASE_NAME || patterns->count == MAX_PATTERNS)
            return fail(err, STATUS_USAGE,
                        "expected up to %d patterns of 1 to %d characters, such as 'h2d/*'",
                        MAX_PATTERNS, MAX_CASE_NAME - 1);
        memcpy(patterns->globs[patterns->count++], text, length);
        text += length;
    } while (*text++);
    return STATUS_OK;
}

/* What follows the number, or NULL. */
static const char *scan_node(const char *text, int *node)
{
    double value = 0;
    text = scan_number(text, &value);
    if (value != floor(value) || value >= MAX_NUMA_NODES)
        return NULL;
    *node = (int)value;
    return text;
}

static status parse_nodes(const struct option_row *row, const char *text, void *field,
                          struct error *err)
{
    struct node_set *nodes = field;
    do {
        int first = 0;
        int last = 0;
        if (strncasecmp(text, "near", 4) == 0) {
            nodes->near = true;
            text += 4;
        } else if ((text = scan_node(text, &first))) {
            last = first;
            text = *text == '-' ? scan_node(text + 1, &last) : text;
            for (int node = first; node <= last; node++)
                nodes->has[node] = true;
        }
        if (!text || last < first || (*text && *text != ','))
            return fail(err, STATUS_USAGE,
                        "expected NUMA nodes from 0 to %d, such as 1 or 0,2-3; or near",
                        MAX_NUMA_NODES - 1);
    } while (*text++);
    return STATUS_OK;
}

#define OWN(member) FIELD(struct options, member)

static const struct option_row transfer_rows[] = {
    {.name = "case",
     .argument = "GLOB[,GLOB...]",
     OWN(transfer.patterns),
     .parse = parse_patterns,
     .help = "Only the cases that match, such as '*/pinned/*'. Repeatable"},
    {.name = "list-cases",
     OWN(list_cases),
     .parse = parse_flag,
     .help = "Show the names of the cases that would run"},
    {.name = "size",
     .argument = "BYTES",
     OWN(transfer.bytes),
     .parse = parse_byte_size,
     .help = "Of one copy (default 256MiB, or less if memory is short)"},
    {.name = "numa",
     .argument = "NODE[,NODE...]",
     OWN(transfer.numa),
     .parse = parse_nodes,
     .help = "Use host memory on these NUMA nodes only; near is each device's own"},
    {.name = "flush",
     OWN(transfer.flush),
     .parse = parse_flag,
     .help = "Evict the host buffers from the CPU's caches before each iteration"},
    {.name = "one-at-a-time",
     OWN(transfer.one_at_a_time),
     .parse = parse_flag,
     .help = "A node's ranks take turns instead of transferring at once"},
    {0},
};

static struct transfer_request request_of(const struct options *options)
{
    const struct benchmark_options *common = &options->common;
    return (struct transfer_request){&options->transfer, common->sweep, common->schedule,
                                     common->seat.bind, options->node_ranks};
}

static status list_cases(const struct options *options, struct error *err)
{
    const struct transfer_request request = request_of(options);
    struct case_list list = {0};
    struct seat seat;
    status outcome = seat_take(&options->common.seat, &seat, err);
    if (!outcome)
        outcome = transfer_list(&request, &seat, &list, err);
    for (size_t i = 0; i < list.count && !outcome && comm_rank(COMM_JOB) == 0; i++)
        puts(list.cases[i].name);
    free(list.cases);
    seat_leave(&seat);
    return outcome ? outcome : job_agree(standard_output_flush(err), err);
}

static status measure(const struct benchmark_options *common, const struct seat *seat,
                      struct run *run, struct error *err)
{
    const struct transfer_request request = request_of((const struct options *)common);
    return transfer_measure(&request, seat, run, err);
}

static status check_usage(const struct options *options, struct error *err)
{
    if (options->transfer.bytes && options->common.sweep.from)
        return fail(err, STATUS_USAGE, "--size and --sweep exclude each other");
    if (options->transfer.one_at_a_time && options->common.independent)
        return fail(err, STATUS_USAGE, "--one-at-a-time and --independent exclude each other");
    if (options->transfer.flush && !flush_is_possible())
        return fail(err, STATUS_USAGE, "--flush needs an x86-64 or 64-bit Arm CPU");
    return STATUS_OK;
}

static status run(const void *values, struct operands operands, struct error *err)
{
    struct options options = *(const struct options *)values;
    options.node_ranks = comm_size(COMM_NODE);
    const status outcome = job_agree(check_usage(&options, err), err);
    if (outcome)
        return outcome;
    return options.list_cases ? list_cases(&options, err)
                              : benchmark_run(&options.common, measure, err);
}

const struct command transfer_command = {
    .name = "transfer",
    .summary = "Measure copies between host memory and devices, and between devices",
    .groups = (const struct option_group[]){{"Cases", transfer_rows, 0}, BENCHMARK_GROUPS, {0}},
    .options_bytes = sizeof(struct options),
    .is_benchmark = true,
    .run = run,
};
