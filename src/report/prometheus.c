/* Metrics for node_exporter's textfile collector. docs/output.md lists them.
 *
 * The number of series grows with the devices, not with their pairs or with the sizes of a sweep:
 * rows that get the same labels become one series, which has the worst of their values. */
#include "report/exposition.h"
#include "report/writers.h"
#include "util/heap.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum gauge_id {
    RUN_INFO,
    RUN_TIME,
    RUN_OUTCOME,
    RUN_CUT_SHORT,
    RUN_FAULTS,
    STAGE_SECONDS,
    HOST_TIME,
    HOST_FAILED,
    PART_RESULT,
    PART_TESTED,
    FAULT,
    CASE_SIZE,
    JOB_RATE,
    JOB_BUS_RATE,
    JOB_LATENCY,
    BEST_RATE,
    MEDIAN_RATE,
    MEDIAN_FLOPS,
    BEST_LATENCY,
    MEDIAN_LATENCY,
    DEVICE_INFO,
    DEVICE_UP,
    DEVICE_PEAK,
    DEVICE_POWER_LIMIT,
    DEVICE_POWER,
    DEVICE_CELSIUS,
    DEVICE_MEMORY_CELSIUS,
    DEVICE_CLOCK,
    DEVICE_THROTTLED,
    DEVICE_CORRECTED,
    DEVICE_UNCORRECTED,
    DEVICE_REMAP,
    DEVICE_REPLAYS,
    DEVICE_PCIE_GENERATION,
    DEVICE_PCIE_LANES,
    DEVICE_NVLINKS,
    DEVICE_PROCESSES,
};

/* clang-format off */
static const struct gauge gauges[] = {
    [RUN_INFO] = {"rankstream_run_info",
        "Always 1. Its labels describe the run."},
    [RUN_TIME] = {"rankstream_run_timestamp_seconds",
        "When the run started, in Unix time."},
    [RUN_OUTCOME] = {"rankstream_run_outcome",
        "As the exit code: 0 passed, 1 incomplete, 2 refused, 3 wrong values, 4 slow or faulty."},
    [RUN_CUT_SHORT] = {"rankstream_run_cut_short",
        "1 if a signal or the timeout ended the run early."},
    [RUN_FAULTS] = {"rankstream_faults",
        "How many faults of this severity there are.", MERGE_SUM},
    [STAGE_SECONDS] = {"rankstream_stage_duration_seconds",
        "How long a stage of check took."},
    [HOST_TIME] = {"rankstream_host_timestamp_seconds",
        "When the host was last measured in full or failed, in Unix time."},
    [HOST_FAILED] = {"rankstream_host_failed",
        "1 if the host is on the drain list, 0 if all its parts have passed, and else absent."},
    [PART_RESULT] = {"rankstream_part_result",
        "Always 1. Its label says whether the part has passed, failed or was not measured."},
    [PART_TESTED] = {"rankstream_memory_tested_ratio",
        "The share of the part's memory that was tested bit for bit.", MERGE_LOWEST},
    [FAULT] = {"rankstream_fault",
        "How many faults have these labels.", MERGE_SUM},
    [CASE_SIZE] = {"rankstream_case_size_bytes",
        "The size of one array or buffer. Of a sweep, the largest."},
    [JOB_RATE] = {"rankstream_job_bandwidth_bytes_per_second",
        "The whole job's rate in its best iteration.", MERGE_LOWEST},
    [JOB_BUS_RATE] = {"rankstream_job_bus_bandwidth_bytes_per_second",
        "The bus bandwidth of a collective operation in its best iteration.", MERGE_LOWEST},
    [JOB_LATENCY] = {"rankstream_job_latency_seconds",
        "The whole job's time in its best iteration."},
    [BEST_RATE] = {"rankstream_bandwidth_bytes_per_second",
        "The rate of the best iteration. Of a device's links, the slowest.", MERGE_LOWEST},
    [MEDIAN_RATE] = {"rankstream_median_bandwidth_bytes_per_second",
        "The rate of the median iteration. Of a device's links, the slowest.", MERGE_LOWEST},
    [MEDIAN_FLOPS] = {"rankstream_median_flops_per_second",
        "The rate of the matrix units in the median iteration.", MERGE_LOWEST},
    [BEST_LATENCY] = {"rankstream_latency_seconds",
        "The time of the best iteration. Of a device's links, the slowest."},
    [MEDIAN_LATENCY] = {"rankstream_median_latency_seconds",
        "The time of the median iteration. Of a device's links, the slowest."},
    [DEVICE_INFO] = {"rankstream_device_info",
        "Always 1. Its labels describe the device."},
    [DEVICE_UP] = {"rankstream_device_up",
        "0 if the device is broken or hung.", MERGE_LOWEST},
    [DEVICE_PEAK] = {"rankstream_device_peak_bytes_per_second",
        "The rated peak of the device's memory."},
    [DEVICE_POWER_LIMIT] = {"rankstream_device_power_limit_watts",
        "The power limit in force.", MERGE_LOWEST},
    [DEVICE_POWER] = {"rankstream_device_power_watts",
        "The highest power during the run."},
    [DEVICE_CELSIUS] = {"rankstream_device_temperature_celsius",
        "The highest temperature during the run."},
    [DEVICE_MEMORY_CELSIUS] = {"rankstream_device_memory_temperature_celsius",
        "The highest temperature of the device's memory during the run."},
    [DEVICE_CLOCK] = {"rankstream_device_clock_hertz",
        "The lowest clock during the run.", MERGE_LOWEST},
    [DEVICE_THROTTLED] = {"rankstream_device_throttled",
        "1 if the device was slowed down for this reason during the run."},
    [DEVICE_CORRECTED] = {"rankstream_device_ecc_corrected_errors",
        "Corrected ECC errors since the driver was loaded."},
    [DEVICE_UNCORRECTED] = {"rankstream_device_ecc_uncorrected_errors",
        "Uncorrected ECC errors since the driver was loaded."},
    [DEVICE_REMAP] = {"rankstream_device_row_remap",
        "1 if the remapping of a bad row of memory is in this state."},
    [DEVICE_REPLAYS] = {"rankstream_device_pcie_replays",
        "PCIe replays during the run."},
    [DEVICE_PCIE_GENERATION] = {"rankstream_device_pcie_generation",
        "The generation of the PCIe link during host copies.", MERGE_LOWEST},
    [DEVICE_PCIE_LANES] = {"rankstream_device_pcie_lanes",
        "The width of the PCIe link during host copies.", MERGE_LOWEST},
    [DEVICE_NVLINKS] = {"rankstream_device_nvlinks_up",
        "How many NVLinks or XGMI links are up.", MERGE_LOWEST},
    [DEVICE_PROCESSES] = {"rankstream_device_other_processes",
        "The most processes of other jobs that were seen on the device at once."},
};
/* clang-format on */

