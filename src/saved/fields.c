#include "saved/fields.h"

#include "result/record.h"

#include <limits.h>

/* Beyond any measurement or --peak, yet every rate that follows from them is finite. */
#define SECONDS .minimum = 1e-18, .maximum = 1e12, .optional = true
#define BYTES .minimum = 1e-3, .maximum = 1e40, .optional = true
#define ANY_INT .maximum = INT_MAX
#define ANY_COUNT .maximum = 0x1p53
#define A_RANK ANY_INT, .optional = true, .absent = NO_RANK

#define MEMBER(type, member) offsetof(type, member), sizeof(((type *)0)->member)
#define RUN(member) MEMBER(struct run, member)
#define RANK(member) MEMBER(struct rank_info, member)
#define HEALTH(member) MEMBER(struct health, member)
#define CASE(member) MEMBER(struct case_info, member)
#define ROW(member) MEMBER(struct row, member)
#define POINT(member) MEMBER(struct trace_point, member)

/* In the order of the enum. */
static const char *const outcomes[] = {"ok", "incomplete", "refused", "invalid", "slow", NULL};

const struct field run_fields[] = {
    {"outcome", FIELD_CHOICE, RUN(outcome), .choices = outcomes},
    {"verdict", FIELD_TEXT, RUN(verdict.message)},
    {"cut_short", FIELD_FLAG, RUN(cut_short)},
    {"label", FIELD_STRING, RUN(label), .optional = true},
    {"command_line", FIELD_STRING, RUN(command_line), .optional = true},
    {"time", FIELD_TIME, RUN(time)},
    {"version", FIELD_TEXT, RUN(version)},
    {"commit", FIELD_TEXT, RUN(commit)},
    {"compiler", FIELD_TEXT, RUN(compiler)},
    {"mpi_library", FIELD_TEXT, RUN(mpi_library)},
    {"barrier_seconds", FIELD_REAL, RUN(barrier_seconds), SECONDS},
    {"launch_seconds", FIELD_REAL, RUN(launch_seconds), SECONDS},
    {0},
};

const struct field rank_fields[] = {
    {"host", FIELD_TEXT, RANK(host)},
    {"node", FIELD_INT, RANK(node), ANY_INT},
    {"cpus", FIELD_TEXT, RANK(cpus)},
    {"numa_nodes", FIELD_TEXT, RANK(numa_nodes)},
    {"threads", FIELD_INT, RANK(threads), ANY_INT},
    {"backend", FIELD_TEXT, RANK(backend)},
    {"device_index", FIELD_INT, RANK(device_index), ANY_INT},
    {"device_name", FIELD_TEXT, RANK(device_name)},
    {"pci_address", FIELD_TEXT, RANK(pci_address)},
    {"uuid", FIELD_TEXT, RANK(uuid)},
    {"driver_version", FIELD_TEXT, RANK(driver_version)},
    {"runtime_version", FIELD_TEXT, RANK(runtime_version)},
    {"peak_bytes_per_sec", FIELD_REAL, RANK(peak_bytes_per_second), BYTES},
    {"device_ranks", FIELD_INT, RANK(device_ranks), .minimum = 1, ANY_INT},
    {0},
};

const struct field health_fields[] = {
    {"lowest_clock_mhz", FIELD_INT, HEALTH(lowest_clock_mhz), ANY_INT, .optional = true},
    {"highest_clock_mhz", FIELD_INT, HEALTH(highest_clock_mhz), ANY_INT, .optional = true},
    {"lowest_memory_clock_mhz", FIELD_INT, HEALTH(lowest_memory_clock_mhz), ANY_INT,
     .optional = true},
    {"highest_celsius", FIELD_INT, HEALTH(highest_celsius), ANY_INT, .optional = true},
    {"throttle_reasons", FIELD_TEXT, HEALTH(throttle_reasons)},
    {"ecc_enabled", FIELD_FLAG, HEALTH(ecc_enabled)},
    {"ecc_corrected", FIELD_COUNT, HEALTH(ecc_corrected), ANY_COUNT},
    {"ecc_uncorrected", FIELD_COUNT, HEALTH(ecc_uncorrected), ANY_COUNT},
    {0},
};

