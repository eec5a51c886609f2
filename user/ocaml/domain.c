// SPDX-License-Identifier: BSD-2-Clause
/* Turning a domain's events into those of its track. */
#include "ocaml/domain.h"

#include <stdio.h>

static const enum tracer_lifecycle_kind lifecycle_kinds[] = {
	[RING_START] = TRACER_TRACING_START,	   [RING_STOP] = TRACER_TRACING_STOP,
	[RING_PAUSE] = TRACER_TRACING_PAUSE,	   [RING_RESUME] = TRACER_TRACING_RESUME,
	[RING_FORK_PARENT] = TRACER_FORK_PARENT,   [RING_FORK_CHILD] = TRACER_FORK_CHILD,
	[RING_DOMAIN_SPAWN] = TRACER_THREAD_START, [RING_DOMAIN_TERMINATE] = TRACER_THREAD_EXIT,
};

int domain_put_lifecycle(struct runtime *runtime, struct domain *domain, uint64_t ts_ns,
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
	return domain->announced
		       ? 0
		       : domain_put_lifecycle(runtime, domain, ts_ns, TRACER_THREAD_START, 0);
}

int domain_put_loss(struct runtime *runtime, struct domain *domain, uint64_t ts_ns,
		    enum tracer_loss_cause cause, uint64_t nr_events)
{
	int err = announce(runtime, domain, ts_ns);

	return err ? err
		   : batch_add_loss(&domain->batch, sink_of(runtime), ts_ns,
				    &(struct tracer_loss){ cause, nr_events, 0 }, NULL);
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
		   : domain_put_lifecycle(runtime, domain, event->ts_ns, lifecycle_kinds[event->id],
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
	return domain_put_loss(runtime, domain, domain->event.ts_ns, TRACER_LOSS_OVERFLOW,
			       TRACER_UNKNOWN);
}

int domain_take(struct runtime *runtime, struct domain *domain)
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
		return domain_put_loss(runtime, domain, event->ts_ns, TRACER_LOSS_DAMAGE, 1);
	number = site_of(runtime, event);
	if (number == -E2BIG)
		return domain_put_loss(runtime, domain, event->ts_ns, TRACER_LOSS_LIMIT, 1);
	return number < 0 ? number
			  : batch_add(&domain->batch, sink_of(runtime), (uint32_t)number,
				      event->ts_ns, payload, (size_t)(end - payload));
}
