/* Which of its node's records a rank reads, and when. */
#pragma once

#include "place/context.h"

/* Those of the context's GPU, and on a node's first rank those of the host. `is_first` says that
 * the check has not read them before. */
struct facts records_read(const struct rank_context *context, bool is_first);
