// SPDX-License-Identifier: BSD-2-Clause
/* Profiles: the built-in ones in profiles/, those in a user's files, and which are in force. */
#include "rules/profile.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/suggest.h"

#define MAX_PROFILE_BYTES (64 * KIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

/* clang-format off */
#define BUILT_IN_PROFILES(each) \
	each(openjdk, "openjdk") \
	each(postgresql, "postgresql") \
	each(postgresql_buffers, "postgresql-buffers") \
	each(postgresql_phases, "postgresql-phases") \
	each(python, "python") \
	each(python_functions, "python-functions") \
	each(ruby, "ruby")

#define EMBED(symbol, name) \
	extern const char profile_##symbol[] __attribute__((visibility("hidden"))); \
	__asm__(".pushsection .rodata\n" \
		".globl profile_" #symbol "\n" \
		".hidden profile_" #symbol "\n" \
		"profile_" #symbol ": .incbin \"user/rules/profiles/" name "\"\n" \
		".byte 0\n" \
		".popsection\n");
#define ENTRY(symbol, name) { name, profile_##symbol },
#define LISTED(symbol, name) name ", "

BUILT_IN_PROFILES(EMBED)

static const struct built_in {
	const char *name;
	const char *text;
} built_ins[] = { BUILT_IN_PROFILES(ENTRY) };
/* clang-format on */

/* Profiles are queued and then read in turn, so that one may include another. */
static int queue_profile(struct rules *rules, const char *text, size_t size,
			 struct tracer_error *error)
{
	const char *name = rules_keep(rules, text, size);

	if (!name)
		return error_no_memory(error);
	for (size_t i = 0; i < rules->nr_profiles; i++)
		if (rules->profiles[i].name == name)
			return 0;
	if (rules->nr_profiles == MAX_PROFILES)
		return error_usage(error, "too many profiles: the limit is %d", MAX_PROFILES);
	rules->profiles[rules->nr_profiles++] = (struct profile){ name, "", .active = true };
	return 0;
}

static int unknown_keyword(const struct profile *profile, const char *word,
			   struct tracer_error *error)
{
	struct suggestion suggestion = { .typed = word };

	suggestion_offer(&suggestion, "about");
	suggestion_offer(&suggestion, "absent");
	suggestion_offer(&suggestion, "include");
	for (enum rule_kind kind = 0; kind < NR_RULE_KINDS; kind++)
		suggestion_offer(&suggestion, rule_keyword(kind));
	error_usage(error, "profile %s, line %zu: '%.60s' is not a keyword", profile->name,
		    profile->nr_lines, word);
	if (suggestion.best)
		error_remedy(error, "did you mean '%s'?", suggestion.best);
	else
		error_remedy(
			error,
			"the keywords are about, absent, include, detect, expect, refuse, usdt, func, span, state, arg, key, top, requests, socket, named, nests, hint, waits and words");
	return -EINVAL;
}

/* A name may be "C#" or "step #1". */
static void cut_comment(char *line)
{
	line += strspn(line, " \t");
	for (char *at = line; *at; at++) {
		if (*at == '#' &&
		    (at == line || (isspace((uint8_t)at[-1]) && !isdigit((uint8_t)at[1])))) {
			*at = '\0';
			return;
		}
	}
}

static int keep_text(struct rules *rules, const char **kept, const char *text,
		     struct tracer_error *error)
{
	*kept = rules_keep(rules, text, strlen(text));
	return *kept ? 0 : error_no_memory(error);
}

static int read_line(struct rules *rules, struct profile *profile, char *line,
		     struct tracer_error *error)
{
	char *rest = NULL, *keyword;
	int kind;

	profile->nr_lines++;
	cut_comment(line);
	keyword = strtok_r(line, " \t\f", &rest);
	if (!keyword)
		return 0;
	rest = rest ? rest + strspn(rest, " \t") : "";
	if (!strcmp(keyword, "include"))
		return queue_profile(rules, rest, strlen(rest), error);
	if (!strcmp(keyword, "about"))
		return keep_text(rules, &profile->about, rest, error);
	if (!strcmp(keyword, "absent"))
		return keep_text(rules, &profile->absent, rest, error);
	kind = rule_kind_of(keyword);
	return kind < 0 ? unknown_keyword(profile, keyword, error)
			: rules_add(rules, (enum rule_kind)kind, rest, profile, error);
}

static int unknown_profile(const char *name, struct tracer_error *error)
{
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < ARRAY_SIZE(built_ins); i++)
		suggestion_offer(&suggestion, built_ins[i].name);
	error_usage(error, "there is no profile called '%s'", name);
	if (!access(name, R_OK))
		error_remedy(error, "for the file of that name, write ./%s", name);
	else if (suggestion.best)
		error_remedy(error, "did you mean '%s'?", suggestion.best);
	else
		error_remedy(error, "choose from " BUILT_IN_PROFILES(
					    LISTED) "none, or a file by a path with a slash");
	return -EINVAL;
}

