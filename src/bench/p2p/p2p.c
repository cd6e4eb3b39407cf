#include "bench/p2p/p2p.h"

#include "bench/collect.h"
#include "bench/p2p/links.h"
#include "bench/p2p/summary.h"
#include "bench/p2p/trials.h"
#include "comm/comm.h"

#include <stdlib.h>
#include <sys/param.h>

enum { LATENCY_BYTES = 8, DEFAULT_LANE_RATIO = 4 };

/* One test at one size, through all the rounds. */
struct survey {
    const struct p2p_options *options;
    const struct exchange *exchange;
    struct meeting meeting;
    uint64_t fragment_bytes[PATH_COUNT]; /* 0 until it is known */
    struct links links[CASE_COUNT];
};

static bool has(unsigned set, int member)
{
    return set >> member & 1;
}

static unsigned paths_needed(const struct p2p_options *options)
{
    return has(options->cases, CASE_AUTO) ? ALL_PATHS : options->cases;
}

/* Collective. The first round in which some pair can take a pipeline settles its fragment. */
static status settle_fragment(struct survey *survey, enum path path, struct phrase *wrong,
                              struct error *err)
{
    const struct exchange *exchange = survey->exchange;
    const uint64_t bytes = survey->meeting.bytes;
    uint64_t *fragment = &survey->fragment_bytes[path];
    if (*fragment || !path_is_pipeline(path) || !has(paths_needed(survey->options), path))
        return STATUS_OK;
    const uint64_t given = exchange->fragment_bytes;
    *fragment = exchange_fragment(exchange, given ? given : SHORTEST_TRIED_FRAGMENT, bytes);
    if (given || *fragment == bytes)
        return STATUS_OK;
    return try_fragments(survey->meeting, path, fragment, wrong, err);
}

static struct phrase describe_route(const struct route *route, uint64_t bytes)
{
    struct phrase text = {""};
    for (int path = 0; path < PATH_COUNT; path++) {
        const uint64_t piece = route->bytes[path];
        const uint64_t fragment = route->fragment_bytes[path];
        if (piece > 0)
            TEXT_APPEND(text.text, "+", "%s", path_name(path));
        if (piece == bytes && path_is_pipeline(path))
            TEXT_APPEND(text.text, "/", "%s",
                        fragment < piece ? format_size((double)fragment).text : "whole");
    }
    return text;
}

static struct row link_row(const struct survey *survey, const struct drill_case *done,
                           const char *remark)
{
    const struct meeting *meeting = &survey->meeting;
    struct row row = collect_begin_row(meeting->transport->endpoint.seat);
    row.peer = meeting->partner;
    if (!done->plan) {
        row.status = ROW_SKIPPED;
        TEXT_SET(row.note, "%s", remark);
        return row;
    }
    row.bytes = (double)meeting->bytes;
    row.seconds = done->measurement.own;
    TEXT_SET(row.variant, "%s/%s", exchange_memory_name(survey->exchange),
             describe_route(done->plan, meeting->bytes).text);
    if (remark)
        ROW_NOTE(&row, "%s", remark);
    if (done->wrong.text[0]) {
        row.status = ROW_INVALID;
        TEXT_SET(row.note, "%s", done->wrong.text);
    }
    return row;
}

/* Collective. */
static status measure_round(struct survey *survey, struct error *err)
{
    const struct meeting *meeting = &survey->meeting;
    const unsigned asked = survey->options->cases;
    struct route alone[PATH_COUNT] = {0};
    struct drill_case cases[CASE_COUNT] = {0};
    struct lane_choice lanes = {0};
    status outcome = STATUS_OK;
    for (int path = 0; path < PATH_COUNT && !outcome; path++) {
        outcome =
            settle_fragment(survey, path, &cases[has(asked, path) ? path : CASE_AUTO].wrong, err);
        alone[path].bytes[path] = meeting->bytes;
        alone[path].fragment_bytes[path] = survey->fragment_bytes[path];
        if (has(asked, path) && meeting_can_take(meeting, path))
            cases[path].plan = &alone[path];
    }
    if (!outcome && has(asked, CASE_AUTO)) {
        outcome = try_lanes(meeting, alone, survey->options->lane_ratio, &lanes, err);
        cases[CASE_AUTO].plan = meeting->partner == NO_PARTNER ? NULL : &lanes.route;
        if (lanes.wrong.text[0])
            cases[CASE_AUTO].wrong = lanes.wrong;
    }
    if (!outcome)
        outcome = meeting_measure(meeting, survey->exchange->schedule, cases, CASE_COUNT, err);

    for (int i = 0; i < CASE_COUNT && !outcome; i++) {
        links_add_round(&survey->links[i], &cases[i].measurement);
        if (!has(asked, i) || meeting->partner == NO_PARTNER)
            continue;
        const char *remark = i == CASE_AUTO
                                 ? lanes.note.text
                                 : transport_obstacle(meeting->transport, i, meeting->partner);
        links_add_row(&survey->links[i], link_row(survey, &cases[i], remark),
                      meeting_sends(meeting));
    }
    return outcome;
}

/* Collective. Among all pairs, a one-way test visits each link from both its ends. */
static status measure_rounds(struct survey *survey, struct error *err)
{
    const enum pairing pairing = survey->options->pairing;
    const int rank = comm_rank(COMM_JOB);
    const int ranks = comm_size(COMM_JOB);
    struct meeting *meeting = &survey->meeting;
    const int visits = pairing == PAIRING_ALL && meeting->test == TEST_ONE_WAY ? 2 : 1;
    status outcome = STATUS_OK;
    for (int i = 0; i < visits * pairing_rounds(pairing, ranks) && !outcome; i++) {
        if (i > 0 && runner_interrupted())
            break;
        meeting->partner = pairing_partner(pairing, ranks, i / visits, rank);
        meeting->leads = (rank < meeting->partner) == (i % visits == 0);
        outcome = measure_round(survey, err);
    }
    return outcome;
}

