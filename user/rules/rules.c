// SPDX-License-Identifier: BSD-2-Clause
/* Parsing one rule. */
#include "rules/rules.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "abi/ring/usdt.h"
#include "abi/site.h"
#include "base/array.h"
#include "functions/pattern.h"

#define MAX_RULES 1024

/* The parsers return 0, -EINVAL or -ENOMEM. */

const char *rules_keep(struct rules *rules, const char *text, size_t size)
{
	const struct interned *kept;

	for (; size && isspace((uint8_t)*text); text++)
		size--;
	while (size && isspace((uint8_t)text[size - 1]))
		size--;
	kept = intern_add(&rules->strings, text, size);
	return kept ? kept->text : NULL;
}

static int keep_word(struct rules *rules, const char **word, const char *from, const char *to)
{
	*word = rules_keep(rules, from, (size_t)(to - from));
	if (!*word)
		return -ENOMEM;
	return **word && strlen(*word) <= SITE_MAX_NAME_BYTES ? 0 : -EINVAL;
}

static int add_probe(struct rules *rules, struct rule *rule, const char *from, const char *to)
{
	const char **probe = &rule->probes[rule->nr_probes], *colon;
	int err = rule->nr_probes++ < RULE_MAX_PROBES ? keep_word(rules, probe, from, to) : -EINVAL;

	if (err)
		return err;
	colon = strchr(*probe, ':');
	return colon && (colon == *probe || !colon[1] || strchr(colon + 1, ':')) ? -EINVAL : 0;
}

static int add_probes(struct rules *rules, struct rule *rule, const char *list)
{
	for (;;) {
		const char *end = strchrnul(list, ',');
		int err = add_probe(rules, rule, list, end);

		if (err || !*end)
			return err;
		list = end + 1;
	}
}

/* A function's name may have commas and colons. */
static int add_pattern(struct rules *rules, struct rule *rule, const char *from, const char *to)
{
	int err = keep_word(rules, &rule->probes[rule->nr_probes++], from, to);

	return err ?: *rule->probes[0] == ':' || !*pattern_glob(rule->probes[0]) ? -EINVAL : 0;
}

static int parse_func(struct rules *rules, struct rule *rule)
{
	return add_pattern(rules, rule, rule->text, strchr(rule->text, '\0'));
}

static int parse_probes(struct rules *rules, struct rule *rule)
{
	return add_probes(rules, rule, rule->text);
}

static int parse_name(struct rules *rules, struct rule *rule)
{
	return keep_word(rules, &rule->name, rule->text, strchrnul(rule->text, '='));
}

static int parse_span(struct rules *rules, struct rule *rule)
{
	const char *equals = strchr(rule->text, '=');
	int err = equals ? parse_name(rules, rule) : -EINVAL;

	err = err ?: add_probes(rules, rule, equals + 1);
	return !err && rule->kind == RULE_SPAN && rule->nr_probes < 2 ? -EINVAL : err;
}

static int parse_message(struct rules *rules, struct rule *rule)
{
	return strchr(rule->text, '=') ? parse_name(rules, rule) : -EINVAL;
}

static bool take(const char **at, const char *word)
{
	*at += strspn(*at, " \t");
	if (strncmp(*at, word, strlen(word)) != 0)
		return false;
	*at += strlen(word);
	return true;
}

static bool take_arg(const char **at, bool is_result, uint8_t *arg)
{
	unsigned long index;
	char *end;

	if (!is_result && take(at, "last")) {
		*arg = RULE_LAST_ARG;
		return true;
	}
	*arg = 0;
	if (is_result && take(at, "retval"))
		return true;
	if (!take(at, is_result ? "ret" : "arg"))
		return false;
	if (!isdigit((uint8_t)(*at)[0]))
		return is_result;
	index = strtoul(*at, &end, 10);
	*at = end;
	*arg = (uint8_t)index;
	return index < USDT_MAX_ARGS;
}

