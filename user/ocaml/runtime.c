// SPDX-License-Identifier: BSD-2-Clause
/*
 * Turning a process's rings into batches. The rings are read in step, because a pause is written to
 * one of them and hides begins and ends in all.
 */
#include "ocaml/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/batch.h"
#include "ocaml/survey.h"

/* The work of one runtime_read(), where choosing an event costs 1 for each domain. */
#define READ_BUDGET (1 << 21)
#define EVENT_COST 16
#define NUMBERING_PATIENCE_NS (500 * NS_PER_MS)

struct domain {
	struct batch_builder batch;
	struct ring_event event; /* the next, if @ready */
	bool ready;
	bool announced; /* its track has begun */
	uint64_t first_position;
	struct ring_reader reader;
};

static const enum tracer_lifecycle_kind lifecycle_kinds[] = {
	[RING_START] = TRACER_TRACING_START,	   [RING_STOP] = TRACER_TRACING_STOP,
	[RING_PAUSE] = TRACER_TRACING_PAUSE,	   [RING_RESUME] = TRACER_TRACING_RESUME,
	[RING_FORK_PARENT] = TRACER_FORK_PARENT,   [RING_FORK_CHILD] = TRACER_FORK_CHILD,
	[RING_DOMAIN_SPAWN] = TRACER_THREAD_START, [RING_DOMAIN_TERMINATE] = TRACER_THREAD_EXIT,
};

static struct record_sink *sink_of(const struct runtime *runtime)
{
	return runtime->shared->sites.sink;
}

static int put_lifecycle(struct runtime *runtime, struct domain *domain, uint64_t ts_ns,
			 enum tracer_lifecycle_kind kind, uint64_t value)
{
	char name[32];

	snprintf(name, sizeof(name), "domain %u", domain->reader.domain);
	domain->announced = kind != TRACER_THREAD_EXIT;
	return batch_add_lifecycle(&domain->batch, sink_of(runtime), ts_ns,
				   &(struct tracer_lifecycle){ kind, value }, name);
}

static int announce(struct runtime *runtime, struct domain *domain, uint64_t ts_ns)
{
	return domain->announced ? 0
				 : put_lifecycle(runtime, domain, ts_ns, TRACER_THREAD_START, 0);
}

static int put_loss(struct runtime *runtime, struct domain *domain, uint64_t ts_ns,
		    enum tracer_loss_cause cause, uint64_t nr_events)
{
	int err = announce(runtime, domain, ts_ns);

	return err ? err
		   : batch_add_loss(&domain->batch, sink_of(runtime), ts_ns,
				    &(struct tracer_loss){ cause, nr_events, 0 }, NULL);
}

static uint64_t present_ns(const struct runtime *runtime)
{
	return max_u64(runtime->last_ns, runtime->from_ns);
}

/* Reports an unknown number of events as lost, on every track. */
static int lose_all(struct runtime *runtime, enum tracer_loss_cause cause)
{
	int err = 0;

	for (size_t i = 0; i < runtime->nr_domains && !err; i++)
		if (runtime->domains[i]->announced || !i)
			err = put_loss(runtime, runtime->domains[i], present_ns(runtime), cause,
				       TRACER_UNKNOWN);
	return err;
}

static int flush(struct runtime *runtime)
{
	int err = 0;

	for (size_t i = 0; i < runtime->nr_domains && !err; i++)
		err = batch_flush(&runtime->domains[i]->batch, sink_of(runtime));
	return err;
}

