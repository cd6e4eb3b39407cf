/* Short runs that decide how the measured ones go. What they carry is checked like all the rest. */
#pragma once

#include "bench/p2p/meeting.h"

enum { SHORTEST_TRIED_FRAGMENT = 128 << 10, LONGEST_TRIED_FRAGMENT = 4 << 20 };

/* Collective. The fragment with which the job is fastest on a pipeline; 0 if no pair can take it.
 */
status try_fragments(struct meeting meeting, enum path path, uint64_t *fragment_bytes,
                     struct phrase *wrong, struct error *err);

struct lane_choice {
    struct route route;
    struct phrase note, wrong;
};

/* Collective. Each pair chooses for itself, given the route of each path alone. */
status try_lanes(const struct meeting *meeting, const struct route alone[PATH_COUNT], double ratio,
                 struct lane_choice *choice, struct error *err);
