/* SPDX-License-Identifier: BSD-2-Clause */
/* Naming a recording's frames from the debug files of the machine that reads it. */
#ifndef SYMBOLS_NAMES_LATER_H
#define SYMBOLS_NAMES_LATER_H

#include <tracer/consumer.h>

#include "base/error.h"

struct later_names;

/* @notifier must outlast it. Free *@made even after a failure. */
int later_names_new(struct later_names **made, const struct tracer_debug_files *opts,
		    const struct notifier *notifier, struct tracer_error *error);
void later_names_free(struct later_names *later);
/*
 * Puts all that is known of the first of @frames in its place, innermost first, and returns how
 * many frames that makes: from 1 to @room. Their texts last until later_names_trim().
 */
size_t later_names_resolve(struct later_names *later, struct tracer_frame *frames, size_t room);
/* Says that no frame that it gave is in use. */
void later_names_trim(struct later_names *later);

#endif /* SYMBOLS_NAMES_LATER_H */