struct writer {
    struct exposition exposition;
    const struct run *runs;
    size_t count;
    const char *command;              /* NULL for each run's own */
    const struct fault **open_faults; /* that drain a host, of the runs so far */
    size_t open_fault_count;
};

static void add(struct writer *writer, enum gauge_id id, const char *labels, double value)
{
    exposition_add(&writer->exposition, &gauges[id], labels, value);
}

/* Zero stands for a value that is unknown. */
static void add_known(struct writer *writer, enum gauge_id id, const char *labels, double value)
{
    if (value > 0)
        add(writer, id, labels, value);
}

static void add_with(struct writer *writer, enum gauge_id id, const char *labels, const char *name,
                     const char *text, double value)
{
    char *all = heap_checked(strdup(labels));
    labels_add(&all, name, text);
    add(writer, id, all, value);
    free(all);
}

static bool is_fleet(const struct run *run)
{
    return run->rank_count > 0 && run->ranks[0].origin;
}

/* The series that describe a whole run can be those of only one. */
static const struct run *last_of_command(const struct writer *writer, const struct run *run)
{
    const struct run *last = &writer->runs[writer->count - 1];
    while (last->first_rank != run->first_rank || is_fleet(last) != is_fleet(run) ||
           (!is_fleet(run) && !text_is(last->command, run->command)))
        last--;
    return last;
}

/* Every series starts with these, so that the files of several commands and levels, and of the
 * processes of --independent, can lie in one directory. A fleet's runs may be of any level. */
