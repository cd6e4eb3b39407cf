#include "util/text.h"

#include "util/heap.h"

#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void text_append(char *buffer, size_t capacity, const char *separator, const char *format, ...)
{
    size_t used = strlen(buffer);
    if (used > 0) {
        snprintf(buffer + used, capacity - used, "%s", separator);
        used += strlen(buffer + used);
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer + used, capacity - used, format, arguments);
    va_end(arguments);
}

struct phrase phrase(const char *format, ...)
{
    struct phrase result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

/* A hash table that is at most half full. Its size is a power of two. */
struct text_set {
    const char **slots;
    size_t size, count;
};

/* Where the text is, or else where it belongs. */
static const char **slot_for(const struct text_set *set, const char *text)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (const char *at = text; *at; at++)
        hash = (hash ^ (unsigned char)*at) * 0x100000001b3;
    size_t index = (hash >> 24) & (set->size - 1);
    while (set->slots[index] && !text_is(set->slots[index], text))
        index = (index + 1) & (set->size - 1);
    return &set->slots[index];
}

static void grow(struct text_set *set)
{
    const struct text_set old = *set;
    set->size = old.size ? 2 * old.size : 256;
    set->slots = heap_array(set->size, sizeof *set->slots);
    for (size_t i = 0; i < old.size; i++)
        if (old.slots[i])
            *slot_for(set, old.slots[i]) = old.slots[i];
    free(old.slots);
}

const char *intern(const char *format, ...)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct text_set set;
    struct error text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text.message, sizeof text.message, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&lock);
    if (2 * set.count >= set.size)
        grow(&set);
    const char **slot = slot_for(&set, text.message);
    if (!*slot) {
        *slot = heap_checked(strdup(text.message));
        set.count++;
    }
    const char *kept = *slot;
    pthread_mutex_unlock(&lock);
    return kept;
}

struct phrase format_count(long long count, const char *noun)
{
    return phrase("%lld %s%s", count, noun, count == 1 ? "" : "s");
}

struct phrase format_names(const char *const *names, unsigned set)
{
    struct phrase list = {""};
    for (int i = 0; names[i]; i++)
        if (set >> i & 1)
            TEXT_APPEND(list.text, ", ", "%s", names[i]);
    return list;
}

struct phrase format_bytes(double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;
    for (; bytes >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1000;
    return phrase("%s %s", format_decimal(bytes, 0, unit > 0 ? 3 : 1).text, units[unit]);
}

struct phrase format_decimal(double value, int decimals, int digits)
{
    const int needed = value > 0 ? digits - 1 - (int)floor(log10(value)) : 0;
    return phrase("%.*f", needed > decimals ? needed : decimals, value);
}

struct phrase format_size(double bytes)
{
    static const char *const symbols[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t power = 0;
    for (; power + 1 < COUNT_OF(symbols) && bytes > 0 && fmod(bytes, 1024) == 0; power++)
        bytes /= 1024;
    return phrase("%.0f%s", bytes, symbols[power]);
}

const struct unit_info *unit_info(enum unit unit)
{
    static const struct unit_info units[] = {
        [UNIT_MB] = {1e6, "MB", "MBytes/sec", "max_mbytes_per_sec"},
        [UNIT_MIB] = {0x1p20, "MiB", "MiBytes/sec", "max_mibytes_per_sec"},
        [UNIT_GB] = {1e9, "GB", "GBytes/sec", "max_gbytes_per_sec"},
        [UNIT_GIB] = {0x1p30, "GiB", "GiBytes/sec", "max_gibytes_per_sec"},
        [UNIT_TB] = {1e12, "TB", "TBytes/sec", "max_tbytes_per_sec"},
        [UNIT_TIB] = {0x1p40, "TiB", "TiBytes/sec", "max_tibytes_per_sec"},
    };
    return &units[unit];
}

struct phrase format_rate(double bytes_per_second, enum unit unit)
{
    return format_decimal(bytes_per_second / unit_info(unit)->bytes, 1, 4);
}

void lines_add(struct lines *lines, const char *format, ...)
{
    char *line = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    lines->text = heap_append(lines->text, lines->count, sizeof *lines->text);
    lines->text[lines->count++] = heap_checked(length < 0 ? NULL : line);
}

bool lines_add_once(struct lines *lines, const char *text)
{
    FOR_EACH (char *const, line, lines->text, lines->count)
        if (text_is(*line, text))
            return false;
    lines_add(lines, "%s", text);
    return true;
}

void lines_free(struct lines *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        free(lines->text[i]);
    free(lines->text);
    *lines = (struct lines){0};
}
