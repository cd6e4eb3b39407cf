/* The kernels, over `real` and isa.h's `vector`. Everything is inlined into KERNELS_NAME with the
 * kernel and the kind of store as constants, so each combination becomes one plain loop. */
#include "kernels.h"

#include "isa.h"

#define INLINE static inline __attribute__((always_inline))

enum {
    LANES = sizeof(vector) / sizeof(real),
    LINE_VECTORS = LINE_BYTES / sizeof(vector),
    PAGE_VECTORS = PAGE_BYTES / sizeof(vector),
    ACCUMULATORS = 4,
};

struct operands {
    vector *a, *b, *c;
    real scalar;
};

/* For vectors and for single elements alike. */
#define VALUE(kernel, a, b, c, scalar)                 \
    ((kernel) == KERNEL_COPY    ? (a)                  \
     : (kernel) == KERNEL_MUL   ? (scalar) * (c)       \
     : (kernel) == KERNEL_ADD   ? (a) + (b)            \
     : (kernel) == KERNEL_TRIAD ? (b) + (scalar) * (c) \
                                : (a) + (b) + (scalar) * (c))

INLINE vector *output_of(enum kernel kernel, struct operands on)
{
    if (kernel == KERNEL_COPY || kernel == KERNEL_ADD)
        return on.c;
    return kernel == KERNEL_MUL ? on.b : on.a;
}

INLINE void update_line(enum kernel kernel, bool streaming, struct operands on, uint64_t first)
{
#pragma GCC unroll 4
    for (uint64_t lane = 0; lane < LINE_VECTORS; lane++) {
        const uint64_t i = first + lane;
        const vector value = VALUE(kernel, on.a[i], on.b[i], on.c[i], on.scalar);
        if (streaming)
            STREAM_STORE(&output_of(kernel, on)[i], value);
        else
            output_of(kernel, on)[i] = value;
    }
}

/* The length of each of a walk's ways, which leave a rest of under two pages each. Every way starts
 * at another place in its page, or their lines would compete for the same sets of the cache. */
INLINE uint64_t way_vectors(struct walk walk, uint64_t vectors)
{
    const uint64_t pages = walk.ways > 1 ? vectors / PAGE_VECTORS / walk.ways : 0;
    return pages > 0 ? (pages - 1) * PAGE_VECTORS + PAGE_VECTORS / walk.ways : 0;
}

INLINE void update(enum kernel kernel, bool streaming, struct walk walk, struct operands on,
                   uint64_t count)
{
    const uint64_t vectors = count / LANES;
    const uint64_t length = way_vectors(walk, vectors);
    const uint64_t turn = walk.turn_lines * LINE_VECTORS;
    for (uint64_t along = 0; along < length; along += turn)
        for (uint64_t way = 0; way < walk.ways; way++)
            for (uint64_t line = 0; line < turn; line += LINE_VECTORS)
                update_line(kernel, streaming, on, way * length + along + line);

    uint64_t i = walk.ways * length;
#pragma GCC unroll 2
    for (; i + LINE_VECTORS <= vectors; i += LINE_VECTORS)
        update_line(kernel, streaming, on, i);
    if (streaming)
        STREAM_FENCE();

    const real *a = (real *)on.a;
    const real *b = (real *)on.b;
    const real *c = (real *)on.c;
    for (i *= LANES; i < count; i++)
        ((real *)output_of(kernel, on))[i] = VALUE(kernel, a[i], b[i], c[i], on.scalar);
}

INLINE void update_by(enum kernel kernel, struct walk walk, struct operands on, uint64_t count)
{
    if (walk.streaming)
        update(kernel, true, walk, on, count);
    else
        update(kernel, false, walk, on, count);
}

/* Of `runs` runs of `length` vectors, which start `spacing` apart. */
INLINE double dot_block(const vector *a, const vector *b, uint64_t runs, uint64_t spacing,
                        uint64_t length)
{
    vector partial[ACCUMULATORS] = {0};
    for (uint64_t i = 0; i < length; i += ACCUMULATORS)
        for (uint64_t run = 0; run < runs; run++) {
            const uint64_t at = run * spacing + i;
#pragma GCC unroll 4
            for (uint64_t each = 0; each < ACCUMULATORS; each++)
                partial[each] += a[at + each] * b[at + each];
        }

    const vector total = (partial[0] + partial[1]) + (partial[2] + partial[3]);
    double sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += (double)total[lane];
    return sum;
}

/* Of `ways` consecutive stretches of `length` vectors, a multiple of ACCUMULATORS. */
INLINE double dot_ways(const vector *a, const vector *b, uint64_t ways, uint64_t length)
{
    /* Joining the accumulators takes two of the additions that DOT_BLOCK allows. */
    const uint64_t step = ACCUMULATORS * (DOT_BLOCK / 2 / ways);
    double sum = 0;
    for (uint64_t i = 0; i < length; i += step)
        sum += dot_block(a + i, b + i, ways, length, length - i < step ? length - i : step);
    return sum;
}

INLINE double dot(struct walk walk, struct operands on, uint64_t count)
{
    const uint64_t vectors = count / LANES / ACCUMULATORS * ACCUMULATORS;
    const uint64_t length = way_vectors(walk, vectors);
    const uint64_t rest = walk.ways * length;
    double sum = dot_ways(on.a, on.b, walk.ways, length) +
                 dot_ways(on.a + rest, on.b + rest, 1, vectors - rest);
    for (uint64_t i = vectors * LANES; i < count; i++)
        sum += (double)((real *)on.a)[i] * (double)((real *)on.b)[i];
    return sum;
}

double KERNELS_NAME(enum kernel kernel, struct walk walk, const struct arrays *part, double scalar)
{
    const struct operands on = {part->data[ARRAY_A], part->data[ARRAY_B], part->data[ARRAY_C],
                                (real)scalar};
    switch (kernel) {
    case KERNEL_COPY:
        update_by(KERNEL_COPY, walk, on, part->count);
        break;
    case KERNEL_MUL:
        update_by(KERNEL_MUL, walk, on, part->count);
        break;
    case KERNEL_ADD:
        update_by(KERNEL_ADD, walk, on, part->count);
        break;
    case KERNEL_TRIAD:
        update_by(KERNEL_TRIAD, walk, on, part->count);
        break;
    case KERNEL_NSTREAM:
        update_by(KERNEL_NSTREAM, walk, on, part->count);
        break;
    case KERNEL_DOT:
        return dot(walk, on, part->count);
    }
    return 0;
}