static char *run_labels(const struct writer *writer, const struct run *run)
{
    char *labels = heap_array(1, 1);
    const char *command = is_fleet(run) ? "judge" : run->command;
    labels_add(&labels, "command", writer->command ? writer->command : command);
    labels_add(&labels, "level", is_fleet(run) ? NULL : last_of_command(writer, run)->level);
    labels_add(&labels, "process", run->first_rank ? phrase("%d", run->first_rank).text : NULL);
    return labels;
}

static void add_device_labels(char **labels, const struct rank_info *device)
{
    labels_add(labels, "host", device->host);
    if (device->pci_address[0])
        labels_add(labels, "device", device->pci_address);
    else if (device->threads > 0)
        labels_add(labels, "device", phrase("CPUs %s", device->cpus).text);
    else
        labels_add(labels, "device", phrase("%d", device->device_index).text);
    labels_add(labels, "uuid", device->uuid);
}

/* A signal that could not be read has no series, as zero would say that all is well. */
static void add_health(struct writer *writer, const char *labels, const struct health *health)
{
    add_known(writer, DEVICE_CELSIUS, labels, health->highest_celsius);
    add_known(writer, DEVICE_MEMORY_CELSIUS, labels, health->highest_memory_celsius);
    add_known(writer, DEVICE_POWER, labels, health->highest_watts);
    add_known(writer, DEVICE_CLOCK, labels, 1e6 * health->lowest_clock_mhz);
    add_known(writer, DEVICE_PCIE_GENERATION, labels, health->pcie_generation);
    add_known(writer, DEVICE_PCIE_LANES, labels, health->pcie_width);
    if (health_was_checked(health, SIGNAL_THROTTLING)) {
        add_with(writer, DEVICE_THROTTLED, labels, "reason", "heat", health->thermal_slowdown);
        add_with(writer, DEVICE_THROTTLED, labels, "reason", "hardware", health->hardware_slowdown);
        add_with(writer, DEVICE_THROTTLED, labels, "reason", "power-brake", health->power_brake);
    }
    if (health->ecc_enabled && !health_lacks(health, SIGNAL_ECC)) {
        add(writer, DEVICE_CORRECTED, labels, (double)health->ecc_corrected);
        add(writer, DEVICE_UNCORRECTED, labels, (double)health->ecc_uncorrected);
    }
    if (health_was_checked(health, SIGNAL_ROW_REMAP)) {
        add_with(writer, DEVICE_REMAP, labels, "state", "pending", health->remap_pending);
        add_with(writer, DEVICE_REMAP, labels, "state", "failed", health->remap_failed);
    }
    if (health_was_checked(health, SIGNAL_PCIE_REPLAYS))
        add(writer, DEVICE_REPLAYS, labels, (double)health->new_pcie_replays);
    if (health_was_checked(health, SIGNAL_FABRIC_LINKS))
        add(writer, DEVICE_NVLINKS, labels, health->fabric_links_up);
    if (health_was_checked(health, SIGNAL_PROCESSES))
        add(writer, DEVICE_PROCESSES, labels, health->other_processes);
}

static void add_device(struct writer *writer, const struct run *run, const struct rank_info *device)
{
    char *labels = run_labels(writer, run);
    add_device_labels(&labels, device);
    add(writer, DEVICE_UP, labels, device->state != DEVICE_BROKEN && device->state != DEVICE_HUNG);
    add_known(writer, DEVICE_PEAK, labels, device->peak_bytes_per_second);
    add_known(writer, DEVICE_POWER_LIMIT, labels, device->power_limit_watts);
    add_health(writer, labels, &device->health);
    labels_add(&labels, "model", device->device_name);
    labels_add(&labels, "serial", device->serial);
    labels_add(&labels, "driver", device->kernel_driver);
    labels_add(&labels, "vbios", device->vbios);
    add(writer, DEVICE_INFO, labels, 1);
    free(labels);
}

/* In a fleet, a host is as old as its oldest device. One that has no run has no time, which is 0.
 */
static long long host_time(const struct run *run, const struct part *host)
{
    if (!is_fleet(run))
        return run_unix_time(run);
    long long oldest = LLONG_MAX;
    for (const struct part *part = host; part; part = part_after(&run->parts, part))
        if (part->device != NO_RANK && part->device < run->rank_count)
            oldest = MIN(oldest, unix_time(run->ranks[part->device].measured_at));
    return oldest;
}

