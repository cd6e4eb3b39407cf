#include "saved/fields.h"

#include <limits.h>

/* These bounds are beyond any measurement or --peak, but keep every derived rate finite. */
#define SECONDS .minimum = 1e-18, .maximum = 1e12, .optional = true
#define BYTES .minimum = 1e-3, .maximum = 1e40, .optional = true
#define ANY_INT .maximum = INT_MAX
#define ANY_COUNT .maximum = 0x1p53
#define RUNTIME SECONDS, .outputs = IN_CSV | IN_ROW, .csv_digits = 7
/* Added after release 1.0. */
#define LATER .optional = true, .sparse = true
#define LATER_DETAIL .optional = true, .outputs = IN_CASE_DETAILS
/* Added in release 1.2. */
#define NEW LATER, .is_new = true
#define NEW_DERIVED .sparse = true, .is_new = true, .is_derived = true, .outputs = IN_ROW_ONLY
#define A_RANK ANY_INT, .optional = true, .absent = NO_RANK

#define MEMBER(type, member) offsetof(type, member), sizeof(((type *)0)->member)
#define RUN(member) MEMBER(struct run, member)
#define RANK(member) MEMBER(struct rank_info, member)
#define HEALTH(member) MEMBER(struct health, member)
#define CASE(member) MEMBER(struct case_info, member)
#define FLAT(member) MEMBER(struct flat_row, member)
#define FAULT(member) MEMBER(struct fault, member)
#define STAGE(member) MEMBER(struct stage_record, member)
#define EVENT(member) MEMBER(struct event, member)
#define FACT(member) MEMBER(struct fact, member)
#define LIMIT(member) MEMBER(struct limit, member)
#define PART(member) MEMBER(struct part, member)
#define ATTEMPT(member) MEMBER(struct attempt, member)
#define POINT(member) MEMBER(struct trace_point, member)

/* In the order of their enums. */
static const char *const outcomes[] = {"ok", "incomplete", "refused", "invalid", "slow", NULL};
static const char *const subjects[] = {"device", "device-pair", "numa-pair", "rank-pair",
                                       "job",    "port",        NULL};
static const char *const fault_units[] = {"", "bytes/s", "seconds", "flop/s", NULL};
static const char *const metrics[] = {"rate", "time", "flops", NULL};
static const char *const aggregations[] = {"sum", "slowest", "once", NULL};

static const char *const event_kinds[] = {"hang", "crash", "stop", "absence", NULL};
static const char *const event_places[] = {"device", "pair", "host", "link", "job", NULL};
static const char *const units[] = {"MB", "MiB", "GB", "GiB", "TB", "TiB", NULL};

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
    {"first_rank", FIELD_INT, RUN(first_rank), .maximum = 1e9, LATER},
    {"level", FIELD_TEXT, RUN(level), LATER},
    {"unfinished", FIELD_FLAG, RUN(unfinished), NEW},
    {"headline", FIELD_TEXT, RUN(headline.message), NEW},
    {0},
};

const struct field plan_fields[] = {
    {"command", FIELD_TEXT, RUN(command)},
    {"size_bytes", FIELD_COUNT, RUN(plan.bytes), ANY_COUNT, .optional = true},
    {"num_times", FIELD_COUNT, RUN(plan.iterations), ANY_COUNT, .optional = true},
    {"min_seconds", FIELD_REAL, RUN(plan.min_seconds), SECONDS},
    {"timeout_seconds", FIELD_REAL, RUN(plan.timeout_seconds), SECONDS},
    {"names_devices", FIELD_FLAG, RUN(plan.names_devices)},
    {0},
};

const struct field policy_fields[] = {
    {"built_in", FIELD_FLAG, RUN(policy.built_in)},
    {"unit", FIELD_CHOICE, RUN(policy.unit), .choices = units},
    {"baseline", FIELD_TEXT, RUN(baseline), LATER},
    {"baseline_refusal", FIELD_TEXT, RUN(baseline_refusal), LATER},
    {0},
};

