// SPDX-License-Identifier: BSD-2-Clause
/* Whether the rules fit the target: names that match nothing, and probes of another version. */
#include "rules/check.h"

#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "target/usdt.h"

static bool is_a_file(const struct profile *profile)
{
	return strchr(profile->name, '/');
}

static int check_arguments(const struct rule *rule, const struct file_usdts *usdts,
			   const char *path, struct tracer_error *error)
{
	for (const struct usdt_site *site = usdts->sites; site < usdts->sites + usdts->nr_sites;
	     site++) {
		if (!probe_matches(rule->probes[0], site->label) ||
		    rule->arg_counts >> site->nr_args & 1)
			continue;
		error_set(error, ENOTSUP,
			  "the profile %s does not fit %s: %s has %u arguments, and it expects %s",
			  rule->profile->name, path, site->label, site->nr_args, rule_value(rule));
		error_remedy(
			error,
			"it is for another version; choose from `tracer list` with --usdt and --arg");
		return -ENOTSUP;
	}
	return 0;
}

static int is_symbol(const char *name, const GElf_Sym *symbol, void *rule)
{
	return symbol->st_shndx != SHN_UNDEF && !strcmp(name, ((struct rule *)rule)->name);
}

static int check_symbol(struct rule *rule, const struct elf_file *file, const char *path,
			struct tracer_error *error)
{
	if (!elf_each_symbol(file, is_symbol, rule))
		return 0;
	error_set(error, ENOTSUP, "the profile %s does not fit %s", rule->profile->name, path);
	error_remedy(error, "%s", rule_value(rule));
	return -ENOTSUP;
}

int rules_check_file(struct rules *rules, const struct elf_file *file,
		     const struct file_usdts *usdts, const char *path,
		     const struct notifier *notifier, struct tracer_error *error)
{
	rules_for_each(rules, rule) {
		struct tracer_error misfit;
		struct tracer_error *said = rules->asked ? error : &misfit;
		int err = 0;

		if (!usdts->nr_sites || !rule_applies(rule))
			continue;
		if (rule->kind == RULE_EXPECT)
			err = check_arguments(rule, usdts, path, said);
		else if (rule->kind == RULE_REFUSE)
			err = check_symbol(rule, file, path, said);
		if (!err)
			continue;
		if (rules->asked)
			return err;
		rule->profile->active = false;
		notify_warning(notifier, "%s; %s", misfit.cause, misfit.remedy);
	}
	return 0;
}

static bool has_provider(const struct intern_set *labels, const char *glob)
{
	size_t size = strcspn(glob, ":") + 1;

	for (size_t i = 0; glob[size - 1] && i < labels->size; i++)
		if (!strncmp(labels->by_id[i]->text, glob, size))
			return true;
	return false;
}

static void name_unmatched(const struct rule *rule, const char *glob, bool exists,
			   struct tracer_error *error)
{
	const struct profile *profile = rule->profile;
	const char *traced = exists ? "traced " : "";

	if (!profile)
		error_set(error, ENOENT, "--%s: no %sprobe matches '%s'", rule_keyword(rule->kind),
			  traced, glob);
	else if (is_a_file(profile))
		error_set(error, ENOENT, "profile %s, line %zu: no %sprobe matches '%s'",
			  profile->name, rule->line, traced, glob);
	else if (profile->announced)
		error_set(error, ENOENT, "profile %s: no probe matches '%s'", profile->name, glob);
	else
		error_set(error, ENOENT, "the target has none of the probes of the profile %s",
			  profile->name);
}

bool rule_explain_unmatched(const struct rule *rule, const char *glob,
			    const struct intern_set *labels, struct tracer_error *error)
{
	struct suggestion suggestion = { .typed = glob };
	bool typed = !rule->profile || is_a_file(rule->profile), exists = false;

	for (size_t i = 0; typed && i < labels->size; i++) {
		const char *label = labels->by_id[i]->text;

		exists |= probe_matches(glob, label);
		suggestion_offer(&suggestion, strchr(glob, ':') ? label : strchr(label, ':') + 1);
	}
	name_unmatched(rule, glob, exists, error);
	if (exists)
		error_remedy(error, "choose it with %s",
			     rule->profile ? "a usdt or span line" : "--usdt or --span");
	else if (suggestion.best)
		error_remedy(error, "did you mean '%s'?", suggestion.best);
	else if (rule->profile && rule->profile->absent)
		error_remedy(error, "%s", rule->profile->absent);
	else
		error_remedy(error, "`tracer list PID` shows the probes that it has");
	return suggestion.best || has_provider(labels, glob);
}

const char *rule_unmatched_probe(const struct rule *rule)
{
	if (!rule_applies(rule) || rule->kind == RULE_DETECT || rule->kind == RULE_EXPECT)
		return NULL;
	/* It lacks only what its span lacks. */
	if (rule->kind == RULE_ARG && rule->profile && !is_a_file(rule->profile))
		return NULL;
	for (uint32_t i = 0; i < rule->nr_probes; i++)
		if (!(rule->matched >> i & 1))
			return rule->probes[i];
	return NULL;
}

static const char *nearest_span(const struct rules *rules, const char *name)
{
	struct suggestion suggestion = { .typed = name };

	rules_for_each(rules, rule)
		if (rule_declares_span(rule) && rule_applies(rule))
			suggestion_offer(&suggestion, rule->name);
	for (size_t i = 0; i < rules->span_names.size; i++)
		suggestion_offer(&suggestion, rules->span_names.by_id[i]->text);
	return suggestion.best;
}

bool rule_explain_unknown_span(const struct rules *rules, const struct rule *rule,
			       struct tracer_error *error)
{
	const char *nearest;

	if (!rule_modifies_span(rule) || !rule_applies(rule) || rule->matched ||
	    rules_declare(rules, rule->name, NULL))
		return false;
	nearest = nearest_span(rules, rule->name);
	if (rule->profile)
		error_set(error, ENOENT, "profile %s, line %zu: no span is called '%s'",
			  rule->profile->name, rule->line, rule->name);
	else
		error_set(error, ENOENT, "--%s: no span of USDTs is called '%s'",
			  rule_keyword(rule->kind), rule->name);
	if (nearest)
		error_remedy(error, "did you mean '%s'?", nearest);
	else
		error_remedy(error, "%s takes the name of one span", rule_keyword(rule->kind));
	return true;
}
