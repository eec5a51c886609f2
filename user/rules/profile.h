/* SPDX-License-Identifier: BSD-2-Clause */
/* Gathering the rules from the options and from profiles. */
#ifndef RULES_PROFILE_H
#define RULES_PROFILE_H

#include "rules/rules.h"

/* With no rule and no profile in @opts, it reads the profiles that can be detected. */
int rules_read(struct rules *rules, const struct tracer_attach_opts *opts,
	       struct tracer_error *error);

#endif /* RULES_PROFILE_H */
