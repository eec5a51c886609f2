// SPDX-License-Identifier: BSD-2-Clause
/*
 * On a quick disk, a write or a major fault takes about as long on the CPU as it waits. On a
 * crowded machine, an upstream that runs there is late too. As causes of their own, those would
 * send the reader looking for a second fault.
 */
#include "explain/waits/sides.h"

#include <string.h>

/* Of the instances with the time on the CPU, so many must have waited too. */
#define NEARLY_ALL 0.8
/* Beyond this many times the other, it is trouble of its own. */
#define MAX_SIDE_FACTOR 3
/* A smaller one misleads nobody. */
#define MIN_BACKLOG_SHARE 0.2

/* The program's own functions make a cause, and so does much time in none of them. */
static bool may_be_io(const struct tail_code *code)
{
	for (uint32_t i = 0; i < code->nr_paths; i++)
		if (code->paths[i].kernel != TAIL_KERNEL_SYSCALL &&
		    code->paths[i].kernel != TAIL_KERNEL_PAGE_FAULTS)
			return false;
	return code->nr_paths || code->verdict == TAIL_CODE_TOO_FEW;
}

/* Requests wait for both sides of the I/O of one that is ahead of them. */
static bool is_behind_same(const struct tail_cause *cpu, const struct tail_cause *wait)
{
	return cpu->category == TIME_READY && cpu->meanwhile == TIME_ON_CPU &&
	       cpu->requests.heaviest && wait->requests.heaviest &&
	       cpu->requests.heaviest->kind == wait->requests.heaviest->kind;
}

static bool is_cpu_side(const struct tail_cause *cpu, const struct tail_cause *wait)
{
	uint32_t both = 0;

	if (wait->purpose != TAIL_FOR_DISK || cpu->path != wait->path || cpu->purpose ||
	    !may_be_io(&cpu->code))
		return false;
	if (wait->category == TIME_READY)
		return is_behind_same(cpu, wait);
	for (size_t i = 0; i < ARRAY_SIZE(cpu->members); i++)
		both += __builtin_popcountll(cpu->members[i] & wait->members[i]);
	return cpu->category == TIME_ON_CPU && both >= NEARLY_ALL * cpu->instances;
}

static bool is_on_this_machine(const struct tail_request *call)
{
	static const char *const starts[] = { "127.", "[::1]:", "pid " };
	const struct tail_field *peer = call ? tail_request_field(call, "peer") : NULL;

	for (size_t i = 0; peer && i < ARRAY_SIZE(starts); i++)
		if (!strncmp(peer->value, starts[i], strlen(starts[i])))
			return true;
	return false;
}

/* A crowd delays calls of every kind, and sets none apart. */
static bool is_in_same_crowd(const struct tail_cause *call, const struct tail_cause *wait)
{
	return wait->category == TIME_RUN_QUEUE && call->category == TIME_UPSTREAM &&
	       !call->nr_clues && is_on_this_machine(call->requests.heaviest);
}

/* Requests pile up while their thread has no CPU, and then wait for each other. */
static bool is_backlog(const struct tail_cause *ready, const struct tail_cause *wait)
{
	return wait->category == TIME_RUN_QUEUE && ready->ahead == TAIL_AHEAD_ORDINARY &&
	       ready->nr_ahead && ready->share <= wait->share && ready->share >= MIN_BACKLOG_SHARE;
}

static double whole_share(const struct tail_cause *cause)
{
	return cause->share + cause->side.share;
}

static void join(struct tail_explanation *result, struct tail_cause *side, struct tail_cause *cause)
{
	struct tail_cause *causes = result->causes, joined = *cause;

	joined.side = (struct tail_side){ side->category, side->share, side->extra_ns, side->code,
					  side->requests };
	memmove(side, side + 1, (size_t)(causes + --result->nr_causes - side) * sizeof(*side));
	for (cause -= cause > side; cause > causes && whole_share(cause - 1) < whole_share(&joined);
	     cause--)
		*cause = cause[-1];
	*cause = joined;
}

static bool join_one(struct tail_explanation *result)
{
	struct tail_cause *end = result->causes + result->nr_causes;

	for (struct tail_cause *cause = result->causes; cause < end; cause++) {
		for (struct tail_cause *side = result->causes; side < end && cause->side.share <= 0;
		     side++) {
			if (side->share <= MAX_SIDE_FACTOR * cause->share &&
			    (is_cpu_side(side, cause) || is_in_same_crowd(side, cause) ||
			     is_backlog(side, cause))) {
				join(result, side, cause);
				return true;
			}
		}
	}
	return false;
}

void join_sides(struct tail_explanation *result)
{
	while (join_one(result))
		continue;
}