const struct field case_fields[] = {
    {"benchmark", FIELD_TEXT, CASE(benchmark)},
    {"function", FIELD_TEXT, CASE(name)},
    {"n_elements", FIELD_COUNT, CASE(elements), ANY_COUNT},
    {"sizeof", FIELD_INT, CASE(element_bytes), .maximum = 1024},
    {0},
};

const struct field case_detail_fields[] = {
    {"num_times", FIELD_COUNT, CASE(iterations), ANY_COUNT},
    {"batch", FIELD_COUNT, CASE(batch), ANY_COUNT},
    {"latency", FIELD_FLAG, CASE(latency)},
    {"level", FIELD_TEXT, CASE(level)},
    {0},
};

const struct field matrix_fields[] = {
    {"name", FIELD_TEXT, CASE(matrix)},
    {"source", FIELD_INT, CASE(source), .maximum = 1023},
    {"destination", FIELD_INT, CASE(destination), .maximum = 1023},
    {0},
};

const struct field row_fields[] = {
    {"scope", FIELD_CHOICE, ROW(scope), .choices = scope_names},
    {"rank", FIELD_INT, ROW(rank), A_RANK},
    {"peer", FIELD_INT, ROW(peer), A_RANK},
    {"status", FIELD_CHOICE, ROW(status), .choices = row_status_names},
    {"note", FIELD_TEXT, ROW(note)},
    {"variant", FIELD_TEXT, ROW(variant)},
    {"bytes", FIELD_REAL, ROW(bytes), BYTES},
    {"min_runtime", FIELD_REAL, ROW(seconds.best), SECONDS},
    {"median_runtime", FIELD_REAL, ROW(seconds.median), SECONDS},
    {"avg_runtime", FIELD_REAL, ROW(seconds.mean), SECONDS},
    {"max_runtime", FIELD_REAL, ROW(seconds.worst), SECONDS},
    {"peak_bytes_per_sec", FIELD_REAL, ROW(peak_bytes_per_second), BYTES},
    {0},
};

const struct field trace_fields[] = {
    {"elapsed_seconds", FIELD_REAL, POINT(elapsed_seconds), SECONDS},
    {"avg_runtime", FIELD_REAL, POINT(seconds), SECONDS},
    {"lowest_clock_mhz", FIELD_INT, POINT(lowest_clock_mhz), ANY_INT, .optional = true},
    {"highest_celsius", FIELD_INT, POINT(highest_celsius), ANY_INT, .optional = true},
    {0},
};

const char *field_text(const struct field *field, const void *record)
{
    const void *member = (const char *)record + field->offset;
    if (field->kind == FIELD_CHOICE)
        return field->choices[*(const int *)member];
    return field->kind == FIELD_STRING ? *(char *const *)member : member;
}

double field_number(const struct field *field, const void *record)
{
    const void *member = (const char *)record + field->offset;
    switch (field->kind) {
    case FIELD_FLAG:
        return *(const bool *)member;
    case FIELD_COUNT:
        return (double)*(const uint64_t *)member;
    case FIELD_REAL:
        return *(const double *)member;
    default:
        return *(const int *)member;
    }
}

void field_set_number(const struct field *field, void *record, double value)
{
    void *member = (char *)record + field->offset;
    switch (field->kind) {
    case FIELD_FLAG:
        *(bool *)member = value != 0;
        break;
    case FIELD_COUNT:
        *(uint64_t *)member = (uint64_t)value;
        break;
    case FIELD_REAL:
        *(double *)member = value;
        break;
    default:
        *(int *)member = (int)value;
    }
}

bool fields_any_set(const struct field *fields, const void *record)
{
    for (const struct field *field = fields; field->name; field++)
        if (field->kind == FIELD_TEXT ? *field_text(field, record) : field_number(field, record))
            return true;
    return false;
}
