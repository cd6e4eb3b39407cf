#include "job/run.h"

#include "comm/comm.h"
#include "comm/job.h"
#include "harness/collect.h"
#include "harness/harness.h"
#include "job/hang.h"
#include "util/heap.h"
#include "util/interrupt.h"
#include "verdict/baseline.h"
#include "verdict/verdict.h"
#include "version.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* It is global, as the watchdog's thread needs it to save a run that hangs. */
static struct {
    const struct benchmark_options *options;
    struct phrase tag;
    struct run run;
    bool is_reported;
} job;

/* Keeps processes that report alone from replacing each other's files. */
static struct phrase file_tag(bool independent)
{
    const struct launch launch = launcher_detect();
    if (comm_size(COMM_WORLD) > 1)
        return independent ? phrase(".%d", comm_rank(COMM_WORLD)) : phrase("%s", "");
    return launch.among_several ? phrase(".%d", launch.rank) : phrase("%s", "");
}

/* Quoted so that a shell would run it again. */
static char *join_command_line(char *const *argv)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:,=+%^@";
    char *line = NULL;
    size_t length = 0;
    FILE *out = heap_checked(open_memstream(&line, &length));
    for (char *const *word = argv; *word; word++) {
        const char *quote = **word && !(*word)[strspn(*word, plain)] ? "" : "'";
        fprintf(out, "%s%s", word == argv ? "" : " ", quote);
        for (const char *letter = *word; *letter; letter++)
            fprintf(out, *letter == '\'' ? "'\\%c'" : "%c", *letter);
        fputs(quote, out);
    }
    fclose(out);
    return line;
}

void run_prepare(const struct benchmark_options *options, const char *command)
{
    struct run *run = &job.run;
    job.options = options;
    job.tag = file_tag(options->independent);
    /* A hook that asks for a drain list wants silence from a healthy node. */
    if (job_launched_rank() == 0 && options->output.format != FORMAT_DRAIN)
        progress->style = isatty(STDERR_FILENO) ? PROGRESS_BAR : PROGRESS_LINES;
    TEXT_SET(run->command, "%s", command);
    TEXT_SET(run->version, "%s", RANKSTREAM_VERSION);
    TEXT_SET(run->commit, "%s", RANKSTREAM_COMMIT);
    TEXT_SET(run->compiler, "%s", RANKSTREAM_COMPILER);
    TEXT_SET(run->mpi_library, "%s", comm_library() ? comm_library() : "");
    run_set_time_to_now(run);
    run->first_rank = options->independent || comm_size(COMM_WORLD) == 1 ? job_launched_rank() : 0;
    run->label = options->output.label ? heap_checked(strdup(options->output.label)) : NULL;
    run->command_line = join_command_line(options->argv);
    run->plan = (struct plan){options->bytes, options->duration.iterations,
                              options->duration.min_seconds, options->timeout_seconds,
                              options->placement.pick.devices.count > 0 ||
                                  options->placement.backend == BACKEND_OPENMP};
}

/* A file that can't be written must not cost a drain list, and a full disk must not stop a check.
 */
static status try_outputs(struct error *err)
{
    const struct output_options *output = &job.options->output;
    if (!output_check(output, job.tag.text, err))
        return STATUS_OK;
    const bool is_mistake =
        errno == ENOENT || errno == ENOTDIR || errno == EISDIR || errno == EACCES;
    if (!output_has_format(output, FORMAT_DRAIN) && (is_mistake || !job.run.level[0]))
        return STATUS_FAILED;
    warn("%s", err->message);
    return STATUS_OK;
}

struct run *run_of_job(void)
{
    return &job.run;
}

status run_begin(struct error *err)
{
    progress_announce(USES_NO_PART, FILE_SECONDS, "trying its output files");
    return job_agree(comm_rank(COMM_JOB) == 0 ? try_outputs(err) : STATUS_OK, err);
}

/* Collective. */
static void note_interrupt(struct run *run)
{
    const char *signal_name = interrupt_pending();
    struct error who;
    run->cut_short =
        job_agree(signal_name ? fail(&who, STATUS_FAILED, "got %s", signal_name) : STATUS_OK, &who);
    if (run->cut_short)
        lines_add(&run->remarks, "%s", who.message);
}

static void note_failed_ranks(struct run *run)
{
    enum { MOST_NAMED = 16 };
    struct phrase list = {""};
    int count = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].state != DEVICE_WORKS && run->ranks[rank].state != DEVICE_HUNG &&
            count++ < MOST_NAMED)
            TEXT_APPEND(list.text, ", ", "%d", run->first_rank + rank);
    if (count > 0 && count < run->rank_count)
        lines_add(&run->remarks, "Where a device did not work, the totals leave out its rank: %s%s",
                  list.text, count > MOST_NAMED ? " and more" : "");
}

static void judge(struct run *run)
{
    const struct benchmark_options *options = job.options;
    /* A sweep that was cut short may not have come to the size that its floors are meant for. */
    struct limit *peak = (struct limit *)policy_find(&options->policy, LIMIT_PEAK);
    const struct policy policy =
        run->cut_short && options->sweep.from
            ? (struct policy){peak, peak != NULL, .unit = options->policy.unit}
            : options->policy;
    if (options->baseline)
        free(baseline_apply(run, options->baseline, &policy).matches);
    (options->output.explains && !run->unfinished ? verdict_explain : verdict_judge)(run, &policy);
}

