// SPDX-License-Identifier: BSD-2-Clause
/* What is too little, or too much like a busy machine, to be called a cause. */
#include "explain/shape/noise.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "explain/compare/causes.h"
#include "explain/shape/bands.h"

/*
 * Interrupts, a hypervisor or a cold cache add time on the CPU with no cause in the program.
 * With nothing else to go by, such time is a finding only beyond these.
 */
#define JITTER_NS (250 * NS_PER_US)
#define STEADY_JITTER_NS (150 * NS_PER_US)
#define JITTER_FACTOR 2

/* What rare instances must take beyond typical: if their cause recurs, if not, and if it is
 * ambient. */
#define RECURRING_NS (2 * NS_PER_MS)
#define LONE_NS (10 * NS_PER_MS)
#define LONE_FACTOR 100
#define AMBIENT_NS (100 * NS_PER_MS)
#define AMBIENT_RECURS 10
#define MINOR_OUTLIER 8

/* Waits for a CPU of under a time slice matter only if they are this much of all the span's time.
 */
#define MATERIAL_SHARE 0.2
/* Longer ones are a pattern if they are as common as a tail, or take this much of the trace. */
#define STALLED_SHARE 0.02
/* An extra band is a second chance for an alarm, so it takes more. */
#define EXTRA_RECURS 5
#define MIN_EXTRA_BAND_NS (500 * NS_PER_US)
#define SOLID_SHARE 0.25
#define TRACER_NAME "tracer"

static uint64_t typical_time_in(const struct subject *subject, const struct tail_path *path)
{
	uint64_t ns = 0;

	for (uint32_t i = 0; i < subject->typical.size; i++)
		for (size_t j = 0; j < subject->typical.instances[i].nr_charges; j++)
			if (subject->typical.instances[i].charges[j].path == path)
				ns += subject->typical.instances[i].charges[j].ns;
	return ns / max_u64(subject->typical.size, 1);
}

/* Jitter falls on each span in proportion to its length, and not on the same one every time. */
static bool is_concentrated(const struct subject *subject, const struct tail_cause *cause)
{
	double usual_share = (double)typical_time_in(subject, cause->path) /
			     (double)max_u64(subject->result.typical_ns, 1);

	return cause->share >= 0.9 && cause->instances >= 0.9 * subject->slow.size &&
	       cause->extra_ns > 10 * NS_PER_US && usual_share < 0.75 &&
	       pow(usual_share, cause->instances) < 0.001;
}

/* Interrupts are what jitter consists of, and tell nothing more about it. */
static bool has_code_of_its_own(const struct tail_cause *cause)
{
	const struct tail_call_path *path = cause->code.paths;

	return cause->code.nr_paths && path->distinct && path->kernel < TAIL_KERNEL_INTERRUPTS &&
	       path->share >= 0.5 && cause->extra_ns > MAX_SAMPLE_COST_NS;
}

/* Interrupts come in all lengths, where more work of one kind takes much the same each time. */
static bool is_steady(const struct subject *subject)
{
	const struct tail_explanation *result = &subject->result;
	uint64_t extra_ns = sub_or_zero(result->slow_ns, result->typical_ns);
	uint32_t alike = 0;

	for (uint32_t i = 0; i < subject->slow.size; i++) {
		uint64_t ns = subject->slow.instances[i].dur_ns;

		alike += ns >= result->slow_ns - extra_ns / 8 &&
			 ns <= result->slow_ns + extra_ns / 8;
	}
	return subject->stands_apart && alike >= 10 && alike >= 0.6 * subject->slow.size;
}

/* The least extra time on the CPU that is a finding by itself. */
static uint64_t jitter_limit_ns(const struct subject *subject)
{
	if (subject->is_level)
		return MAX_SAMPLE_COST_NS;
	return is_steady(subject) ? STEADY_JITTER_NS : JITTER_NS;
}

/* Time on the CPU, its own or its executor's, or time that may have been. */
static bool is_cpu_time(const struct tail_cause *cause)
{
	if (cause->category == TIME_READY)
		return cause->ahead == TAIL_AHEAD_ORDINARY || cause->ahead == TAIL_AHEAD_UNKNOWN ||
		       cause->meanwhile == TIME_ON_CPU || cause->meanwhile == TIME_UNKNOWN;
	return cause->category == TIME_ON_CPU || cause->category == TIME_UNKNOWN;
}

