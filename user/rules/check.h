/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether the rules fit the target. */
#ifndef RULES_CHECK_H
#define RULES_CHECK_H

#include "rules/rules.h"

struct elf_file;
struct file_usdts;

/*
 * Checks that the profiles in force are for this version of a program. One that was asked for and
 * is not gives an error, and one that was detected is dropped with a warning.
 */
int rules_check_file(struct rules *rules, const struct elf_file *file,
		     const struct file_usdts *usdts, const char *path,
		     const struct notifier *notifier, struct tracer_error *error);
/* The first of the rule's probes that the user should hear about, or NULL. */
const char *rule_unmatched_probe(const struct rule *rule);
/* Says what is wrong, given the probes that were met. Returns whether it looks like a typo. */
bool rule_explain_unmatched(const struct rule *rule, const char *glob,
			    const struct intern_set *labels, struct tracer_error *error);
/* Returns whether the rule is about a span that there is not, and then says so. */
bool rule_explain_unknown_span(const struct rules *rules, const struct rule *rule,
			       struct tracer_error *error);

#endif /* RULES_CHECK_H */
