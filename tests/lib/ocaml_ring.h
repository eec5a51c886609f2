/* SPDX-License-Identifier: BSD-2-Clause */
/* Writing a file of rings as OCaml's runtime does, and reading a cursor's events as text. */
#ifndef LIB_OCAML_RING_H
#define LIB_OCAML_RING_H

#include <tracer/consumer.h>

#include "lib/test.h"
#include "ocaml/ring.h"

#define FAKE_DOMAINS 4

/* It stays mapped until the test ends. */
struct fake_ring {
	const char *path;
	size_t size;
	struct ring_metadata *metadata;
	struct ring_header *headers;
};

/* With @names false it is a file of OCaml 5.0. */
struct fake_ring *fake_ring_new(const char *path, uint64_t ring_words, bool names);
void fake_ring_name(struct fake_ring *ring, uint32_t id, const char *name);
void fake_ring_write(struct fake_ring *ring, uint32_t domain, const struct ring_event *event);
/* An event of the runtime's. Counters and lifecycle events get @value. */
void fake_runtime(struct fake_ring *ring, uint32_t domain, uint64_t ts_ns,
		  enum ring_runtime_type type, uint32_t id, uint64_t value);

/*
 * Polls until the cursor is done, and gives a word for each event but begins and the starts and
 * exits of tracks: DOMAIN:NAME, then =VALUE for a counter or a field, ! for an incomplete span, or
 * lost(CAUSE) for the name.
 */
const char *ocaml_events(struct tracer_cursor *cursor);

#endif /* LIB_OCAML_RING_H */