static bool take_cast(const char **at, struct rule *rule)
{
	static const char *const casts[] = { "i8(",  "u8(",  "i16(", "u16(",
					     "i32(", "u32(", "i64(", "u64(" };

	for (size_t i = 0; i < ARRAY_SIZE(casts); i++) {
		if (!take(at, casts[i]))
			continue;
		rule->cast_bytes = (uint8_t)(1 << i / 2);
		rule->cast_signed = !(i % 2);
		return true;
	}
	return false;
}

static bool take_value(const char **at, struct rule *rule)
{
	bool bracketed;

	rule->is_string = take(at, "str(");
	bracketed = rule->is_string || take_cast(at, rule);
	rule->is_result = strstr(*at, "ret");
	if (!take_arg(at, rule->is_result, &rule->arg) ||
	    (rule->is_string && take(at, ",") && !take_arg(at, rule->is_result, &rule->length_arg)))
		return false;
	return !bracketed || take(at, ")");
}

static int parse_value(struct rule *rule, const char *at)
{
	return take_value(&at, rule) && !*at ? 0 : -EINVAL;
}

/* A second value, of the same form, is for the ends. */
static int parse_key(struct rules *rules, struct rule *rule)
{
	const char *at = strchrnul(rule->text, '=');
	struct rule end = *rule;

	if (!take(&at, "=") || !take_value(&at, rule) || rule->is_result)
		return -EINVAL;
	if (!take(&at, ","))
		end = *rule;
	else if (!take_value(&at, &end) || end.is_string != rule->is_string ||
		 end.cast_bytes != rule->cast_bytes || end.cast_signed != rule->cast_signed)
		return -EINVAL;
	rule->end_arg = end.arg;
	rule->end_length_arg = end.length_arg;
	return *at ? -EINVAL : parse_name(rules, rule);
}

static int parse_arg(struct rules *rules, struct rule *rule)
{
	const char *equals = strrchr(rule->text, '=');
	const char *colon = equals ? memrchr(rule->text, ':', (size_t)(equals - rule->text)) : NULL;
	int err = colon ? add_pattern(rules, rule, rule->text, colon) : -EINVAL;

	err = err ?: keep_word(rules, &rule->name, colon + 1, equals);
	return err ?: strchr(rule->name, '=') ? -EINVAL : parse_value(rule, equals + 1);
}

static int parse_expect(struct rules *rules, struct rule *rule)
{
	const char *at = strchr(rule->text, '=');
	int err = at ? add_probe(rules, rule, rule->text, at++) : -EINVAL;

	while (!err) {
		char *end;
		unsigned long count = strtoul(at, &end, 10);

		if (end == at || count > USDT_MAX_ARGS)
			return -EINVAL;
		rule->arg_counts |= 1U << count;
		at = end;
		if (!take(&at, ","))
			return *at ? -EINVAL : 0;
	}
	return err;
}

