/* The memory that one rank tests, and the wrong words that it has shown. */
#pragma once

#include "harness/benchmark.h"
#include "memtest.h"

/* Starts zeroed, but for the context. */
struct region {
    struct rank_context *context;
    struct piece {
        void *memory;
        uint64_t offset, bytes;
    } * pieces;
    size_t piece_count;
    uint64_t bytes;
    /* Each word counts once, however often it was wrong. Once the list is full, words can't be told
     * apart, and the count is the most that one pass has found. */
    struct memtest_findings found;
};

/* Offsets in a region. They are multiples of MEMTEST_ALIGNMENT, or its end. */
struct span {
    uint64_t from, to;
};

/* Another at each call, and in each process. */
uint64_t new_seed(void);

/* Collective. Prepares the rank's GPU, and gives how much of its memory the rank may take.
 * `obstacle` is NULL unless the test does not apply to that GPU. */
uint64_t region_open_gpu(struct region *region, const struct bench *bench, bool is_soak,
                         const char **obstacle);

/* Adds one piece. NULL if it can't be allocated, which is no fault. */
const struct piece *region_add(struct region *region, uint64_t bytes);
/* Adds as much of that as can be allocated. */
void region_take(struct region *region, uint64_t bytes);

void region_pass(struct region *region, struct span span, struct memtest_pass pass);
/* Sees every bit as 0 and as 1, with a new pattern. That reads or writes each word four times. */
void region_test(struct region *region, struct span span);
enum { ACCESSES_PER_TEST = 4 };

/* Puts the size and the wrong words in the case's row, gives the memory back, and starts anew. */
void region_close(struct region *region, struct bench_case *c);
