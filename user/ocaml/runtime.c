// SPDX-License-Identifier: BSD-2-Clause
/*
 * Reading a process's rings in step, because a pause is written to one of them and hides begins
 * and ends in all.
 */
#include "ocaml/runtime.h"

#include <stdlib.h>
#include <unistd.h>

#include "ocaml/domain.h"
#include "ocaml/prescan.h"

/* The work of one round of reads, where choosing an event costs 1 for each domain. */
#define READ_BUDGET (1 << 22)
#define EVENT_COST 16
#define PRESCAN_TIME_DIVISOR 100
#define NUMBERING_TIMEOUT_NS (500 * NS_PER_MS)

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
			err = domain_put_loss(runtime, runtime->domains[i], present_ns(runtime),
					      cause, TRACER_UNKNOWN);
	return err;
}

static int flush(struct runtime *runtime)
{
	int err = 0;

	for (size_t i = 0; i < runtime->nr_domains && !err; i++)
		err = batch_flush(&runtime->domains[i]->batch, sink_of(runtime));
	return err;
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
		return domain_put_loss(runtime, domain, present_ns(runtime), TRACER_LOSS_DAMAGE, 1);
	}
	if (!reader->damaged)
		return 0;
	reader->damaged = false;
	return domain_put_loss(runtime, domain, present_ns(runtime), TRACER_LOSS_DAMAGE,
			       TRACER_UNKNOWN);
}

/* A collection shows the numbering within its first few events. */
static bool worth_waiting(const struct runtime *runtime, const struct ring_event *event)
{
	return runtime->numbering == NUMBERING_UNKNOWN && runtime->may_defer && !event->user &&
	       (event->type == RING_BEGIN || event->type == RING_END) &&
	       runtime->until_ns - event->ts_ns < NUMBERING_TIMEOUT_NS;
}

int runtime_read(struct runtime *runtime, size_t nr_readers)
{
	size_t budget = READ_BUDGET / nr_readers;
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
		if (runtime->waiting || !budget || sink_of(runtime)->full) {
			runtime->next_ns = max_u64(present_ns(runtime), 1);
			break;
		}
		budget -= min_u64(cost, budget);
		if (!unread)
			err = domain_take(runtime, oldest);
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
			err = domain_put_lifecycle(runtime, runtime->domains[i],
						   present_ns(runtime), TRACER_THREAD_EXIT,
						   TRACER_UNKNOWN);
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

/* Some rings never show it, so the search gets only a share of the time. */
static void find_numbering(struct runtime *runtime, const struct ring_header *headers)
{
	uint64_t begin_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (runtime->may_defer && monotonic_ns() < runtime->prescan_due_ns)
		return;
	runtime->numbering = ocaml_prescan(&runtime->file, headers).numbering;
	if (runtime->numbering != NUMBERING_UNKNOWN)
		map_release(&runtime->sites);
	runtime->prescan_due_ns = monotonic_ns() + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - begin_ns) *
							   PRESCAN_TIME_DIVISOR;
}

int runtime_look(struct runtime *runtime, uint64_t until_ns)
{
	struct ocaml_shared *shared = runtime->shared;
	bool restarted = false;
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
	}
	if (restarted) {
		err = restart(runtime);
		runtime->broken = ring_file_init(&runtime->file, runtime->file.fd) ||
				  !ring_read_headers(&runtime->file, headers);
		if (err || runtime->broken)
			return err;
	}
	if (runtime->numbering == NUMBERING_UNKNOWN)
		find_numbering(runtime, headers);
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