/* What the slow ones take, less the brief waits for a CPU that come with a busy moment. */
static uint64_t slow_but_for_wake_ups_ns(const struct tail_explanation *result)
{
	for (const struct tail_cause *each = result->causes;
	     each < result->causes + result->nr_causes; each++)
		if (each->category == TIME_RUN_QUEUE && each->extra_ns < TIME_SLICE_NS)
			return result->slow_ns -
			       scale_ns(sub_or_zero(result->slow_ns, result->typical_ns),
					each->share);
	return result->slow_ns;
}

/* A switch is no work. */
static bool tells_of_work(const struct tail_counter *counter)
{
	return counter->moved && !tail_counter_is_time(counter->name) &&
	       !strstr(counter->name, "switches") && !strstr(counter->name, "migrations");
}

static bool is_jitter(const struct subject *subject, const struct tail_cause *cause)
{
	const struct tail_explanation *result = &subject->result;
	uint64_t slow_ns = slow_but_for_wake_ups_ns(result);

	if (cause->category == TIME_RUN_QUEUE)
		return cause != result->causes && cause->extra_ns < TIME_SLICE_NS;
	if (cause->code.verdict == TAIL_CODE_SAMPLING)
		return true;
	if (!is_cpu_time(cause) || cause->nr_clues || has_code_of_its_own(cause))
		return false;
	for (uint32_t i = 0; i < cause->nr_counters; i++)
		if (tells_of_work(&cause->counters[i]))
			return false;
	if (is_concentrated(subject, cause))
		return false;
	return slow_ns < result->typical_ns + jitter_limit_ns(subject) ||
	       slow_ns / JITTER_FACTOR < result->typical_ns;
}

bool is_all_jitter(const struct subject *subject)
{
	const struct tail_explanation *result = &subject->result;
	double real_share = 0;

	for (uint32_t i = 0; i < result->nr_causes; i++)
		if (!is_jitter(subject, &result->causes[i]))
			real_share += result->causes[i].share;
	return result->nr_causes && is_jitter(subject, result->causes) && real_share < 0.4;
}

static bool is_of_one_op(const struct tail_requests *requests)
{
	const struct tail_field *op = tail_request_field(requests->heaviest, "op");

	return op && requests->shared[op - requests->heaviest->fields];
}

bool is_ambient(const struct tail_cause *cause)
{
	const struct tail_code *code = &cause->code;
	/* Those that wait for one executor all have its samples. */
	uint32_t stalls = cause->category == TIME_READY ? 1 : cause->instances;

	if (cause->category == TIME_RUN_QUEUE || tail_blocker_was_starved(cause) ||
	    cause->category == TIME_FLUSH ||
	    cause->category == time_category_of_wait(TRACER_WAIT_PROBE))
		return true;
	/* An executor that had nothing else to do was only slow to wake up. */
	if (cause->ahead == TAIL_AHEAD_OTHER_WORK && !cause->purpose && !cause->culprit_span &&
	    (cause->meanwhile == TIME_IO || cause->meanwhile == TIME_FUTEX))
		return true;
	if (cause->purpose == TAIL_FOR_GC)
		return false;
	/* A stall would not strike in requests of one unusual kind. */
	if (cause->ahead == TAIL_AHEAD_REQUEST && cause->requests.heaviest &&
	    cause->requests.count >= RECURS && is_of_one_op(&cause->requests))
		return false;
	/* A stall yields one sample however long it is, and work as many as its time should. */
	return is_cpu_time(cause) && !cause->nr_clues &&
	       (code->samples < 2 * stalls + 2 || code->coverage < 0.6);
}

/* Its time beyond typical if its own largest cause is not ambient; or else 0. */
static uint64_t own_extra_ns(struct store *store, const struct subject *subject,
			     const struct instance *instance)
{
	struct comparison alone = { store, subject, { instance }, 1 };
	uint64_t extra_ns = sub_or_zero(instance->dur_ns, subject->result.typical_ns);
	struct tail_cause cause;

	if (extra_ns >= AMBIENT_NS || (rank_causes(&alone, &cause, 1) && !is_ambient(&cause)))
		return extra_ns;
	return 0;
}

