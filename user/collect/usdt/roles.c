// SPDX-License-Identifier: BSD-2-Clause
/* What the rules make of a foreign probe: part of a span, or else a mark. */
#include "collect/usdt/roles.h"

#include <stdio.h>
#include <stdlib.h>

#include "collect/counters.h"

#define LABEL_BYTES 528

/*
 * A probe's name split for pairing: "db:query__start" is "db:query", and its twin "db:query__done".
 */
struct twin_names {
	char stem[LABEL_BYTES];
	char twin[LABEL_BYTES];
	enum role_kind kind;
};

static bool split_suffix(const struct usdt_site *probe, struct twin_names *names)
{
	static const char *const suffixes[][2] = { { "start", "done" },
						   { "begin", "end" },
						   { "entry", "return" } };
	const char *suffix = strchr(probe->name, '\0'), *stem_end;

	while (suffix > probe->name && !strchr("_-", suffix[-1]))
		suffix--;
	for (stem_end = suffix; stem_end > probe->name && strchr("_-", stem_end[-1]);)
		stem_end--;
	for (size_t i = 0; stem_end > probe->name && i < 2 * ARRAY_SIZE(suffixes); i++) {
		if (strcmp(suffix, suffixes[i / 2][i % 2]) != 0)
			continue;
		names->kind = i % 2 ? ROLE_END : ROLE_BEGIN;
		snprintf(names->stem, LABEL_BYTES, "%.*s", (int)(stem_end - probe->label),
			 probe->label);
		snprintf(names->twin, LABEL_BYTES, "%.*s%s", (int)(suffix - probe->label),
			 probe->label, suffixes[i / 2][!(i % 2)]);
		return true;
	}
	return false;
}

/* A profile may speak of the spans of those that it includes, but means its own first. */
static bool is_about(const struct rules *rules, const struct rule *rule,
		     const struct foreign_span *span)
{
	if (!rule->name || strcmp(rule->name, span->name) != 0)
		return false;
	return rule->profile == span->profile || (rule_modifies_span(rule) && rule_applies(rule) &&
						  !rules_declare(rules, rule->name, rule->profile));
}

static void apply_span_rules(struct rules *rules, struct foreign_span *span)
{
	rules_for_each(rules, rule) {
		if (!is_about(rules, rule, span))
			continue;
		rule->matched |= rule_modifies_span(rule);
		if (rule->kind == RULE_TOP)
			span->tier = TIER_TOP;
		span->named |= rule->kind == RULE_NAMED;
		span->is_request |= rule->kind == RULE_REQUESTS;
		span->nests_in_place |= rule->kind == RULE_NESTS;
		span->needs_confirm |= rule->kind == RULE_STATE && rule->nr_probes > 1;
		if (rule->kind == RULE_HINT)
			span->hint = rule_value(rule);
		if (rule->kind == RULE_SOCKET)
			span->protocol = rule_value(rule);
	}
}

/* An option comes last, so it overrides a profile. */
static void find_key(struct foreign_spans *spans, struct foreign_span *span, bool has_two_ends)
{
	rules_for_each(&spans->rules, rule) {
		if (rule->kind != RULE_KEY || !rule_applies(rule) || rule->name != span->name)
			continue;
		rule->matched = 1;
		if (has_two_ends && !span->named)
			span->key = rule;
		else
			notify_warning(
				spans->env->notifier,
				"the key of '%s' is left out: only a span from one USDT to another, and not named by an argument, can have one",
				span->name);
	}
}

struct foreign_span *foreign_span_get(struct foreign_spans *spans, const char *name,
				      const struct rule *rule, bool is_mark)
{
	struct foreign_span *span;
	uint64_t key;

	name = rules_keep(&spans->rules, name, strnlen(name, SITE_MAX_NAME_BYTES));
	if (!name || !intern_add(&spans->rules.span_names, name, strlen(name)))
		return NULL;
	/* Equal names are one pointer. */
	key = (uintptr_t)name * (MAX_PROFILES + 1) +
	      (rule->profile ? (uint64_t)(rule->profile - spans->rules.profiles) : MAX_PROFILES);
	span = map_get(&spans->by_name, key);
	if (span)
		return span;
	span = malloc(sizeof(*span));
	if (!span || map_put(&spans->by_name, key, span)) {
		free(span);
		return NULL;
	}
	*span = (struct foreign_span){
		.name = name,
		.profile = rule->profile,
		.tier = is_mark || rule->profile ? TIER_DETAIL : TIER_TOP,
		.is_request = !is_mark && !rule->profile && rule->kind != RULE_FUNC,
		.by_suffix = rule->kind == RULE_USDT,
	};
	apply_span_rules(&spans->rules, span);
	find_key(spans, span, !is_mark && (rule->kind == RULE_SPAN || rule->kind == RULE_USDT));
	span->counted = counters_enabled(spans->env) && !is_mark && !span->key &&
			(span->tier == TIER_TOP || counters_asked_for(spans->env, name));
	return span;
}

