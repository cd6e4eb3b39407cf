#include "bench/stream/caveats.h"

#include "bench/stream/arrays.h"
#include "comm/job.h"

#include <math.h>

static const double NOTABLE_OVERHEAD = 0.05;

void note_caveats(const struct seat *seat, const struct arrays *arrays, const struct run *run,
                  const struct measurement *measurements, struct row *rows, size_t count)
{
    const double cache_bytes = (double)seat->cache_bytes;
    const bool cached = !arrays_exceed_cache(seat, arrays);
    bool any_too_short = false;
    bool any_over_peak = false;
    for (size_t i = 0; i < count; i++) {
        struct row *row = &rows[i];
        const double seconds = measurements[i].own.best;
        const double peak = row->peak_bytes_per_second;
        const double span = seconds * (double)measurements[i].batch;
        const bool costly_launch = run->launch_seconds > NOTABLE_OVERHEAD * span;
        const bool costly_barrier = run->barrier_seconds > NOTABLE_OVERHEAD * span;
        const bool over_peak = peak > 0 && row->bytes > peak * seconds;
        if (row->status == ROW_INVALID)
            continue;
        if (cached)
            ROW_NOTE(row, "arrays under %d times the cache", CACHE_MULTIPLE);
        if (costly_launch)
            ROW_NOTE(row, "launch over 5%% of the kernel");
        if (costly_barrier)
            ROW_NOTE(row, "barrier over 5%% of the kernel");
        if (over_peak)
            ROW_NOTE(row, "above the device's peak");
        any_too_short |= costly_launch || costly_barrier;
        any_over_peak |= over_peak;
    }

    job_warn(cached,
             "an array of %s is under %d times the %s cache, so the rates are partly the cache's. "
             "Use --arraysize %.0fMiB or more",
             format_bytes((double)arrays_bytes(arrays)).text, CACHE_MULTIPLE,
             format_bytes(cache_bytes).text, ceil(CACHE_MULTIPLE * cache_bytes / 0x1p20));
    job_warn(any_too_short, "a launch or barrier takes more than 5%% of a kernel's time, which "
                            "lowers the rates. Use a larger --arraysize");
    job_warn(any_over_peak, "a rate is above the device's peak, so it is not the memory's. Use a "
                            "larger --arraysize");
}
