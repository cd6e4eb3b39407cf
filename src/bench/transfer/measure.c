#include "bench/transfer/measure.h"

#include "bench/collect.h"
#include "bench/transfer/turns.h"
#include "comm/comm.h"
#include "comm/job.h"
#include "util/heap.h"

#include <math.h>
#include <stdlib.h>

enum { DEFAULT_ITERATIONS = 6, DEFAULT_BYTES = 256 << 20, SMALLEST_DEFAULT_BYTES = 16 << 20 };

struct plan {
    struct site site;
    struct case_list list;
    struct room *rooms; /* for each case; buffer_bytes is the least of all ranks */
    struct sweep sizes;
};

static status choose_cases(const struct transfer_request *request, const struct seat *seat,
                           struct plan *plan, struct error *err)
{
    *plan = (struct plan){.site = {.seat = seat, .node_ranks = request->node_ranks}};
    struct numa *numa = &plan->site.numa;
    const status outcome = numa_survey(seat, request->bind, &request->options->numa, numa, err);
    if (outcome)
        return outcome;
    const bool runs_pairs = comm_rank(COMM_NODE) == 0 && seat->backend->transfer;
    struct layout layout = {.devices = (int)job_max(runs_pairs ? seat->inventory.count : 0)};
    numa_lay_out(numa, &layout);
    plan->list = cases_generate(&layout);
    return cases_select(&plan->list, &request->options->patterns, err);
}

static struct sweep choose_sizes(const struct transfer_request *request, double room_bytes)
{
    if (request->sweep.from)
        return request->sweep;
    uint64_t bytes = request->options->bytes ? request->options->bytes : DEFAULT_BYTES;
    while (!request->options->bytes && (double)bytes > room_bytes && bytes > SMALLEST_DEFAULT_BYTES)
        bytes /= 2;
    return (struct sweep){bytes, bytes};
}

/* Before anything is allocated. */
static status fit_sizes(const struct transfer_request *request, struct plan *plan,
                        struct error *err)
{
    const struct transfer_case *cases = plan->list.cases;
    plan->rooms = heap_array(plan->list.count, sizeof *plan->rooms);
    size_t tightest = 0;
    status outcome = STATUS_OK;
    for (size_t i = 0; i < plan->list.count && !outcome; i++) {
        const struct part part = part_in(&plan->site, &cases[i]);
        outcome = room_for(&plan->site, &cases[i], &part, &plan->rooms[i], err);
        if (plan->rooms[i].buffer_bytes < plan->rooms[tightest].buffer_bytes)
            tightest = i;
    }
    if ((outcome = job_agree(outcome, err)))
        return outcome;

    plan->sizes = choose_sizes(request, job_min(plan->rooms[tightest].buffer_bytes));
    outcome = room_check(&plan->rooms[tightest], &cases[tightest], plan->sizes.to, err);
    for (size_t i = 0; i < plan->list.count; i++)
        plan->rooms[i].buffer_bytes = job_min(plan->rooms[i].buffer_bytes);
    return job_agree(outcome, err);
}

static void describe_ends(const struct trial *trial, struct row *row)
{
    const struct transfer_case *which = trial->which;
    const struct device_info *devices = trial->site->seat->inventory.devices;
    if (trial->part.peer)
        TEXT_SET(row->variant, "%s to %s", devices[which->source].pci_address,
                 devices[which->destination].pci_address);
    else if (which->route->to == PLACE_OTHER_NODE)
        TEXT_SET(row->variant, "NUMA %d to %d", which->source, which->destination);
    else if (trial->part.numa_node != NEAR_NODE)
        TEXT_SET(row->variant, "NUMA %d", trial->part.numa_node);
    if (trial->flush && trial->part.numa_node != NEAR_NODE)
        TEXT_APPEND(row->variant, ", ", "flushed");
}

/* Only copies that stay on one side can be served by a cache alone. */
static void note_cache(const struct trial *trial, struct row *row)
{
    const struct route *route = trial->which->route;
    const struct seat *seat = trial->site->seat;
    uint64_t cache_bytes = route_is_local(route) ? seat->cache_bytes : 0;
    if (route->to == PLACE_OTHER_NODE && !trial->flush)
        cache_bytes = numa_cache_bytes(&trial->site->numa, trial->part.numa_node);
    if (trial->shape.slots * trial->shape.bytes < 2 * cache_bytes)
        ROW_NOTE(row, "the buffers are under four times the cache");
}

