// SPDX-License-Identifier: BSD-2-Clause
/* Choosing a suggestion by edit distance. */
#include "base/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/util.h"

#define MAX_COMPARED_BYTES 255
#define MIN_PART_BYTES 3

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours each cost 1. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
	size_t rows[3][MAX_COMPARED_BYTES + 1] = { 0 };

	for (size_t j = 0; j <= b_size; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_size; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_size; j++) {
			row[j] = min_u64(min_u64(above[j], row[j - 1]) + 1,
					 above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				row[j] = min_u64(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_size % 3][b_size];
}

void suggestion_offer(struct suggestion *suggestion, const char *known)
{
	size_t typed_size = strnlen(suggestion->typed, MAX_COMPARED_BYTES);
	size_t known_size = strnlen(known, MAX_COMPARED_BYTES);
	size_t distance = edit_distance(suggestion->typed, typed_size, known, known_size);
	bool misspelt = distance <= (typed_size + 1) / 3;
	bool shortened = typed_size >= MIN_PART_BYTES && strcasestr(known, suggestion->typed);

	if ((misspelt || shortened) && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = known;
		suggestion->distance = distance;
	}
}
