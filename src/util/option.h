/* An option is a table row, which drives parsing, bounds, help and the comparison across ranks. */
#pragma once

#include "util/error.h"

#include <stdbool.h>
#include <stddef.h>

struct option_row;

/* Stores the value in `field`, or says what was expected. `text` is NULL for a flag. */
typedef status option_parser(const struct option_row *row, const char *text, void *field,
                             struct error *err);

struct option_row {
    const char *name;     /* NULL ends a table */
    const char *argument; /* as help shows it; NULL for a flag or a choice */
    const char *help;
    option_parser *parse;
    size_t offset, bytes;       /* set by FIELD; a zeroed field is the default */
    const char *const *choices; /* ends in NULL */
    size_t choice_bytes;        /* from one to the next, if they are a column of a table */
    double minimum, maximum;
    int constant;
    char letter;
    bool repeats; /* so a site file may give it a list */
    bool takes_patterns;
    bool may_differ; /* between ranks; required where the field holds a pointer */
};

#define FIELD(type, member) .offset = offsetof(type, member), .bytes = sizeof(((type *)0)->member)

struct option_group {
    const char *title;             /* NULL continues the group before */
    const struct option_row *rows; /* NULL ends a list of groups */
    size_t offset;                 /* of the rows' struct in the command's options */
};

struct operands {
    int count;
    char **words;
};

struct command {
    const char *name;
    const char *summary;
    const char *operands; /* as help shows them; NULL if it takes none */
    const struct option_group *groups;
    /* Shared options that can't apply to it, so its help leaves them out. Ends in NULL. */
    const char *const *unlisted;
    size_t options_bytes;
    bool has_no_verdict;
    /* A benchmark runs between comm_start and comm_stop, and its options begin with a
     * struct benchmark_options. Other commands never start MPI. */
    bool is_benchmark;
    /* Optional, for a benchmark. It completes the options before MPI starts. */
    status (*prepare)(void *options, struct error *err);
    /* NULL for a benchmark that the harness runs. */
    status (*run)(void *options, struct operands operands, struct error *err);
};

static inline bool option_takes_argument(const struct option_row *row)
{
    return row->argument || row->choices;
}

bool option_is_listed(const struct command *command, const struct option_row *row);

static inline const char *option_choice(const struct option_row *row, int position)
{
    const size_t bytes = row->choice_bytes ? row->choice_bytes : sizeof *row->choices;
    return *(const char *const *)((const char *)row->choices + (size_t)position * bytes);
}

/* Sets a bool. */
option_parser parse_flag;
/* Sets an int or enum to the row's constant. */
option_parser parse_constant;
/* Sets an int or enum to the position of the word among the row's choices, ignoring case. */
option_parser parse_choice;
/* A uint64_t within the row's bounds. */
option_parser parse_count;
/* A double within the row's bounds. */
option_parser parse_real;
/* As parse_real, with or without a closing %. */
option_parser parse_percent;
/* Sets bit i of an unsigned for each choice i in a list that is separated by commas. */
option_parser parse_choice_set;
/* A struct size. */
option_parser parse_array_size;
/* A uint64_t, in bytes. */
option_parser parse_byte_size;
/* Adds the names of a list such as n1,gpu[001-128] to a struct lines. */
option_parser parse_hosts;
/* A const char *, so the row needs may_differ. */
option_parser parse_text;