/* A later run may have passed a part without showing its repair. The caller frees the list. */
static bool *parts_with_open_faults(const struct writer *writer, const struct run *run)
{
    bool *has_fault = heap_array((size_t)run->parts.count, sizeof *has_fault);
    for (size_t i = 0; i < writer->open_fault_count && run->parts.count > 0; i++) {
        const int part = part_of_fault(&run->parts, writer->open_faults[i]);
        if (part != NO_PART)
            has_fault[part] = has_fault[run->parts.list[part].host] = true;
    }
    return has_fault;
}

/* A host that was not measured in full gets no fresh time, and is not said to be in order. */
static void add_host(struct writer *writer, const struct run *run, int host,
                     const bool *has_open_fault)
{
    const struct part *own = &run->parts.list[host];
    char *labels = run_labels(writer, run);
    labels_add(&labels, "host", own->name);
    if (own->result != PART_NOT_MEASURED) {
        add_known(writer, HOST_TIME, labels, (double)host_time(run, own));
        add(writer, HOST_FAILED, labels, 0);
    }
    for (const struct part *part = own; part; part = part_after(&run->parts, part)) {
        char *of_part = heap_checked(strdup(labels));
        labels_add(&of_part, "kind", part_kind_names[part->kind]);
        labels_add(&of_part, "part", part == own ? NULL : part->name);
        const enum part_result result =
            has_open_fault[part - run->parts.list] ? PART_FAILED : part->result;
        add_with(writer, PART_RESULT, of_part, "result", part_result_names[result], 1);
        if ((part->kind == PART_GPU || part->kind == PART_MEMORY) && run_stage(run, MEMTEST_STAGE))
            add(writer, PART_TESTED, of_part, part->percent_tested / 100);
        free(of_part);
        if (part != own && part->device != NO_RANK)
            add_device(writer, run, run_device(run, part->device));
    }
    free(labels);
}

static void add_fault(struct writer *writer, const struct run *run, const struct fault *fault)
{
    char *labels = run_labels(writer, run);
    add_with(writer, RUN_FAULTS, labels, "severity", severity_names[fault->severity], 1);
    labels_add(&labels, "host", fault->host);
    if (fault_drains_host(fault)) {
        add(writer, HOST_FAILED, labels, 1);
        writer->open_faults =
            heap_append(writer->open_faults, writer->open_fault_count, sizeof(void *));
        writer->open_faults[writer->open_fault_count++] = fault;
    }
    labels_add(&labels, "device", fault->pci_address);
    labels_add(&labels, "uuid", fault->uuid);
    labels_add(&labels, "severity", severity_names[fault->severity]);
    labels_add(&labels, "cause", fault->cause_name);
    labels_add(&labels, "stage", fault->step.stage);
    labels_add(&labels, "other_host", fault->other_host);
    labels_add(&labels, "other_device", fault->other_pci_address);
    labels_add(&labels, "interface", fault->interface);
    labels_add(&labels, "switch", fault->switch_name);
    add(writer, FAULT, labels, 1);
    free(labels);
}

/* The cells of a matrix of devices share its name. NUMA pairs keep their own, as a remote pair is
 * slower by design and would hide a local one. */
static void add_case_labels(char **labels, const struct case_info *info)
{
    const bool folded = info->subject == SUBJECT_DEVICE_PAIR && info->matrix[0];
    labels_add(labels, "benchmark", info->benchmark);
    labels_add(labels, "case", folded ? info->matrix : info->name);
}

/* A link counts for the device that it starts at. */
static void add_place_labels(char **labels, const struct run *run, const struct case_info *info,
                             const struct row *row)
{
    const struct part *part = &run->parts.list[row->part];
    if (part->kind == PART_GPU || part->kind == PART_CPUS) {
        add_device_labels(labels, run_device(run, part->device));
        return;
    }
    labels_add(labels, "host", run->ranks[row->rank].host);
    if (info->subject ==
        SUBJECT_DEVICE_PAIR) /* Files of release 1.0 have only the devices' numbers. */
        labels_add(labels, "device", phrase("%d", info->source).text);
}

