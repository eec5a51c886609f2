/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading a site's descriptor and the values of its events (abi/site.h). Both are untrusted. */
#ifndef FORMAT_DESCRIPTOR_H
#define FORMAT_DESCRIPTOR_H

#include <tracer/event.h>

#include "abi/site.h"
#include "abi/varint.h"

/* It points into the text that it was read from. */
struct descriptor {
	enum site_kind kind;
	const char *name;
	const char *file;
	uint32_t line;
	uint32_t nr_fields;
	struct {
		enum value_tag type;
		const char *name;
	} fields[SITE_MAX_FIELDS];
};

/* Returns the size of the descriptor at @text, or 0 if there is no valid one in @limit bytes. */
size_t descriptor_parse(struct descriptor *descriptor, const char *text, size_t limit);

/* An enum null_reason in words. */
const char *null_reason_words(uint64_t reason);

/* Takes the next value of a payload. One that is missing or malformed is null, with the reason. */
void value_get(struct bytes *payload, struct tracer_field *field);

#endif /* FORMAT_DESCRIPTOR_H */
