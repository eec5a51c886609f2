/* SPDX-License-Identifier: BSD-2-Clause */
/* Numbering the strings, frames and stacks that a format defines once and then refers to. */
#ifndef EXPORT_DEFINITIONS_H
#define EXPORT_DEFINITIONS_H

#include "base/intern.h"
#include "export/packer.h"

/* What an entry of an intern_set takes besides its text. */
#define DEFINITION_ENTRY_BYTES 64

/*
 * One table of a file. Zeroed is empty. When it grows large it forgets what it has seen, which is
 * then defined again under new numbers.
 */
struct definitions {
	struct intern_set seen;
	size_t seen_bytes;
	uint64_t nr_forgotten;
};

/* The number of these bytes, from 1. Sets @is_new if the caller has to define it. 0: no memory. */
uint64_t definitions_number(struct definitions *table, const void *data, size_t size, bool *is_new);
/*
 * The number of the protobuf message that is in @draft, which is emptied. A new one is added to
 * @out as @field, with its number as the message's field 1.
 */
uint64_t definitions_add(struct definitions *table, struct packer *draft, struct packer *out,
			 uint32_t field);
void definitions_release(struct definitions *table);

#endif /* EXPORT_DEFINITIONS_H */