static void add_rows(struct writer *writer, const struct run *run, const struct result *result)
{
    const struct case_info *info = &result->info;
    /* Where the ranks do one piece of work, their rows only repeat the aggregate. */
    for (size_t i = result_first_rank_row(result);
         i < result->row_count && info->aggregation != AGGREGATE_ONCE; i++) {
        const struct row *row = &result->rows[i];
        if (!row_has_valid_time(row) ||
            run->parts.list[run->parts.list[row->part].host].is_replaced)
            continue;
        char *labels = run_labels(writer, run);
        add_place_labels(&labels, run, info, row);
        add_case_labels(&labels, info);
        if (info->metric == METRIC_TIME) {
            add(writer, BEST_LATENCY, labels, row->seconds.best);
            add(writer, MEDIAN_LATENCY, labels, row->seconds.median);
        } else if (info->metric == METRIC_FLOPS) {
            add_known(writer, MEDIAN_FLOPS, labels, row_median_rate(row));
        } else {
            add_known(writer, BEST_RATE, labels, row_rate(row));
            add_known(writer, MEDIAN_RATE, labels, row_median_rate(row));
        }
        free(labels);
    }
}

static void add_aggregate(struct writer *writer, const struct run *run, const struct result *result)
{
    const struct row *row = result->rows;
    char *labels = run_labels(writer, run);
    add_case_labels(&labels, &result->info);
    add_known(writer, CASE_SIZE, labels, case_bytes(&result->info));
    if (row_has_valid_time(row) && !case_is_local_pair(&result->info)) {
        if (result->info.metric == METRIC_TIME)
            add(writer, JOB_LATENCY, labels, row->seconds.best);
        else if (result->info.metric == METRIC_RATE)
            add_known(writer, JOB_RATE, labels, row_rate(row));
        add_known(writer, JOB_BUS_RATE, labels, row_rate(row) * result->info.bus_factor);
    }
    free(labels);
}

static void add_outcome(struct writer *writer, const struct run *run)
{
    char *labels = run_labels(writer, run);
    add(writer, RUN_TIME, labels, (double)run_unix_time(run));
    add(writer, RUN_OUTCOME, labels, run->outcome);
    add(writer, RUN_CUT_SHORT, labels, run->cut_short);
    for (const char *const *severity = severity_names; *severity; severity++)
        add_with(writer, RUN_FAULTS, labels, "severity", *severity, 0);
    for (const struct stage_record *stage = run->stages; stage < run->stages + run->stage_count;
         stage++) {
        char *of_stage = run_labels(writer, run);
        labels_add(&of_stage, "stage", stage->name);
        add_with(writer, STAGE_SECONDS, of_stage, "state", stage_state_names[stage->state],
                 stage->seconds);
        free(of_stage);
    }
    labels_add(&labels, "version", run->version);
    labels_add(&labels, "label", run->label);
    add(writer, RUN_INFO, labels, 1);
    free(labels);
}

static void add_run(struct writer *writer, const struct run *run, bool is_last)
{
    if (is_last)
        add_outcome(writer, run);
    for (const struct result *result = run->results; result < run->results + run->result_count;
         result++) {
        if (!result_is_largest(run, result))
            continue;
        if (is_last)
            add_aggregate(writer, run, result);
        add_rows(writer, run, result);
    }
}

static void write_runs(FILE *out, const struct run *runs, size_t count, const char *command)
{
    struct writer writer = {.runs = runs, .count = count, .command = command};
    FOR_EACH (const struct run, run, runs, count) {
        bool *has_open_fault = parts_with_open_faults(&writer, run);
        FOR_EACH (const int, host, run->parts.hosts, run->parts.host_count)
            if (!run->parts.list[*host].is_replaced)
                add_host(&writer, run, *host, has_open_fault);
        free(has_open_fault);
        FOR_EACH (const struct fault, fault, run->faults, run->fault_count)
            if (!fault->is_past)
                add_fault(&writer, run, fault);
        if (run_stands(run))
            add_run(&writer, run, last_of_command(&writer, run) == run);
    }
    exposition_flush(&writer.exposition, out);
    free(writer.open_faults);
}

void write_prometheus(FILE *out, const struct run *runs, size_t count, enum unit unit)
{
    write_runs(out, runs, count, NULL);
}

void write_comparison_prometheus(FILE *out, const struct run *after)
{
    write_runs(out, after, 1, "compare");
}
