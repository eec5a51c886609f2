// SPDX-License-Identifier: BSD-2-Clause
/*
 * The collector of counters: a group of perf events on each CPU, which BPF reads at a probe, and a
 * hook on page faults. Those, switches and migrations are events, so they need no probe to trap.
 */
#include "collect/counters.h"

#include <bpf/bpf.h>
#include <stdlib.h>

#include "base/match.h"
#include "base/suggest.h"
#include "collect/collectors.h"
#include "tracer.skel.h"

_Static_assert(RING_MAX_COUNTERS == TRACER_MAX_COUNTERS, "a reading holds every counter");

static struct counters *counters_of(const struct collector_env *env)
{
	return container_of(env->collectors[RING_COUNTERS], struct counters, collector);
}

bool counters_enabled(const struct collector_env *env)
{
	return counters_of(env)->read;
}

bool counters_asked_for(const struct collector_env *env, const char *span)
{
	const struct intern_set *globs = &counters_of(env)->globs;

	for (size_t i = 0; i < globs->size; i++)
		if (name_matches(globs->by_id[i]->text, span))
			return true;
	return false;
}

uint32_t counters_nop_offset(const struct collector_env *env)
{
	return counters_of(env)->calibration.nop_offset;
}

static int configure(struct collector *self, const struct tracer_attach_opts *opts,
		     struct tracer_error *error)
{
	struct counters *counters = counters_of(self->env);

	for (const char *const *glob = opts->count; glob && *glob; glob++)
		if (!intern_add(&counters->globs, *glob, strlen(*glob)))
			return error_no_memory(error);
	return counter_set_parse(&counters->set, opts->counters, error);
}

/* If this fails they are read like any other counter, or the refusal says why not. */
static void open_faults(struct counters *counters, uint32_t nr_cpus)
{
	struct counter_set *set = &counters->set;

	for (uint32_t i = 0; i < set->size; i++)
		if (tally_kind_of(set->counters[i].name) == TALLY_FAULTS)
			set->faults_hooked = !cpu_events_open(&counters->faults, nr_cpus,
							      PERF_COUNT_SW_PAGE_FAULTS, 1);
}

static int hook_faults(const struct cpu_events *faults, const struct tracer_bpf *bpf)
{
	for (uint32_t cpu = 0; cpu < faults->nr_cpus; cpu++)
		if (faults->fds[cpu] >= 0 &&
		    bpf_map_update_elem(bpf_map__fd(bpf->maps.fault_events), &cpu,
					&faults->fds[cpu], BPF_ANY))
			return -errno;
	return faults->nr_cpus ? cpu_events_start(faults, bpf_program__fd(bpf->progs.on_fault)) : 0;
}

static int prepare(struct collector *self, struct tracer_error *error)
{
	struct counters *counters = counters_of(self->env);
	const struct programs *programs = self->env->programs;
	struct tracer_info *info = self->env->info;
	struct counter_set *set = &counters->set;

	open_faults(counters, programs->nr_cpus);
	counters->cpus = cpu_counters_open(set, programs->nr_cpus, error);
	if (!counters->cpus)
		return -errno;
	counters->silent = counters->cpus->silent;
	info->counter_choice = set->choice;
	info->nr_counters = set->size;
	for (uint32_t i = 0; i < set->size; i++)
		info->counters[i] = set->counters[i].name;
	info->every_span_counters = counter_set_tallied(set);
	counters->read = ((1U << set->size) - 1) & ~info->every_span_counters;
	programs->bpf->rodata->perf_counters = counters->read;
	programs->bpf->rodata->hooks_faults = set->faults_hooked;
	bpf_program__set_autoload(programs->bpf->progs.on_fault, set->faults_hooked);
	bpf_map__set_max_entries(programs->bpf->maps.counters,
				 programs->nr_cpus * RING_MAX_COUNTERS);
	return 0;
}

/* A slot stays empty where the CPU lacks the counter or is offline, and the count is unknown. */
static int start(struct collector *self, struct tracer_error *error)
{
	struct counters *counters = counters_of(self->env);
	const struct cpu_counters *cpus = counters->cpus;
	int map = bpf_map__fd(self->env->programs->bpf->maps.counters), err;

	for (uint32_t slot = 0; slot < cpus->nr_cpus * RING_MAX_COUNTERS; slot++) {
		const struct group *group = &cpus->groups[slot / RING_MAX_COUNTERS];
		uint32_t i = slot % RING_MAX_COUNTERS;

		if (group->members >> i & 1 &&
		    bpf_map_update_elem(map, &slot, &group->fds[i], BPF_ANY))
			return error_system(error, errno, "BPF cannot read the counter %s",
					    counters->set.counters[i].name);
	}
	cpu_counters_notify(cpus, &counters->set, self->env->notifier);
	calibrate(&counters->calibration, self->env->programs, counters->silent, self->env->info);
	calibrate_surcharges(&counters->calibration, self->env);
	err = hook_faults(&counters->faults, self->env->programs->bpf);
	return err ? error_system(error, err, "BPF cannot follow page faults") : 0;
}

