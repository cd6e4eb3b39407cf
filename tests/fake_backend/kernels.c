#include "kernels.h"

#include "pattern.h"
#include "settings.h"

#include <stdio.h>
#include <stdlib.h>

enum fault {
    NONE,
    SKIP,
    READ_FIRST,
    READ_MOD_64,
    SKIP_LAST,
    ONE_WRONG,
    LAST_BIT,
    NOT_A_NUMBER,
    INFINITE,
    SUM_ZERO,
    SUM_HUGE,
    SUM_FIRST
};
static const char *const faults[] = {"none",      "skip",      "read-first", "read-mod-64",
                                     "skip-last", "one-wrong", "last-bit",   "nan",
                                     "infinity",  "sum-zero",  "sum-huge",   "sum-first"};

static enum fault fault_of(enum kernel kernel, int serial)
{
    static long launches;
    const char *wanted = getenv("FAKE_FAULT");
    const char *colon = wanted ? strchr(wanted, ':') : NULL;
    if (!colon || strcmp(colon + 1, kernel_table[kernel].name) != 0 || !is_culprit(serial) ||
        ++launches < (long)setting_number("FAKE_FAULT_FROM", 1))
        return NONE;
    for (size_t fault = 0; fault < sizeof faults / sizeof *faults; fault++)
        if (strlen(faults[fault]) == (size_t)(colon - wanted) &&
            strncmp(wanted, faults[fault], strlen(faults[fault])) == 0)
            return (enum fault)fault;
    abort();
}

static double value_at(const struct fake_launch *launch, uint64_t i)
{
    const struct arrays *arrays = &launch->arrays;
    const double s = launch->call.scalar;
#define AT(array) pattern_element(arrays, ARRAY_##array, i)
    switch (launch->call.kernel) {
    case KERNEL_COPY:
    case KERNEL_READ:
        return AT(A);
    case KERNEL_MUL:
        return s * AT(C);
    case KERNEL_ADD:
        return pattern_rounded(AT(A) + AT(B), arrays->element_bytes);
    case KERNEL_TRIAD:
        return AT(B) + s * AT(C);
    case KERNEL_DOT:
        return AT(A) * AT(B);
    case KERNEL_NSTREAM:
        return pattern_rounded(AT(A) + AT(B), arrays->element_bytes) + s * AT(C);
    case KERNEL_WRITE:
        return s * pattern_start(launch->call.seed, i, arrays->element_bytes).of[ARRAY_C];
    }
    abort();
}

static double spoiled(double value, enum fault fault, int element_bytes)
{
    if (fault == LAST_BIT)
        return element_bytes == sizeof(float) ? nextafterf((float)value, 0) : nextafter(value, 0);
    if (fault == NOT_A_NUMBER || fault == INFINITE)
        return fault == INFINITE ? INFINITY : NAN;
    return fault == ONE_WRONG ? 1.25 * value : value;
}

static void compute(const struct fake_launch *launch, enum fault fault, double *sum)
{
    const uint64_t count = launch->arrays.count - (fault == SKIP_LAST);
    double total = 0;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t source = fault == READ_MOD_64 ? i % 64 : i;
        if (fault == READ_FIRST || fault == SUM_FIRST)
            source = 0;
        const double value = spoiled(value_at(launch, source), i == count / 2 ? fault : NONE,
                                     launch->arrays.element_bytes);
        if (kernel_writes(launch->call.kernel) == NO_ARRAY)
            total += value;
        else
            pattern_set_element(&launch->arrays, kernel_writes(launch->call.kernel), i, value);
    }
    if (kernel_writes(launch->call.kernel) == NO_ARRAY)
        *sum = fault == SUM_HUGE ? 1e30 : total * (fault != SUM_ZERO);
}

void run_fake_kernel(const struct fake_launch *launch, int serial, double *sum)
{
    if (launch->arrays.count == 0) {
        *sum = 0;
        return;
    }
    const enum fault fault = fault_of(launch->call.kernel, serial);
    if (fault != SKIP)
        compute(launch, fault, sum);

    static long launches;
    const char *delay = setting_entry("FAKE_DELAYS", serial);
    if (delay && ++launches >= (long)setting_number("FAKE_DELAYS_FROM", 1))
        sleep_for(strtod(delay, NULL));
    if (delay && is_culprit(serial) && launches <= (long)setting_number("FAKE_SLOW_UNTIL", 0))
        sleep_for(strtod(delay, NULL));
    delay = setting_entry("FAKE_VARIANT_DELAYS", launch->call.variant);
    if (delay)
        sleep_for(strtod(delay, NULL));
    const char *log_name = getenv("FAKE_LOG");
    FILE *log = log_name ? fopen(log_name, "a") : NULL;
    if (log) {
        fprintf(log, "%s\n", kernel_table[launch->call.kernel].name);
        fclose(log);
    }
}
