#include "report/writers.h"
#include "util/heap.h"
#include "util/printable.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

void write_csv_text(FILE *out, const char *text)
{
    const char first = text[strspn(text, " ")];
    const bool formula = first && strchr("=+-@\t\r\n", first);
    const bool quoted = strpbrk(text, "\",\r\n") != NULL;
    if (quoted)
        fputc('"', out);
    if (formula)
        fputc('\'', out);
    for (struct character next; *text; text += next.bytes) {
        next = first_character(text);
        if (*text == '"')
            fputc('"', out);
        for (size_t i = 0; i < next.bytes; i++)
            putc_unlocked(next.kind == CHARACTER_INVALID ? '?' : text[i], out);
    }
    if (quoted)
        fputc('"', out);
}

/* What the ranks of an aggregate or node row have in common. */
struct common {
    const char *backend, *device_name;
    int threads; /* 0 if they differ */
};

static void add_to_common(struct common *common, const struct rank_info *info)
{
    if (!common->backend)
        *common = (struct common){info->backend, info->device_name, info->threads};
    if (info->threads != common->threads)
        common->threads = 0;
    if (strcmp(info->backend, common->backend) != 0)
        common->backend = "mixed";
    if (strcmp(info->device_name, common->device_name) != 0)
        common->device_name = "mixed";
}

/* The job's, then each node's at 1 + its lowest rank. The caller frees them. */
static struct common *find_commons(const struct run *run)
{
    struct common *commons = heap_array(1 + (size_t)run->rank_count, sizeof *commons);
    for (int rank = 0; rank < run->rank_count; rank++) {
        add_to_common(&commons[0], &run->ranks[rank]);
        add_to_common(&commons[1 + run->ranks[rank].node], &run->ranks[rank]);
    }
    return commons;
}

static struct phrase heading_of(const struct field *field, enum unit unit)
{
    const char *rate = unit_info(unit)->column;
    if (strcmp(field->name, BUS_RATE_COLUMN) == 0)
        return phrase("bus%s", rate + strlen("max"));
    return phrase("%s", strcmp(field->name, RATE_COLUMN) == 0 ? rate : field->name);
}

void write_csv_headings(FILE *out, int columns, enum unit unit)
{
    int column = 0;
    FOR_EACH_FIELD (field, result_fields, IN_CSV)
        if (column++ < columns)
            fprintf(out, "%s%s", column > 1 ? "," : "", heading_of(field, unit).text);
    fputc('\n', out);
}

static void write_cell(FILE *out, const struct field *field, const struct flat_row *flat)
{
    if (field_is_text(field)) {
        const char *text = field_text(field, flat);
        write_csv_text(out, text ? text : "");
        return;
    }
    const double value = field_number(field, flat);
    if (field->csv_digits && value > 0)
        fputs(format_decimal(value, 0, field->csv_digits).text, out);
    else if (!field->csv_digits && !(field->optional && value == field->absent))
        fprintf(out, "%lld", (long long)value);
}

void write_csv_row(FILE *out, int columns, struct flat_row *flat, enum unit unit)
{
    flat->rate_in_unit = flat->bytes_per_second / unit_info(unit)->bytes;
    flat->bus_rate_in_unit = flat->bus_bytes_per_second / unit_info(unit)->bytes;
    int column = 0;
    FOR_EACH_FIELD (field, result_fields, IN_CSV) {
        if (column++ == columns)
            break;
        fputs(column > 1 ? "," : "", out);
        write_cell(out, field, flat);
    }
    fputc('\n', out);
}

/* Among several runs, a row's note starts with the time and label of its own. */
static void write_row(FILE *out, const struct run *run, struct flat_row *flat, struct common common,
                      bool among_several, enum unit unit)
{
    const struct row *row = &flat->row;
    const struct rank_info *rank = row->scope == SCOPE_RANK ? &run->ranks[row->rank] : NULL;
    const struct phrase device = rank ? describe_device(rank) : phrase("%s", common.device_name);
    struct lines note = {0};
    if (among_several)
        lines_add(&note, "run of %s%s%s%s%s", run->time, run->label ? ", " : "",
                  run->label ? run->label : "", row->note[0] ? "; " : "", row->note);

    flat->backend = rank ? rank->backend : common.backend;
    flat->threads = flat->info.threads ? flat->info.threads : rank ? rank->threads : common.threads;
    flat->device = device.text;
    flat->time = run->time;
    flat->label = run->label;
    const int part = rank                       ? row->part
                     : row->scope == SCOPE_NODE ? run->parts.list[run->ranks[row->rank].part].host
                                                : NO_PART;
    /* One rank lists all links of its node, and the row's `device` and `uuid` are that rank's. */
    const bool is_of_other_gpu =
        rank && flat->info.subject == SUBJECT_DEVICE_PAIR && part != rank->part;
    flat->part_result =
        part == NO_PART || is_of_other_gpu ? NULL : part_result_names[run->parts.list[part].result];
    flat->uuid = rank ? rank->uuid : NULL;
    flat->note = among_several ? note.text[0] : row->note;
    write_csv_row(out, INT_MAX, flat, unit);
    flat->device = NULL;
    lines_free(&note);
}

void write_csv_rows(FILE *out, const struct run *run, bool among_several, enum unit unit)
{
    struct common *commons = find_commons(run);
    for (int scope = SCOPE_AGGREGATE; scope <= SCOPE_RANK; scope++)
        for (const struct result *result = run->results; result < run->results + run->result_count;
             result++)
            for (const struct row *row = result->rows; row < result->rows + result->row_count;
                 row++) {
                if (row->scope != scope)
                    continue;
                struct flat_row flat;
                flatten_row(run, result, row, &flat);
                write_row(out, run, &flat, commons[1 + row->rank], among_several, unit);
            }
    free(commons);
}
