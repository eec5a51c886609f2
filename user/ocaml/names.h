/* SPDX-License-Identifier: BSD-2-Clause */
/* The names of OCaml's phases and counters, as its Runtime_events module spells them. */
#ifndef OCAML_NAMES_H
#define OCAML_NAMES_H

#include "ocaml/ring.h"

/* OCaml 5.3 put new phases among the old ones, and a ring does not say which version wrote it. */
enum ocaml_numbering {
	NUMBERING_UNKNOWN,
	NUMBERING_5_0, /* up to 5.2 */
	NUMBERING_5_3,
};

/* NULL for an id that is not known, or that depends on a numbering which is not. */
const char *ocaml_phase_name(enum ocaml_numbering numbering, uint32_t id);
const char *ocaml_counter_name(uint32_t id);

/* What an event gives away, together with the one before it in its ring. */
enum ocaml_numbering ocaml_numbering_of(const struct ring_event *before,
					const struct ring_event *event);

#endif /* OCAML_NAMES_H */
