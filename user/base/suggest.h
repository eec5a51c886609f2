/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "Did you mean": the known name closest to one that was typed.
 *
 *	struct suggestion suggestion = { .typed = name };
 *
 *	for (each known name)
 *		suggestion_offer(&suggestion, known);
 *	if (suggestion.best)
 *		error_remedy(error, "did you mean \"%s\"?", suggestion.best);
 */
#ifndef BASE_SUGGEST_H
#define BASE_SUGGEST_H

#include <stddef.h>

struct suggestion {
	const char *typed;
	const char *best; /* one of the offered pointers, or NULL while none was close enough */
	size_t distance;
};

/* Case does not count. Among equally close names the first wins. */
void suggestion_offer(struct suggestion *suggestion, const char *known);

#endif /* BASE_SUGGEST_H */
