// SPDX-License-Identifier: BSD-2-Clause
/* What is too little, or too much like a busy machine, to be called a cause. */
#include "explain/shape/noise.h"

#include <math.h>

#include "explain/causes.h"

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
	return alike >= 10 && alike >= 0.6 * subject->slow.size;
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
		       cause->meanwhile == TIME_ON_CPU;
	return cause->category == TIME_ON_CPU || cause->category == TIME_UNKNOWN;
}

static bool is_jitter(const struct subject *subject, const struct tail_cause *cause)
{
	const struct tail_explanation *result = &subject->result;

	if (cause->code.verdict == TAIL_CODE_SAMPLING)
		return true;
	if (!is_cpu_time(cause) || cause->nr_clues || has_code_of_its_own(cause))
		return false;
	for (uint32_t i = 0; i < cause->nr_counters; i++)
		if (cause->counters[i].moved && !tail_counter_is_time(cause->counters[i].name))
			return false;
	if (is_concentrated(subject, cause))
		return false;
	return result->slow_ns < result->typical_ns + jitter_limit_ns(subject) ||
	       result->slow_ns / JITTER_FACTOR < result->typical_ns;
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

bool is_ambient(const struct tail_cause *cause)
{
	const struct tail_code *code = &cause->code;
	/* Those that wait for one executor all have its samples. */
	uint32_t stalls = cause->category == TIME_READY ? 1 : cause->instances;

	if (cause->category == TIME_RUN_QUEUE || cause->category == TIME_FLUSH ||
	    cause->category == time_category_of_wait(TRACER_WAIT_PROBE))
		return true;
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

void set_accidents_aside(struct store *store, struct subject *subject)
{
	struct reservoir *slow = &subject->slow;
	uint64_t extra_ns[MAX_COMPARED], most_ns = 0;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < slow->size; i++) {
		extra_ns[i] = own_extra_ns(store, subject, &slow->instances[i]);
		most_ns = max_u64(most_ns, extra_ns[i]);
	}
	if (most_ns < RECURRING_NS || slow->seen > slow->size)
		return;
	for (uint32_t i = 0; i < slow->size; i++) {
		if (extra_ns[i] >= most_ns / MINOR_OUTLIER) {
			slow->instances[kept++] = slow->instances[i];
			continue;
		}
		subject->slow_total_ns -= (double)slow->instances[i].dur_ns;
		instance_release(&slow->instances[i]);
	}
	subject->result.nr_set_aside = slow->size - kept;
	slow->seen = slow->size = kept;
}

bool is_accident(const struct subject *subject)
{
	const struct tail_explanation *result = &subject->result;
	const struct tail_cause *cause = result->causes;
	uint64_t extra_ns = sub_or_zero(result->slow_mean_ns, result->typical_ns);

	if (extra_ns >= AMBIENT_NS)
		return false;
	if (!result->nr_causes)
		return true;
	if (cause->instances >= (is_ambient(cause) ? AMBIENT_RECURS : RECURS))
		return extra_ns < RECURRING_NS;
	return is_ambient(cause) || extra_ns < LONE_NS ||
	       extra_ns / LONE_FACTOR < result->typical_ns;
}
