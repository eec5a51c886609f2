// SPDX-License-Identifier: BSD-2-Clause
/* The sink that all of a cursor's sources put their records into. */
#include "cursor/intake.h"

#include "abi/file.h"
#include "format/loss.h"
#include "format/records.h"

static const char *info_string(struct intake *intake, struct bytes *in)
{
	struct bytes text = blob_get(in);
	const struct interned *kept =
		intern_add(&intake->info_strings, text.pos, bytes_left(&text));

	return kept ? kept->text : "";
}

/* Every chunk of a recording repeats the info, and the first one counts. */
static void take_info(struct intake *intake, struct bytes in)
{
	struct tracer_info *info = &intake->decoder->info;

	if (intake->has_info)
		return;
	intake->has_info = true;
	info->origin = (enum tracer_origin)varint_get(&in);
	info->started_at_ns = varint_get(&in);
	info->start_ns = info->end_ns = varint_get(&in);
	info->target = info_string(intake, &in);
	info->counter_choice = (enum tracer_counter_choice)varint_get(&in);
	info->probe_cost_ns = varint_get(&in);
	info->empty_span_ns = varint_get(&in);
	info->nr_counters = (uint32_t)min_u64(varint_get(&in), TRACER_MAX_COUNTERS);
	for (uint32_t i = 0; i < info->nr_counters; i++) {
		info->counters[i] = info_string(intake, &in);
		info->empty_span_counters[i] = varint_get(&in);
	}
	intake->decoder->predates_samples = !bytes_left(&in);
	info->sample_period_ns = bytes_left(&in) ? varint_get(&in) : 0;
	info->every_span_counters = bytes_left(&in) ? (uint32_t)varint_get(&in) : 0;
	if (in.bad) {
		info->nr_counters = 0;
		info->probe_cost_ns = info->empty_span_ns = TRACER_UNKNOWN;
	}
	tallied_init(&intake->decoder->spans.tallied, info);
	info->every_span_counters = intake->decoder->spans.tallied.counters;
}

static struct thread *thread_of(struct decoder *decoder, const struct batch_header *header)
{
	if (merge_reserve(&decoder->merge, decoder->threads.by_key.size + 1))
		return NULL;
	return thread_table_get(&decoder->threads, header);
}

/* Queues, for the trace as a whole, the news that a batch could not be taken. */
static int refuse(struct decoder *decoder, uint64_t ts_ns, enum tracer_loss_cause cause,
		  uint64_t nr_events)
{
	const struct tracer_loss loss = { cause, nr_events, 0 };
	uint8_t body[LOSS_BATCH_MAX_BYTES];
	struct bytes in = bytes_of(body, loss_batch_make(body, ts_ns, &loss));
	struct batch_header header;
	struct thread *thread;

	batch_header_get(&in, &header);
	thread = thread_of(decoder, &header);
	return thread ? merge_add(&decoder->merge, &thread->queue, &header, in) : -ENOMEM;
}

static int take_batch(struct decoder *decoder, struct bytes in)
{
	struct batch_header header;
	struct thread *thread;

	batch_header_get(&in, &header);
	if (in.bad || header.last_ns < header.first_ns || header.last_ns > INT64_MAX)
		return refuse(decoder, decoder->merge.newest_ns, TRACER_LOSS_DAMAGE,
			      TRACER_UNKNOWN);
	if (!bytes_left(&in))
		return 0;
	thread = thread_of(decoder, &header);
	if (!thread)
		return refuse(decoder, header.first_ns, TRACER_LOSS_LIMIT, header.nr_events);
	return merge_add(&decoder->merge, &thread->queue, &header, in);
}

static int put(struct record_sink *sink, enum record_type type, const void *body, size_t size)
{
	struct intake *intake = container_of(sink, struct intake, sink);
	struct decoder *decoder = intake->decoder;
	struct bytes in = bytes_of(body, size);
	int err;

	if (intake->keeps_early && record_append(&intake->early, type, body, size))
		return -ENOMEM;
	dispatch_record(&decoder->dispatch, type, in);

	switch (type) {
	case RECORD_INFO:
		take_info(intake, in);
		return 0;
	case RECORD_SITE:
		return decoder_define_site(decoder, in);
	case RECORD_BATCH:
		err = take_batch(decoder, in);
		sink->full = merge_is_full(&decoder->merge);
		return err;
	default:
		return record_is_definition(type)
			       ? stack_table_add(&decoder->stacks.table, type, in)
			       : 0;
	}
}

void intake_replay_early(const struct intake *intake, struct subscriber *subscriber)
{
	struct bytes in = bytes_of(intake->early.data, intake->early.size);
	struct record record;

	while (subscriber->ops && subscriber->ops->record && record_next(&in, &record))
		subscriber->ops->record(subscriber, (enum record_type)record.type, record.body);
}

void intake_drop_early(struct intake *intake)
{
	intake->keeps_early = false;
	buffer_release(&intake->early);
}

void intake_init(struct intake *intake, struct decoder *decoder, struct notifier notifier)
{
	*intake = (struct intake){
		.sink = { .put = put, .next_site = EVENT_FIRST_SITE, .notifier = notifier },
		.decoder = decoder,
		.keeps_early = true,
	};
}

void intake_release(struct intake *intake)
{
	intern_release(&intake->info_strings);
	buffer_release(&intake->early);
}