static void check_glob(const struct collector_env *env, const char *glob)
{
	const struct intern_set *descriptors = &env->coder->sites.descriptors;
	struct suggestion suggestion = { .typed = glob };

	for (size_t i = 0; i < descriptors->size; i++) {
		const char *text = descriptors->by_id[i]->text;

		if (!site_opens_span((uint8_t)text[0]) && !site_closes_span((uint8_t)text[0]) &&
		    text[0] != SITE_ASYNC_BEGIN)
			continue;
		if (name_matches(glob, text + 1))
			return;
		suggestion_offer(&suggestion, text + 1);
	}
	notify_warning(env->notifier, "no span matches --count '%s'%s%s%s", glob,
		       suggestion.best ? "; did you mean '" : "", suggestion.best ?: "",
		       suggestion.best ? "'?" : "");
}

static void check_options(struct collector *self)
{
	const struct intern_set *globs = &counters_of(self->env)->globs;

	for (size_t i = 0; i < globs->size; i++)
		check_glob(self->env, globs->by_id[i]->text);
}

/* A silent counter is judged at a span's end, so that the span in which it first moves counts. */
static uint32_t known_counters(struct counters *counters, const struct known_site *site,
			       const struct ring_reading *record)
{
	uint32_t known = record->valid ? counters->read & ~record->missing : 0;

	for (uint32_t i = 0; counters->silent && i < counters->set.size; i++)
		if (known >> i & 1 && record->values[i])
			counters->silent &= ~(1U << i);
	if (counting_stops_at((uint8_t)site->descriptor->text[0]))
		known &= ~counters->silent;
	return known;
}

int counters_put(const struct collector_env *env, struct thread_stream *thread,
		 struct known_site *site, const struct ring_reading *record)
{
	struct counters *counters = counters_of(env);
	uint8_t payload[(3 + RING_MAX_COUNTERS) * VARINT_MAX_BYTES], *out;
	uint32_t known = known_counters(counters, site, record);
	int number = site_number(site, env->coder->sink);

	if (number < 0)
		return number;
	out = varint_put(payload, (uint64_t)number);
	out = varint_put(out, record->epoch);
	out = varint_put(out, known);
	for (uint32_t i = 0; i < counters->set.size; i++)
		if (known >> i & 1)
			out = varint_put(out, record->values[i]);
	return batch_add(&thread->batch, env->coder->sink, EVENT_COUNTER_READING, record->header.ns,
			 payload, (size_t)(out - payload));
}

int counters_put_own(const struct collector_env *env, struct thread_stream *thread,
		     const struct ring_reading *record)
{
	const struct site_table *sites = &env->coder->sites;
	struct known_site *site = record->site < sites->size ? sites->by_index[record->site] : NULL;

	if (site && counting_stops_at((uint8_t)site->descriptor->text[0])) {
		thread->ending = site;
		thread->ending_ns = record->header.ns;
	}
	return site && !record->superseded ? counters_put(env, thread, site, record) : 0;
}

static int on_record(struct collector *self, struct thread_stream *thread,
		     const struct ring_header *record)
{
	if (record->kind == RING_FAULTS)
		return 0;
	return counters_put_own(self->env, thread, (const struct ring_reading *)record);
}

static void release(struct collector *self, struct links *to_close)
{
	struct counters *counters = counters_of(self->env);

	links_move(to_close, &counters->calibration.links);
	cpu_events_close(&counters->faults);
	cpu_counters_close(counters->cpus);
	intern_release(&counters->globs);
}

static const size_t record_bytes[] = {
	[RING_READING] = sizeof(struct ring_reading),
	[RING_FAULTS] = sizeof(struct ring_header),
};

const struct collector_ops counters_collector = {
	.size = sizeof(struct counters),
	.evidence = "readings of the counters",
	.record_bytes = record_bytes,
	.nr_kinds = ARRAY_SIZE(record_bytes),
	.configure = configure,
	.prepare = prepare,
	.start = start,
	.check_options = check_options,
	.on_record = on_record,
	.release = release,
};
