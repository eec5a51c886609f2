/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the tracer makes of other projects' USDTs. Rules give each probe of a file its roles, such
 * as the begin of a span, and each role gets a descriptor like those of our own sites.
 */
#ifndef COLLECT_USDT_PROBES_H
#define COLLECT_USDT_PROBES_H

#include "abi/ring/usdt.h"
#include "capture/budget.h"

#define PROBE_MAX_ROLES 8

struct known_site;
struct profile;

/* A span, or the mark of a probe that is in none. */
struct foreign_span {
	const char *name;
	const struct profile *profile; /* NULL if an option made it */
	const char *hint;
	enum budget_tier tier;
	uint32_t group;
	uint32_t groups; /* a bit for each budget group that has one of its probes */
	bool by_suffix;	 /* every end should have had a begin */
	bool counted;
	bool named;	    /* its first field is its name */
	bool needs_confirm; /* its state's probe must fire twice, or another in between */

	/* What its events have shown. */
	bool off;
	bool nests_in_place; /* a begin can be inside another that is no higher up the stack */
	bool ends_elsewhere; /* an end can be in another stack frame than its begin */
	bool ends_in_place;  /* one has been in the same */
	bool ends_afar;	     /* one has been as far from it as another fibre's would be */
	bool crosses;	     /* an end has come on another stack or thread than was in use */
	bool warned;
	uint64_t nr_begins;
	uint64_t nr_lone_ends;
};

/* A probe plays its roles in this order, so that it can end one instance and begin the next. */
enum role_kind {
	ROLE_END,
	/* Its first field's text opens the span, the same again continues it, and NULL ends it. */
	ROLE_STATE,
	ROLE_CONFIRM,
	ROLE_BEGIN,
	ROLE_MARK,
};

struct foreign_role {
	enum role_kind kind;
	struct foreign_span *span;
	struct known_site *site;     /* NULL for ROLE_CONFIRM */
	struct known_site *end_site; /* of ROLE_STATE */
};

struct foreign_site {
	struct foreign_role roles[PROBE_MAX_ROLES];
	uint32_t nr_roles;
	struct usdt_spec spec;
	bool may_fault; /* an argument can lie on a page that is not in memory */
};

#endif /* COLLECT_USDT_PROBES_H */
