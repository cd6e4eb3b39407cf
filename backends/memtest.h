/* Testing memory bit for bit. The host and the devices share this text.
 *
 * A region is one or more pieces of MEMORY_DEVICE, and each 64-bit word has an offset in it. These
 * passes, each over the whole region before the next, see every bit as 0 and as 1:
 *
 *     {MEMTEST_WRITE, seed}    {MEMTEST_INVERT, seed}    {MEMTEST_CHECK, seed, .inverted = true}
 *
 * No pass leaves words that it has written in a cache, so the next pass reads the memory. */
#pragma once

#include "memtest_findings.h"
#include "pattern.h"

enum memtest_action {
    MEMTEST_WRITE,
    MEMTEST_INVERT, /* checks each word, and then writes the inverse of what it should have held */
    MEMTEST_CHECK,
};

enum { MEMTEST_ALIGNMENT = 256 };

struct memtest_pass {
    enum memtest_action action;
    uint64_t seed;
    bool inverted;   /* of the pattern that the pass writes, or expects to read */
    void *memory;    /* a multiple of MEMTEST_ALIGNMENT into an allocation */
    uint64_t bytes;  /* any multiple of 8 */
    uint64_t offset; /* of `memory` in the region; any multiple of 8 */
    int variant;     /* for tests: CPUs use the instruction set of this one of variants() */
};

struct memtest_operations {
    /* Passes need a little of the device's memory for themselves, so call begin() before asking how
     * much is free. It can fail as allocate() can, and end() is harmless then. */
    backend_fault (*begin)(struct device *device);
    void (*end)(struct device *device);
    /* Complete on return. Sets the findings to those of this pass. */
    backend_fault (*run)(struct device *device, const struct memtest_pass *pass,
                         struct memtest_findings *findings);
};

/* The pattern is a scrambled counter, which takes a few instructions for a whole vector of words.
 * Both steps are bijections, so no two words are alike, and aliased addresses always show. */
#define MEMTEST_STEP UINT64_C(0x9e3779b97f4a7c15)
#define MEMTEST_SCRAMBLE(bits) ((bits) ^= (bits) >> 31, (bits) ^= (bits) << 23)

struct memtest_pattern {
    uint64_t counter; /* of the piece's first word */
    uint64_t flip;
};

static inline struct memtest_pattern memtest_pattern_of(const struct memtest_pass *pass)
{
    const struct memtest_pattern pattern = {pattern_bits(pass->seed, 0) +
                                                pass->offset / sizeof(uint64_t) * MEMTEST_STEP,
                                            pass->inverted ? UINT64_MAX : 0};
    return pattern;
}

/* `index` counts the words of the piece. */
HOST_AND_DEVICE static inline uint64_t memtest_word(struct memtest_pattern pattern, uint64_t index)
{
    uint64_t bits = pattern.counter + index * MEMTEST_STEP;
    MEMTEST_SCRAMBLE(bits);
    return bits ^ pattern.flip;
}