const struct field limit_fields[] = {
    {"option", FIELD_CHOICE, LIMIT(kind), .choices = limit_names},
    {"cases", FIELD_TEXT, LIMIT(cases), LATER},
    {"value", FIELD_REAL, LIMIT(value), .maximum = 1e40},
    {"source", FIELD_TEXT, LIMIT(source), LATER},
    {"rule", FIELD_INT, LIMIT(rule), ANY_INT, LATER},
    {"host", FIELD_TEXT, LIMIT(hosts), LATER},
    {"model", FIELD_TEXT, LIMIT(model), LATER},
    {"origin", FIELD_INT, LIMIT(origin), ANY_INT, LATER},
    {0},
};

const struct field event_fields[] = {
    {"kind", FIELD_CHOICE, EVENT(kind), .choices = event_kinds},
    {"place", FIELD_CHOICE, EVENT(place), .choices = event_places},
    {"part", FIELD_INT, EVENT(part), A_RANK, .is_derived = true},
    {"other_part", FIELD_INT, EVENT(other_part), A_RANK, .sparse = true, .is_derived = true},
    {"stage", FIELD_TEXT, EVENT(step.stage), LATER},
    {"step", FIELD_TEXT, EVENT(step.name), LATER},
    {"text", FIELD_TEXT, EVENT(text)},
    {"rank", FIELD_INT, EVENT(rank), A_RANK},
    {"other_rank", FIELD_INT, EVENT(other_rank), A_RANK, .sparse = true},
    {"uuid", FIELD_TEXT, EVENT(uuid), LATER},
    {"other_uuid", FIELD_TEXT, EVENT(other_uuid), LATER},
    {"pci_address", FIELD_TEXT, EVENT(pci_address), LATER},
    {"serial", FIELD_TEXT, EVENT(serial), LATER},
    {"count", FIELD_INT, EVENT(count), ANY_INT, LATER},
    {"ends_device", FIELD_FLAG, EVENT(ends_device), LATER},
    {0},
};

const struct field fact_fields[] = {
    {"node", FIELD_INT, FACT(node), ANY_INT},
    {"owner", FIELD_CHOICE, FACT(owner), .choices = fact_owner_names},
    {"subject", FIELD_INTERNED, FACT(subject), LATER},
    {"name", FIELD_INTERNED, FACT(name)},
    {"value", FIELD_REAL, FACT(value), .maximum = 1e30, .optional = true, .absent = NOT_READ},
    {"gain", FIELD_REAL, FACT(gain), .maximum = 1e40, LATER},
    {"text", FIELD_INTERNED, FACT(text), LATER},
    {"part", FIELD_INT, FACT(part), .is_derived = true},
    {0},
};

/* A reader derives the parts from the other records. */
const struct field part_fields[] = {
    {"kind", FIELD_CHOICE, PART(kind), .choices = part_kind_names},
    {"name", FIELD_INTERNED, PART(name)},
    {"uuid", FIELD_INTERNED, PART(uuid), .sparse = true},
    {"result", FIELD_CHOICE, PART(result), .choices = part_result_names},
    {"percent_tested", FIELD_REAL, PART(percent_tested), .sparse = true},
    {0},
};

#define WORD(member) MEMBER(struct flat_word, member)

const struct field word_fields[] = {
    {"offset", FIELD_COUNT, WORD(offset), ANY_COUNT},
    {"expected", FIELD_TEXT, WORD(expected)},
    {"read", FIELD_TEXT, WORD(read)},
    {"read_again", FIELD_TEXT, WORD(read_again)},
    {"wrong_bits", FIELD_TEXT, WORD(wrong_bits), .is_derived = true},
    {0},
};

struct flat_word flatten_word(const struct wrong_word *word)
{
    struct flat_word flat = {word->offset};
    TEXT_SET(flat.expected, WORD_FORMAT, word->expected);
    TEXT_SET(flat.read, WORD_FORMAT, word->read);
    TEXT_SET(flat.read_again, WORD_FORMAT, word->read_again);
    TEXT_SET(flat.wrong_bits, WORD_FORMAT, wrong_bits_of(word));
    return flat;
}

const struct field attempt_fields[] = {
    {"min_runtime", FIELD_REAL, ATTEMPT(best_seconds), SECONDS},
    {"median_runtime", FIELD_REAL, ATTEMPT(median_seconds), SECONDS},
    {"alone", FIELD_FLAG, ATTEMPT(alone), LATER},
    {0},
};

