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

static bool same_host(const struct tail_request *a, const struct tail_request *b)
{
	const struct tail_field *left = tail_request_field(a, "peer"),
				*right = tail_request_field(b, "peer");
	size_t size = left ? tail_peer_host_size(left->value) : 0;

	return size && right && !strncmp(left->value, right->value, size + 1);
}

static bool is_usual(const struct subject *subject, const struct tail_request *request,
		     bool with_host)
{
	const struct reservoir *typical = &subject->typical;
	uint32_t count = 0;

	for (const struct instance *each = typical->instances;
	     each < typical->instances + typical->size; each++)
		count += each->request && each->request->name &&
			 each->request->kind == request->kind &&
			 (!with_host || same_host(request, each->request));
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
	uint64_t last_kind = 0;
	bool usual = false;

	for (size_t i = 0; (instance = subject_instance(subject, i)); i++) {
		for (size_t j = 0; j < instance->nr_segments; j++) {
			const struct segment *segment = &instance->segments[j];
			const struct tail_request *request = request_find(store, segment->request);

			if (segment->ahead != TAIL_AHEAD_REQUEST || !request || !request->name ||
			    strcmp(request->name, TAIL_SOCKET_REQUEST) != 0 ||
			    ends_in(request, segment))
				continue;
			if (request->kind != last_kind)
				usual = is_usual(subject, request, false);
			last_kind = request->kind;
			if (usual)
				acquit(instance, request);
		}
	}
}

/* Redis runs its timers between a request and its reply, whichever request that is. */
static bool are_like_any(const struct subject *subject, const struct tail_requests *requests)
{
	const struct tail_request *one = requests->heaviest;
	const struct tail_field *peer = tail_request_field(one, "peer");

	return peer && !requests->shared[peer - one->fields] &&
	       is_usual(subject, one, requests->one_host);
}

bool is_by_chance(const struct subject *subject, const struct tail_cause *cause)
{
	if (cause->ahead == TAIL_AHEAD_REQUEST && cause->meanwhile == TIME_ON_CPU &&
	    cause->requests.heaviest && are_like_any(subject, &cause->requests))
		return true;
	return cause->ahead == TAIL_AHEAD_REQUEST && cause->requests.heaviest && !cause->forked &&
	       !cause->culprit_span &&
	       (cause->code.verdict == TAIL_CODE_TOO_FEW ||
		cause->code.verdict == TAIL_CODE_STALLED ||
		(cause->meanwhile == TIME_ON_CPU && cause->code.verdict == TAIL_CODE_NONE &&
		 subject->sample_period_ns)) &&
	       is_usual(subject, cause->requests.heaviest, false);
}
