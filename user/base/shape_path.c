// SPDX-License-Identifier: BSD-2-Clause
/* The shape of a URL's path. A segment stays only if it is made of words. */
#include <string.h>
#include <strings.h>

#include "base/shape.h"
#include "base/util.h"

#define MAX_SEGMENT 48
#define MAX_RUN_OF_LETTERS 19
#define MAX_RUN_OF_CONSONANTS 6
#define MIN_HEX 8

static bool is_lower(char c)
{
	return c >= 'a' && c <= 'z';
}

static bool is_upper(char c)
{
	return c >= 'A' && c <= 'Z';
}

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* As in v1, v12 and v2beta1. */
static bool is_version(const char *word, size_t size)
{
	size_t i = 1;

	while (i < size && i < 3 && is_digit(word[i]))
		i++;
	if (i == 1 || *word != 'v')
		return false;
	return i == size || (size == i + 5 && !memcmp(word + i, "beta", 4)) ||
	       (size == i + 6 && !memcmp(word + i, "alpha", 5));
}

static bool is_known_word(const char *word, size_t size)
{
	static const char *const words[] = { "2fa", "ec2", "i18n",   "k8s", "m3u8",
					     "mp3", "mp4", "oauth2", "s3",  "woff2" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strlen(words[i]) == size && !strncasecmp(words[i], word, size))
			return true;
	}
	return is_version(word, size);
}

/*
 * Letters that were drawn at random change case too often, or cannot be pronounced. They have four
 * capitals for each small vowel, where words in camel case have less than one.
 */
static bool is_word(const char *word, size_t size)
{
	size_t nr_humps = 0, nr_capitals = 0, nr_small_vowels = 0, nr_hex = 0;
	size_t nr_letters = 0, nr_consonants = 0;

	for (size_t i = 0; i < size; i++) {
		bool is_hump = i && is_upper(word[i]) && is_lower(word[i - 1]);
		char letter = (char)(word[i] | 0x20);
		bool is_vowel = strchr("aeiouy", letter);

		if (!is_lower(word[i]) && !is_upper(word[i]))
			return is_known_word(word, size);
		if (is_hump)
			nr_letters = nr_consonants = 0;
		nr_humps += is_hump;
		nr_capitals += is_upper(word[i]);
		nr_small_vowels += is_vowel && is_lower(word[i]);
		nr_hex += letter <= 'f';
		nr_consonants = is_vowel ? 0 : nr_consonants + 1;
		if (++nr_letters > MAX_RUN_OF_LETTERS || nr_consonants > MAX_RUN_OF_CONSONANTS)
			return false;
	}
	return (size < MIN_HEX || nr_hex < size) &&
	       (nr_humps < 2 || (nr_humps * 7 <= size * 2 && nr_capitals <= nr_small_vowels + 2));
}

static bool is_words(const char *segment, size_t size)
{
	size_t start = 0;

	for (size_t i = 0; i <= size; i++) {
		if (i < size && segment[i] != '-' && segment[i] != '_' && segment[i] != '.')
			continue;
		if (!is_word(segment + start, i - start))
			return false;
		start = i + 1;
	}
	return size <= MAX_SEGMENT;
}

/* Past a URL's scheme, user and host. */
static const char *find_path(const char *text, const char *end)
{
	const char *slash = memchr(text, '/', (size_t)(end - text));

	if (!slash || slash == text || slash[-1] != ':' || slash + 1 == end || slash[1] != '/')
		return text;
	slash = memchr(slash + 2, '/', (size_t)(end - slash - 2));
	return slash ? slash : end;
}

size_t shape_path(char *out, size_t capacity, const char *text, size_t size, bool is_cut)
{
	const char *end = text, *pos;
	size_t used = 0, room = capacity - strlen(SHAPE_ELLIPSIS);

	while (end < text + size && *end != '?' && *end != '#')
		end++;
	is_cut &= end == text + size;
	pos = find_path(text, end);
	if (pos == end && pos != text)
		out[used++] = '/';
	while (pos < end) {
		const char *slash = memchr(pos, '/', (size_t)(end - pos));
		size_t length = (size_t)((slash ? slash : end) - pos);
		bool stays = is_words(pos, length) || (size == 1 && *pos == '*');
		const char *shape = stays ? pos : "{id}";
		size_t shape_bytes = stays ? length : strlen(shape);

		if (used + shape_bytes + 1 > room || (is_cut && !slash)) {
			is_cut = true;
			break;
		}
		used = (size_t)((char *)mempcpy(out + used, shape, shape_bytes) - out);
		if (slash)
			out[used++] = '/';
		pos += length + !!slash;
	}
	if (!is_cut)
		return used;
	return (size_t)((char *)mempcpy(out + used, SHAPE_ELLIPSIS, capacity - room) - out);
}
