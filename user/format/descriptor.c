// SPDX-License-Identifier: BSD-2-Clause
/* Reading descriptors and values. */
#include "format/descriptor.h"

#include <stdlib.h>

#include "base/util.h"

static const char *next_part(const char *part)
{
	return part + strlen(part) + 1;
}

size_t descriptor_parse(struct descriptor *descriptor, const char *text, size_t limit)
{
	size_t size = site_text_size(text, min_u64(limit, SITE_MAX_TEXT_BYTES));
	const char *part;

	if (!size || !text[0])
		return 0;
	descriptor->kind = (uint8_t)text[0];
	descriptor->name = text + 1;
	descriptor->file = next_part(text);
	part = next_part(descriptor->file);
	descriptor->line = (uint32_t)strtoul(part, NULL, 10);
	descriptor->nr_fields = 0;
	for (part = next_part(part); *part; part = next_part(part)) {
		if (descriptor->nr_fields == SITE_MAX_FIELDS)
			return 0;
		descriptor->fields[descriptor->nr_fields].type = (uint8_t)part[0];
		descriptor->fields[descriptor->nr_fields++].name = part + 1;
	}
	return size;
}

const char *null_reason_words(uint64_t reason)
{
	static const char *const words[] = {
		[NULL_POINTER] = "null pointer",
		[NULL_NOT_CAPTURED] = "not captured",
		[NULL_UNREADABLE] = "unreadable",
		[NULL_VECTOR_REGISTER] = "in a floating-point register",
		[NULL_NO_SYMBOL] = "its symbol is stripped or not unique",
		[NULL_ODD_SIZE] = "of a size that is not supported",
		[NULL_UNKNOWN_FORM] = "in a form that is not supported",
		[NULL_NO_ARGUMENT] = "the probe has no such argument",
		[NULL_NOT_RESIDENT] = "not in memory",
		[NULL_TAIL_CALL] = "it left by a tail call",
		[NULL_CLONE] = "the compiler has changed this copy's arguments",
		[NULL_NOT_KNOWN] = "not known",
	};

	return reason < ARRAY_SIZE(words) ? words[reason] : words[NULL_UNREADABLE];
}

void value_get(struct bytes *payload, struct tracer_field *field)
{
	struct bytes data;
	uint8_t tag;

	*field = (struct tracer_field){ .name = field->name };
	if (payload->bad || !bytes_left(payload)) {
		field->reason =
			null_reason_words(payload->bad ? NULL_UNREADABLE : NULL_NOT_CAPTURED);
		return;
	}
	tag = *payload->pos++;
	switch (tag & ~VALUE_CUT) {
	case VALUE_NULL:
		field->reason = null_reason_words(varint_get(payload));
		break;
	case VALUE_I64:
		field->type = TRACER_FIELD_I64;
		field->i64 = zigzag_decode(varint_get(payload));
		break;
	case VALUE_U64:
		field->type = TRACER_FIELD_U64;
		field->u64 = varint_get(payload);
		break;
	case VALUE_F64:
		field->type = TRACER_FIELD_F64;
		data = bytes_take(payload, sizeof(field->f64));
		memcpy(&field->f64, data.pos, bytes_left(&data));
		break;
	case VALUE_STR:
	case VALUE_BYTES:
		field->type =
			(tag & ~VALUE_CUT) == VALUE_STR ? TRACER_FIELD_STR : TRACER_FIELD_BYTES;
		field->cut = tag & VALUE_CUT;
		data = blob_get(payload);
		field->data = (const char *)data.pos;
		field->size = bytes_left(&data);
		break;
	default:
		payload->bad = true;
	}
	if (payload->bad)
		*field = (struct tracer_field){ .name = field->name,
						.reason = null_reason_words(NULL_UNREADABLE) };
}