static void set_aside(struct subject *subject, const bool *unwanted)
{
	struct reservoir *slow = &subject->slow;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < slow->size; i++) {
		if (!unwanted[i]) {
			slow->instances[kept++] = slow->instances[i];
			continue;
		}
		subject->slow_total_ns -= (double)slow->instances[i].dur_ns;
		instance_release(&slow->instances[i]);
	}
	subject->result.nr_set_aside += slow->size - kept;
	slow->seen -= slow->size - kept;
	slow->size = kept;
}

static uint64_t behind_unseen_ns(const struct instance *instance)
{
	uint64_t ns = 0;

	for (const struct charge *charge = instance->charges;
	     charge < instance->charges + instance->nr_charges; charge++)
		if (charge->ahead == TAIL_AHEAD_OTHER_WORK && charge->meanwhile == TIME_UNKNOWN)
			ns += charge->ns;
	return ns;
}

void set_unseen_aside(struct subject *subject)
{
	bool unwanted[MAX_COMPARED] = { 0 };

	for (uint32_t i = 0; i < subject->slow.size; i++) {
		const struct instance *instance = &subject->slow.instances[i];
		uint64_t ns = behind_unseen_ns(instance);

		unwanted[i] = ns > instance->dur_ns / 3 && ns < NS_PER_S;
		subject->min_slow -= unwanted[i] && subject->min_slow > RECURS;
	}
	set_aside(subject, unwanted);
}

void set_accidents_aside(struct store *store, struct subject *subject)
{
	struct reservoir *slow = &subject->slow;
	uint64_t extra_ns[MAX_COMPARED] = { 0 }, most_ns = 0;
	bool unwanted[MAX_COMPARED] = { 0 };

	for (uint32_t i = 0; i < slow->size; i++) {
		extra_ns[i] = own_extra_ns(store, subject, &slow->instances[i]);
		most_ns = max_u64(most_ns, extra_ns[i]);
	}
	if (most_ns < RECURRING_NS || slow->seen > slow->size)
		return;
	for (uint32_t i = 0; i < slow->size; i++)
		unwanted[i] = extra_ns[i] < most_ns / MINOR_OUTLIER;
	set_aside(subject, unwanted);
}

struct stall {
	uint64_t from_ns, to_ns;
};

static int by_start(const void *a, const void *b)
{
	const struct stall *left = a, *right = b;

	return (left->from_ns > right->from_ns) - (left->from_ns < right->from_ns);
}

static uint32_t count_occasions(struct stall *stalls, uint32_t size)
{
	uint64_t until_ns = 0;
	uint32_t count = 0;

	qsort(stalls, size, sizeof(*stalls), by_start);
	for (uint32_t i = 0; i < size; i++) {
		if (stalls[i].from_ns < until_ns)
			continue;
		count++;
		until_ns = stalls[i].to_ns;
	}
	return count;
}

static struct stall stall_of(const struct instance *instance)
{
	return (struct stall){ instance->start_ns, instance->start_ns + instance->dur_ns };
}

uint32_t occasions_of(const struct reservoir *set)
{
	struct stall stalls[MAX_COMPARED];

	for (uint32_t i = 0; i < set->size; i++)
		stalls[i] = stall_of(&set->instances[i]);
	return count_occasions(stalls, set->size);
}

/* The tracer outranks its target, and is busiest as it starts. That is not the target's trouble. */
static uint64_t cpu_wait_behind_others_ns(const struct instance *instance)
{
	uint64_t ns = 0;

	for (const struct charge *charge = instance->charges;
	     charge < instance->charges + instance->nr_charges; charge++)
		if (charge->category == TIME_RUN_QUEUE &&
		    strcmp(charge->culprit ?: "", TRACER_NAME) != 0)
			ns += charge->ns;
	return ns;
}

/* Another thread, or an upstream, may only have been short of a CPU in its turn. */
static bool may_be_crowding(const struct tail_cause *cause)
{
	bool on_other = cause->category == TIME_UPSTREAM || cause->category == TIME_FUTEX ||
			(cause->category == TIME_READY && cause->meanwhile == TIME_FUTEX);

	return on_other && cause->extra_ns < LONE_NS && !cause->nr_clues && !cause->code.nr_paths &&
	       (!cause->purpose || cause->purpose == TAIL_FOR_GIL ||
		cause->purpose == TAIL_FOR_NETWORK);
}

