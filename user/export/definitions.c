// SPDX-License-Identifier: BSD-2-Clause
/* Numbering definitions in bounded memory. */
#include "export/definitions.h"

#include "base/util.h"

#define MAX_SEEN_BYTES (4 * MIB)
#define MESSAGE_ID 1

uint64_t definitions_number(struct definitions *table, const void *data, size_t size, bool *is_new)
{
	const struct interned *entry = intern_find(&table->seen, data, size);

	*is_new = !entry;
	if (!entry) {
		if (table->seen_bytes > MAX_SEEN_BYTES)
			definitions_release(table);
		table->seen_bytes += size + DEFINITION_ENTRY_BYTES;
		entry = intern_add(&table->seen, data, size);
	}
	return entry ? table->nr_forgotten + entry->id + 1 : 0;
}

uint64_t definitions_add(struct definitions *table, struct packer *draft, struct packer *out,
			 uint32_t field)
{
	struct buffer *body = draft->out;
	bool is_new;
	uint64_t number = definitions_number(table, body->data, body->size, &is_new);

	out->failed |= draft->failed || !number;
	if (is_new) {
		size_t start = proto_begin(out, field);

		proto_uint(out, MESSAGE_ID, number);
		pack_bytes(out, body->data, body->size);
		proto_end(out, start);
	}
	body->size = 0;
	return number;
}

void definitions_release(struct definitions *table)
{
	table->nr_forgotten += table->seen.size;
	table->seen_bytes = 0;
	intern_release(&table->seen);
}