/* @text has room for MAX_PROFILE_BYTES, and is zeroed. */
static int load_text(const char *name, char *text, struct tracer_error *error)
{
	size_t size;
	FILE *file;
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(built_ins); i++) {
		if (strcmp(built_ins[i].name, name) != 0)
			continue;
		snprintf(text, MAX_PROFILE_BYTES, "%s", built_ins[i].text);
		return 0;
	}
	if (!strchr(name, '/'))
		return unknown_profile(name, error);
	file = fopen(name, "re");
	if (!file)
		return error_system(error, errno, "cannot open the profile %s", name);
	size = fread(text, 1, MAX_PROFILE_BYTES, file);
	if (ferror(file)) {
		err = error_system(error, errno, "cannot read the profile %s", name);
	} else if (size == MAX_PROFILE_BYTES) {
		err = error_usage(error, "the profile %s is too large: the limit is %zu KiB", name,
				  MAX_PROFILE_BYTES / KIB);
	} else if (memchr(text, 0, size)) {
		err = error_usage(error, "the profile %s has NUL bytes, as UTF-16 does", name);
		error_remedy(error, "save it as UTF-8 text");
	}
	fclose(file);
	return err;
}

/* An editor shows these as nothing, or as a space. */
static void blank_out(char *text, const char *character)
{
	size_t size = strlen(character);
	char *out = text;

	while (*text) {
		bool found = !strncmp(text, character, size);

		*out++ = found ? ' ' : *text;
		text += found ? size : 1;
	}
	*out = '\0';
}

/* As strsep(), for lines that end in LF, CR LF or CR. */
static char *take_line(char **rest)
{
	char *line = *rest, *end = line + strcspn(line, "\r\n");

	*rest = *end ? end + (strncmp(end, "\r\n", 2) ? 1 : 2) : NULL;
	*end = '\0';
	return line;
}

static int read_profile(struct rules *rules, struct profile *profile, struct tracer_error *error)
{
	char *text = calloc(1, MAX_PROFILE_BYTES), *rest = text;
	int err;

	if (!text)
		return error_no_memory(error);
	err = load_text(profile->name, text, error);
	if (!err) {
		blank_out(text, BYTE_ORDER_MARK);
		blank_out(text, NO_BREAK_SPACE);
		if (!text[strspn(text, " \t\r\n")])
			err = error_usage(error, "the profile %s is empty", profile->name);
	}
	while (!err && rest)
		err = read_line(rules, profile, take_line(&rest), error);
	free(text);
	return err;
}

static int queue_given(struct rules *rules, const char *const *lists, struct tracer_error *error)
{
	bool none = false;
	int err = 0;

	for (; !err && *lists; lists++) {
		for (const char *name = *lists, *end = name; !err && *end; name = end + 1) {
			end = strchrnul(name, ',');
			if (end - name == 4 && !strncmp(name, "none", 4))
				none = true;
			else
				err = queue_profile(rules, name, (size_t)(end - name), error);
		}
	}
	if (!err && none && rules->nr_profiles)
		return error_usage(error, "--profile none and --profile %s contradict each other",
				   rules->profiles[0].name);
	return err;
}

static bool any(const char *const *list)
{
	return list && *list;
}

static int add_options(struct rules *rules, enum rule_kind kind, const char *const *texts,
		       struct tracer_error *error)
{
	int err = 0;

	for (; !err && any(texts); texts++)
		err = rules_add(rules, kind, *texts, NULL, error);
	return err;
}

int rules_read(struct rules *rules, const struct tracer_attach_opts *opts,
	       struct tracer_error *error)
{
	bool detect =
		!any(opts->profiles) && !any(opts->usdts) && !any(opts->spans) && !any(opts->funcs);
	int err = any(opts->profiles) ? queue_given(rules, opts->profiles, error) : 0;

	rules->asked = !detect;
	for (size_t i = 0; !err && detect && i < ARRAY_SIZE(built_ins); i++)
		err = queue_profile(rules, built_ins[i].name, strlen(built_ins[i].name), error);
	for (size_t i = 0; !err && i < rules->nr_profiles; i++) {
		rules->profiles[i].active = !detect;
		err = read_profile(rules, &rules->profiles[i], error);
	}
	err = err ?: add_options(rules, RULE_SPAN, opts->spans, error);
	err = err ?: add_options(rules, RULE_USDT, opts->usdts, error);
	err = err ?: add_options(rules, RULE_FUNC, opts->funcs, error);
	err = err ?: add_options(rules, RULE_KEY, opts->keys, error);
	return err ?: add_options(rules, RULE_ARG, opts->args, error);
}
