#include "cli/command.h"

#include <string.h>

/* Each is defined in the file of its name. */
extern const struct command stream_command, transfer_command, p2p_command, bcast_command,
    topo_command, compare_command, report_command;

const struct command *const commands[] = {
    &stream_command, &transfer_command, &p2p_command,    &bcast_command,
    &topo_command,   &compare_command,  &report_command, NULL};

const struct command *command_named(const char *name)
{
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    return NULL;
}
