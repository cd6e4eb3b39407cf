#include "result/trace.h"

#include "result/extremes.h"

/* `point` stands for `span` samples so far. */
static void extend(struct trace_point *point, size_t span, struct trace_point next)
{
    point->elapsed_seconds = next.elapsed_seconds;
    point->seconds += (next.seconds - point->seconds) / (double)(span + 1);
    keep_lowest(&point->lowest_clock_mhz, next.lowest_clock_mhz);
    keep_highest(&point->highest_celsius, next.highest_celsius);
}

struct trace_point trace_join(const struct trace_point *points, size_t count)
{
    struct trace_point joined = points[0];
    for (size_t i = 1; i < count; i++)
        extend(&joined, i, points[i]);
    return joined;
}

void trace_add(struct trace *trace, struct trace_point sample)
{
    if (trace->count > 0 && trace->last_span < (size_t)1 << trace->halvings) {
        extend(&trace->points[trace->count - 1], trace->last_span++, sample);
        return;
    }
    if (trace->count == TRACE_CAPACITY) {
        trace->count /= 2;
        trace->halvings++;
        for (size_t i = 0; i < trace->count; i++)
            trace->points[i] = trace_join(&trace->points[2 * i], 2);
    }
    trace->points[trace->count++] = sample;
    trace->last_span = 1;
}
