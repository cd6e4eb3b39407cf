/* Finds the fastest variant of each kernel on this device, before anything is measured. */
#pragma once

#include "bench/stream/calls.h"
#include "bench/stream/variants.h"

/* Collective. Sets the variant of each call, for arrays that are yet to be allocated. */
status tune_calls(const struct seat *seat, enum memory_kind kind, struct arrays arrays,
                  const struct candidates candidates[static KERNEL_COUNT], struct call *calls,
                  size_t count, struct error *err);
