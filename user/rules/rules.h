/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Which foreign probes to trace, and as what. Each of --usdt, --span, --func, --arg and --key is a
 * rule, and a profile is a text with one on each line; docs/usdt.md has the syntax.
 */
#ifndef RULES_RULES_H
#define RULES_RULES_H

#include "base/error.h"
#include "base/intern.h"

#define RULE_MAX_PROBES 8
#define RULE_NO_ARG UINT8_MAX
#define RULE_LAST_ARG (UINT8_MAX - 1)
#define MAX_PROFILES 32

enum rule_kind {
	RULE_USDT,
	RULE_SPAN,
	RULE_FUNC,
	RULE_ARG,
	RULE_KEY,
	/* These are for profiles only. */
	RULE_STATE,
	RULE_DETECT,
	RULE_TOP,
	RULE_REQUESTS,
	RULE_SOCKET,
	RULE_NAMED,
	RULE_NESTS,
	RULE_HINT,
	RULE_WAITS,
	RULE_WORDS,
	RULE_EXPECT,
	RULE_REFUSE,
	NR_RULE_KINDS,
};

struct profile {
	const char *name;
	const char *about;
	const char *absent; /* what to say if a probe is; may be NULL */
	size_t nr_lines;    /* that have been read */
	bool active;	    /* its rules apply; otherwise it waits to be detected */
	bool announced;
};

struct rule {
	enum rule_kind kind;
	struct profile *profile;	     /* NULL for an option */
	size_t line;			     /* in the profile */
	const char *text;		     /* as it was written, without its keyword */
	const char *name;		     /* of a span or a field */
	const char *probes[RULE_MAX_PROBES]; /* globs; a span's first is its begin */
	uint32_t nr_probes;
	uint32_t matched; /* a bit for each of @probes that some file has had; or 1 for its span */
	uint32_t arg_counts; /* a bit for each number of arguments that is expected */
	uint8_t arg;
	uint8_t length_arg; /* or RULE_NO_ARG */
	uint8_t end_arg;    /* these two are a key's, at the ends of its span */
	uint8_t end_length_arg;
	bool is_string;
	bool is_result;	    /* its arguments are among a function's results */
	uint8_t cast_bytes; /* 0 without a cast */
	bool cast_signed;
};

/* Zeroed is empty. The profiles' rules come first. */
struct rules {
	struct rule *items;
	size_t size;
	size_t capacity;
	struct profile profiles[MAX_PROFILES];
	size_t nr_profiles;
	bool asked; /* the options choose the probes, so no profile is detected */
	struct intern_set strings;
	struct intern_set span_names; /* of the spans that probes were found for */
};

#define rules_for_each(rules, rule)                                                             \
	for (struct rule *rule = (rules)->items; rule && rule < (rules)->items + (rules)->size; \
	     rule++)

static inline bool rule_applies(const struct rule *rule)
{
	return !rule->profile || rule->profile->active;
}

static inline bool rule_declares_span(const struct rule *rule)
{
	return rule->kind == RULE_SPAN || rule->kind == RULE_STATE;
}

static inline bool rule_modifies_span(const struct rule *rule)
{
	return rule->kind == RULE_TOP || rule->kind == RULE_REQUESTS || rule->kind == RULE_NAMED ||
	       rule->kind == RULE_NESTS || rule->kind == RULE_HINT || rule->kind == RULE_WAITS ||
	       rule->kind == RULE_KEY || rule->kind == RULE_SOCKET;
}

/* A copy without the white space around it, which lives as long as @rules; or NULL. */
const char *rules_keep(struct rules *rules, const char *text, size_t size);
/* The kind whose keyword this is, or -1. */
int rule_kind_of(const char *keyword);
const char *rule_keyword(enum rule_kind kind);
/* What follows the "=" of a rule that has one. */
const char *rule_value(const struct rule *rule);
int rules_add(struct rules *rules, enum rule_kind kind, const char *text, struct profile *profile,
	      struct tracer_error *error);
/* Whether a rule in force, of @profile unless that is NULL, declares a span of this name. */
bool rules_declare(const struct rules *rules, const char *name, const struct profile *profile);
/* Puts the profiles in force that this probe gives away. */
void rules_detect(struct rules *rules, const char *label);
void rules_release(struct rules *rules);

/* @label is "PROVIDER:NAME". A glob without a provider stands for any. */
bool probe_matches(const char *glob, const char *label);

#endif /* RULES_RULES_H */
