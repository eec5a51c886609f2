/* SPDX-License-Identifier: BSD-2-Clause */
/* What the overhead budget turns off and on as one: some uprobes, or one kind of evidence. */
#ifndef CAPTURE_BUDGET_GROUP_H
#define CAPTURE_BUDGET_GROUP_H

#include <tracer/event.h>

#include "base/intern.h"
#include "capture/budget/policy.h"
#include "capture/links.h"

/* Of a group with a span that the sockets can give too. Its collector counts these. */
struct stand_in_counts {
	uint64_t nr_requests;
	uint64_t nr_nameless; /* of those, how many lacked their text */
	uint64_t nr_missed;
};

struct budget_group {
	struct links links;
	struct intern_set names;
	/* What becomes of those while it is off. One of uprobes may have a stand-in besides. */
	enum tracer_coverage when_off;
	const char *stand_in; /* the name that the sockets can give, or NULL */
	bool outermost;	      /* one of its spans was seen with no other around it */
	bool has_any_name;    /* one has a name that is made at run time */
	bool had_gap;
	bool kept;
	bool stays_off; /* once it is, for as long as there are targets */

	struct phase phase;
	bool returning; /* it is off, and its uprobes are being attached */
	bool stands_in; /* it is off, and the sockets give that span */
	double duty;

	/* Since @cost was last worked out. */
	double spent_ns;
	uint64_t on_ns;
	uint64_t counted_ns; /* @on_ns is up to this time */
	double cost;	     /* a share of the time, when it is on */

	struct stand_in_counts period;
	double request_ns; /* what its probes cost for one of those requests; 0 if unknown */
	bool misses;	   /* the sockets miss too many to stand in */
	bool lacks_text;   /* of too many, which the probes can supply */

	size_t nr_recorded; /* how many of @names the stream has the coverage of */
	size_t nr_said;	    /* and the user has been told of */
	enum regime {
		ALL_THE_TIME,
		PART_TIME,
		REPLACED,
		NO_MORE,
	} said;
	uint64_t said_ns;
	uint64_t silence_ns;
};

#endif /* CAPTURE_BUDGET_GROUP_H */
