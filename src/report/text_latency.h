/* The unit of a latency in the text report. */
#pragma once

#include "result/record.h"

/* A load from a level of the memory system takes nanoseconds. Messages and copies take
 * microseconds. */
static inline bool is_in_nanoseconds(const struct case_info *info)
{
    return info->metric == METRIC_TIME && info->level[0];
}

/* The bare number. */
static inline struct phrase format_latency(const struct case_info *info, double seconds)
{
    return is_in_nanoseconds(info) ? format_decimal(1e9 * seconds, 1, 3)
                                   : format_decimal(1e6 * seconds, 2, 3);
}

static inline struct phrase describe_latency(const struct case_info *info, double seconds)
{
    return phrase("%s %s", format_latency(info, seconds).text,
                  is_in_nanoseconds(info) ? "ns" : "us");
}