static struct row describe_trial(const struct trial *trial, const struct measurement *measurement)
{
    const struct seat *seat = trial->site->seat;
    const struct route *route = trial->which->route;
    struct row row = collect_begin_row(seat);
    if (trial->part.role != ROLE_ACTIVE) {
        row.status = ROW_SKIPPED;
        TEXT_SET(row.note, "%s", trial->part.obstacle.text);
        return row;
    }
    row.bytes = (double)trial->shape.bytes * route_directions_counted(route);
    row.seconds = measurement->own;
    describe_ends(trial, &row);
    if (trial->finding.text[0]) {
        row.status = ROW_INVALID;
        TEXT_SET(row.note, "%s", trial->finding.text);
        return row;
    }
    if (trial->link)
        link_describe(trial->link, route, &row);
    if (route_is_local(route)) /* a byte is counted once, but read and written */
        row.peak_bytes_per_second = seat->info.peak_bytes_per_second / 2;
    const int node = trial->part.numa_node;
    if (node != NEAR_NODE && !numa_has_cpus(&trial->site->numa, node))
        ROW_NOTE(&row, "the job has no CPU on NUMA node %d", node);
    note_cache(trial, &row);
    return row;
}

/* They came as skipped rows without a reason. */
static void drop_absent_ranks(struct result *result)
{
    size_t kept = 1;
    for (size_t i = 1; i < result->row_count; i++)
        if (result->rows[i].status != ROW_SKIPPED || result->rows[i].note[0])
            result->rows[kept++] = result->rows[i];
    result->row_count = kept;
}

static void collect_trial(const struct trial *trial, const struct measurement *measurement,
                          bool one_at_a_time, struct run *run)
{
    const struct transfer_case *which = trial->which;
    struct case_info info = {.benchmark = "transfer",
                             .elements = trial->shape.bytes,
                             .element_bytes = 1,
                             .latency = which->route->latency,
                             .source = which->source,
                             .destination = which->destination};
    TEXT_SET(info.name, "%s", which->name);
    TEXT_SET(info.matrix, "%s", which->in_matrix ? which->route->name : "");
    collect_result(info, describe_trial(trial, measurement), measurement, run);
    if (comm_rank(COMM_JOB) != 0)
        return;
    struct result *result = &run->results[run->result_count - 1];
    drop_absent_ranks(result);
    if (one_at_a_time)
        turns_describe_totals(run, result);
}

static status measure_trial(const struct transfer_request *request, struct trial trial,
                            struct run *run, struct error *err)
{
    const bool one_at_a_time = request->options->one_at_a_time;
    const bool active = trial.part.role == ROLE_ACTIVE;
    struct schedule schedule = request->schedule;
    if (!schedule.iterations && !schedule.min_seconds)
        schedule.iterations = DEFAULT_ITERATIONS;

    struct measurement measurement = {.batch = 1};
    status outcome = job_agree(active ? trial_open(&trial, err) : STATUS_OK, err);
    if (!outcome && job_any(active))
        outcome = turns_measure(&trial, one_at_a_time, schedule, &measurement, err);
    if (!outcome)
        outcome = job_agree(active ? trial_finish(&trial, err) : STATUS_OK, err);
    if (active)
        trial_close(&trial);
    if (!outcome)
        collect_trial(&trial, &measurement, one_at_a_time, run);
    return outcome;
}

static status measure_case(const struct transfer_request *request, struct plan *plan, size_t index,
                           struct link *link, struct run *run, struct error *err)
{
    const struct transfer_case *which = &plan->list.cases[index];
    const struct route *route = which->route;
    struct trial trial = {.site = &plan->site,
                          .which = which,
                          .part = part_in(&plan->site, which),
                          .flush = request->options->flush,
                          .link = route_crosses_link(route) && !route->latency ? link : NULL};
    const bool sweeps = !route->latency && job_any(trial.part.role == ROLE_ACTIVE);
    const uint64_t last = plan->sizes.to;
    for (uint64_t bytes = sweeps ? plan->sizes.from : last;; bytes *= 2) {
        trial.shape = shape_of(route, bytes, plan->rooms[index].buffer_bytes);
        const status outcome = measure_trial(request, trial, run, err);
        if (outcome || bytes == last || runner_interrupted())
            return outcome;
    }
}

status transfer_list(const struct transfer_request *request, const struct seat *seat,
                     struct case_list *list, struct error *err)
{
    struct plan plan;
    const status outcome = choose_cases(request, seat, &plan, err);
    *list = plan.list;
    site_close(&plan.site);
    return outcome;
}

status transfer_measure(const struct transfer_request *request, const struct seat *seat,
                        struct run *run, struct error *err)
{
    struct plan plan;
    struct link link = {.seat = seat};
    status outcome = choose_cases(request, seat, &plan, err);
    if (!outcome)
        outcome = fit_sizes(request, &plan, err);
    for (size_t i = 0; i < plan.list.count && !outcome && (i == 0 || !runner_interrupted()); i++)
        outcome = measure_case(request, &plan, i, &link, run, err);
    if (!outcome)
        link_warn(&link);
    if (request->options->one_at_a_time)
        lines_add(&run->remarks,
                  "A node's ranks took turns, so each aggregate and node row is that "
                  "of its slowest rank");
    site_close(&plan.site);
    free(plan.list.cases);
    free(plan.rooms);
    return outcome;
}
