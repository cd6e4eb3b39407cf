#include "bench/stream/stream.h"

#include "bench/collect.h"
#include "bench/stream/arrays.h"
#include "bench/stream/caveats.h"
#include "bench/stream/kernels.h"
#include "bench/stream/model.h"
#include "bench/stream/tune.h"
#include "bench/stream/turn.h"
#include "comm/job.h"

enum { DEFAULT_ITERATIONS = 100 };

/* What stays the same from size to size. */
struct plan {
    const struct stream_options *options;
    const struct seat *seat;
    struct schedule schedule;
    bool sweeping;
};

/* Measures the cost of a launch, and in a sweep makes batches long enough to hide it. */
static status choose_batches(const struct plan *plan, const struct arrays *arrays,
                             struct call *calls, size_t count, struct run *run, struct error *err)
{
    status outcome = call_overhead(plan->seat, *arrays, calls[0], &run->launch_seconds, err);
    for (size_t i = 0; i < count && plan->sweeping && !outcome; i++)
        outcome = call_lengthen(plan->seat, arrays, run->launch_seconds + run->barrier_seconds,
                                &calls[i], err);
    return outcome;
}

static struct row begin_row(const struct plan *plan, const struct arrays *arrays, struct call call)
{
    struct row row = collect_begin_row(plan->seat);
    row.bytes = (double)arrays_bytes(arrays) * kernel_info(call.kernel).arrays_counted;
    row.peak_bytes_per_second = plan->seat->info.peak_bytes_per_second;
    TEXT_SET(row.variant, "%s%s", variant_name(plan->seat, call.variant),
             plan->options->memory == MEMORY_MANAGED ? "+managed" : "");
    return row;
}

static status measure_calls(const struct plan *plan, const struct arrays *arrays,
                            const struct call *calls, size_t count, bool largest, struct run *run,
                            struct error *err)
{
    struct measurement measurements[KERNEL_COUNT];
    struct row rows[KERNEL_COUNT];
    for (size_t i = 0; i < count; i++)
        rows[i] = begin_row(plan, arrays, calls[i]);

    const bool tight = plan->options->mccalpin_tolerance && plan->options->single_precision;
    struct turn turn = {.seat = plan->seat,
                        .arrays = arrays,
                        .count = plan->options->order == ORDER_ISOLATED ? 1 : count,
                        .max_roundings = tight ? ROUNDINGS_UNDER_A_MILLIONTH : USUAL_ROUNDINGS};
    struct schedule schedule = plan->schedule;
    schedule.min_seconds *= (double)turn.count / (double)count;
    for (size_t i = 0; i < count; i += turn.count) {
        turn.calls = &calls[i];
        const status outcome = turn_measure(turn, schedule, &measurements[i], &rows[i], err);
        if (outcome)
            return outcome;
    }

    /* A sweep's smaller sizes are meant to be in the cache. */
    if (largest)
        note_caveats(plan->seat, arrays, run, measurements, rows, count);
    struct case_info info = {
        .benchmark = "stream", .elements = arrays->count, .element_bytes = arrays->element_bytes};
    TEXT_SET(info.level, "%s", plan->sweeping ? arrays_level(plan->seat, arrays).text : "");
    for (size_t i = 0; i < count; i++) {
        TEXT_SET(info.name, "%s", kernel_info(calls[i].kernel).name);
        collect_result(info, rows[i], &measurements[i], run);
    }
    return STATUS_OK;
}

static status measure_size(const struct plan *plan, struct arrays arrays, bool largest,
                           struct run *run, struct error *err)
{
    const struct seat *seat = plan->seat;
    const struct kernel_list list = kernel_list(plan->options->kernels);
    struct call calls[KERNEL_COUNT];
    for (size_t i = 0; i < list.count; i++)
        calls[i] = (struct call){.kernel = list.kernels[i], .batch = 1};

    struct candidates candidates[KERNEL_COUNT];
    status outcome = job_agree(variants_find(seat, &plan->options->variants, plan->options->kernels,
                                             arrays_fit_cache(seat, &arrays), candidates, err),
                               err);
    if (!outcome)
        outcome =
            tune_calls(seat, plan->options->memory, arrays, candidates, calls, list.count, err);
    if (!outcome)
        outcome = arrays_allocate(seat, plan->options->memory, &arrays, err);
    if (!outcome)
        outcome = choose_batches(plan, &arrays, calls, list.count, run, err);
    if (!outcome)
        outcome = measure_calls(plan, &arrays, calls, list.count, largest, run, err);
    arrays_release(seat, plan->options->memory, &arrays);
    return outcome;
}

static status measure_sweep(struct plan plan, struct sweep sweep, struct arrays arrays,
                            struct run *run, struct error *err)
{
    int sizes = 1;
    while (sweep.from << sizes <= sweep.to)
        sizes++;
    const uint64_t element_bytes = (uint64_t)arrays.element_bytes;
    if (sweep.from < element_bytes)
        return fail(err, STATUS_USAGE, "--sweep starts under one element of %d bytes",
                    arrays.element_bytes);
    const struct size largest = {SIZE_BYTES, (double)sweep.to};
    status outcome = arrays_choose_count(plan.seat, largest, "--sweep", &arrays, err);
    plan.schedule.min_seconds /= sizes;
    for (int i = 0; i < sizes && !outcome && (i == 0 || !runner_interrupted()); i++) {
        arrays.count = (sweep.from << i) / element_bytes;
        outcome = measure_size(&plan, arrays, i + 1 == sizes, run, err);
    }
    return outcome;
}

static status check_memory_kind(const struct seat *seat, enum memory_kind kind, struct error *err)
{
    if (kind == MEMORY_MANAGED && !(seat->backend->capabilities & CAPABILITY_MANAGED_MEMORY))
        return fail(err, STATUS_USAGE, "--memory managed: the %s back end has no managed memory",
                    seat->info.backend);
    return STATUS_OK;
}

status stream_measure(const struct stream_options *options, const struct seat *seat,
                      struct schedule schedule, struct sweep sweep, struct run *run,
                      struct error *err)
{
    if (!schedule.iterations && !schedule.min_seconds)
        schedule.iterations = DEFAULT_ITERATIONS;
    const struct plan plan = {
        .options = options, .seat = seat, .schedule = schedule, .sweeping = sweep.from > 0};
    struct arrays arrays = {.element_bytes =
                                options->single_precision ? sizeof(float) : sizeof(double)};

    status outcome = job_agree(check_memory_kind(seat, options->memory, err), err);
    if (!outcome && !plan.sweeping)
        outcome = arrays_choose_count(seat, options->size, "--arraysize", &arrays, err);
    if (!outcome)
        outcome = plan.sweeping ? measure_sweep(plan, sweep, arrays, run, err)
                                : measure_size(&plan, arrays, true, run, err);
    return outcome;
}
