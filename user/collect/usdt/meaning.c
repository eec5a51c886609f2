// SPDX-License-Identifier: BSD-2-Clause
/* Filling in the text of a profile's "waits" line. */
#include "collect/usdt/meaning.h"

#include <stdio.h>
#include <string.h>

#include "base/util.h"

static size_t append(char *out, size_t used, const char *text, size_t size)
{
	size = min_u64(size, MEANING_MAX_BYTES - used);
	memcpy(out + used, text, size);
	return used + size;
}

/* A number that has no word stands for itself. */
static size_t append_word(char *out, size_t used, const char *words, long long number)
{
	char digits[24];

	for (long long i = 0; words && i != number; i++) {
		words = strchr(words, ',');
		words = words ? words + 1 + strspn(words + 1, " \t") : NULL;
	}
	if (words && strcspn(words, ","))
		return append(out, used, words, strcspn(words, ","));
	return append(out, used, digits, (size_t)snprintf(digits, sizeof(digits), "%lld", number));
}

/* The field whose name in braces @text starts with, or -1. */
static int field_at(const struct meaning *meaning, const char *text)
{
	for (int i = 0; *text == '{' && i < USDT_MAX_ARGS; i++) {
		const char *name = meaning->names[i];

		if (name && !strncmp(text + 1, name, strlen(name)) && text[1 + strlen(name)] == '}')
			return i;
	}
	return -1;
}

size_t meaning_put(char *out, const struct meaning *meaning, const struct usdt_spec *spec,
		   const struct ring_usdt *record)
{
	const __u64 *numbers = (const void *)(record + 1);
	size_t used = 0;

	for (const char *at = meaning->text; *at; at++) {
		int i = field_at(meaning, at);

		if (i < 0)
			used = append(out, used, at, 1);
		else if (spec->values[i].arg.unreadable || record->outcomes[i] & USDT_FAULT)
			used = append(out, used, "?", 1);
		else
			used = append_word(out, used, meaning->words[i], (long long)numbers[i]);
		at += i < 0 ? 0 : strlen(meaning->names[i]) + 1;
	}
	return used;
}