const struct field stage_fields[] = {
    {"name", FIELD_TEXT, STAGE(name)},
    {"state", FIELD_CHOICE, STAGE(state), .choices = stage_state_names},
    {"seconds", FIELD_REAL, STAGE(seconds), SECONDS},
    {"reason", FIELD_TEXT, STAGE(reason), .optional = true, .null_if_empty = true},
    {"options", FIELD_TEXT, STAGE(options), NEW},
    {"named", FIELD_FLAG, STAGE(is_named), NEW},
    {"due", FIELD_FLAG, STAGE(is_due), NEW},
    {"result", FIELD_CHOICE, STAGE(result), .choices = part_result_names, .is_new = true,
     .is_derived = true},
    {0},
};

const struct field rank_fields[] = {
    {"host", FIELD_TEXT, RANK(host)},
    {"node", FIELD_INT, RANK(node), ANY_INT},
    {"cpus", FIELD_TEXT, RANK(cpus)},
    {"numa_nodes", FIELD_TEXT, RANK(numa_nodes)},
    {"cpu_model", FIELD_TEXT, RANK(cpu_model), LATER},
    {"memory_policy", FIELD_TEXT, RANK(memory_policy), LATER},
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
    {"node_devices", FIELD_INT, RANK(node_devices), ANY_INT, LATER},
    {"memory_bytes", FIELD_COUNT, RANK(memory_bytes), ANY_COUNT, LATER},
    {"host_memory_bytes", FIELD_COUNT, RANK(host_memory_bytes), ANY_COUNT, LATER},
    {"serial", FIELD_TEXT, RANK(serial), LATER},
    {"vbios", FIELD_TEXT, RANK(vbios), LATER},
    {"kernel_driver", FIELD_TEXT, RANK(kernel_driver), LATER},
    {"power_limit_watts", FIELD_INT, RANK(power_limit_watts), ANY_INT, LATER},
    {"default_power_limit_watts", FIELD_INT, RANK(default_power_limit_watts), ANY_INT, LATER},
    {"partition", FIELD_FLAG, RANK(partition), LATER},
    {"compute_untried", FIELD_FLAG, RANK(compute_is_untried), NEW},
    {"far_from_device", FIELD_FLAG, RANK(far_from_device), LATER},
    {"state", FIELD_CHOICE, RANK(state), .choices = device_state_names, LATER},
    {"failure", FIELD_TEXT, RANK(failure), LATER},
    {"failed_stage", FIELD_TEXT, RANK(failed_in.stage), NEW},
    {"failed_step", FIELD_TEXT, RANK(failed_in.name), NEW},
    {"interface", FIELD_TEXT, RANK(interface), LATER},
    {"interface_bits_per_sec", FIELD_REAL, RANK(interface_bits_per_second), BYTES, .sparse = true},
    {"interface_errors", FIELD_COUNT, RANK(interface_errors), ANY_COUNT, LATER},
    {"switch_path", FIELD_TEXT, RANK(switch_path), LATER},
    {"slurm_name", FIELD_TEXT, RANK(slurm_name), NEW},
    {"sees_share", FIELD_FLAG, RANK(sees_share), NEW},
    {"measured_at", FIELD_TEXT, RANK(measured_at), NEW},
    {"origin", FIELD_INT, RANK(origin), ANY_INT, NEW},
    {"stages_due", FIELD_INT, RANK(stages_due), ANY_INT, NEW},
    {"pair_device", FIELD_FLAG, RANK(is_pair_device), NEW},
    {"part", FIELD_INT, RANK(part), .is_new = true, .is_derived = true},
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
    {"was_read", FIELD_FLAG, HEALTH(was_read), LATER},
    {"thermal_slowdown", FIELD_FLAG, HEALTH(thermal_slowdown), LATER},
    {"hardware_slowdown", FIELD_FLAG, HEALTH(hardware_slowdown), LATER},
    {"power_brake", FIELD_FLAG, HEALTH(power_brake), LATER},
    {"remap_pending", FIELD_FLAG, HEALTH(remap_pending), LATER},
    {"remap_failed", FIELD_FLAG, HEALTH(remap_failed), LATER},
    {"new_ecc_corrected", FIELD_COUNT, HEALTH(new_ecc_corrected), ANY_COUNT, LATER},
    {"new_pcie_replays", FIELD_COUNT, HEALTH(new_pcie_replays), ANY_COUNT, LATER},
    {"other_processes", FIELD_INT, HEALTH(other_processes), ANY_INT, LATER},
    {"fabric_links_up", FIELD_INT, HEALTH(fabric_links_up), ANY_INT, LATER},
    {"pcie_generation", FIELD_INT, HEALTH(pcie_generation), ANY_INT, LATER},
    {"pcie_width", FIELD_INT, HEALTH(pcie_width), ANY_INT, LATER},
    {"max_pcie_generation", FIELD_INT, HEALTH(max_pcie_generation), ANY_INT, LATER},
    {"max_pcie_width", FIELD_INT, HEALTH(max_pcie_width), ANY_INT, LATER},
    {"peers", FIELD_INT, HEALTH(peers), ANY_INT, LATER},
    {"peers_lacking", FIELD_INT, HEALTH(peers_lacking), ANY_INT, LATER},
    {"linked_peers_lacking", FIELD_INT, HEALTH(linked_peers_lacking), ANY_INT, LATER},
    {"pcie_bytes_per_sec", FIELD_REAL, HEALTH(pcie_bytes_per_second), BYTES, .sparse = true},
    {"not_checked", FIELD_SET, HEALTH(unread), .choices = signal_names, LATER},
    {"lost", FIELD_FLAG, HEALTH(lost), NEW},
    {"highest_memory_celsius", FIELD_INT, HEALTH(highest_memory_celsius), ANY_INT, NEW},
    {"highest_watts", FIELD_INT, HEALTH(highest_watts), ANY_INT, NEW},
    {0},
};

