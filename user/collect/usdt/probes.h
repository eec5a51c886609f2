/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the tracer makes of other projects' USDTs, and of functions. Rules give each probe of a file
 * its roles, such as the begin of a span, and each role gets a descriptor like those of our own
 * sites.
 */
#ifndef COLLECT_USDT_PROBES_H
#define COLLECT_USDT_PROBES_H

#include "abi/ring/usdt.h"
#include "capture/budget/budget.h"
#include "collect/usdt/meaning.h"
#include "functions/exits.h"

#define PROBE_MAX_ROLES 8
/* The other values are those of call_values_of(). */
#define CALL_MAX_FIELDS (USDT_MAX_ARGS - 4)

struct known_site;
struct profile;
struct rule;

/* A span, or the mark of a probe that is in none. */
struct foreign_span {
	const char *name;
	const struct profile *profile; /* NULL if an option made it */
	const struct rule *key;	       /* by which it pairs, as an async span; or NULL */
	const char *hint;
	const char *protocol;		      /* whose statements can stand in for it; or NULL */
	struct known_site *stand_in_sites[2]; /* its begin and its end, if they do */
	enum budget_tier tier;
	uint32_t group;
	uint32_t groups; /* a bit for each budget group that has one of its probes */
	bool by_suffix;	 /* every end should have had a begin */
	bool counted;
	bool named;	    /* its first field is its name */
	bool needs_confirm; /* its state's probe must fire twice, or another in between */
	bool is_call;	    /* of a function, so its begin and end have one stack pointer */
	bool in_goroutines;

	/* As the overhead budget has it. */
	uint64_t on_from_ns; /* its hits count from then; UINT64_MAX while it is off */
	uint64_t stood_in_until_ns;

	/* What its events have shown. */
	bool is_request;
	bool nests_in_place; /* a begin can be inside another that is no higher up the stack */
	bool ends_elsewhere; /* an end can be in another stack frame than its begin */
	bool ends_in_place;  /* one has been in the same */
	bool ends_afar;	     /* one has been as far from it as another fibre's would be */
	bool crosses;	     /* an end has come on another stack or thread than was in use */
	bool warned;
	uint64_t nr_begins;
	uint64_t nr_lone_ends;
};

static inline bool span_is_off(const struct foreign_span *span)
{
	return span->on_from_ns == UINT64_MAX;
}

/* A probe plays its roles in this order, so that it can end one instance and begin the next. */
enum role_kind {
	ROLE_END,
	/* Its first field's text opens the span, the same again continues it, and NULL ends it. */
	ROLE_STATE,
	ROLE_CONFIRM,
	ROLE_BEGIN,
	ROLE_MARK,
	ROLE_GO_STATUS, /* a goroutine starts, stops or is woken */
};

struct foreign_role {
	enum role_kind kind;
	struct foreign_span *span;
	struct known_site *site;     /* NULL for ROLE_CONFIRM */
	struct known_site *end_site; /* of ROLE_STATE */
	uint32_t key_value;	     /* which of the spec's values is its span's key */
};

struct foreign_site {
	struct foreign_role roles[PROBE_MAX_ROLES];
	uint32_t nr_roles;
	struct usdt_spec spec;
	bool may_fault;		/* an argument can lie on a page that is not in memory */
	uint32_t nr_fields;	/* the first of the spec's values */
	struct meaning meaning; /* the field that follows those */
	/* NULL but at a function's exit. */
	const struct function_probes *function;
	const struct function_exit *exit;
};

/*
 * What follows the fields of a hit in a function. In Go, its goroutine and the top of that one's
 * stack; then at a jump, the operand of its test; then at an indirect one, the file's bias.
 */
static inline const __u64 *call_values_of(const struct foreign_site *site,
					  const struct ring_usdt *record)
{
	return (const __u64 *)(record + 1) + site->nr_fields;
}

/* False for a jump that is no exit this time, or whose destination could not be read. */
static inline bool call_hit_counts(const struct foreign_site *site, const struct ring_usdt *record)
{
	uint32_t at = site->roles[0].span->in_goroutines ? 2 : 0;
	const __u64 *values = call_values_of(site, record) + at;

	if (!site->exit || site->exit->test.kind == TEST_ALWAYS)
		return true;
	return !(record->outcomes[site->nr_fields + at] & USDT_FAULT) &&
	       exit_is_taken(site->function, site->exit,
			     values[0] -
				     (site->exit->test.kind == TEST_DESTINATION ? values[1] : 0));
}

#endif /* COLLECT_USDT_PROBES_H */