static const struct syntax {
	const char *keyword;
	int (*parse)(struct rules *rules, struct rule *rule);
	const char *form;
} syntaxes[] = {
	[RULE_USDT] = { "usdt", parse_probes, "PROVIDER:GLOB, such as 'python:gc__*'" },
	[RULE_SPAN] = { "span", parse_span,
			"NAME=BEGIN,END with up to 7 ends, each PROVIDER:PROBE, such as gc=python:gc__start,python:gc__done" },
	[RULE_FUNC] = { "func", parse_func,
			"GLOB or OBJECT:GLOB, such as 'parse_*' or libssl:SSL_read" },
	[RULE_ARG] = { "arg", parse_arg,
		       "PROBE:NAME=argN, PROBE:NAME=str(argN) or PROBE:NAME=str(argN,argLEN) with N from 0 to 11, such as 'query__start:sql=str(arg0)'; a function also has ret, and i32(argN) takes an int" },
	[RULE_KEY] = { "key", parse_key,
		       "SPAN=argN or SPAN=str(argN), such as request=arg0; or request=arg0,arg1 if its ends have the key elsewhere" },
	[RULE_STATE] = { "state", parse_span, "NAME=PROVIDER:PROBE" },
	[RULE_DETECT] = { "detect", parse_probes, "PROVIDER:PROBE" },
	[RULE_TOP] = { "top", parse_name, "the name of a span" },
	[RULE_NAMED] = { "named", parse_name, "the name of a span" },
	[RULE_REQUESTS] = { "requests", parse_name, "the name of a span" },
	[RULE_SOCKET] = { "socket", parse_message, "SPAN=PROTOCOL, such as query=postgresql" },
	[RULE_NESTS] = { "nests", parse_name, "the name of a span" },
	[RULE_HINT] = { "hint", parse_message, "SPAN=TEXT" },
	[RULE_WAITS] = { "waits", parse_message, "SPAN=TEXT" },
	[RULE_WORDS] = { "words", parse_message, "FIELD=WORD,..." },
	[RULE_EXPECT] = { "expect", parse_expect,
			  "PROVIDER:PROBE=N,... with numbers of arguments from 0 to 12" },
	[RULE_REFUSE] = { "refuse", parse_message, "SYMBOL=TEXT" },
};

int rule_kind_of(const char *keyword)
{
	for (size_t i = 0; i < ARRAY_SIZE(syntaxes); i++)
		if (!strcmp(syntaxes[i].keyword, keyword))
			return (int)i;
	return -1;
}

const char *rule_keyword(enum rule_kind kind)
{
	return syntaxes[kind].keyword;
}

const char *rule_value(const struct rule *rule)
{
	const char *value = strchr(rule->text, '=') + 1;

	return value + strspn(value, " \t");
}

int rules_add(struct rules *rules, enum rule_kind kind, const char *text, struct profile *profile,
	      struct tracer_error *error)
{
	struct rule rule = { .kind = kind,
			     .profile = profile,
			     .line = profile ? profile->nr_lines : 0,
			     .length_arg = RULE_NO_ARG };
	int err;

	if (rules->size == MAX_RULES)
		return error_usage(error, "too many rules for probes: the limit is %d", MAX_RULES);
	rule.text = rules_keep(rules, text, strlen(text));
	err = rule.text ? syntaxes[kind].parse(rules, &rule) : -ENOMEM;
	if (err == -EINVAL) {
		if (profile)
			error_usage(error, "profile %s, line %zu: %s '%.200s' is not understood",
				    profile->name, rule.line, rule_keyword(kind), text);
		else
			error_usage(error, "--%s '%.200s' is not understood", rule_keyword(kind),
				    text);
		error_remedy(error, "write %s", syntaxes[kind].form);
		return err;
	}
	if (err || array_reserve(rules->items, rules->capacity, rules->size + 1))
		return error_no_memory(error);
	rules->items[rules->size++] = rule;
	return 0;
}

bool rules_declare(const struct rules *rules, const char *name, const struct profile *profile)
{
	rules_for_each(rules, rule)
		if (rule_declares_span(rule) && rule_applies(rule) &&
		    (!profile || rule->profile == profile) && !strcmp(rule->name, name))
			return true;
	return false;
}

void rules_detect(struct rules *rules, const char *label)
{
	rules_for_each(rules, rule)
		for (uint32_t i = 0; rule->kind == RULE_DETECT && i < rule->nr_probes; i++)
			rule->profile->active |= probe_matches(rule->probes[i], label);
}

void rules_release(struct rules *rules)
{
	free(rules->items);
	intern_release(&rules->strings);
	intern_release(&rules->span_names);
}

bool probe_matches(const char *glob, const char *label)
{
	return !fnmatch(glob, strchr(glob, ':') ? label : strchr(label, ':') + 1, 0);
}