static int add_role(struct foreign_spans *spans, struct foreign_site *site, enum role_kind kind,
		    const char *name, const struct rule *rule)
{
	struct foreign_span *span = foreign_span_get(spans, name, rule, kind == ROLE_MARK);
	uint32_t at = site->nr_roles;

	if (!span)
		return -ENOMEM;
	for (uint32_t i = 0; i < site->nr_roles; i++)
		if (site->roles[i].kind == kind && site->roles[i].span->name == span->name)
			return 0;
	if (site->nr_roles == PROBE_MAX_ROLES)
		return -E2BIG;
	for (; at && site->roles[at - 1].kind > kind; at--)
		site->roles[at] = site->roles[at - 1];
	site->roles[at] = (struct foreign_role){ .kind = kind, .span = span };
	site->nr_roles++;
	return 0;
}

static int assign_in_span(struct foreign_spans *spans, struct rule *rule, const char *label,
			  struct foreign_site *site)
{
	static const enum role_kind kinds[2][2] = { { ROLE_BEGIN, ROLE_END },
						    { ROLE_STATE, ROLE_CONFIRM } };
	int err = 0;

	for (uint32_t i = 0; !err && i < rule->nr_probes; i++) {
		if (!probe_matches(rule->probes[i], label))
			continue;
		rule->matched |= 1U << i;
		err = add_role(spans, site, kinds[rule->kind == RULE_STATE][i > 0], rule->name,
			       rule);
	}
	return err;
}

/* The last --usdt that has the probe, or NULL. */
static const struct rule *chosen_by(struct rules *rules, const char *label)
{
	const struct rule *chosen = NULL;

	rules_for_each(rules, rule) {
		if (rule->kind != RULE_USDT || !rule_applies(rule))
			continue;
		for (uint32_t i = 0; i < rule->nr_probes; i++) {
			if (!probe_matches(rule->probes[i], label))
				continue;
			rule->matched |= 1U << i;
			chosen = rule;
		}
	}
	return chosen;
}

static int assign_by_suffix(struct foreign_spans *spans, const struct file_usdts *usdts,
			    const struct usdt_site *probe, struct foreign_site *site)
{
	struct rules *rules = &spans->rules;
	const struct rule *rule = chosen_by(rules, probe->label);
	struct twin_names names;

	if (split_suffix(probe, &names) &&
	    intern_find(&usdts->strings, names.twin, strlen(names.twin))) {
		const char *name = names.stem + (probe->name - probe->label);
		const struct rule *twins = rule ? chosen_by(rules, names.twin) : NULL;
		/* Both halves must come to the same rule, since its profile tells spans apart. */
		const struct rule *both = twins ? (twins > rule ? twins : rule) : NULL;

		/* The span's own name chooses both of its probes too. */
		both = chosen_by(rules, names.stem) ?: both;
		if (both && !rules_declare(rules, name, NULL))
			return add_role(spans, site, names.kind, name, both);
	}
	return rule && !site->nr_roles ? add_role(spans, site, ROLE_MARK, probe->label, rule) : 0;
}

int foreign_assign_roles(struct foreign_spans *spans, const struct file_usdts *usdts,
			 const struct usdt_site *probe, struct foreign_site *site)
{
	int err = 0;

	rules_for_each(&spans->rules, rule)
		if (!err && rule_declares_span(rule) && rule_applies(rule))
			err = assign_in_span(spans, rule, probe->label, site);
	return err ?: assign_by_suffix(spans, usdts, probe, site);
}
