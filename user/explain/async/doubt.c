// SPDX-License-Identifier: BSD-2-Clause
/*
 * The run of a request from a socket lasts until its thread turns to another or sleeps. So it takes
 * in any timer or callback that an event loop gets to before that. A long run counts against its
 * request only if it led to the reply, or if typical requests are of another kind.
 */
#include "explain/async/doubt.h"

#include <string.h>

#include "explain/async/requests.h"

#define MIN_USUAL_SHARE 0.05

static bool is_of_usual_kind(const struct subject *subject, const struct tail_request *request)
{
	const struct reservoir *typical = &subject->typical;
	uint64_t kind = request_kind(request);
	uint32_t count = 0;

	for (const struct instance *each = typical->instances;
	     each < typical->instances + typical->size; each++)
		count +=
			each->request && each->request->name && request_kind(each->request) == kind;
	return count > MIN_USUAL_SHARE * typical->size;
}

static bool ends_in(const struct tail_request *request, const struct segment *segment)
{
	return request->dur_ns != TRACER_UNKNOWN &&
	       request->start_ns + request->dur_ns <= segment->to_ns;
}

static void acquit(struct instance *instance, const struct tail_request *request)
{
	for (struct charge *charge = instance->charges;
	     charge < instance->charges + instance->nr_charges; charge++) {
		if (charge->request != request || charge->ahead != TAIL_AHEAD_REQUEST ||
		    charge->meanwhile == TIME_UPSTREAM || charge->meanwhile == TIME_SLOW_READER)
			continue;
		charge->request = NULL;
		charge->ahead = TAIL_AHEAD_OTHER_WORK;
	}
}

void doubt_requests_ahead(const struct store *store, struct subject *subject)
{
	struct instance *instance;

	for (size_t i = 0; (instance = subject_instance(subject, i)); i++) {
		for (size_t j = 0; j < instance->nr_segments; j++) {
			const struct segment *segment = &instance->segments[j];
			const struct tail_request *request = request_find(store, segment->request);

			if (segment->ahead == TAIL_AHEAD_REQUEST && request && request->name &&
			    !strcmp(request->name, TAIL_SOCKET_REQUEST) &&
			    !ends_in(request, segment) && is_of_usual_kind(subject, request))
				acquit(instance, request);
		}
	}
}

bool is_by_chance(const struct subject *subject, const struct tail_cause *cause)
{
	return cause->ahead == TAIL_AHEAD_REQUEST && cause->requests.heaviest && !cause->forked &&
	       !cause->culprit_span &&
	       (cause->code.verdict == TAIL_CODE_TOO_FEW ||
		cause->code.verdict == TAIL_CODE_STALLED ||
		(cause->meanwhile == TIME_ON_CPU && cause->code.verdict == TAIL_CODE_NONE &&
		 subject->sample_period_ns)) &&
	       is_of_usual_kind(subject, cause->requests.heaviest);
}