const struct field fault_fields[] = {
    {"severity", FIELD_CHOICE, FAULT(severity), .choices = severity_names},
    {"cause", FIELD_TEXT, FAULT(cause_name)},
    {"stage", FIELD_TEXT, FAULT(step.stage), LATER},
    {"step", FIELD_TEXT, FAULT(step.name), NEW},
    {"summary", FIELD_STRING, FAULT(summary)},
    {"host", FIELD_TEXT, FAULT(host), .optional = true, .null_if_empty = true},
    {"other_host", FIELD_TEXT, FAULT(other_host), .optional = true, .null_if_empty = true},
    {"pci_address", FIELD_TEXT, FAULT(pci_address), .optional = true, .null_if_empty = true},
    {"other_pci_address", FIELD_TEXT, FAULT(other_pci_address), .optional = true,
     .null_if_empty = true},
    {"uuid", FIELD_TEXT, FAULT(uuid), .optional = true, .null_if_empty = true},
    {"serial", FIELD_TEXT, FAULT(serial), .optional = true, .null_if_empty = true},
    {"interface", FIELD_TEXT, FAULT(interface), .optional = true, .null_if_empty = true},
    {"switch", FIELD_TEXT, FAULT(switch_name), .optional = true, .null_if_empty = true},
    {"other_switch", FIELD_TEXT, FAULT(other_switch), .optional = true, .null_if_empty = true},
    {"case", FIELD_TEXT, FAULT(case_name), .optional = true, .null_if_empty = true},
    {"measured", FIELD_REAL, FAULT(measured), .maximum = 1e60, .optional = true},
    {"required", FIELD_REAL, FAULT(required), .maximum = 1e60, .optional = true},
    {"unit", FIELD_CHOICE, FAULT(unit), .choices = fault_units, .optional = true,
     .null_if_empty = true},
    {"since_seconds", FIELD_REAL, FAULT(since_seconds), .maximum = 1e12, .optional = true,
     .absent = -1},
    {"expected_count", FIELD_INT, FAULT(expected_count), ANY_INT, NEW},
    {"fact", FIELD_TEXT, FAULT(fact), NEW},
    {"least_value", FIELD_REAL, FAULT(least_value), .maximum = 1e30, NEW},
    {"given", FIELD_FLAG, FAULT(is_given), NEW},
    {"action", FIELD_STRING, FAULT(action)},
    {0},
};