bool is_solid(const struct tail_explanation *result, const struct tail_cause *cause)
{
	if (cause->category == TIME_WAITING || cause->category == TIME_UNKNOWN ||
	    cause->ahead == TAIL_AHEAD_ORDINARY || is_ambient(cause))
		return false;
	return !may_be_crowding(cause) ||
	       (!result->net && result->causes[0].category != TIME_RUN_QUEUE);
}

/* How much of the extra time has solid causes that take @min_ns. */
static double solid_share(const struct tail_explanation *result, uint64_t min_ns)
{
	double share = 0;

	for (uint32_t i = 0; i < result->nr_causes; i++)
		if (result->causes[i].extra_ns >= min_ns && is_solid(result, &result->causes[i]))
			share += result->causes[i].share;
	return share;
}

bool is_background(const struct subject *subject)
{
	const struct tail_explanation *result = &subject->result;
	const struct reservoir *slow = &subject->slow;
	struct stall stalls[MAX_COMPARED];
	uint32_t size = 0, occasions;
	double mean_ns = 0, in_all;

	if (!result->nr_causes || result->causes[0].category != TIME_RUN_QUEUE || subject->is_level)
		return false;
	if (solid_share(result, TIME_SLICE_NS) >= SOLID_SHARE)
		return false;
	for (uint32_t i = 0; i < slow->size; i++) {
		uint64_t ns = cpu_wait_behind_others_ns(&slow->instances[i]);

		mean_ns += (double)ns / slow->size;
		if (ns >= max_u64(TIME_SLICE_NS, result->typical_ns / 2))
			stalls[size++] = stall_of(&slow->instances[i]);
	}
	if (mean_ns >= AMBIENT_NS ||
	    (occasions_of(slow) >= 2 * AMBIENT_RECURS &&
	     mean_ns * (double)slow->seen >= MATERIAL_SHARE * (double)subject->total_ns))
		return false;
	occasions = count_occasions(stalls, size);
	if (occasions < RECURS || subject->nr_late > result->count / 20)
		return occasions < RECURS;
	/* On any shared machine, a few wait out the turn of a neighbour. */
	if (mean_ns < 2 * TIME_SLICE_NS)
		return true;
	/* The slowest may be only the tip of those that were late. */
	in_all = (double)occasions *
		 (double)max_u64(slow->seen, sub_or_zero(subject->nr_late, result->nr_slower)) /
		 slow->size;
	return in_all < AMBIENT_RECURS ||
	       (in_all < (double)result->count / 200 &&
		(double)occasions * (double)slow->seen / slow->size * mean_ns <
			STALLED_SHARE * (double)(result->course.last_ns - result->course.first_ns));
}

bool is_accident(const struct subject *subject)
{
	const struct tail_explanation *result = &subject->result;
	const struct tail_cause *cause = result->causes;
	uint64_t extra_ns = sub_or_zero(result->slow_mean_ns, result->typical_ns);
	bool rare = result->shape == TAIL_SHAPE_RARE;
	uint32_t occasions = occasions_of(&subject->slow), needed;

	if (extra_ns >= AMBIENT_NS || subject->is_level)
		return false;
	if (!result->nr_causes)
		return rare;
	if (subject->is_extra && (solid_share(result, 0) < 0.5 || extra_ns < MIN_EXTRA_BAND_NS))
		return true;
	while (subject->is_extra && !is_solid(result, cause))
		cause++;
	if (subject->is_extra && cause->instances < RECURS && extra_ns < LONE_NS)
		return true;
	needed = is_ambient(cause)			   ? AMBIENT_RECURS
		 : subject->is_extra && extra_ns < LONE_NS ? EXTRA_RECURS
							   : RECURS;
	if (!rare &&
	    (cause->category == TIME_RUN_QUEUE ||
	     occasions >= (subject->is_extra ? needed : min_u64(subject->min_slow, needed))))
		return false;
	if (min_u64(cause->instances, occasions) >= needed)
		return extra_ns < RECURRING_NS;
	return is_ambient(cause) || extra_ns < LONE_NS ||
	       extra_ns / LONE_FACTOR < result->typical_ns;
}