static int take_lifecycle(struct runtime *runtime, struct domain *domain)
{
	const struct ring_event *event = &domain->event;
	uint64_t value = TRACER_UNKNOWN;
	int err = 0;

	if (event->id == RING_FORK_PARENT && event->nr_words) {
		value = event->words[0];
		runtime->shared->nr_forks++;
	}
	runtime->stopped |= event->id == RING_STOP;
	/* A spawn can follow a domain's first events, which have begun its track. */
	if (event->id == RING_DOMAIN_SPAWN)
		return 0;
	/* The runtime pauses before it writes that it does, so only the resume can be relied on. */
	if (event->id == RING_PAUSE || event->id == RING_RESUME)
		for (size_t i = 0; i < runtime->nr_domains && !err; i++)
			if (runtime->domains[i]->announced)
				err = batch_add(&runtime->domains[i]->batch, sink_of(runtime),
						EVENT_SKIPPED, event->ts_ns, NULL, 0);
	return err ? err
		   : put_lifecycle(runtime, domain, event->ts_ns, lifecycle_kinds[event->id],
				   value);
}

static int site_of(struct runtime *runtime, const struct ring_event *event)
{
	uint64_t key = (uint64_t)event->user << 20 | event->type << 16 | event->id;
	int number = (int)(uintptr_t)map_get(&runtime->sites, key);

	if (number)
		return number;
	number = ocaml_site(&runtime->shared->sites, &runtime->file, runtime->numbering, event);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a number in place of a pointer */
	if (number > 0 && map_put(&runtime->sites, key, (void *)(uintptr_t)number))
		return -ENOMEM;
	return number;
}

static int report_overwrite(struct runtime *runtime, struct domain *domain)
{
	if (!runtime->shared->warned_of_overwrite)
		notify_warning(
			&sink_of(runtime)->notifier,
			"OCaml overwrote %lu words of events in domain %u before they were read; OCAMLRUNPARAM=e=20 gives it larger rings",
			domain->reader.overwritten_words, domain->reader.domain);
	runtime->shared->warned_of_overwrite = true;
	domain->reader.overwritten_words = 0;
	/* An exec may have been missed, after which user events have other names. */
	map_release(&runtime->sites);
	return put_loss(runtime, domain, domain->event.ts_ns, TRACER_LOSS_OVERFLOW, TRACER_UNKNOWN);
}

static int take(struct runtime *runtime, struct domain *domain)
{
	const struct ring_event *event = &domain->event;
	uint8_t payload[OCAML_PAYLOAD_BYTES], *end;
	int err, number;

	domain->ready = false;
	if (event->ts_ns < runtime->from_ns) {
		domain->reader.overwritten_words = 0;
		return 0;
	}
	runtime->last_ns = max_u64(runtime->last_ns, event->ts_ns);
	err = domain->reader.overwritten_words ? report_overwrite(runtime, domain)
					       : announce(runtime, domain, event->ts_ns);
	if (err)
		return err;
	if (!event->user && event->type == RING_LIFECYCLE &&
	    event->id < ARRAY_SIZE(lifecycle_kinds))
		return take_lifecycle(runtime, domain);
	end = ocaml_payload_put(payload, event, runtime->shared->no_fields);
	if (!end)
		return put_loss(runtime, domain, event->ts_ns, TRACER_LOSS_DAMAGE, 1);
	number = site_of(runtime, event);
	if (number == -E2BIG)
		return put_loss(runtime, domain, event->ts_ns, TRACER_LOSS_LIMIT, 1);
	return number < 0 ? number
			  : batch_add(&domain->batch, sink_of(runtime), (uint32_t)number,
				      event->ts_ns, payload, (size_t)(end - payload));
}

/* Makes the domain's next event ready, if it has one. */
static int advance(struct runtime *runtime, struct domain *domain)
{
	struct ring_event *event = &domain->event;
	struct ring_reader *reader = &domain->reader;
	uint64_t before_ns = event->ts_ns;

	domain->ready = ring_next(&runtime->file, reader, event);
	if (domain->ready) {
		event->ts_ns -= (uint64_t)runtime->clock_offset_ns;
		if (event->ts_ns >= before_ns && event->ts_ns <= runtime->until_ns)
			return 0;
		/* Either time may be the false one, so the next event is held to neither. */
		domain->ready = false;
		event->ts_ns = 0;
		return put_loss(runtime, domain, present_ns(runtime), TRACER_LOSS_DAMAGE, 1);
	}
	if (!reader->damaged)
		return 0;
	reader->damaged = false;
	return put_loss(runtime, domain, present_ns(runtime), TRACER_LOSS_DAMAGE, TRACER_UNKNOWN);
}

