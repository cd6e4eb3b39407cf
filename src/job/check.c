/* The command line of `check`. */
#include "job/check.h"

#include "comm/comm.h"
#include "comm/job.h"
#include "job/run.h"
#include "saved/saved.h"
#include "util/interrupt.h"

/* In the order of enum level, without LEVEL_UNSET. */
static const char *const level_names[] = {"quick", "standard", "soak", NULL};

enum { SMALLEST_BYTES = 4096 };

static status parse_level(const struct option_row *row, const char *text, void *field,
                          struct error *err)
{
    int position = 0;
    const status outcome = parse_choice(row, text, &position, err);
    *(enum level *)field = LEVEL_QUICK + position;
    return outcome;
}

#define OWN(member) FIELD(struct check_options, member)

static const struct option_row stage_rows[] = {
    {.name = "level",
     OWN(level),
     .parse = parse_level,
     .choices = level_names,
     .help = "quick takes seconds and stays within each node. standard (default) runs more cases, "
             "and adds the network and allreduce. "
             "soak fills the devices' memory and runs for ten minutes"},
    {.name = "only",
     .letter = 'o',
     .argument = "STAGE[,STAGE...]",
     OWN(only),
     .parse = parse_choice_set,
     .choices = &stages[0].name,
     .choice_bytes = sizeof *stages,
     .help = "From inventory, health, memory, memtest, compute, host-link, peer-links, "
             "host-memory, loopback, network and allreduce"},
    {.name = "skip",
     .argument = "STAGE[,STAGE...]",
     OWN(skip),
     .parse = parse_choice_set,
     .choices = &stages[0].name,
     .choice_bytes = sizeof *stages,
     .help = "Leave these stages out. With host-memory, memtest leaves out the host's memory too"},
    SIZE_OPTION(
        "The size of each array, copy and message, in place of each stage's own size, and the most "
        "that memtest takes of a GPU or a NUMA node. A small size gets no built-in floor"),
    {.name = "numtimes",
     .letter = 'n',
     .argument = "N",
     OWN(common.duration.iterations),
     .parse = parse_count,
     .minimum = 2,
     .maximum = 1e6,
     .help = "Run exactly N iterations of every case"},
    {.name = "min-time",
     .argument = "SECONDS",
     OWN(common.duration.min_seconds),
     .parse = parse_real,
     .minimum = 1e-3,
     .maximum = 1e7,
     .help =
         "Run the stages memory, memtest and compute that long together (default in a soak: 600)"},
    {.name = "timeout",
     .argument = "SECONDS",
     OWN(common.timeout_seconds),
     .parse = parse_real,
     .minimum = 0.5,
     .maximum = 1e7,
     .help = "A device or host has hung if one step takes that long (default 120, or 10 for quick "
             "without a launcher)"},
    {0},
};

static status prepare(void *values, struct error *err)
{
    struct check_options *options = values;
    struct benchmark_options *common = &options->common;
    int first = 0;
    while (stages[first].name && why_not_chosen(options, first))
        first++;
    if (!stages[first].name)
        return fail(err, STATUS_USAGE, "--only and --skip leave no stage to run");
    if (common->bytes && common->bytes < SMALLEST_BYTES)
        return fail(err, STATUS_USAGE, "--size must be at least %s",
                    format_size(SMALLEST_BYTES).text);
    common->bytes -= common->bytes % sizeof(double);
    common->policy.built_in = true;
    common->placement.avoids_busy_devices = common->placement.pick.expects_gpus = true;
    options->level = options->level ? options->level : LEVEL_STANDARD;

    /* Node health checkers end a check after 30 s. */
    const bool alone = !launcher_detect().among_several;
    if (!common->timeout_seconds)
        common->timeout_seconds = alone && options->level == LEVEL_QUICK ? 10 : 120;
    common->independent &= !alone;
    common->without_mpi = alone;
    /* Only the stages in the ranks need a GPU there. */
    common->spares_drivers = true;
    for (int stage = 0; stages[stage].name; stage++)
        if (stages[stage].traits & RUNS_IN_RANKS && step_words(options, stage, 0) &&
            !why_not_chosen(options, stage))
            common->spares_drivers = false;
    return output_spare(&common->output, options->baseline_file, err);
}

static status run(void *values, struct operands operands, struct error *err)
{
    struct check_options *options = values;
    struct run *own = run_of_job();
    struct run baseline = {0};
    TEXT_SET(own->level, "%s", level_names[options->level - LEVEL_QUICK]);
    TEXT_SET(own->baseline, "%s", options->baseline_file ? options->baseline_file : "");
    own->plan.min_seconds = plan_min_seconds(options);
    interrupt_catch(2); /* a second signal asks which GPU hangs */

    /* Independent ranks still share out their node's devices and CPUs. */
    if (options->common.independent)
        comm_narrow_to_node();
    const bool reads =
        options->baseline_file && (comm_rank(COMM_JOB) == 0 || options->common.independent);
    progress_announce(USES_NO_PART, FILE_SECONDS, "reading the baseline");
    status outcome =
        job_agree(reads ? saved_read(options->baseline_file, &baseline, err) : STATUS_OK, err);
    options->common.baseline = reads ? &baseline : NULL;
    if (!outcome)
        outcome = run_begin(err);
    if (!outcome)
        outcome = stages_run(options, own, err);
    outcome = run_end(outcome, err);
    run_free(&baseline);
    return outcome;
}

const struct benchmark check_benchmark = {
    .command = {.name = "check",
                .summary = "Test every part of a cluster or a node, and name those at fault",
                .groups =
                    (const struct option_group[]){
                        {"Stages", stage_rows, 0},
                        {"Verdict (a floor that you give replaces the built-in one)",
                         count_limit_rows, offsetof(struct benchmark_options, policy)},
                        {NULL, baseline_rows, offsetof(struct check_options, baseline_file)},
                        {NULL, rate_limit_rows, offsetof(struct benchmark_options, policy)},
                        {NULL, deviation_rows, offsetof(struct benchmark_options, policy)},
                        {NULL, site_rows, offsetof(struct benchmark_options, policy)},
                        {NULL, explain_rows, offsetof(struct benchmark_options, output)},
                        {"Devices and CPUs", placement_rows, 0},
                        OUTPUT_GROUPS,
                        {0}},
                .options_bytes = sizeof(struct check_options),
                .is_benchmark = true,
                .prepare = prepare,
                .run = run},
};
