/* The extremes of a device's readings, in which 0 stands for none. */
#pragma once

static inline void keep_lowest(int *lowest, int value)
{
    if (value > 0 && (*lowest == 0 || value < *lowest))
        *lowest = value;
}

static inline void keep_highest(int *highest, int value)
{
    if (value > *highest)
        *highest = value;
}
