/* The files are read one at a time, so that memory follows the number of parts. */
#include "cli/fleet_files.h"

#include "result/fleet.h"
#include "saved/saved.h"
#include "util/file.h"
#include "util/heap.h"
#include "verdict/history.h"

#include <dirent.h>
#include <fnmatch.h>
#include <search.h>
#include <stdlib.h>

struct file {
    char *path;
    char time[sizeof((struct run *)0)->time];
    bool is_found;    /* in a directory */
    bool is_replaced; /* the fleet may have some of its parts as another run found them */
    bool may_have_open_faults;
    const char **hosts; /* interned */
    int host_count;
    struct run *run; /* while it is part of the history */
};

struct files {
    struct file *list;
    size_t count;
};

static void note_unreadable(struct run *all, const struct error *why)
{
    struct event *event = HEAP_ADD(all->events, all->event_count);
    *event = (struct event){EVENT_STOP, AT_JOB, .rank = NO_RANK, .other_rank = NO_RANK};
    TEXT_SET(event->text, "a file could not be read: %s", why->message);
    warn("%s", why->message);
}

static void add_file(struct files *files, const char *path, bool is_found, struct run *all)
{
    struct run head = {0};
    struct error why;
    if (text_is(path, "-") || file_is_stream(path)) {
        error_set(&why, "%.400s: a pipe can only be judged alone", path);
        note_unreadable(all, &why);
    } else if (saved_read_head(path, &head, &why)) {
        note_unreadable(all, &why);
    } else {
        struct file *file = HEAP_ADD(files->list, files->count);
        *file = (struct file){heap_checked(strdup(path)), .is_found = is_found};
        TEXT_SET(file->time, "%s", head.time);
    }
    run_free(&head);
}

static int is_run_or_directory(const struct dirent *entry)
{
    return fnmatch(entry->d_type == DT_DIR ? "*" : "*.json", entry->d_name,
                   FNM_PERIOD | FNM_CASEFOLD) == 0;
}

/* Returns false if it is no directory. */
// NOLINTNEXTLINE(misc-no-recursion): a path's length ends it
static bool add_directory(struct files *files, const char *path, struct run *all)
{
    struct dirent **entries = NULL;
    const int count = scandir(path, &entries, is_run_or_directory, alphasort);
    for (int i = 0; i < count; i++) {
        char inner[PATH_MAX];
        TEXT_SET(inner, "%s/%s", path, entries[i]->d_name);
        if (entries[i]->d_type != DT_DIR || !add_directory(files, inner, all))
            add_file(files, inner, true, all);
        free(entries[i]);
    }
    free(entries);
    return count >= 0;
}

static int newest_first(const void *left, const void *right)
{
    const struct file *a = left;
    const struct file *b = right;
    const int order = strcmp(b->time, a->time);
    return order ? order : strverscmp(b->path, a->path);
}

static bool is_of_left_out_case(const struct run *run, const struct fault *fault)
{
    FOR_EACH (const struct result, result, run->results, run->result_count)
        if (!fleet_takes_case(&result->info) &&
            (!fault || text_is(result->info.stage, fault->step.stage)))
            return true;
    return false;
}

/* Would it be lost, if only the fleet's records were judged? */
static bool must_carry(const struct file *file, const struct run *run, const struct fault *fault)
{
    return fault->is_given || !run->has_policy || !fault->host[0] || fault->other_host[0] ||
           is_of_left_out_case(run, fault) ||
           (file->is_replaced && fault->severity == SEVERITY_FAIL);
}

/* A fleet's own file lies in the directory only because an earlier `judge` wrote it there. */
static bool is_verdict_on_others(const struct file *file, const struct run *run)
{
    return file->is_found && run->ranks->origin;
}