const struct field matrix_fields[] = {
    {"name", FIELD_TEXT, CASE(matrix)},
    {"source", FIELD_INT, CASE(source), .maximum = 1023},
    {"destination", FIELD_INT, CASE(destination), .maximum = 1023},
    {0},
};

/* Scripts count the CSV's columns, so new ones go after the last. */
const struct field result_fields[] = {
    {"function", FIELD_TEXT, FLAT(info.name), .outputs = IN_CSV | IN_CASE},
    {"num_times", FIELD_COUNT, FLAT(info.iterations), ANY_COUNT,
     .outputs = IN_CSV | IN_CASE_DETAILS, .csv_digits = 1},
    {"n_elements", FIELD_COUNT, FLAT(info.elements), ANY_COUNT, .outputs = IN_CSV | IN_CASE},
    {"sizeof", FIELD_INT, FLAT(info.element_bytes), .maximum = 1024, .outputs = IN_CSV | IN_CASE},
    {RATE_COLUMN, FIELD_REAL, FLAT(rate_in_unit), .outputs = IN_CSV, .csv_digits = 7},
    {"min_runtime", FIELD_REAL, FLAT(row.seconds.best), RUNTIME},
    {"max_runtime", FIELD_REAL, FLAT(row.seconds.worst), RUNTIME},
    {"avg_runtime", FIELD_REAL, FLAT(row.seconds.mean), RUNTIME},
    {"median_runtime", FIELD_REAL, FLAT(row.seconds.median), RUNTIME},
    {"percent_of_peak", FIELD_REAL, FLAT(percent_of_peak), .outputs = IN_CSV, .csv_digits = 4},
    {"benchmark", FIELD_TEXT, FLAT(info.benchmark), .outputs = IN_CSV | IN_CASE},
    {"scope", FIELD_CHOICE, FLAT(row.scope), .choices = scope_names, .outputs = IN_CSV | IN_ROW},
    {"ranks", FIELD_INT, FLAT(ranks), .outputs = IN_CSV},
    /* In a node's row, the CSV has no rank, and the JSON has the node's lowest. */
    {"rank", FIELD_INT, FLAT(own_rank), A_RANK, .outputs = IN_CSV},
    {"rank", FIELD_INT, FLAT(row.rank), A_RANK, .outputs = IN_ROW},
    {"peer", FIELD_INT, FLAT(row.peer), A_RANK, .outputs = IN_CSV | IN_ROW},
    {"host", FIELD_STRING, FLAT(host), .outputs = IN_CSV | IN_ROW_ONLY, .is_derived = true},
    {"backend", FIELD_STRING, FLAT(backend), .outputs = IN_CSV},
    {"device", FIELD_STRING, FLAT(device), .outputs = IN_CSV},
    {"variant", FIELD_INTERNED, FLAT(row.variant), .outputs = IN_CSV | IN_ROW},
    {"status", FIELD_CHOICE, FLAT(row.status), .choices = row_status_names,
     .outputs = IN_CSV | IN_ROW},
    {"note", FIELD_STRING, FLAT(note), .outputs = IN_CSV},
    {"note", FIELD_INTERNED, FLAT(row.note), .outputs = IN_ROW},
    {"threads", FIELD_INT, FLAT(threads), .optional = true, .outputs = IN_CSV},
    {"threads", FIELD_INT, FLAT(info.threads), ANY_INT, .optional = true, .sparse = true,
     .outputs = IN_CASE},
    {BUS_RATE_COLUMN, FIELD_REAL, FLAT(bus_rate_in_unit), .outputs = IN_CSV, .csv_digits = 7},
    {"time", FIELD_STRING, FLAT(time), .outputs = IN_CSV},
    {"label", FIELD_STRING, FLAT(label), .outputs = IN_CSV},
    {"uuid", FIELD_STRING, FLAT(uuid), .outputs = IN_CSV},
    {"nodes", FIELD_INT, FLAT(nodes), .outputs = IN_CSV},
    {"level", FIELD_STRING, FLAT(level), .outputs = IN_CSV},
    {"part_result", FIELD_STRING, FLAT(part_result), .outputs = IN_CSV},
    {"percent_tested", FIELD_REAL, FLAT(percent_tested), .sparse = true, .is_derived = true,
     .outputs = IN_CSV | IN_ROW, .csv_digits = 4},
    {"max_flops_per_sec", FIELD_REAL, FLAT(flops_per_second), .sparse = true, .is_derived = true,
     .outputs = IN_CSV | IN_ROW_ONLY, .csv_digits = 7},

    {"bytes", FIELD_REAL, FLAT(row.bytes), BYTES, .outputs = IN_ROW},
    {"flops", FIELD_REAL, FLAT(flops), BYTES, .sparse = true, .outputs = IN_ROW},
    {"peak_bytes_per_sec", FIELD_REAL, FLAT(row.peak_bytes_per_second), BYTES, .outputs = IN_ROW},
    {"max_bytes_per_sec", FIELD_REAL, FLAT(bytes_per_second), BYTES, .outputs = IN_ROW_ONLY,
     .is_derived = true},
    {"bus_bytes_per_sec", FIELD_REAL, FLAT(bus_bytes_per_second), BYTES, .sparse = true,
     .outputs = IN_ROW_ONLY, .is_derived = true},
    {"load_bytes_per_sec", FIELD_REAL, FLAT(details.load_bytes_per_second), BYTES, .sparse = true,
     .outputs = IN_ROW},
    {"group_runtime", FIELD_REAL, FLAT(row.group_seconds), SECONDS, .sparse = true,
     .outputs = IN_ROW},
    {"floor_bytes_per_sec", FIELD_REAL, FLAT(row.floor_bytes_per_second), BYTES, .sparse = true,
     .outputs = IN_ROW},
    {"retest_runtime", FIELD_REAL, FLAT(retest.median_seconds), SECONDS, .sparse = true,
     .outputs = IN_ROW},
    {"retested_alone", FIELD_FLAG, FLAT(retest.alone), LATER, .outputs = IN_ROW},
    {"disturbed", FIELD_FLAG, FLAT(row.disturbed), LATER, .outputs = IN_ROW},
    {"lagging", FIELD_FLAG, FLAT(row.lagging), .optional = true, .sparse = true, .outputs = IN_ROW},
    {"best_stretch_runtime", FIELD_REAL, FLAT(details.sustained.best_seconds), SECONDS,
     .sparse = true, .outputs = IN_ROW},
    {"worst_stretch_runtime", FIELD_REAL, FLAT(details.sustained.worst_seconds), SECONDS,
     .sparse = true, .outputs = IN_ROW},
    {"slow_since_seconds", FIELD_REAL, FLAT(details.sustained.slow_since_seconds), SECONDS,
     .sparse = true, .outputs = IN_ROW},
    {"link", FIELD_INTERNED, FLAT(row.link), LATER, .outputs = IN_ROW},
    {"link_failed", FIELD_FLAG, FLAT(row.link_failed), LATER, .outputs = IN_ROW},
    {"part", FIELD_INT, FLAT(row.part), A_RANK, NEW_DERIVED},
    {"other_part", FIELD_INT, FLAT(row.other_part), A_RANK, NEW_DERIVED},
    {"wrong_values", FIELD_COUNT, FLAT(details.wrong_values), ANY_COUNT, NEW,
     .outputs = IN_ROW_ONLY},
    {"tested_bytes", FIELD_COUNT, FLAT(details.tested_bytes), ANY_COUNT, NEW,
     .outputs = IN_ROW_ONLY},
    {"memory_bytes", FIELD_COUNT, FLAT(details.memory_bytes), ANY_COUNT, NEW,
     .outputs = IN_ROW_ONLY},
    {"idle_multiprocessors", FIELD_INT, FLAT(details.idle_multiprocessors), ANY_INT, NEW,
     .outputs = IN_ROW_ONLY},
    {"baseline_min_runtime", FIELD_REAL, FLAT(details.baseline_best_seconds), SECONDS,
     .sparse = true, .outputs = IN_ROW_ONLY},
    {"baseline_runtime", FIELD_REAL, FLAT(details.baseline_seconds), SECONDS, .sparse = true,
     .outputs = IN_ROW_ONLY},
    {"baseline_of_others", FIELD_FLAG, FLAT(row.baseline_is_of_others), NEW,
     .outputs = IN_ROW_ONLY},
    {"shortfall", FIELD_INTERNED, FLAT(shortfall), NEW, .outputs = IN_ROW_ONLY},
    {"batch", FIELD_COUNT, FLAT(info.batch), ANY_COUNT, .outputs = IN_CASE_DETAILS},
    {"latency", FIELD_FLAG, FLAT(latency), .outputs = IN_CASE_DETAILS},
    {"level", FIELD_TEXT, FLAT(info.level), .outputs = IN_CASE_DETAILS},
    {"subject", FIELD_CHOICE, FLAT(info.subject), .choices = subjects, LATER_DETAIL},
    {"metric", FIELD_CHOICE, FLAT(info.metric), .choices = metrics, LATER_DETAIL},
    {"aggregation", FIELD_CHOICE, FLAT(info.aggregation), .choices = aggregations, LATER_DETAIL},
    {"comparison_group", FIELD_TEXT, FLAT(info.comparison_group), LATER_DETAIL},
    {"tests_network", FIELD_FLAG, FLAT(info.tests_network), LATER, .outputs = IN_CASE_DETAILS},
    {"stage", FIELD_TEXT, FLAT(info.stage), LATER, .outputs = IN_CASE_DETAILS},
    {"bus_factor", FIELD_REAL, FLAT(info.bus_factor), .maximum = 1e9, LATER,
     .outputs = IN_CASE_DETAILS},
    {"arrays", FIELD_INT, FLAT(info.arrays), .maximum = 1024, LATER_DETAIL},
    {"source", FIELD_INT, FLAT(info.source), .maximum = 1023, .absent = -1, LATER_DETAIL},
    {"destination", FIELD_INT, FLAT(info.destination), .maximum = 1023, .absent = -1, LATER_DETAIL},
    {0},
};