void run_save(bool all)
{
    struct run *run = &job.run;
    progress_announce(USES_NO_PART, FILE_SECONDS, "saving the run");
    pthread_mutex_lock(&run_lock);
    /* Until independent ranks have parted, no rank has a run of its own. */
    const bool is_own =
        comm_rank(COMM_JOB) == 0 && !(job.options->independent && comm_size(COMM_JOB) > 1);
    if (is_own && (all || output_has_format(&job.options->output, FORMAT_JSON))) {
        run->unfinished = run->cut_short = true;
        judge(run);
        output_save(&job.options->output, job.tag.text, run, all);
        run->unfinished = run->cut_short = false;
    }
    pthread_mutex_unlock(&run_lock);
    comm_barrier();
}

/* Standard output may be CSV, which has no place for these. A check has them in its report. */
static void warn_of_verdict(const struct run *run)
{
    for (size_t i = 0;
         i < run->unchecked.count && policy_judges(&run->policy) && run->outcome != STATUS_USAGE;
         i++)
        warn("%s", run->unchecked.text[i]);
    FOR_EACH (const struct fault, fault, run->faults, run->fault_count)
        if (fault->cause == CAUSE_ECC || fault->cause == CAUSE_ROW_REMAP ||
            fault->cause == CAUSE_PCIE_LINK)
            warn("%s", fault->summary);
}

static void warn_if_above_peak(const struct run *run)
{
    FOR_EACH (const struct result, result, run->results, run->result_count)
        FOR_EACH_RANK_ROW (row, result)
            if (row_percent_of_peak(row) > 100 && result_is_largest(run, result)) {
                warn("%s is above --peak. Check the peak's unit, or take a larger size",
                     result->info.name);
                return;
            }
}

static status judge_and_write(struct run *run, struct error *err)
{
    note_failed_ranks(run);
    judge(run);
    if (run->stage_count == 0)
        warn_of_verdict(run);
    if (policy_for(&run->policy, LIMIT_PEAK, NULL))
        warn_if_above_peak(run);
    return output_write(&job.options->output, job.tag.text, run, 1, err);
}

static status conclude(struct run *run, struct error *err)
{
    const size_t remarks = run->remarks.count;
    if (judge_and_write(run, err)) {
        if (run->outcome && !run->cut_short)
            warn("%s", run->verdict.message);
        return fail(err, STATUS_FAILED, "%s: %s", job_member().text, err->message);
    }
    *err = run->verdict;
    if (run->cut_short) /* the last remark before the verdict's own says why */
        error_set(err, "%s; %s", run->remarks.text[remarks - 1], run->verdict.message);
    if (run->outcome != STATUS_INVALID || !job.options->silence_errors || run->cut_short)
        return run->outcome;
    warn("%s", run->verdict.message);
    const struct fault *other = NULL;
    const status outcome = verdict_without_wrong_values(run, &other);
    return outcome ? fail(err, outcome, "%s%s",
                          outcome == STATUS_SLOW && other->unit ? "slow: " : "", other->summary)
                   : STATUS_OK;
}

status run_end(status outcome, struct error *err)
{
    struct run *run = &job.run;
    if (!outcome)
        note_interrupt(run);
    progress_announce(USES_NO_PART, FILE_SECONDS, "writing the report");
    pthread_mutex_lock(&run_lock);
    if (!outcome && comm_rank(COMM_JOB) == 0)
        outcome = conclude(run, err);
    job.is_reported = true;
    run_free(run);
    pthread_mutex_unlock(&run_lock);
    comm_broadcast(COMM_JOB, &outcome, sizeof outcome, 0);
    progress_announce(USES_NO_PART, 0, "ending the job");
    return outcome;
}

void run_save_hang(const struct hang *hang)
{
    /* The lock is kept, so that the main thread changes nothing if it wakes. It can't be had if
     * that thread hangs while it writes. */
    struct run *run = &job.run;
    if (pthread_mutex_timedlock(&run_lock, &(struct timespec){time(NULL) + 3}) != 0 ||
        job.is_reported)
        return;
    hang_record(hang, run);
    run->cut_short = true;
    struct error err;
    if (judge_and_write(run, &err))
        warn("%s", err.message);
}

static status measure_and_report(struct bench *bench, struct error *err)
{
    status outcome = run_begin(err);
    if (outcome)
        return outcome;
    if (bench->context->choice[0])
        lines_add(&bench->run->remarks, "%s", bench->context->choice);
    collect_ranks(bench->context, bench->run);
    outcome = harness_measure(bench, err);
    if (!outcome) {
        collect_health(bench->context);
        collect_rank_infos(&bench->context->info, bench->run);
    }
    return run_end(outcome, err);
}

status benchmark_run(const struct benchmark *benchmark, struct benchmark_options *options,
                     struct error *err)
{
    const bool independent = options->independent && !options->list_cases;
    /* Independent ranks still share out their node's devices and CPUs. */
    if (independent)
        comm_narrow_to_node();
    struct rank_context context;
    status outcome = context_open(&options->placement, &context, err);
    if (!outcome && independent)
        comm_narrow_to_self();

    struct bench bench = {benchmark, options, .context = &context, .run = &job.run};
    if (!outcome)
        outcome =
            options->list_cases ? harness_measure(&bench, err) : measure_and_report(&bench, err);
    context_close(&context);
    return outcome;
}