/* A collection shows the numbering within its first few events. */
static bool worth_waiting(const struct runtime *runtime, const struct ring_event *event)
{
	return runtime->numbering == NUMBERING_UNKNOWN && runtime->patient && !event->user &&
	       (event->type == RING_BEGIN || event->type == RING_END) &&
	       runtime->until_ns - event->ts_ns < NUMBERING_PATIENCE_NS;
}

int runtime_read(struct runtime *runtime)
{
	size_t budget = READ_BUDGET;
	int err = 0;

	runtime->next_ns = 0;
	while (!runtime->broken && !err) {
		struct domain *oldest = NULL;
		size_t cost = runtime->nr_domains;
		bool unread = false;

		for (size_t i = 0; i < runtime->nr_domains && !err; i++) {
			struct domain *domain = runtime->domains[i];

			if (!domain->ready && domain->reader.position < domain->reader.tail) {
				err = advance(runtime, domain);
				cost += EVENT_COST + domain->event.nr_words;
				unread |= !domain->ready;
			}
			if (domain->ready && (!oldest || domain->event.ts_ns < oldest->event.ts_ns))
				oldest = domain;
		}
		if (err || (!oldest && !unread))
			break;
		runtime->waiting = oldest && worth_waiting(runtime, &oldest->event);
		if (runtime->waiting || cost > budget || sink_of(runtime)->full) {
			runtime->next_ns = max_u64(present_ns(runtime), 1);
			break;
		}
		budget -= cost;
		if (!unread)
			err = take(runtime, oldest);
	}
	return err ? err : flush(runtime);
}

double runtime_progress(const struct runtime *runtime)
{
	double all = 0, left = 0;

	for (size_t i = 0; i < runtime->nr_domains; i++) {
		const struct domain *domain = runtime->domains[i];
		uint64_t tail = domain->reader.tail;

		all += (double)(tail - min_u64(domain->first_position, tail));
		left += (double)(tail - min_u64(domain->reader.position, tail));
	}
	return all > 0 ? 1 - left / all : 1;
}

static void drop_domains(struct runtime *runtime)
{
	runtime->shared->nr_domains -= runtime->nr_domains;
	while (runtime->nr_domains) {
		struct domain *domain = runtime->domains[--runtime->nr_domains];

		batch_release(&domain->batch);
		free(domain);
	}
}

int runtime_end(struct runtime *runtime)
{
	int err = 0;

	for (size_t i = 0; i < runtime->nr_domains && !err; i++)
		if (runtime->domains[i]->announced)
			err = put_lifecycle(runtime, runtime->domains[i], present_ns(runtime),
					    TRACER_THREAD_EXIT, TRACER_UNKNOWN);
	return err ? err : flush(runtime);
}

/* The process has started another OCaml program, whose runtime set the same file up afresh. */
static int restart(struct runtime *runtime)
{
	int err = lose_all(runtime, TRACER_LOSS_PROBES_OFF);

	if (!err)
		err = runtime_end(runtime);
	drop_domains(runtime);
	map_release(&runtime->sites);
	runtime->from_ns = present_ns(runtime) + 1;
	runtime->numbering = NUMBERING_UNKNOWN;
	runtime->stopped = false;
	return err;
}

