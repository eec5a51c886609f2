// SPDX-License-Identifier: BSD-2-Clause
/* Command lines, a word a line, and the values that the library parses. Nothing is run. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/options/limit.h"
#include "counters/set.h"
#include "fuzz/fuzz.h"
#include "rules/profile.h"
#include "rules/rules.h"

#define MAX_WORDS 32

static void check_refusal(int err, struct tracer_error *error)
{
	CHECK(err >= 0 || (error->code && error->cause[0]));
	*error = (struct tracer_error){ 0 };
}

static void parse_command_lines(char **words)
{
	static const struct command *const commands[] = {
		&trace_command,	 &report_command, &explain_command, &diff_command,
		&export_command, &list_command,	  &check_command,
	};
	struct tracer_error error = { 0 };
	struct invocation call;

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		check_refusal(options_parse(commands[i], words, &call, &error), &error);
		invocation_release(commands[i], &call);
	}
}

static void parse_value(const char *word)
{
	struct tracer_error error = { 0 };
	struct rules rules = { 0 };
	struct limit limit = { 0 };

	check_refusal(limit_parse(&limit, word, &error), &error);
	free(limit.text);
	for (enum rule_kind kind = RULE_USDT; kind <= RULE_KEY; kind++)
		check_refusal(rules_add(&rules, kind, word, NULL, &error), &error);
	rules_release(&rules);
}

/* Only after -e, since libpfm4 takes milliseconds over each name that it does not know. */
static void parse_counters(char **words)
{
	struct tracer_error error = { 0 };
	struct counter_set set;

	if (words[1] && !strcmp(words[0], "-e"))
		check_refusal(counter_set_parse(&set, words[1], &error), &error);
}

static void parse_profile(const uint8_t *data, size_t size)
{
	struct memory_file file = memory_file(data, size);
	TRACER_OPTS(tracer_attach_opts, opts, .profiles = (const char *const[]){ file.path, NULL });
	struct tracer_error error = { 0 };
	struct rules rules = { 0 };

	check_refusal(rules_read(&rules, &opts, &error), &error);
	rules_release(&rules);
	close(file.fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size), *rest = text;
	char *words[MAX_WORDS + 1] = { 0 };
	size_t count = 0;

	/* Each word has memory of its own, so that reading past it shows. */
	while (rest && count < MAX_WORDS) {
		words[count] = strdup(strsep(&rest, "\n"));
		CHECK(words[count]);
		parse_value(words[count++]);
	}
	parse_command_lines(words);
	parse_counters(words);
	parse_profile(data, size);
	while (count)
		free(words[--count]);
	free(text);
	return 0;
}