void flatten_row(const struct run *run, const struct result *result, const struct row *row,
                 struct flat_row *flat)
{
    *flat = (struct flat_row){
        result->info,
        *row,
        *row_details(row),
        .latency = result->info.metric == METRIC_TIME,
        .bytes_per_second = row_rate(row),
        .bus_bytes_per_second = row_rate(row) * result->info.bus_factor,
        .percent_of_peak = row_percent_of_peak(row),
        .retest = row_retest(row) ? *row_retest(row) : (struct attempt){0},
        .shortfall = row->note + strlen(row->note) - row->shortfall_bytes,
        .level = run->level,
        .ranks = run->rank_count,
        .nodes = run->parts.host_count,
        .own_rank = row->scope == SCOPE_RANK ? run->first_rank + row->rank : NO_RANK,
        .host = row->scope == SCOPE_AGGREGATE ? NULL : run->ranks[row->rank].host};
    if (!case_is_local_pair(&result->info))
        flat->info.source = flat->info.destination = -1;
    if (case_is_memtest(&result->info) && row->scope == SCOPE_RANK)
        flat->percent_tested = run->parts.list[row->part].percent_tested;
    if (result->info.metric == METRIC_FLOPS) {
        flat->flops = row->bytes;
        flat->flops_per_second = row_rate(row);
        flat->row.bytes = flat->bytes_per_second = 0;
    }
}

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
        return field->choices[(int)field_number(field, record)];
    if (field->kind == FIELD_SET)
        return intern("%s", format_names(field->choices, *(const unsigned *)member).text);
    return field->kind == FIELD_STRING || field->kind == FIELD_INTERNED ? *(char *const *)member
                                                                        : member;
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
        return field->bytes == 1 ? *(const uint8_t *)member : *(const int *)member;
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
        if (field->bytes == 1)
            *(uint8_t *)member = (uint8_t)value;
        else
            *(int *)member = (int)value;
    }
}

bool field_is_absent(const struct field *field, const void *record)
{
    if (field->kind == FIELD_CHOICE || !field_is_text(field))
        return field_number(field, record) == field->absent;
    return !field_text(field, record) || !*field_text(field, record);
}

bool fields_any_set(const struct field *fields, const void *record)
{
    FOR_EACH_FIELD (field, fields, EVERY_FIELD)
        if (!field_is_absent(field, record))
            return true;
    return false;
}