static status merge_file(const struct fleet_request *request, struct file *file,
                         struct fleet *fleet, struct error *err)
{
    struct run run;
    struct error why;
    status outcome = STATUS_OK;
    if (saved_read(file->path, &run, &why)) {
        note_unreadable(&fleet->run, &why);
    } else if (!is_verdict_on_others(file, &run)) {
        outcome = output_spare(request->output, file->path, err);
        FOR_EACH (const int, host, run.parts.hosts, run.parts.host_count)
            *HEAP_ADD(file->hosts, file->host_count) = run.parts.list[*host].name;
        file->is_replaced = fleet_add(fleet, &run);
        FOR_EACH (const struct rank_info, rank, run.ranks, run.rank_count)
            file->is_replaced |= rank->state == DEVICE_BUSY || rank->state == DEVICE_LEFT_OUT;
        file->may_have_open_faults = is_of_left_out_case(&run, NULL);
        FOR_EACH (const struct fault, fault, run.faults, run.fault_count)
            file->may_have_open_faults |= must_carry(file, &run, fault);
    }
    run_free(&run);
    return outcome;
}

static int by_text(const void *left, const void *right)
{
    return strcmp(left, right);
}

static void follow_file(const struct fleet_request *request, struct file *file,
                        struct history *history, void **watched)
{
    bool matters = file->may_have_open_faults;
    for (int i = 0; i < file->host_count; i++)
        matters |= tfind(file->hosts[i], watched, by_text) != NULL;
    struct run whole = {0};
    if (!matters || saved_read(file->path, &whole, &(struct error){0})) {
        run_free(&whole);
        return;
    }
    struct run *run = file->run = heap_copy(&whole, 1, sizeof whole);
    request->judge_alone(run, request->argument);
    FOR_EACH (struct fault, fault, run->faults, run->fault_count) {
        fault->is_given = must_carry(file, run, fault);
        for (int i = 0; i < file->host_count && fault->is_given; i++)
            heap_checked(tsearch(file->hosts[i], watched, by_text));
    }
    history_add(history, run);
    FOR_EACH (struct result, result, run->results, run->result_count)
        result_free(result);
    run->result_count = 0;
}

static void carry_fault(const struct file *file, const struct fault *fault, struct run *all)
{
    struct fault *copy = HEAP_ADD(all->faults, all->fault_count);
    *copy = fault_copy(fault);
    copy->rank_count = 0;
    lines_add(&copy->evidence, "The run of %s found it, and no later run has shown a repair.",
              file->time);
}

/* Only the hosts that have had a fault are read a second time. */
static void carry_open_faults(const struct fleet_request *request, struct files files,
                              struct run *all)
{
    struct history history = {0};
    void *watched = NULL;
    for (size_t i = files.count; i-- > 0;)
        follow_file(request, &files.list[i], &history, &watched);
    history_finish(&history);
    tdestroy(watched, heap_keep);
    FOR_EACH (const struct file, file, files.list, files.count) {
        if (!file->run)
            continue;
        FOR_EACH (const struct fault, fault, file->run->faults, file->run->fault_count)
            if (fault->is_given && !fault->is_past)
                carry_fault(file, fault, all);
        run_free(file->run);
        free(file->run);
    }
}

status fleet_read(const struct fleet_request *request, struct run *run, struct error *err)
{
    struct fleet fleet = {0};
    struct files files = {0};
    status outcome = saved_check_support(err);
    for (int i = 0; i < request->paths.count && !outcome; i++)
        if (!add_directory(&files, request->paths.words[i], &fleet.run)) {
            add_file(&files, request->paths.words[i], false, &fleet.run);
            outcome = output_spare(request->output, request->paths.words[i], err);
        }
    if (files.count > 0)
        qsort(files.list, files.count, sizeof *files.list, newest_first);
    for (size_t i = 0; i < files.count && !outcome; i++)
        outcome = merge_file(request, &files.list[i], &fleet, err);
    if (!outcome)
        carry_open_faults(request, files, &fleet.run);
    FOR_EACH (char *const, name, request->expected_hosts->text, request->expected_hosts->count)
        if (!fleet_has_host(&fleet, *name))
            fleet_add_missing_host(&fleet, *name);
    lines_add(&fleet.run.remarks, "This is the newest result of each part in %s.",
              format_count(fleet.run_count, "run").text);
    fleet_finish(&fleet);
    *run = fleet.run;
    FOR_EACH (struct file, file, files.list, files.count) {
        free(file->path);
        free(file->hosts);
    }
    free(files.list);
    return !outcome && run->rank_count == 0
               ? fail(err, STATUS_USAGE, "found no saved run that can be read")
               : outcome;
}
