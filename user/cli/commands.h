/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The subcommands. Each has a file that defines its struct command, and a line in main.c.
 * Results go to standard output (see output/), and all else to standard error (messages/).
 */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "cli/options/options.h"

extern const struct command trace_command;
extern const struct command report_command;
extern const struct command diff_command;
extern const struct command explain_command;
extern const struct command watch_command;
extern const struct command export_command;
extern const struct command list_command;
extern const struct command check_command;

#endif /* CLI_COMMANDS_H */