static int add_domain(struct runtime *runtime, uint32_t number, const struct ring_header *header)
{
	struct domain *domain;

	if (array_reserve(runtime->domains, runtime->capacity, runtime->nr_domains + 1))
		return -ENOMEM;
	domain = calloc(1, sizeof(*domain));
	if (!domain)
		return -ENOMEM;
	domain->batch.header = (struct batch_header){ .pid = (uint32_t)runtime->pid,
						      .tid = number,
						      .flags = BATCH_DOMAIN };
	domain->reader.domain = number;
	domain->reader.tail = header->tail;
	domain->reader.position = domain->first_position = header->head;
	domain->reader.overwritten_words = header->head;
	runtime->domains[runtime->nr_domains++] = domain;
	runtime->shared->nr_domains++;
	return 0;
}

/* Moves each reader's end. The tail of a ring that has a reader is zeroed in @headers. */
static int follow_tails(struct runtime *runtime, struct ring_header *headers)
{
	struct ocaml_shared *shared = runtime->shared;
	int err = 0;

	for (size_t i = 0; i < runtime->nr_domains; i++) {
		struct ring_reader *reader = &runtime->domains[i]->reader;

		reader->tail = headers[reader->domain].tail;
		headers[reader->domain].tail = 0;
	}
	for (uint32_t i = 0; i < runtime->file.metadata.max_domains && !err; i++) {
		if (!headers[i].tail)
			continue;
		if (shared->nr_domains < OCAML_MAX_DOMAINS) {
			err = add_domain(runtime, i, &headers[i]);
		} else if (!runtime->over_limit) {
			runtime->over_limit = true;
			err = ocaml_lose(shared, present_ns(runtime), TRACER_LOSS_LIMIT);
		}
	}
	return err;
}

int runtime_look(struct runtime *runtime, uint64_t until_ns)
{
	struct ocaml_shared *shared = runtime->shared;
	bool restarted = false, grown = !runtime->nr_domains;
	struct ring_header *headers;
	int err = 0;

	if (!shared->headers)
		shared->headers = calloc(RING_MAX_DOMAINS, sizeof(*shared->headers));
	headers = shared->headers;
	if (!headers)
		return -ENOMEM;
	if (runtime->broken)
		return 0;
	if (!ring_read_headers(&runtime->file, headers)) {
		runtime->broken = true;
		return runtime->nr_domains
			       ? lose_all(runtime, TRACER_LOSS_DAMAGE)
			       : ocaml_lose(shared, present_ns(runtime), TRACER_LOSS_DAMAGE);
	}
	runtime->until_ns = until_ns ? until_ns : monotonic_ns();
	for (size_t i = 0; i < runtime->nr_domains; i++) {
		const struct ring_reader *reader = &runtime->domains[i]->reader;
		uint64_t tail = headers[reader->domain].tail;

		restarted = restarted || ring_restarted(&runtime->file, reader, tail);
		grown |= tail != reader->tail;
	}
	if (restarted) {
		err = restart(runtime);
		runtime->broken = ring_file_init(&runtime->file, runtime->file.fd) ||
				  !ring_read_headers(&runtime->file, headers);
		if (err || runtime->broken)
			return err;
	}
	if (runtime->numbering == NUMBERING_UNKNOWN && grown) {
		runtime->numbering = ocaml_survey(&runtime->file, headers).numbering;
		if (runtime->numbering != NUMBERING_UNKNOWN)
			map_release(&runtime->sites);
	}
	return follow_tails(runtime, headers);
}

void runtime_release(struct runtime *runtime)
{
	drop_domains(runtime);
	free(runtime->domains);
	map_release(&runtime->sites);
	close(runtime->file.fd);
}

int ocaml_lose(struct ocaml_shared *shared, uint64_t ts_ns, enum tracer_loss_cause cause)
{
	struct batch_builder batch = { 0 };
	int err = batch_add_loss(&batch, shared->sites.sink, ts_ns,
				 &(struct tracer_loss){ cause, TRACER_UNKNOWN, 0 }, NULL);

	if (!err)
		err = batch_flush(&batch, shared->sites.sink);
	batch_release(&batch);
	return err;
}

void ocaml_shared_release(struct ocaml_shared *shared)
{
	ocaml_sites_release(&shared->sites);
	free(shared->headers);
}
