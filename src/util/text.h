/* Text in fixed buffers. What doesn't fit is cut off. */
#pragma once

#include "util/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration can't have them
#define FOR_EACH(type, item, array, count) \
    for (type *item = (array); item && item < (array) + (count); item++)
// NOLINTEND(bugprone-macro-parentheses)

#define TEXT_SET(array, ...) ((array)[0] = '\0', text_append(array, sizeof(array), "", __VA_ARGS__))
#define TEXT_APPEND(array, separator, ...) text_append(array, sizeof(array), separator, __VA_ARGS__)

/* The separator is left out when the buffer is still empty. */
PRINTF_LIKE(4)
void text_append(char *buffer, size_t capacity, const char *separator, const char *format, ...);

static inline bool text_is(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* Returned by value, so that `format_bytes(n).text` can be an argument of printf. */
struct phrase {
    char text[192];
};

PRINTF_LIKE(1) struct phrase phrase(const char *format, ...);

/* A copy that lasts as long as the process. Equal texts share one copy, so that a million rows with
 * the same note cost no more than one. */
PRINTF_LIKE(1) const char *intern(const char *format, ...);

struct lines {
    char **text;
    size_t count;
};

PRINTF_LIKE(2) void lines_add(struct lines *lines, const char *format, ...);
/* Returns false if it has that line already. */
bool lines_add_once(struct lines *lines, const char *text);
void lines_free(struct lines *lines);

/* "1 rank", "2 ranks". */
struct phrase format_count(long long count, const char *noun);

/* Those of the names, which end in NULL, whose bit is set: "ECC, row remapping". */
struct phrase format_names(const char *const *names, unsigned set);

/* "512 B", "2.15 GB". */
struct phrase format_bytes(double bytes);

/* As an option takes it, exactly: "256MiB", "1000B". */
struct phrase format_size(double bytes);

/* Fixed notation with at least `decimals` places, and more if needed to show `digits` digits. */
struct phrase format_decimal(double value, int decimals, int digits);

enum unit { UNIT_MB, UNIT_MIB, UNIT_GB, UNIT_GIB, UNIT_TB, UNIT_TIB };

struct unit_info {
    double bytes;
    const char *symbol;  /* MB */
    const char *heading; /* MBytes/sec */
    const char *column;  /* max_mbytes_per_sec */
};

const struct unit_info *unit_info(enum unit unit);

/* The bare number, never rounded to zero. */
struct phrase format_rate(double bytes_per_second, enum unit unit);
