/* A site file's keys are the long options. One file serves all commands, so a key and its value
 * need only suit one of them. */
#include "cli/commands.h"
#include "cli/option_index.h"
#include "cli/site_file.h"
#include "harness/options.h"
#include "util/heap.h"
#include "util/hostlist.h"

#include <stdlib.h>

static int find_row(const struct option_index *index, const char *name)
{
    for (int i = 0; i < index->count; i++)
        if (text_is(index->rows[i]->name, name))
            return i;
    return -1;
}

static status parse_setting(const struct option_row *row, const struct setting *setting,
                            void *field, struct error *err)
{
    static const char *const answers[] = {"true", "false", "yes", "no", "on", "off", NULL};
    static const struct option_row flag = {.choices = answers};
    if (setting->is_in_list && !row->repeats && row->parse != parse_choice_set)
        return fail(err, STATUS_USAGE, "expected one value, and not a list");
    if (option_takes_argument(row))
        return row->parse(row, setting->value, field, err);
    int answer = 0;
    if (parse_choice(&flag, setting->value, &answer, err))
        return fail(err, STATUS_USAGE, "expected true or false");
    return answer % 2 ? STATUS_OK : row->parse(row, NULL, field, err);
}

/* Any text is a pattern, but a plain word in `only` is meant for another command. */
static bool is_doubtful_pattern(const struct option_row *row, const struct setting *setting)
{
    return row->takes_patterns && text_is(row->name, "only") && !strpbrk(setting->value, "/*");
}

/* Parses it into options that are thrown away. */
static status try_setting(const struct command *command, const struct option_group *group,
                          const struct option_row *row, const struct setting *setting,
                          struct error *err)
{
    char *options = heap_array(1, command->options_bytes);
    void *field = options + group->offset + row->offset;
    const status outcome = parse_setting(row, setting, field, err);
    if (row->parse == parse_limit)
        free(((struct policy *)field)->limits);
    if (row->parse == parse_hosts)
        lines_free(field);
    free(options);
    return outcome;
}

/* Leaves `err` as it is, unless that is empty. */
static bool suits_some_command(const struct setting *setting, struct error *err)
{
    for (const struct command *const *command = commands; *command; command++)
        for (const struct option_group *group = (*command)->groups; group->rows; group++)
            for (const struct option_row *row = group->rows; row->name; row++) {
                if (!text_is(row->name, setting->key) || is_doubtful_pattern(row, setting))
                    continue;
                struct error why;
                if (!try_setting(*command, group, row, setting, &why))
                    return true;
                if (!err->message[0])
                    *err = why;
            }
    return false;
}

/* By the same option, another one for the same field, or one that excludes it. */
static bool is_overridden(const struct option_index *index, int own)
{
    static const char *const exclusive[] = {" size arraysize sweep ", " numtimes min-time ",
                                            " only skip ", " format csv compat "};
    const struct option_row *row = index->rows[own];
    for (int i = 0; i < index->count; i++) {
        const struct option_row *given = index->rows[i];
        if (!index->is_given[i])
            continue;
        if (index->fields[i] == index->fields[own] &&
            (row->bytes > 0 || given->parse == row->parse) && given->bytes == row->bytes)
            return true;
        FOR_EACH (const char *const, names, exclusive, COUNT_OF(exclusive))
            if (strstr(*names, phrase(" %s ", row->name).text) &&
                strstr(*names, phrase(" %s ", given->name).text))
                return true;
    }
    return false;
}

static bool names_a_limit(const char *key)
{
    const char *const *name = limit_names;
    while (*name && !text_is(*name, key))
        name++;
    return *name;
}

static status add_match(const struct setting *setting, struct limit *rule, struct error *err)
{
    const bool is_host = text_is(setting->key, "host");
    if (!is_host && !text_is(setting->key, "model"))
        return fail(err, STATUS_USAGE, "a rule can match only host and model");
    if (is_host ? strlen(rule->hosts) + strlen(setting->value) + 1 >= sizeof rule->hosts
                : strlen(setting->value) >= sizeof rule->model)
        return fail(err, STATUS_USAGE, "expected fewer than %zu characters in one rule",
                    is_host ? sizeof rule->hosts - 1 : sizeof rule->model);
    if (is_host) {
        TEXT_APPEND(rule->hosts, ",", "%s", setting->value);
        return hostlist_check(setting->value, err);
    }
    TEXT_SET(rule->model, "%s", setting->value);
    return setting->is_in_list ? fail(err, STATUS_USAGE, "expected one model in each rule")
                               : STATUS_OK;
}