/* Collective. */
static void collect_survey(const struct survey *survey, struct run *run)
{
    static const char *const test_names[] = {"one-way", "both-ways", "latency"};
    const struct meeting *meeting = &survey->meeting;
    for (int i = 0; i < CASE_COUNT; i++) {
        struct case_info info = {.benchmark = "p2p",
                                 .elements = meeting->bytes,
                                 .element_bytes = 1,
                                 .latency = meeting->test == TEST_LATENCY};
        TEXT_SET(info.name, "%s/%s", test_names[meeting->test],
                 i == CASE_AUTO ? "auto" : path_name(i));
        if (survey->options->pairing == PAIRING_ALL)
            TEXT_SET(info.matrix, "%s", info.name);
        if (has(survey->options->cases, i))
            links_collect(&survey->links[i], info, run);
    }
}

/* Of the results that were added last. */
static void summarize(const struct survey *survey, struct run *run)
{
    struct comparison comparison = {
        .manner = survey->meeting.test == TEST_ONE_WAY ? "one way" : "in each direction",
        .bytes = survey->meeting.bytes,
        .on_device = survey->exchange->on_device};
    const unsigned asked = survey->options->cases;
    const struct result *result = run->results + run->result_count - has(asked, CASE_AUTO);
    for (int path = PATH_COUNT - 1; path >= 0; path--) {
        comparison.by_path[path] = has(asked, path) ? --result : NULL;
        comparison.fragment_bytes[path] = survey->fragment_bytes[path];
    }
    summarize_paths(&comparison, run);
}

/* Collective. `survey` has yet to begin. */
static status measure_survey(struct survey survey, bool with_summary, struct run *run,
                             struct error *err)
{
    const status outcome = measure_rounds(&survey, err);
    if (!outcome)
        collect_survey(&survey, run);
    if (!outcome && with_summary && comm_rank(COMM_JOB) == 0)
        summarize(&survey, run);
    for (int i = 0; i < CASE_COUNT; i++)
        free(survey.links[i].rows);
    return outcome;
}

/* Latency is that of a short message, unless it is the only test and the user gave its size. */
static struct sweep sizes_of(enum test test, const struct p2p_options *options,
                             const struct exchange *exchange)
{
    const bool sized = options->tests == 1 << TEST_LATENCY && exchange->sizes_given;
    return test != TEST_LATENCY || sized ? exchange->sizes
                                         : (struct sweep){LATENCY_BYTES, LATENCY_BYTES};
}

static status measure_tests(struct survey blank, struct run *run, struct error *err)
{
    status outcome = STATUS_OK;
    bool first_test = true;
    for (int test = 0; test < TEST_COUNT; test++) {
        if (!has(blank.options->tests, test))
            continue;
        const struct sweep sizes = sizes_of(test, blank.options, blank.exchange);
        for (uint64_t bytes = sizes.from; bytes <= sizes.to; bytes *= 2) {
            blank.meeting.test = test;
            blank.meeting.bytes = bytes;
            const bool headline = first_test && test != TEST_LATENCY && bytes == sizes.to;
            outcome = measure_survey(blank, headline, run, err);
            if (outcome || runner_interrupted())
                return outcome;
        }
        first_test = false;
    }
    return outcome;
}

status p2p_measure(struct p2p_options options, const struct exchange *exchange,
                   const struct seat *seat, struct run *run, struct error *err)
{
    options.cases = options.cases ? options.cases : (1 << CASE_COUNT) - 1;
    options.tests = options.tests ? options.tests : (1 << TEST_COUNT) - 1;
    options.lane_ratio = options.lane_ratio ? options.lane_ratio : DEFAULT_LANE_RATIO;
    const int ranks = comm_size(COMM_JOB);
    if (options.pairing == PAIRING_ALL && ranks > MAX_RANKS_FOR_ALL_PAIRS)
        return fail(err, STATUS_USAGE, "--pairs all takes up to %d ranks. Use --pairs bisection",
                    MAX_RANKS_FOR_ALL_PAIRS);
    if (options.pairing != PAIRING_ALL && ranks % 2)
        lines_add(&run->remarks, "Rank %d has no partner and was not measured", ranks - 1);

    uint64_t longest = 0;
    for (int test = 0; test < TEST_COUNT; test++)
        if (has(options.tests, test))
            longest = MAX(longest, sizes_of(test, &options, exchange).to);
    const uint64_t fragment =
        exchange->fragment_bytes ? exchange->fragment_bytes : LONGEST_TRIED_FRAGMENT;
    const struct transport_needs needs = {
        .paths = paths_needed(&options),
        .buffer_bytes = meeting_buffer_bytes(longest),
        .ring_bytes = exchange_ring_bytes(exchange, fragment, meeting_buffer_bytes(longest) / 2),
        .width = 1};
    struct transport transport;
    status outcome = transport_open(&transport, exchange, needs, seat, err);
    if (!outcome) {
        meeting_fill_source(&transport);
        outcome = measure_tests((struct survey){&options, exchange, {&transport}}, run, err);
    }
    transport_close(&transport);
    return outcome;
}
