#include "report/text_sections.h"
#include "result/statistics.h"
#include "topology/memory_policy.h"

#include <inttypes.h>
#include <string.h>

/* NULL leaves the line out. */
static const struct labels {
    const char *ranks, *array, *total, *job_total;
} labels_without_mpi = {NULL, "Array size", "Total size", NULL},
  labels_with_mpi = {"Number of MPI ranks", "Array size (per rank)", "Total size (per rank)",
                     "Total size (all ranks)"};

static void write_devices(FILE *out, const struct run *run, enum unit unit)
{
    const struct rank_info *first = run_first_device(run);
    const bool alike = strcmp(RUN_COMMON_TEXT(run, device_name), first->device_name) == 0 &&
                       strcmp(RUN_COMMON_TEXT(run, backend), first->backend) == 0;
    if (!first->device_name[0])
        return;

    fprintf(out, "Back end: %s\n", first->backend);
    if (!is_of_ranks(run))
        fprintf(out, "Host: %s\n", first->host);
    fprintf(out, "Device: %s", is_of_ranks(run) ? first->device_name : describe_device(first).text);
    if (!alike)
        fputs(", and others", out);
    else if (first->peak_bytes_per_second > 0)
        fprintf(out, ", peak %s", describe_rate(first->peak_bytes_per_second, unit).text);
    fputc('\n', out);
}

/* Each distinct policy once, unless all ranks have the default. */
static void write_memory_policies(FILE *out, const struct run *run)
{
    enum { MAX_LISTED = 8 };
    const char *listed[MAX_LISTED + 1];
    int count = 0;
    for (int rank = 0; rank < run->rank_count && count <= MAX_LISTED; rank++) {
        const char *policy = run->ranks[rank].memory_policy;
        bool fresh = policy[0];
        for (int i = 0; i < count; i++)
            fresh &= strcmp(listed[i], policy) != 0;
        if (fresh)
            listed[count++] = policy;
    }
    if (count == 0 || (count == 1 && strcmp(listed[0], DEFAULT_MEMORY_POLICY) == 0))
        return;
    for (int i = 0; i < count; i++)
        fprintf(out, "%s%s", i == 0 ? "Memory policy: " : "; ",
                i < MAX_LISTED ? listed[i] : "and others");
    fputs(count > 1 ? " (it differs between ranks)\n" : "\n", out);
}

static void write_size(FILE *out, const char *label, double bytes, enum unit unit)
{
    if (label)
        fprintf(out, "%s: %s %s", label, format_decimal(bytes / unit_info(unit)->bytes, 1, 3).text,
                unit_info(unit)->symbol);
}

static void write_arrays(FILE *out, const struct run *run, const struct case_info *info,
                         const struct labels *labels, enum unit unit)
{
    const double bytes = case_bytes(info);
    fprintf(out, "Precision: %s\n", case_precision(info));
    write_size(out, labels->array, bytes, unit);
    fprintf(out, " (%s)\n", format_count((long long)info->elements, "element").text);
    write_size(out, labels->total, info->arrays * bytes, unit);
    fputc('\n', out);
    if (labels->job_total) {
        write_size(out, labels->job_total, info->arrays * bytes * run->rank_count, unit);
        fputc('\n', out);
    }
}

static void write_iterations(FILE *out, const struct run *run)
{
    uint64_t fewest = UINT64_MAX;
    uint64_t most = 0;
    for (size_t i = 0; i < run->result_count; i++) {
        const uint64_t iterations = run->results[i].info.iterations;
        if (iterations > 0 && iterations < fewest)
            fewest = iterations;
        if (iterations > most)
            most = iterations;
    }
    if (most == 0)
        return;
    fputs("Iterations: ", out);
    if (fewest < most)
        fprintf(out, "%" PRIu64 " to ", fewest);
    fprintf(out, "%" PRIu64 ", the first discarded\n", most);
}

static void write_health(FILE *out, const struct run *run)
{
    struct health all = {.ecc_enabled = true};
    bool reported = false;
    bool all_checked = true;
    int throttled = 0;
    for (int rank = 0; rank < run->rank_count; rank++) {
        const struct health *own = &run->ranks[rank].health;
        if (!own->highest_clock_mhz && !own->highest_celsius && !own->ecc_enabled &&
            !own->throttle_reasons[0])
            continue;
        all_checked &= !health_lacks(own, SIGNAL_THROTTLING);
        reported = true;
        keep_lowest(&all.lowest_clock_mhz, own->lowest_clock_mhz);
        keep_highest(&all.highest_clock_mhz, own->highest_clock_mhz);
        keep_highest(&all.highest_celsius, own->highest_celsius);
        all.ecc_enabled &= own->ecc_enabled;
        throttled += own->throttle_reasons[0] != '\0';
    }
    if (!reported)
        return;
    fputs("Health: ", out);
    if (all.lowest_clock_mhz > 0)
        fprintf(out, "%d to %d MHz, ", all.lowest_clock_mhz, all.highest_clock_mhz);
    if (all.highest_celsius > 0)
        fprintf(out, "up to %d C, ", all.highest_celsius);
    fprintf(out, "ECC %s, %s throttled\n", all.ecc_enabled ? "on" : "off or unknown on some or all",
            throttled     ? format_count(throttled, "device").text
            : all_checked ? "none"
                          : "not known if");
}

void write_text_header(FILE *out, const struct run *run, struct cases cases, enum unit unit)
{
    const struct labels *labels = is_of_ranks(run) ? &labels_with_mpi : &labels_without_mpi;
    fprintf(out, "rankstream %s\n", run->version);
    if (run->label)
        fprintf(out, "Label: %s\n", run->label);
    write_devices(out, run, unit);
    if (labels->ranks)
        fprintf(out, "%s: %d\nNumber of nodes: %d\n", labels->ranks, run->rank_count,
                run_node_count(run));
    write_memory_policies(out, run);
    if (cases_share_arrays(cases))
        write_arrays(out, run, &cases.list[0]->info, labels, unit);
    write_iterations(out, run);
    write_health(out, run);
    if (run->launch_seconds > 0)
        fprintf(out, "Empty launch: %s us\n", format_decimal(1e6 * run->launch_seconds, 1, 2).text);
    if (labels->ranks && run->barrier_seconds > 0)
        fprintf(out, "Empty barrier: %s us\n",
                format_decimal(1e6 * run->barrier_seconds, 1, 2).text);
}
