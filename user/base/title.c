// SPDX-License-Identifier: BSD-2-Clause
/* Only a few plain words are taken, so that no user, address or argument ends up in a name. */
#include "base/title.h"

#include <stdio.h>
#include <string.h>

#define MAX_TITLE_BYTES 255
#define MAX_WORDS 4
#define NAME_CHARS "abcdefghijklmnopqrstuvwxyz0123456789_-"

static bool is_few_words(const char *text)
{
	size_t count = 1;

	for (const char *at = text; (at = strchr(at, ' ')); at++)
		count++;
	return *text >= 'a' && *text <= 'z' && !text[strspn(text, NAME_CHARS " ")] &&
	       count <= MAX_WORDS;
}

/* The words that follow the last of the characters @marks. */
static struct title_name name_after(const char *title, size_t max_bytes, const char *marks)
{
	struct title_name name = { "" };
	char text[MAX_TITLE_BYTES + 1];
	size_t size, program;
	const char *words;

	snprintf(text, sizeof(text), "%.*s", (int)strnlen(title, max_bytes), title);
	for (size = strlen(text); size && text[size - 1] == ' ';)
		text[--size] = '\0';
	program = strspn(text, NAME_CHARS ".");
	if (!program || strncmp(text + program, ": ", 2) != 0)
		return name;
	for (words = text + size; !strchr(marks, words[-1]);)
		words--;
	if (*words == ' ' && is_few_words(words + 1) &&
	    (size_t)snprintf(name.s, sizeof(name.s), "%.*s:%s", (int)program, text, words) >=
		    sizeof(name.s))
		name.s[0] = '\0';
	return name;
}

struct title_name title_role(const char *title, size_t max_bytes)
{
	return name_after(title, max_bytes, ":");
}

struct title_name title_role_or_state(const char *title, size_t max_bytes)
{
	return name_after(title, max_bytes, ":])");
}

bool title_gave_name(const char *name)
{
	return strstr(name, ": ");
}
