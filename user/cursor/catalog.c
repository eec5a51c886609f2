// SPDX-License-Identifier: BSD-2-Clause
/* Listing the sites in the stream, and those that the sources have yet to put there. */
#include "cursor/catalog.h"

#include "cursor/cursor.h"
#include "cursor/decode.h"

static void each_of(const struct intern_set *texts,
		    void (*fn)(const struct descriptor *site, void *ctx), void *ctx)
{
	struct descriptor site;

	for (size_t i = 0; texts && i < texts->size; i++)
		if (descriptor_parse(&site, texts->by_id[i]->text, texts->by_id[i]->size))
			fn(&site, ctx);
}

void cursor_each_site(const struct tracer_cursor *cursor,
		      void (*fn)(const struct descriptor *site, void *ctx), void *ctx)
{
	const struct decoder *decoder = cursor_decoder(cursor);

	each_of(&decoder->sites.texts, fn, ctx);
	for (size_t i = 0; i < decoder->sources->count; i++)
		each_of(decoder->sources->items[i]->descriptors, fn, ctx);
}

void cursor_each_run_time_name(const struct tracer_cursor *cursor,
			       void (*fn)(void *ctx, const char *name), void *ctx)
{
	const struct names *names = &cursor_decoder(cursor)->names;

	for (size_t id = 0; id < names->uses_capacity; id++)
		if (names->uses[id] != NAME_FIXED)
			fn(ctx, names->set.by_id[id]->text);
}

bool cursor_sites_run_low(const struct tracer_cursor *cursor)
{
	const struct decoder *decoder = cursor_decoder(cursor);
	bool low = decoder->sites.bytes > MAX_SITES_BYTES / 4 * 3;

	for (size_t i = 0; i < decoder->sources->count; i++) {
		const struct intern_set *descriptors = decoder->sources->items[i]->descriptors;

		low |= descriptors && descriptors->size > STREAM_MAX_SITES / 4 * 3UL;
	}
	return low;
}

bool cursor_name_is_builtin(const struct tracer_cursor *cursor, uint32_t name_id)
{
	return name_id < cursor_decoder(cursor)->names.nr_builtin;
}