struct site {
    const struct option_index *index;
    const char *name;
    struct limit rule; /* with the matches of the current one */
    struct policy limits;
};

static status add_limit(struct site *site, const struct option_row *row,
                        const struct setting *setting, struct error *err)
{
    struct policy parsed = {0};
    const status outcome = parse_setting(row, setting, &parsed, err);
    FOR_EACH (struct limit, limit, parsed.limits, parsed.count) {
        limit->rule = setting->rule;
        TEXT_SET(limit->source, "%.100s, line %d", site->name, setting->line);
        TEXT_SET(limit->hosts, "%s", site->rule.hosts);
        TEXT_SET(limit->model, "%s", site->rule.model);
        policy_add(&site->limits, *limit);
    }
    free(parsed.limits);
    return outcome;
}

static status apply_setting(struct site *site, const struct setting *setting, struct error *err)
{
    if (setting->is_match)
        return add_match(setting, &site->rule, err);
    const int own = find_row(site->index, setting->key);
    const struct option_row *row = own >= 0 ? site->index->rows[own] : NULL;
    err->message[0] = '\0';
    if (strstr(" config help version list list-cases print-names ",
               phrase(" %s ", setting->key).text))
        return fail(err, STATUS_USAGE, "this option belongs on the command line");
    if (setting->rule && !names_a_limit(setting->key) && suits_some_command(setting, err))
        return fail(err, STATUS_USAGE, "a rule can give only limits, so put this above the rules");
    if (row && row->parse == parse_limit)
        return add_limit(site, row, setting, err);
    if (row && !setting->rule && !is_doubtful_pattern(row, setting) &&
        !is_overridden(site->index, own) &&
        !parse_setting(row, setting, site->index->fields[own], err))
        return STATUS_OK;
    if (suits_some_command(setting, err))
        return STATUS_OK;
    return err->message[0] ? STATUS_USAGE
                           : fail(err, STATUS_USAGE, "no command has an option of that name");
}

/* The keys outside the rules, and then rule by rule, each with its matches first. */
static int by_precedence(const void *left, const void *right)
{
    const struct setting *a = *(const struct setting *const *)left;
    const struct setting *b = *(const struct setting *const *)right;
    if (a->rule != b->rule)
        return a->rule - b->rule;
    return a->is_match != b->is_match ? b->is_match - a->is_match : (a > b) - (a < b);
}

static status apply_settings(struct site *site, struct settings settings, struct error *err)
{
    enum { MOST_SETTINGS = 10000 };
    if (settings.count > MOST_SETTINGS)
        return fail(err, STATUS_USAGE, "line %d: a site file may have at most %d values",
                    settings.list[MOST_SETTINGS].line, MOST_SETTINGS);
    const struct setting **sorted = heap_array(settings.count, sizeof(void *));
    for (size_t i = 0; i < settings.count; i++)
        sorted[i] = &settings.list[i];
    qsort(sorted, settings.count, sizeof(void *), by_precedence);
    status outcome = STATUS_OK;
    for (size_t i = 0; i < settings.count && !outcome; i++) {
        const struct setting *setting = sorted[i];
        const bool opens_rule = setting->rule != site->rule.rule;
        if (opens_rule)
            site->rule = (struct limit){.rule = setting->rule};
        if (opens_rule && !setting->is_match && names_a_limit(setting->key))
            outcome = fail(err, STATUS_USAGE,
                           "line %d: this rule needs a match, such as {host: n17}", setting->line);
        else if (apply_setting(site, setting, err))
            outcome = fail(err, STATUS_USAGE, "line %d: %s '%.80s': %s", setting->line,
                           setting->key, setting->value, err->message);
    }
    free(sorted);
    return outcome;
}

status apply_site_file(const struct option_index *index, struct error *err)
{
    const int config = find_row(index, "config");
    if (config < 0 || !index->is_given[config])
        return STATUS_OK;
    struct policy *policy = index->fields[find_row(index, "accept")];
    struct site site = {index, policy->site_file};
    struct settings settings = {0};
    status outcome = site_file_read(site.name, &settings, err);
    if (!outcome)
        outcome = apply_settings(&site, settings, err);
    free(settings.list);

    FOR_EACH (const struct limit, limit, policy->limits, policy->count)
        policy_add(&site.limits, *limit);
    free(policy->limits);
    policy->limits = site.limits.limits;
    policy->count = site.limits.count;
    return outcome ? fail(err, outcome, "%.400s: %s", site.name, err->message) : STATUS_OK;
}
