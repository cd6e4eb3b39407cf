#include "bench/p2p/trials.h"

#include "exchange/lanes.h"

#include <string.h>
#include <sys/param.h>

enum { TRIED_FRAGMENTS = 6, LONGEST_TRIAL_BYTES = 256 << 20 };
_Static_assert(SHORTEST_TRIED_FRAGMENT << (TRIED_FRAGMENTS - 1) == LONGEST_TRIED_FRAGMENT,
               "the fragments double");

static const struct schedule TRIAL = {.iterations = 4};

static void keep_finding(const struct drill_case *cases, size_t count, struct phrase *wrong)
{
    for (size_t i = 0; i < count && !wrong->text[0]; i++)
        *wrong = cases[i].wrong;
}

status try_fragments(struct meeting meeting, enum path path, uint64_t *fragment_bytes,
                     struct phrase *wrong, struct error *err)
{
    meeting.bytes = MIN(meeting.bytes, LONGEST_TRIAL_BYTES);
    struct route routes[TRIED_FRAGMENTS] = {0};
    struct drill_case cases[TRIED_FRAGMENTS] = {0};
    size_t count = 0;
    for (uint64_t bytes = SHORTEST_TRIED_FRAGMENT;
         count < TRIED_FRAGMENTS && bytes / 2 < meeting.bytes; bytes *= 2, count++) {
        routes[count].bytes[path] = meeting.bytes;
        routes[count].fragment_bytes[path] = MIN(bytes, meeting.bytes);
        cases[count].plan = meeting_can_take(&meeting, path) ? &routes[count] : NULL;
    }
    const status outcome = meeting_measure(&meeting, TRIAL, cases, count, err);
    keep_finding(cases, count, wrong);

    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (cases[i].measurement.job.median < cases[best].measurement.job.median)
            best = i;
    *fragment_bytes = cases[best].measurement.iterations ? routes[best].fragment_bytes[path] : 0;
    return outcome;
}

/* Collective. Both sides get the same rates, and so make the same choices. 0 if not tried. */
static status try_routes(const struct meeting *meeting, struct drill_case *cases, size_t count,
                         double *rates, struct phrase *wrong, struct error *err)
{
    const status outcome = meeting_measure(meeting, TRIAL, cases, count, err);
    keep_finding(cases, count, wrong);
    for (size_t i = 0; i < count; i++)
        rates[i] =
            cases[i].plan && !outcome ? (double)meeting->bytes / cases[i].measurement.own.best : 0;
    return outcome;
}

status try_lanes(const struct meeting *meeting, const struct route alone[PATH_COUNT], double ratio,
                 struct lane_choice *choice, struct error *err)
{
    *choice = (struct lane_choice){0};
    struct drill_case singles[PATH_COUNT] = {0};
    struct route split;
    for (int path = 0; path < PATH_COUNT; path++) {
        singles[path].plan = meeting_can_take(meeting, path) ? &alone[path] : NULL;
        split.fragment_bytes[path] = alone[path].fragment_bytes[path];
    }
    double rates[PATH_COUNT];
    status outcome = try_routes(meeting, singles, PATH_COUNT, rates, &choice->wrong, err);
    if (outcome)
        return outcome;

    struct drill_case rivals[2] = {0};
    if (meeting->partner == NO_PARTNER) /* it keeps the pairs company */
        return try_routes(meeting, rivals, COUNT_OF(rivals), rates, &choice->wrong, err);

    struct lanes lanes = lanes_split(rates, ratio, meeting->bytes);
    memcpy(split.bytes, lanes.pieces, sizeof split.bytes);
    if (split.bytes[lanes.best] < meeting->bytes) {
        rivals[0].plan = &split;
        rivals[1].plan = &alone[lanes.best];
    }
    outcome = try_routes(meeting, rivals, COUNT_OF(rivals), rates, &choice->wrong, err);
    lanes.gain = rates[1] > 0 ? rates[0] / rates[1] : 0;
    choice->route = lanes_split_pays(&lanes) ? split : alone[lanes.best];
    choice->note = lanes_describe(&lanes);
    return outcome;
}
