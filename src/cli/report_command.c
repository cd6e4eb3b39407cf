#include "cli/commands.h"
#include "harness/options.h"
#include "report/output.h"
#include "report/scaling.h"
#include "saved/outline.h"
#include "saved/saved.h"
#include "util/file.h"
#include "util/heap.h"
#include "verdict/history.h"

#include <stdlib.h>
#include <string.h>

/* Runs stay whole until they have so many rows between them. That spares most commands reading a
 * file twice. */
enum { ROWS_KEPT = 50000, PARTS_BETWEEN_SWEEPS = 100000 };

struct files {
    size_t count;
    struct run *runs;
    const char **paths; /* NULL for a run that stays whole */
};

/* Oldest first. Runs of the same second stay in the order given. */
static int by_time(const void *left, const void *right, void *list)
{
    const struct run *runs = list;
    const size_t a = *(const size_t *)left;
    const size_t b = *(const size_t *)right;
    const int order = strcmp(runs[a].time, runs[b].time);
    return order ? order : (a > b) - (a < b);
}

static void sort_by_time(struct files *files)
{
    const size_t count = files->count;
    size_t *order = heap_array(count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, by_time, files->runs);
    const struct files sorted = {count, heap_array(count, sizeof *sorted.runs),
                                 heap_array(count, sizeof *sorted.paths)};
    for (size_t i = 0; i < count; i++) {
        sorted.runs[i] = files->runs[order[i]];
        sorted.paths[i] = files->paths[order[i]];
    }
    free(order);
    free(files->runs);
    free(files->paths);
    *files = sorted;
}

static status read_in_order_given(struct files *files, const struct output_options *options,
                                  struct operands operands, struct error *err)
{
    for (size_t i = 0, rows = 0; i < files->count; i++) {
        const char *path = operands.words[i];
        const bool stays = rows < ROWS_KEPT || text_is(path, "-") || file_is_stream(path);
        files->paths[i] = stays ? NULL : path;
        status outcome = output_spare(options, path, err);
        if (!outcome)
            outcome = (stays ? saved_read : saved_read_head)(path, &files->runs[i], err);
        if (outcome)
            return outcome;
        rows += outline_size(&files->runs[i]).rows + 1;
    }
    return STATUS_OK;
}

/* The newest run stays whole, and so do those that the scaling needs. `held` lists them. */
static void outline_older(struct files *files, size_t newest, size_t *held, size_t *held_count)
{
    size_t kept = 0;
    FOR_EACH (const size_t, index, held, *held_count)
        if (scaling_needs(&files->runs[*index], &files->runs[newest]))
            held[kept++] = *index;
        else
            outline_make(&files->runs[*index], files->paths[*index]);
    if (files->paths[newest])
        held[kept++] = newest;
    *held_count = kept;
}

static status follow_history(struct files *files, struct error *err)
{
    struct history history = {0};
    size_t *held = heap_array(files->count, sizeof *held);
    size_t held_count = 0;
    status outcome = STATUS_OK;
    for (size_t i = 0, parts = 0; i < files->count; i++) {
        struct run *own = &files->runs[i];
        if (files->paths[i]) {
            run_free(own);
            if ((outcome = saved_read(files->paths[i], own, err)))
                break;
        }
        history_add(&history, own);
        outline_older(files, i, held, &held_count);
        parts += (size_t)own->parts.count;
        FOR_EACH (struct run, earlier, files->runs, parts > PARTS_BETWEEN_SWEEPS ? i : 0)
            if (earlier->outline && !run_stands(earlier))
                parts_free(&earlier->parts);
        parts = parts > PARTS_BETWEEN_SWEEPS ? 0 : parts;
    }
    history_finish(&history);
    free(held);
    return outcome;
}

/* The drain list and the metrics look at all runs at once. Both need those that have an open fault,
 * and the metrics also those that have a host's newest values. */
static status recall_current(struct files *files, const struct output_options *options,
                             struct error *err)
{
    const bool has_metrics = output_has_format(options, FORMAT_PROMETHEUS);
    const bool lists_faults = has_metrics || output_has_format(options, FORMAT_DRAIN);
    FOR_EACH (struct run, own, files->runs, files->count)
        if (own->outline &&
            ((has_metrics && run_stands(own)) || (lists_faults && run_has_open_fault(own)))) {
            struct run whole;
            if (!outline_recall(own, &whole)) {
                run_free(&whole);
                return fail(err, STATUS_USAGE, "%s", own->outline->problem.message);
            }
            run_free(own);
            *own = whole;
        }
    return STATUS_OK;
}

static status check_recalls(const struct files *files, struct error *err)
{
    FOR_EACH (const struct run, own, files->runs, files->count)
        if (own->outline && own->outline->problem.message[0])
            return fail(err, STATUS_USAGE, "%s", own->outline->problem.message);
    return STATUS_OK;
}

static status run(void *values, struct operands operands, struct error *err)
{
    struct output_options options = *(const struct output_options *)values;
    options.files_only = options.files.count > 0 && !options.format_given;
    const size_t count = (size_t)operands.count;
    if (count == 0)
        return fail(err, STATUS_USAGE, "report takes one or more saved runs, such as run.json");
    if (count > 1 && output_has_format(&options, FORMAT_JSON))
        return fail(err, STATUS_USAGE, "JSON holds one run, and %zu were given", count);

    struct files files = {count, heap_array(count, sizeof *files.runs),
                          heap_array(count, sizeof *files.paths)};
    status outcome = read_in_order_given(&files, &options, operands, err);
    if (!outcome) {
        sort_by_time(&files);
        outcome = follow_history(&files, err);
    }
    if (!outcome)
        outcome = recall_current(&files, &options, err);
    if (!outcome)
        outcome = output_write(&options, "", files.runs, count, err);
    if (!outcome)
        outcome = check_recalls(&files, err);
    FOR_EACH (struct run, own, files.runs, count)
        run_free(own);
    free(files.runs);
    free(files.paths);
    return outcome;
}

const struct command report_command = {
    .name = "report",
    .summary = "Show saved runs as HTML, CSV, text, metrics or a drain list",
    .operands = "RUN.json...",
    .groups = (const struct option_group[]){{"Output (with --output alone, nothing is printed)",
                                             output_rows, 0},
                                            {NULL, unit_rows, 0},
                                            {0}},
    .options_bytes = sizeof(struct output_options),
    .has_no_verdict = true,
    .run = run,
};
