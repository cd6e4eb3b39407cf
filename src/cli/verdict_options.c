#include "cli/verdict_options.h"

#include "cli/benchmark.h"
#include "util/quantity.h"

#include <string.h>
#include <strings.h>

static status parse_rate(const struct option_row *row, const char *text, void *field,
                         struct error *err)
{
    struct rate *rate = field;
    const char *after_number = scan_number(text, &rate->amount);
    rate->bare = after_number && !*after_number;
    const char *unit = rate->bare ? "B" : scan_scaled(text, &rate->amount);
    /* Gb/s is an eighth of GB/s: a floor read wrongly would pass or fail every device. */
    const bool in_bytes = unit && (strcasecmp(unit, "B/s") == 0 || strcasecmp(unit, "B") == 0) &&
                          !(unit[0] == 'b' && strpbrk(text, "KMGT"));
    const double least = rate->bare ? 1e-6 : 1; /* a byte a second, in MB/s */
    if (!in_bytes || rate->amount < least || rate->amount > 1e18)
        return fail(err, STATUS_USAGE,
                    "expected a rate in bytes, such as 2.9TB/s or 180GiB/s, or a bare number in "
                    "the unit of the output");
    return STATUS_OK;
}

static status parse_floor(const struct option_row *row, const char *text, void *field,
                          struct error *err)
{
    struct floors *floors = field;
    if (floors->count == MAX_FLOORS)
        return fail(err, STATUS_USAGE, "at most %d floors can be given", MAX_FLOORS);
    struct floor *floor = &floors->list[floors->count++];
    const char *equals = strrchr(text, '=');
    if (!equals)
        return parse_rate(row, text, &floor->rate, err);
    if (equals == text || equals - text >= (ptrdiff_t)sizeof floor->pattern)
        return fail(err, STATUS_USAGE, "expected the name of a kernel or case before the =");
    TEXT_SET(floor->pattern, "%.*s", (int)(equals - text), text);
    return parse_rate(row, equals + 1, &floor->rate, err);
}

status parse_percent(const struct option_row *row, const char *text, void *field, struct error *err)
{
    const size_t length = strlen(text);
    const bool with_sign = length > 0 && text[length - 1] == '%';
    return parse_real(row, phrase("%.*s", (int)length - with_sign, text).text, field, err);
}

#define ASKED(member) FIELD(struct benchmark_options, criteria.member)

const struct option_row verdict_rows[] = {
    {.name = "min-bandwidth",
     .argument = "[NAME=]RATE",
     ASKED(floors),
     .parse = parse_floor,
     .help = "Floor for each rank, such as triad=2.9TB/s. NAME may be a glob; a bare number is in "
             "the unit of the output. Repeatable"},
    {.name = "min-percent-of-peak",
     .argument = "P",
     ASKED(min_percent_of_peak),
     .parse = parse_percent,
     .minimum = 0.001,
     .maximum = 100,
     .help = "Floor for each rank, as a share of its peak"},
    {.name = "peak",
     .argument = "RATE",
     ASKED(peak),
     .parse = parse_rate,
     .help = "Each rank's peak, where it can't be read or in place of what was read"},
    {.name = "max-deviation",
     .argument = "P",
     ASKED(max_deviation_percent),
     .parse = parse_percent,
     .minimum = 0.001,
     .maximum = 100,
     .help = "A rank more than P% under the median of like devices is slow"},
    {0},
};
