/* SPDX-License-Identifier: BSD-2-Clause */
/* A profile's words for what a span waits for, made from the numbers of its begin. */
#ifndef COLLECT_USDT_MEANING_H
#define COLLECT_USDT_MEANING_H

#include <stddef.h>

#include "abi/ring/usdt.h"

#define MEANING_MAX_BYTES 200

struct meaning {
	const char *text; /* with {FIELD} in it; NULL if there is none */
	/* Of each field: its name, and the words for 0, 1 and so on, between commas, or NULL. */
	const char *names[USDT_MAX_ARGS];
	const char *words[USDT_MAX_ARGS];
};

/* Writes at most MEANING_MAX_BYTES and no NUL, and returns their number. */
size_t meaning_put(char *out, const struct meaning *meaning, const struct usdt_spec *spec,
		   const struct ring_usdt *record);

#endif /* COLLECT_USDT_MEANING_H */
