#include "cli/commands.h"
#include "cli/fleet_files.h"
#include "harness/options.h"
#include "saved/saved.h"
#include "saved/upgrade.h"
#include "util/heap.h"
#include "verdict/baseline.h"
#include "verdict/verdict.h"
#include "version.h"

#include <stdlib.h>
#include <sys/stat.h>

struct options {
    struct policy policy;
    const char *baseline_file;
    struct lines hosts;
    struct output_options output;
};

static const struct option_row host_rows[] = {
    {.name = "expect-hosts",
     .argument = "LIST",
     FIELD(struct options, hosts),
     .parse = parse_hosts,
     .repeats = true,
     .help = "A host of this list that has no run is missing, as in n1,n2 or gpu[001-128]. "
             "Repeatable"},
    {0},
};

/* A limit that the user gives replaces the run's own of that kind, and a site file the run's own
 * site file. */
static struct policy combine_policies(const struct run *run, const struct policy *given)
{
    struct policy policy = {.built_in = run->stage_count > 0, .unit = given->unit};
    FOR_EACH (const struct limit, limit, run->policy.limits, run->policy.count)
        if ((limit->kind == LIMIT_ACCEPT || !policy_find(given, limit->kind)) &&
            !(given->site_file && limit->source[0]))
            policy_add(&policy, *limit);
    FOR_EACH (const struct limit, limit, given->limits, given->count)
        policy_add(&policy, *limit);
    return policy;
}

static bool has_limit_of_speed(const struct policy *policy, const struct run *run)
{
    FOR_EACH (const struct rank_info, rank, run->ranks, run->rank_count)
        if (policy_for(policy, LIMIT_FLOOR, rank) || policy_for(policy, LIMIT_DEVIATION, rank) ||
            policy_for(policy, LIMIT_PERCENT_OF_PEAK, rank))
            return true;
    return false;
}

/* `baseline` may be NULL. */
static void judge(struct run *run, const struct policy *given, const struct run *baseline,
                  bool explains)
{
    const struct policy policy = combine_policies(run, given);
    upgrade_for_judging(run, has_limit_of_speed(given, run));
    if (baseline)
        free(baseline_apply(run, baseline, &policy).matches);
    (explains ? verdict_explain : verdict_judge)(run, &policy);
    free(policy.limits);
}

static void judge_alone(struct run *run, const void *options)
{
    const struct options *own = options;
    struct policy given = own->policy;
    given.limits = heap_copy(given.limits, given.count, sizeof *given.limits);
    policy_set_unit(&given, own->output.unit_given ? own->output.unit : run->policy.unit);
    judge(run, &given, NULL, false);
    free(given.limits);
}

static bool is_directory(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

static status read_runs(const struct options *options, struct operands paths, struct run *run,
                        struct error *err)
{
    if (paths.count == 1 && !is_directory(paths.words[0]) && options->hosts.count == 0) {
        const status outcome = output_spare(&options->output, paths.words[0], err);
        return outcome ? outcome : saved_read(paths.words[0], run, err);
    }
    const struct fleet_request request = {paths, &options->hosts, &options->output, judge_alone,
                                          options};
    const status outcome = fleet_read(&request, run, err);
    TEXT_SET(run->version, "%s", RANKSTREAM_VERSION);
    TEXT_SET(run->commit, "%s", RANKSTREAM_COMMIT);
    if (!run->time[0])
        run_set_time_to_now(run);
    return outcome;
}

static status judge_and_write(struct options *options, struct run *run, const struct run *baseline,
                              struct error *err)
{
    if (!options->output.unit_given)
        options->output.unit = run->policy.unit;
    policy_set_unit(&options->policy, options->output.unit);
    if (baseline)
        TEXT_SET(run->baseline, "%s", options->baseline_file);
    /* A run from before release 1.2 has not saved its limits, so its verdict stands unless there
     * are new ones. */
    if (run->has_policy || options->policy.count > 0 || baseline || options->output.explains)
        judge(run, &options->policy, baseline, options->output.explains);
    if (options->output.label) {
        free(run->label);
        run->label = heap_checked(strdup(options->output.label));
    }
    const status outcome = output_write(&options->output, "", run, 1, err);
    return outcome ? outcome : fail(err, run->outcome, "%s", run->verdict.message);
}

static status run(void *values, struct operands operands, struct error *err)
{
    struct options *options = values;
    if (operands.count == 0)
        return fail(err, STATUS_USAGE, "judge takes saved runs, such as run.json, or a directory");
    struct run saved = {0};
    struct run baseline = {0};
    status outcome = output_spare(&options->output, options->baseline_file, err);
    if (!outcome && options->baseline_file)
        outcome = saved_read(options->baseline_file, &baseline, err);
    if (!outcome)
        outcome = read_runs(options, operands, &saved, err);
    if (!outcome)
        outcome = judge_and_write(options, &saved, options->baseline_file ? &baseline : NULL, err);
    run_free(&baseline);
    run_free(&saved);
    return outcome;
}

const struct command judge_command = {
    .name = "judge",
    .summary = "Judge a saved run again, or the runs of many nodes together",
    .operands = "RUN.json... | DIRECTORY",
    .groups =
        (const struct option_group[]){
            {"Verdict (a limit that you give replaces the run's own of that kind)",
             count_limit_rows, offsetof(struct options, policy)},
            {NULL, host_rows, 0},
            {NULL, baseline_rows, offsetof(struct options, baseline_file)},
            {NULL, rate_limit_rows, offsetof(struct options, policy)},
            {NULL, deviation_rows, offsetof(struct options, policy)},
            {NULL, site_rows, offsetof(struct options, policy)},
            {NULL, explain_rows, offsetof(struct options, output)},
            {"Output", output_rows, offsetof(struct options, output)},
            {NULL, label_rows, offsetof(struct options, output)},
            {NULL, unit_rows, offsetof(struct options, output)},
            {0}},
    .options_bytes = sizeof(struct options),
    .run = run,
};
