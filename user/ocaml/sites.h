/* SPDX-License-Identifier: BSD-2-Clause */
/* The sites that stand for OCaml's events. All the processes of a source share them. */
#ifndef OCAML_SITES_H
#define OCAML_SITES_H

#include "base/intern.h"
#include "format/source.h"
#include "ocaml/names.h"

/* Zero it, then set @sink. */
struct ocaml_sites {
	struct record_sink *sink;
	struct intern_set texts;
	uint32_t *numbers; /* by the id of the text */
	size_t capacity;
};

/* Returns the number of the event's site, -E2BIG past the limit on sites, or -ENOMEM. */
int ocaml_site(struct ocaml_sites *sites, const struct ring_file *file,
	       enum ocaml_numbering numbering, const struct ring_event *event);
void ocaml_sites_release(struct ocaml_sites *sites);

/* Room for the longest event: 1,021 words of a custom one. */
#define OCAML_PAYLOAD_BYTES (8 * KIB + 2 * VARINT_MAX_BYTES)

/* Writes the event's values as its site declares them. Returns their end, or NULL if malformed. */
uint8_t *ocaml_payload_put(uint8_t *out, const struct ring_event *event, bool no_fields);

#endif /* OCAML_SITES_H */
