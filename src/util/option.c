#include "util/option.h"

#include "util/hostlist.h"
#include "util/quantity.h"
#include "util/text.h"

#include <math.h>
#include <string.h>
#include <strings.h>

bool option_is_listed(const struct command *command, const struct option_row *row)
{
    for (const char *const *name = command->unlisted; name && *name; name++)
        if (text_is(*name, row->name))
            return false;
    return true;
}

status parse_flag(const struct option_row *row, const char *text, void *field, struct error *err)
{
    *(bool *)field = true;
    return STATUS_OK;
}

status parse_constant(const struct option_row *row, const char *text, void *field,
                      struct error *err)
{
    *(int *)field = row->constant;
    return STATUS_OK;
}

status parse_choice(const struct option_row *row, const char *text, void *field, struct error *err)
{
    struct phrase known = {""};
    for (int i = 0; option_choice(row, i); i++) {
        if (strcasecmp(text, option_choice(row, i)) == 0) {
            *(int *)field = i;
            return STATUS_OK;
        }
        TEXT_APPEND(known.text, option_choice(row, i + 1) ? ", " : " or ", "%s",
                    option_choice(row, i));
    }
    return fail(err, STATUS_USAGE, "expected %s", known.text);
}

status parse_count(const struct option_row *row, const char *text, void *field, struct error *err)
{
    double value = 0;
    const char *rest = scan_scaled(text, &value);
    if (!rest || *rest || value != floor(value) || value < row->minimum || value > row->maximum)
        return fail(err, STATUS_USAGE, "expected a whole number from %.0f to %.0f", row->minimum,
                    row->maximum);
    *(uint64_t *)field = (uint64_t)value;
    return STATUS_OK;
}

status parse_real(const struct option_row *row, const char *text, void *field, struct error *err)
{
    double value = 0;
    const char *rest = scan_number(text, &value);
    if (!rest || *rest || value < row->minimum || value > row->maximum)
        return fail(err, STATUS_USAGE, "expected a number from %.10g to %.10g", row->minimum,
                    row->maximum);
    *(double *)field = value;
    return STATUS_OK;
}

status parse_array_size(const struct option_row *row, const char *text, void *field,
                        struct error *err)
{
    struct size parsed;
    if (!parse_size(text, &parsed))
        return fail(err, STATUS_USAGE,
                    "expected elements from 1 to 2^50 (33554432, 2^25, 1e9, 200M, 64Mi), bytes "
                    "(2GiB, 500MB) or a share of free memory (60%%)");
    /* By member, as ranks compare fields byte for byte and the padding must stay zero. */
    struct size *size = field;
    size->kind = parsed.kind;
    size->amount = parsed.amount;
    return STATUS_OK;
}

status parse_byte_size(const struct option_row *row, const char *text, void *field,
                       struct error *err)
{
    if (!parse_bytes(text, field))
        return fail(err, STATUS_USAGE,
                    "expected bytes from 1 to 2^50, such as 4096, 500MB or 2GiB");
    return STATUS_OK;
}

status parse_text(const struct option_row *row, const char *text, void *field, struct error *err)
{
    *(const char **)field = text;
    return STATUS_OK;
}

status parse_percent(const struct option_row *row, const char *text, void *field, struct error *err)
{
    const size_t length = strlen(text);
    const bool with_sign = length > 0 && text[length - 1] == '%';
    return parse_real(row, phrase("%.*s", (int)length - with_sign, text).text, field, err);
}

status parse_choice_set(const struct option_row *row, const char *text, void *field,
                        struct error *err)
{
    unsigned set = 0;
    do {
        const int length = (int)strcspn(text, ",");
        int choice = 0;
        if (parse_choice(row, phrase("%.*s", length, text).text, &choice, err))
            return fail(err, STATUS_USAGE, "%s, separated by commas", err->message);
        set |= 1U << choice;
        text += length;
    } while (*text++);
    *(unsigned *)field |= set;
    return STATUS_OK;
}

status parse_hosts(const struct option_row *row, const char *text, void *field, struct error *err)
{
    return hostlist_expand(text, field, err);
}
