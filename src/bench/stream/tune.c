#include "bench/stream/tune.h"

#include "bench/stream/arrays.h"
#include "comm/comm.h"
#include "comm/job.h"

#include <math.h>
#include <string.h>

enum { MAX_TRIALS = MAX_CANDIDATES * KERNEL_COUNT };

struct rules {
    double array_bytes; /* at most, unless the cache asks for more */
    struct schedule schedule;
    /* Where other work disturbs the trials, one lucky run proves nothing: a variant must then
     * beat the first in its median and its worst run too. */
    bool wary;
};

static const struct rules CPU_RULES = {0x1p28, {.iterations = 4}, true};
static const struct rules GPU_RULES = {0x1p30, {.min_seconds = 0.2}, false};

static bool all_devices_alike(const struct seat *seat)
{
    struct rank_info first = seat->info;
    comm_broadcast(COMM_JOB, &first, sizeof first, 0);
    return !job_any(strcmp(first.device_name, seat->info.device_name) != 0 ||
                    first.threads != seat->info.threads);
}

/* Trials come as [candidate][call], so that each kernel follows the one that it will follow. They
 * get arrays of their own, as a CPU's threads must keep to the pages that they first touched. */
static status run_trials(const struct seat *seat, enum memory_kind kind, struct arrays arrays,
                         const struct rules *rules, const struct call *trials, size_t count,
                         struct timing *timings, struct error *err)
{
    const double bytes = fmax(rules->array_bytes, CACHE_MULTIPLE * (double)seat->cache_bytes);
    arrays.count = (uint64_t)fmin((double)arrays.count, bytes / arrays.element_bytes);
    status outcome = arrays_allocate(seat, kind, &arrays, err);
    if (!outcome)
        outcome =
            job_agree(backend_status(
                          seat->backend->fill(seat->device, &arrays, 0, &(struct moments){0}), err),
                      err);
    if (!outcome)
        outcome = calls_rehearse(seat, &arrays, trials, count, rules->schedule, timings, err);
    arrays_release(seat, kind, &arrays);
    return outcome;
}

static void keep_fastest(bool wary, const struct call *trials, const struct timing *timings,
                         size_t trial_count, struct call *calls, size_t count)
{
    for (size_t call = 0; call < count; call++) {
        const struct timing first = timings[call];
        size_t fastest = call;
        for (size_t i = call + count; i < trial_count; i += count) {
            const bool steady = timings[i].median < first.median && timings[i].worst < first.worst;
            if (timings[i].best < timings[fastest].best && (steady || !wary))
                fastest = i;
        }
        calls[call].variant = trials[fastest].variant;
    }
}

status tune_calls(const struct seat *seat, enum memory_kind kind, struct arrays arrays,
                  const struct candidates candidates[static KERNEL_COUNT], struct call *calls,
                  size_t count, struct error *err)
{
    int most = 1;
    for (size_t i = 0; i < count; i++) {
        calls[i].variant = candidates[calls[i].kernel].indices[0];
        if (candidates[calls[i].kernel].count > most)
            most = candidates[calls[i].kernel].count;
    }
    /* Nearer the cache, the winner would be the variant that leaves most data in it. */
    const size_t rounds = (size_t)job_max(arrays_exceed_cache(seat, &arrays) ? most : 1);
    if (rounds == 1)
        return STATUS_OK;

    struct call trials[MAX_TRIALS] = {0};
    for (size_t i = 0; i < rounds * count; i++) {
        const struct candidates *own = &candidates[calls[i % count].kernel];
        trials[i] = calls[i % count];
        trials[i].variant = own->indices[i / count % (size_t)own->count];
    }
    const struct rules *rules = job_any(seat->info.threads > 0) ? &CPU_RULES : &GPU_RULES;
    struct timing timings[MAX_TRIALS];
    const status outcome =
        run_trials(seat, kind, arrays, rules, trials, rounds * count, timings, err);
    if (outcome)
        return outcome;
    /* Like devices are compared with each other, so they make one choice. */
    if (all_devices_alike(seat))
        comm_sum(COMM_JOB, (double *)timings, rounds * count * sizeof *timings / sizeof(double));
    keep_fastest(rules->wary, trials, timings, rounds * count, calls, count);
    return STATUS_OK;
}
