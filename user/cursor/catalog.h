/* SPDX-License-Identifier: BSD-2-Clause */
/* What a cursor's targets have probes for, whether or not those have fired. */
#ifndef CURSOR_CATALOG_H
#define CURSOR_CATALOG_H

#include <tracer/consumer.h>

#include "format/descriptor.h"

/* A site may come twice. Its strings live as long as the cursor. */
void cursor_each_site(const struct tracer_cursor *cursor,
		      void (*fn)(const struct descriptor *site, void *ctx), void *ctx);
void cursor_each_run_time_name(const struct tracer_cursor *cursor,
			       void (*fn)(void *ctx, const char *name), void *ctx);
/* Whether the sites, which are never freed, have taken most of their room. */
bool cursor_sites_run_low(const struct tracer_cursor *cursor);
/* Whether this is the id of a name which the cursor has for events of its own, such as "exec". */
bool cursor_name_is_builtin(const struct tracer_cursor *cursor, uint32_t name_id);

#endif /* CURSOR_CATALOG_H */
