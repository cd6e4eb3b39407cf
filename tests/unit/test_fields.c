/* A member that no table names would be lost when a run is saved. */
#include "testing.h"

#include "result/record.h"
#include "saved/fields.h"

struct coverage {
    bool named[4096];
};

static void cover(struct coverage *coverage, size_t offset, size_t bytes)
{
    assert_true(offset + bytes <= COUNT_OF(coverage->named));
    for (size_t i = offset; i < offset + bytes; i++) {
        assert_false(coverage->named[i]);
        coverage->named[i] = true;
    }
}

static void cover_fields(struct coverage *coverage, const struct field *fields)
{
    for (const struct field *field = fields; field->name; field++)
        cover(coverage, field->offset, field->bytes);
}

#define COVER_MEMBER(coverage, type, member) \
    cover(coverage, offsetof(type, member), sizeof(((type *)0)->member))

/* Padding is shorter than a double, and ends where a member can start. */
static void assert_only_padding_is_left(const struct coverage *coverage, size_t bytes)
{
    size_t gap = 0;
    for (size_t i = 0; i <= bytes; i++) {
        if (i < bytes && !coverage->named[i]) {
            gap++;
            continue;
        }
        if (gap >= (i % sizeof(double) ? sizeof(int) : sizeof(double)))
            fail_msg("no field names the %zu bytes before offset %zu", gap, i);
        gap = 0;
    }
}

static void assert_whole(const struct field *fields, size_t bytes)
{
    struct coverage coverage = {0};
    cover_fields(&coverage, fields);
    assert_only_padding_is_left(&coverage, bytes);
}

static void test_health_and_traces(void **state)
{
    assert_whole(health_fields, sizeof(struct health));
    assert_whole(event_fields, sizeof(struct event));
    assert_whole(attempt_fields, sizeof(struct attempt));
    assert_whole(trace_fields, sizeof(struct trace_point));
}

static void test_faults(void **state)
{
    struct coverage coverage = {0};
    cover_fields(&coverage, fault_fields);
    COVER_MEMBER(&coverage, struct fault, evidence);
    COVER_MEMBER(&coverage, struct fault, cause); /* by its name */
    COVER_MEMBER(&coverage, struct fault, is_past);
    COVER_MEMBER(&coverage, struct fault, subject);
    cover(&coverage, offsetof(struct fault, ranks), sizeof(void *) + sizeof(size_t));
    assert_only_padding_is_left(&coverage, sizeof(struct fault));
}

static void test_ranks(void **state)
{
    struct coverage coverage = {0};
    cover_fields(&coverage, rank_fields);
    COVER_MEMBER(&coverage, struct rank_info, health);
    assert_only_padding_is_left(&coverage, sizeof(struct rank_info));
}

static void test_cases_and_rows(void **state)
{
    struct coverage coverage = {0};
    FOR_EACH_FIELD (field, result_fields, IN_CASE | IN_CASE_DETAILS | IN_ROW | IN_ROW_ONLY)
        cover(&coverage, field->offset, field->bytes);
    COVER_MEMBER(&coverage, struct flat_row, info.matrix);         /* in matrix_fields */
    COVER_MEMBER(&coverage, struct flat_row, row.shortfall_bytes); /* as the text itself */
    cover(&coverage, offsetof(struct flat_row, details.attempts), sizeof(void *) + sizeof(int));
    cover(&coverage, offsetof(struct flat_row, details.wrong_words), sizeof(void *));
    cover(&coverage, offsetof(struct flat_row, row.details), sizeof(void *));
    assert_only_padding_is_left(&coverage, offsetof(struct flat_row, latency));
}

static void test_runs(void **state)
{
    struct coverage coverage = {0};
    cover_fields(&coverage, run_fields);
    cover(&coverage, offsetof(struct run, ranks), sizeof(void *));
    cover(&coverage, offsetof(struct run, results), sizeof(void *));
    COVER_MEMBER(&coverage, struct run, rank_count);
    COVER_MEMBER(&coverage, struct run, result_count);
    COVER_MEMBER(&coverage, struct run, remarks);
    COVER_MEMBER(&coverage, struct run, findings);
    COVER_MEMBER(&coverage, struct run, unchecked);
    cover_fields(&coverage, plan_fields);
    cover_fields(&coverage, policy_fields);
    COVER_MEMBER(&coverage, struct run, has_policy);
    COVER_MEMBER(&coverage, struct run, parts);
    COVER_MEMBER(&coverage, struct run, facts);
    cover(&coverage, offsetof(struct run, outline), sizeof(void *));
    COVER_MEMBER(&coverage, struct run, policy.site_file);
    const size_t lists[] = {offsetof(struct run, policy.limits), offsetof(struct run, stages),
                            offsetof(struct run, events), offsetof(struct run, explanations)};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        cover(&coverage, lists[i], sizeof(void *) + sizeof(size_t));
    cover(&coverage, offsetof(struct run, faults), sizeof(void *) + sizeof(size_t));
    cover(&coverage, offsetof(struct run, pair_devices), sizeof(void *) + sizeof(size_t));
    assert_only_padding_is_left(&coverage, sizeof(struct run));

    coverage = (struct coverage){0};
    cover_fields(&coverage, stage_fields);
    assert_only_padding_is_left(&coverage, sizeof(struct stage_record));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_health_and_traces),
        cmocka_unit_test(test_faults),
        cmocka_unit_test(test_ranks),
        cmocka_unit_test(test_cases_and_rows),
        cmocka_unit_test(test_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
