/* SPDX-License-Identifier: BSD-2-Clause */
/* Warnings about what was asked for and never seen, with the likely spelling. */
#ifndef CLI_MESSAGES_HINTS_H
#define CLI_MESSAGES_HINTS_H

#include "stats/summary.h"

/* Warns of each of @globs, the values of --name, that matches no name in the recording. */
void hint_names(const struct tracer_cursor *cursor, const char *const *globs, size_t nr_globs);
/* Warns if no span had the field that the summary groups by. */
void hint_group_by(const struct summary *summary);
/* Warns if @filter, which may be NULL, has left the summary empty. */
void hint_filter(const struct summary *summary, const struct tracer_filter *filter);
/* Says why a live trace is empty. @command is NULL unless one was launched. */
void hint_no_events(const struct summary *summary, const char *command, bool with_children);

#endif /* CLI_MESSAGES_HINTS_H */
