// SPDX-License-Identifier: BSD-2-Clause
/* Describing OCaml's events as sites, and their values as payloads (abi/site.h). */
#include "ocaml/sites.h"

#include <stdio.h>
#include <stdlib.h>

#include "abi/site.h"
#include "format/batch.h"

/* Leaves most site numbers to the program's probes. */
#define MAX_SITES 32768

/* What a type of event becomes. One that a later OCaml adds is a mark. */
struct shape {
	enum site_kind kind;
	enum value_tag value; /* of its one field, or 0 */
};

static const struct shape runtime_shapes[16] = {
	[RING_BEGIN] = { SITE_BEGIN, 0 },
	[RING_END] = { SITE_END, 0 },
	[RING_COUNTER] = { SITE_COUNTER, VALUE_I64 },
	[RING_ALLOC] = { SITE_ALLOC_FLUSH, 0 },
};

static const struct shape user_shapes[16] = {
	[RING_USER_UNIT] = { SITE_EVENT, 0 },
	[RING_USER_INT] = { SITE_EVENT, VALUE_I64 },
	[RING_USER_BEGIN] = { SITE_BEGIN, 0 },
	[RING_USER_END] = { SITE_END, 0 },
	[RING_USER_CUSTOM] = { SITE_EVENT, VALUE_BYTES },
};

static struct shape shape_of(const struct ring_event *event)
{
	struct shape shape = (event->user ? user_shapes : runtime_shapes)[event->type];

	return shape.kind ? shape : (struct shape){ SITE_MARK, 0 };
}

static void name_event(const struct ring_file *file, enum ocaml_numbering numbering,
		       const struct ring_event *event, char name[RING_NAME_BYTES])
{
	const char *known = NULL, *what = NULL;

	if (event->user) {
		ring_read_name(file, event->id, name);
		if (name[0])
			return;
		what = "user event";
	} else if (event->type == RING_BEGIN || event->type == RING_END) {
		known = ocaml_phase_name(numbering, event->id);
		what = "phase";
	} else if (event->type == RING_COUNTER) {
		known = ocaml_counter_name(event->id);
		what = "counter";
	} else if (event->type == RING_ALLOC) {
		known = "major_heap";
	} else if (event->type == RING_LIFECYCLE) {
		what = "lifecycle";
	}
	if (known)
		snprintf(name, RING_NAME_BYTES, "%s", known);
	else if (what)
		snprintf(name, RING_NAME_BYTES, "%s %u", what, event->id);
	else
		snprintf(name, RING_NAME_BYTES, "runtime event %u.%u", event->type, event->id);
}

int ocaml_site(struct ocaml_sites *sites, const struct ring_file *file,
	       enum ocaml_numbering numbering, const struct ring_event *event)
{
	char text[RING_NAME_BYTES + 32] = { 0 }, *end;
	struct shape shape = shape_of(event);
	const struct interned *known;
	size_t size;
	int number;

	text[0] = (char)shape.kind;
	name_event(file, numbering, event, text + 1);
	end = text + strlen(text) + 1;
	*end++ = '\0'; /* no file */
	end = stpcpy(end, "0") + 1;
	if (shape.value) {
		*end++ = (char)shape.value;
		end = stpcpy(end, "value") + 1;
	}
	*end++ = '\0';
	size = (size_t)(end - text);

	known = intern_find(&sites->texts, text, size);
	if (known)
		return (int)sites->numbers[known->id];
	if (sites->texts.size >= MAX_SITES)
		return -E2BIG;
	if (array_reserve(sites->numbers, sites->capacity, sites->texts.size + 1))
		return -ENOMEM;
	number = record_put_site(sites->sink, text, size);
	if (number < 0)
		return number;
	known = intern_add(&sites->texts, text, size);
	if (!known)
		return -ENOMEM;
	sites->numbers[known->id] = (uint32_t)number;
	return number;
}

void ocaml_sites_release(struct ocaml_sites *sites)
{
	intern_release(&sites->texts);
	free(sites->numbers);
}

/* As in an OCaml string, the last byte counts the padding before it. */
static uint8_t *bytes_put(uint8_t *out, const struct ring_event *event)
{
	const uint8_t *bytes = (const uint8_t *)event->words;
	size_t last = event->nr_words * sizeof(uint64_t) - 1;

	if (bytes[last] >= sizeof(uint64_t))
		return NULL;
	*out++ = VALUE_BYTES;
	return blob_put(out, bytes, last - bytes[last]);
}

static uint8_t *histogram_put(uint8_t *out, const struct ring_event *event)
{
	if (event->nr_words != ALLOC_WORD_BUCKETS)
		return NULL;
	out = varint_put(out, TRACER_UNKNOWN);
	for (uint32_t i = 0; i < ALLOC_WORD_BUCKETS; i++)
		if (event->words[i])
			out = varint_put(varint_put(out, ALLOC_BUCKETS + i), event->words[i]);
	return out;
}

uint8_t *ocaml_payload_put(uint8_t *out, const struct ring_event *event, bool no_fields)
{
	struct shape shape = shape_of(event);

	if (shape.kind == SITE_ALLOC_FLUSH)
		return histogram_put(out, event);
	if (!shape.value)
		return out;
	if (!event->nr_words)
		return NULL;
	if (no_fields && event->user) {
		*out++ = VALUE_NULL;
		return varint_put(out, NULL_NOT_CAPTURED);
	}
	if (shape.value == VALUE_BYTES)
		return bytes_put(out, event);
	*out++ = VALUE_I64;
	return varint_put(out, zigzag_encode((int64_t)event->words[0]));
}
