#include "saved/upgrade.h"

#include "verdict/verdict.h"

#include <stdlib.h>
#include <string.h>

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void upgrade_transfer(const struct run *run, struct case_info *info)
{
    for (size_t i = 0; i < run->remarks.count; i++)
        if (starts_with(run->remarks.text[i], "A node's ranks took turns"))
            info->aggregation = AGGREGATE_SLOWEST;
    if (starts_with(info->name, "host/"))
        info->subject = SUBJECT_NUMA_PAIR;
    if (starts_with(info->name, "peer/") || starts_with(info->name, "latency/peer/"))
        info->subject = SUBJECT_DEVICE_PAIR;
    if (!case_is_local_pair(info))
        return;

    /* The name ends in the pair, as in peer/read/copy/0-3. */
    const char *slash = strrchr(info->name, '/');
    char *dash = NULL;
    info->source = (int)strtol(slash + 1, &dash, 10);
    info->destination = *dash ? (int)strtol(dash + 1, NULL, 10) : 0;
    if (info->subject == SUBJECT_DEVICE_PAIR)
        info->comparison_group[slash - info->name] = '\0';
}

void upgrade_case(const struct run *run, struct case_info *info, bool latency)
{
    info->metric = latency ? METRIC_TIME : METRIC_RATE;
    TEXT_SET(info->comparison_group, "%s", info->name);
    if (strcmp(info->benchmark, "stream") == 0) {
        info->arrays = 3;
    } else if (strcmp(info->benchmark, "transfer") == 0) {
        upgrade_transfer(run, info);
    } else if (strcmp(info->benchmark, "p2p") == 0) {
        info->subject = SUBJECT_RANK_PAIR;
    } else if (strcmp(info->benchmark, "bcast") == 0) {
        info->subject = SUBJECT_JOB;
        info->aggregation = AGGREGATE_ONCE;
        info->comparison_group[0] = '\0';
    }
}

void upgrade_rows(struct run *run)
{
    for (struct result *result = run->results; result < run->results + run->result_count; result++)
        for (struct row *row = result->rows; row < result->rows + result->row_count; row++)
            row->lagging = row->scope == SCOPE_RANK && row->status == ROW_OK &&
                           strstr(row->note, "under its peers");
    verdict_derive(run);
}

static struct phrase command_of(const struct run *run, const char *line)
{
    if (run->stage_count > 0 || run->level[0])
        return phrase("check");
    if (run->result_count > 0)
        return phrase("%s", run->results->info.benchmark);
    /* It ended before its first result. The command follows the program, which may be quoted. */
    const char *word = strstr(line, line[0] == '\'' ? "' " : " ");
    word = word ? strchr(word, ' ') + 1 : "";
    return word[0] && word[0] != '-' ? phrase("%.*s", (int)strcspn(word, " "), word)
                                     : phrase("stream");
}

void upgrade_plan(struct run *run)
{
    const char *line = run->command_line ? run->command_line : "";
    const char *min_time = strstr(line, "--min-time");
    TEXT_SET(run->command, "%s", command_of(run, line).text);
    run->plan.names_devices = strstr(line, "--device") || strstr(line, "openmp");
    if (min_time && min_time[strlen("--min-time")])
        run->plan.min_seconds = strtod(min_time + strlen("--min-time="), NULL);
    else if (text_is(run->level, "soak") && !strstr(line, " -n") && !strstr(line, "--numtimes"))
        run->plan.min_seconds = 600;
    FOR_EACH (struct stage_record, stage, run->stages, run->stage_count)
        stage->is_due =
            stage->state != STAGE_SKIPPED || starts_with(stage->reason, "the check stopped");
    FOR_EACH (struct fault, fault, run->faults, run->fault_count) {
        const int host = parts_find_host(&run->parts, fault->host);
        if (fault->cause == CAUSE_MISSING && host != NO_PART)
            fault->expected_count = run->ranks[run->parts.list[host].device].node_devices + 1;
    }
}

void upgrade_for_judging(struct run *run, bool has_new_limits)
{
    FOR_EACH (struct fault, fault, run->faults, run->fault_count)
        fault->is_given |=
            fault->cause == CAUSE_UNKNOWN || (!run->has_policy && !(fault->unit && has_new_limits));
    for (size_t i = 0; i < run->result_count && !run->has_policy; i++)
        FOR_EACH (struct row, row, run->results[i].rows, run->results[i].row_count)
            if (row->status == ROW_SLOW || row->lagging)
                row->shortfall_bytes = (short)strlen(row->note);
}
