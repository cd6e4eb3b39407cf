/* The layouts of BabelStream 5.0 and of McCalpin's STREAM, for scripts that read them.
 * docs/compat.md lists the differences. */
#include "kernel_table.h"
#include "report/text_sections.h"
#include "report/writers.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static struct phrase implementation(const char *backend)
{
    struct phrase name = phrase("%s", backend);
    for (char *letter = name.text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return strstr(backend, "openmp") ? phrase("OpenMP") : name;
}

static bool is_binary(enum unit unit)
{
    return unit == UNIT_MIB || unit == UNIT_GIB || unit == UNIT_TIB;
}

static void write_babelstream_size(FILE *out, const char *what, double bytes, enum unit unit)
{
    const struct unit_info *small = unit_info(is_binary(unit) ? UNIT_MIB : UNIT_MB);
    const struct unit_info *large = unit_info(is_binary(unit) ? UNIT_GIB : UNIT_GB);
    fprintf(out, "%s size: %.1f %s (=%.1f %s)\n", what, bytes / small->bytes, small->symbol,
            bytes / large->bytes, large->symbol);
}

/* What BabelStream prints for --triad-only: the time of all iterations, and their mean rate. */
static void write_babelstream_total(FILE *out, const struct row *row, uint64_t iterations,
                                    enum unit unit)
{
    const struct unit_info *large = unit_info(is_binary(unit) ? UNIT_GIB : UNIT_GB);
    fprintf(out, "--------------------------------\nRuntime (seconds): %s\n",
            format_decimal(row->seconds.mean * (double)iterations, 5, 2).text);
    const double rate = row->seconds.mean > 0 ? row->bytes / row->seconds.mean : 0;
    fprintf(out, "Bandwidth (%s/s):  %s\n", large->symbol,
            format_decimal(rate / large->bytes, 3, 3).text);
}

static void write_babelstream_rank(FILE *out, const struct run *run, int rank, enum unit unit)
{
    const struct case_info *info = &run->results[0].info;
    fprintf(out, "rankstream, in BabelStream's layout: %s\n", describe_rank(run, rank).text);
    fprintf(out, "Version: %s\nImplementation: %s\n", run->version,
            implementation(run->ranks[rank].backend).text);
    fprintf(out, "Running kernels %" PRIu64 " times\nPrecision: %s\n", info->iterations,
            case_precision(info));
    write_babelstream_size(out, "Array", case_bytes(info), unit);
    write_babelstream_size(out, "Total", 3 * case_bytes(info), unit);

    fprintf(out, "%-11s %-11s %-11s %-11s Average\n", "Function", unit_info(unit)->heading,
            "Min (sec)", "Max");
    bool invalid = false;
    for (size_t i = 0; i < run->result_count; i++) {
        const struct row *row = result_rank_row(&run->results[i], rank);
        /* BabelStream pads its last column too, and some patterns count on that. */
        fprintf(out, "%-11s %-11s %-11s %-11s %-11s \n", run->results[i].info.name,
                format_decimal(row_rate(row) / unit_info(unit)->bytes, 3, 3).text,
                format_decimal(row->seconds.best, 5, 2).text,
                format_decimal(row->seconds.worst, 5, 2).text,
                format_decimal(row->seconds.mean, 5, 2).text);
        invalid |= row->status == ROW_INVALID;
    }
    if (run->result_count == 1)
        write_babelstream_total(out, result_rank_row(run->results, rank), info->iterations, unit);
    if (invalid)
        fputs("Validation failed\n", out);
}

void write_babelstream_text(FILE *out, const struct run *run, enum unit unit)
{
    for (int rank = 0; rank < run->rank_count; rank++)
        write_babelstream_rank(out, run, rank, unit);
    write_text_conclusion(out, run);
}

void write_babelstream_csv(FILE *out, const struct run *run, enum unit unit)
{
    enum { BABELSTREAM_COLUMNS = 8 };
    write_csv_headings(out, BABELSTREAM_COLUMNS, unit);
    for (int rank = 0; rank < run->rank_count; rank++)
        for (size_t i = 0; i < run->result_count; i++) {
            struct flat_row flat;
            flatten_row(run, &run->results[i], result_rank_row(&run->results[i], rank), &flat);
            write_csv_row(out, BABELSTREAM_COLUMNS, &flat, unit);
        }
}

void write_mccalpin_text(FILE *out, const struct run *run, enum unit unit)
{
    const struct case_info *info = &run->results[0].info;
    int threads = 0;
    for (int rank = 0; rank < run->rank_count; rank++)
        threads += run->ranks[rank].threads ? run->ranks[rank].threads : 1;
    fprintf(out, "rankstream %s, in STREAM's layout: %s on %s\n", run->version,
            format_count(run->rank_count, "rank").text, run->ranks[0].device_name);
    fprintf(out, "This system uses %d bytes per array element.\n", info->element_bytes);
    fprintf(out, "Array size = %" PRIu64 " (elements), Offset = 0 (elements)\n", info->elements);
    fprintf(out, "Each kernel will be executed %" PRIu64 " times.\n", info->iterations);
    fprintf(out, "Number of Threads counted = %d\n", threads);

    fprintf(out, "Function    Best Rate %s/s  Avg time     Min time     Max time\n",
            unit_info(unit)->symbol);
    for (size_t i = 0; i < run->result_count; i++) {
        const char *name = run->results[i].info.name;
        const struct row *row = &run->results[i].rows[0];
        fprintf(out, "%-11s %11s  %11s  %11s  %11s\n", phrase("%s:", mccalpin_name(name)).text,
                format_rate(row_rate(row), unit).text, format_decimal(row->seconds.mean, 6, 2).text,
                format_decimal(row->seconds.best, 6, 2).text,
                format_decimal(row->seconds.worst, 6, 2).text);
    }
    /* STREAM's sentence is true, because each element was validated to a tighter bound. */
    if (run->outcome != STATUS_INVALID && !run_has_row(run, ROW_SKIPPED))
        fprintf(out, "Solution Validates: avg error less than %e on all three arrays\n",
                info->element_bytes == sizeof(float) ? 1e-6 : 1e-13);
    write_text_conclusion(out, run);
}
