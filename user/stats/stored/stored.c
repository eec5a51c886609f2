// SPDX-License-Identifier: BSD-2-Clause
/*
 * A summary as records; docs/format.md lists them. Each code_*() function both writes and reads
 * its members, so that the two cannot disagree. A member is only ever added at a record's end,
 * where an older record reads as 0.
 */
#include "stats/stored/stored.h"

#include <errno.h>
#include <stdio.h>

#include "stats/stored/restore.h"

enum stored_type {
	STORED_TRACE = 1,
	STORED_LOSS = 2,
	STORED_SPAN = 3,
	STORED_GROUP = 4, /* of the span before it */
	STORED_MARK = 5,
	STORED_USER_EVENT = 6,
	STORED_TRACK = 7,
	STORED_FLOW = 8,
	STORED_ALLOC = 9,
	STORED_NODE = 10,
	STORED_OPEN_SPAN = 11,
	STORED_END = 12,
	STORED_SAMPLES = 13, /* of the span before it; if there is none, of no span */
	STORED_HOT_STACKS = 14,
	STORED_THREAD = 15,
	STORED_COVERAGE = 16,
	STORED_DECLARED_AS = 17, /* of the span before it */
};

struct codec {
	struct restorer *restorer; /* NULL when writing */
	struct bytes in;
	struct buffer record;
	struct buffer *out;
	bool failed;
};

static void put_bytes(struct codec *codec, struct buffer *to, const void *data, size_t size)
{
	codec->failed |= size && buffer_append(to, data, size);
}

static void put_varint(struct codec *codec, struct buffer *to, uint64_t value)
{
	uint8_t bytes[VARINT_MAX_BYTES];

	put_bytes(codec, to, bytes, (size_t)(varint_put(bytes, value) - bytes));
}

/* Writes @value and returns it, or returns what it reads. */
static uint64_t code_varint(struct codec *codec, uint64_t value)
{
	if (codec->restorer)
		return bytes_left(&codec->in) ? varint_get(&codec->in) : 0;
	put_varint(codec, &codec->record, value);
	return value;
}

#define code(codec, member) ((member) = (typeof(member))code_varint(codec, (uint64_t)(member)))

static const char *code_blob(struct codec *codec, const char *data, size_t *size)
{
	struct bytes blob;

	code(codec, *size);
	if (!codec->restorer) {
		put_bytes(codec, &codec->record, data, *size);
		return data;
	}
	blob = bytes_take(&codec->in, *size);
	*size = bytes_left(&blob);
	return restore_text(codec->restorer, blob.pos, *size);
}

static void code_text(struct codec *codec, const char **text)
{
	size_t size = *text ? strlen(*text) : 0;

	*text = code_blob(codec, *text, &size);
}

/* Returns how many follow. */
static uint64_t code_length(struct codec *codec, uint64_t length, uint64_t most)
{
	length = code_varint(codec, length);
	codec->in.bad |= length > most;
	return length > most ? 0 : length;
}

static void put_buckets(struct codec *codec, const struct histogram *histogram)
{
	uint64_t previous = 0;

	for (uint32_t i = 0; i < histogram->size; i++) {
		struct histogram_bucket bucket = histogram_bucket(histogram, i);

		if (!bucket.count)
			continue;
		code_varint(codec, bucket.count);
		code_varint(codec, histogram->first + i - previous);
		previous = histogram->first + i;
	}
	code_varint(codec, 0);
}

static void get_buckets(struct codec *codec, struct histogram *histogram)
{
	uint64_t count, number = 0;

	while ((count = varint_get(&codec->in))) {
		number += varint_get(&codec->in);
		codec->in.bad |= number > histogram_bucket_number(UINT64_MAX);
		if (codec->in.bad)
			return;
		restore_values(codec->restorer, histogram, histogram_bucket_min((uint32_t)number),
			       count);
	}
}

static void code_histogram(struct codec *codec, struct histogram *histogram)
{
	if (codec->restorer)
		get_buckets(codec, histogram);
	else
		put_buckets(codec, histogram);
	code(codec, histogram->total);
	code(codec, histogram->min);
	code(codec, histogram->max);
}

/* A slot that this version has no category for is skipped. */
static void code_times(struct codec *codec, uint64_t *time_ns)
{
	uint64_t nr_slots = TRACER_MAX_WAITS;

	code(codec, time_ns[TIME_RUN_QUEUE]);
	code(codec, time_ns[TIME_THROTTLED]);
	code(codec, time_ns[TIME_BLOCKED]);
	code(codec, time_ns[TIME_UNKNOWN]);
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++)
		nr_slots = max_u64(nr_slots, time_categories[category].slot);
	nr_slots = code_length(codec, nr_slots, UINT8_MAX);
	for (unsigned int slot = 1; slot <= nr_slots; slot++) {
		enum time_category category = time_category_of_slot(slot);

		if (category < NR_TIME_CATEGORIES)
			code(codec, time_ns[category]);
		else
			code_varint(codec, 0);
	}
}

static void code_figures(struct codec *codec, struct span_figures *figures)
{
	uint64_t length;

	code_histogram(codec, &figures->wall_ns);
	code(codec, figures->self_ns);
	code(codec, figures->incomplete);
	code_times(codec, figures->time_ns);
	code(codec, figures->counted);
	length =
		code_length(codec, figures->counted ? TRACER_MAX_COUNTERS : 0, TRACER_MAX_COUNTERS);
	for (uint64_t i = 0; i < length; i++) {
		uint64_t instances = span_counter_instances(figures, (uint32_t)i);

		code(codec, figures->counters[i].total);
		code(codec, instances);
		if (codec->restorer)
			figures->counters[i].spans = instances;
	}
	code(codec, figures->ipc_instructions);
	code(codec, figures->ipc_cycles);
	code(codec, figures->nr_async);
	code(codec, figures->running_ns);
	code(codec, figures->nr_runs);
}

static void code_trace(struct codec *codec, struct summary *summary, struct tracer_info *info)
{
	code(codec, info->origin);
	code(codec, info->started_at_ns);
	code_text(codec, &info->target);
	code(codec, info->counter_choice);
	code(codec, info->probe_cost_ns);
	code(codec, info->empty_span_ns);
	info->nr_counters = (uint32_t)code_length(codec, info->nr_counters, TRACER_MAX_COUNTERS);
	for (uint32_t i = 0; i < info->nr_counters; i++) {
		code_text(codec, &info->counters[i]);
		code(codec, info->empty_span_counters[i]);
	}
	code(codec, info->events);
	code(codec, info->sched_events);
	code(codec, summary->duration_ns);
	code(codec, summary->pauses);
	code(codec, summary->flushes);
	code(codec, summary->flush_ns);
	code(codec, summary->tree.cut);
	code_text(codec, &summary->grouping.field);
	if (summary->grouping.field && !*summary->grouping.field)
		summary->grouping.field = NULL;
	code(codec, info->sample_period_ns);
	code(codec, summary->samples.full);
	code(codec, info->every_span_counters);
}

static void code_loss(struct codec *codec, struct summary *summary, uint64_t cause)
{
	struct loss_stats *loss;

	code(codec, cause);
	loss = &summary->loss[cause < SUMMARY_LOSS_CAUSES ? cause : TRACER_LOSS_LIMIT];
	code(codec, loss->gaps);
	code(codec, loss->uncounted_gaps);
	code(codec, loss->ocaml_gaps);
	code(codec, loss->events);
	code(codec, loss->sched_events);
}

static void code_span(struct codec *codec, struct span_stats *span)
{
	code_text(codec, &span->name);
	code(codec, span->partial);
	code(codec, span->open);
	code_figures(codec, &span->figures);
}

static void code_samples(struct codec *codec, struct span_samples *samples)
{
	code(codec, samples->count);
	samples->nr_hottest = code_length(codec, samples->nr_hottest, HOTTEST_FUNCTIONS);
	for (size_t i = 0; i < samples->nr_hottest; i++) {
		code_text(codec, &samples->hottest[i].name);
		code_text(codec, &samples->hottest[i].module);
		code_text(codec, &samples->hottest[i].under);
		code(codec, samples->hottest[i].self);
		code(codec, samples->hottest[i].total);
	}
}

static void code_group(struct codec *codec, struct span_group *group)
{
	struct tracer_field *value = &group->value;

	value->type = (enum tracer_field_type)code_length(codec, value->type, TRACER_FIELD_BYTES);
	if (value->type == TRACER_FIELD_STR || value->type == TRACER_FIELD_BYTES)
		value->data = code_blob(codec, value->data, &value->size);
	else if (value->type != TRACER_FIELD_NULL)
		code(codec, value->u64);
	code(codec, value->cut);
	code(codec, group->overflow);
	code_figures(codec, &group->figures);
}

static void code_mark(struct codec *codec, struct mark_stats *mark)
{
	code_text(codec, &mark->name);
	code(codec, mark->partial);
	code(codec, mark->count);
}

static void code_track(struct codec *codec, struct track_stats *track)
{
	unsigned __int128 low = (uint64_t)track->sum, high = (unsigned __int128)track->sum >> 64;

	code_text(codec, &track->name);
	code(codec, track->partial);
	code(codec, track->count);
	code(codec, track->min);
	code(codec, track->max);
	code(codec, track->last);
	code(codec, low);
	code(codec, high);
	track->sum = (__int128)(high << 64 | low);
}

static void code_flow(struct codec *codec, struct flow_stats *flow)
{
	code_text(codec, &flow->name);
	code(codec, flow->partial);
	code_histogram(codec, &flow->wall_ns);
	code(codec, flow->unended);
	code(codec, flow->unbegun);
	code(codec, flow->forgotten);
}

static void code_alloc(struct codec *codec, struct alloc_stats *alloc)
{
	uint64_t length;

	code_text(codec, &alloc->name);
	code(codec, alloc->partial);
	code(codec, alloc->count);
	code(codec, alloc->total_bytes);
	length = code_length(codec, alloc->nr_buckets, UINT8_MAX);
	for (uint64_t i = 0; i < length; i++) {
		struct tracer_alloc_bucket *bucket =
			codec->restorer ? restore_bucket(codec->restorer, alloc)
					: &alloc->buckets[i];

		if (!bucket)
			return;
		code(codec, bucket->min_bytes);
		code(codec, bucket->max_bytes);
		code(codec, bucket->count);
	}
}

/* When reading, @given is a blank. */
static void code_node(struct codec *codec, struct call_node given)
{
	struct call_node *node = &given;

	code(codec, given.depth);
	code_text(codec, &given.name);
	if (codec->restorer)
		node = restore_node(codec->restorer, given.depth, given.name);
	if (!node)
		return;
	code(codec, node->count);
	code(codec, node->total_ns);
	code(codec, node->self_ns);
}

static void code_open_span(struct codec *codec, struct open_span *span)
{
	const char *thread = span->thread;

	code_text(codec, &span->name);
	code(codec, span->pid);
	code(codec, span->tid);
	code_text(codec, &thread);
	if (codec->restorer)
		snprintf(span->thread, sizeof(span->thread), "%s", thread);
	code(codec, span->depth);
	code(codec, span->age_ns);
}

static void code_hot_stacks(struct codec *codec, struct hot_stacks *stacks)
{
	code(codec, stacks->total_ns);
	stacks->size = code_length(codec, stacks->size, HOT_STACKS);
	for (struct hot_stack *stack = stacks->items; stack < stacks->items + stacks->size;
	     stack++) {
		code_text(codec, &stack->under);
		code(codec, stack->weight.count);
		code(codec, stack->weight.ns);
		code(codec, stack->kernel_ns);
		code(codec, stack->cut);
		stack->nr_frames = code_length(codec, stack->nr_frames, HOT_STACK_FRAMES);
		for (size_t i = 0; i < stack->nr_frames; i++)
			code_text(codec, &stack->frames[i]);
	}
}

static void code_overview(struct codec *codec, struct thread_overview *overview)
{
	overview->known = true;
	code_hot_stacks(codec, &overview->on_cpu);
	code_hot_stacks(codec, &overview->off_cpu);
}

static void code_thread(struct codec *codec, struct thread_row *row)
{
	const char *name = row->name;

	code(codec, row->pid);
	code(codec, row->tid);
	code_text(codec, &name);
	if (codec->restorer)
		snprintf(row->name, sizeof(row->name), "%s", name);
	code(codec, row->wall_ns);
	code(codec, row->time_ns[TIME_ON_CPU]);
	code_times(codec, row->time_ns);
}

/* When reading, @given is a blank. */
static void code_coverage(struct codec *codec, struct name_coverage given)
{
	struct name_coverage *each = &given;
	uint64_t length;

	code_text(codec, &given.name);
	if (codec->restorer)
		each = coverage_add(&codec->restorer->summary->coverage, given.name);
	length = code_length(codec, NR_COVERAGES, UINT8_MAX);
	for (size_t i = 0; each && i < min_u64(length, NR_COVERAGES); i++)
		code(codec, each->ns[i]);
}

static void end_record(struct codec *codec, enum stored_type type)
{
	put_varint(codec, codec->out, type);
	put_varint(codec, codec->out, codec->record.size);
	put_bytes(codec, codec->out, codec->record.data, codec->record.size);
	codec->record.size = 0;
}

#define put_each(codec, type, code_fn, list, size)     \
	for (size_t each = 0; each < (size); each++) { \
		code_fn(codec, (list)[each]);          \
		end_record(codec, type);               \
	}

static void put_samples(struct codec *codec, struct span_samples *samples)
{
	if (!samples)
		return;
	code_samples(codec, samples);
	end_record(codec, STORED_SAMPLES);
}

static void put_overview(struct codec *codec, struct thread_overview *overview)
{
	if (!overview->known)
		return;
	code_overview(codec, overview);
	end_record(codec, STORED_HOT_STACKS);
	for (size_t i = 0; i < overview->nr_rows; i++) {
		code_thread(codec, &overview->rows[i]);
		end_record(codec, STORED_THREAD);
	}
}

static void put_summary(struct codec *codec, struct summary *summary)
{
	struct tracer_info info = *summary->info;

	code_trace(codec, summary, &info);
	end_record(codec, STORED_TRACE);
	for (uint64_t cause = 0; cause < SUMMARY_LOSS_CAUSES; cause++) {
		code_loss(codec, summary, cause);
		end_record(codec, STORED_LOSS);
	}
	for_each_coverage(&summary->coverage, each) {
		code_coverage(codec, *each);
		end_record(codec, STORED_COVERAGE);
	}
	put_samples(codec, summary->unspanned);
	put_overview(codec, &summary->overview);
	for (size_t i = 0; i < summary->nr_spans; i++) {
		struct span_stats *span = summary->spans[i];

		code_span(codec, span);
		end_record(codec, STORED_SPAN);
		if (span->declared_as) {
			code_text(codec, &span->declared_as);
			end_record(codec, STORED_DECLARED_AS);
		}
		put_samples(codec, span->samples);
		put_each(codec, STORED_GROUP, code_group, span->groups.items, span->groups.size);
	}
	put_each(codec, STORED_MARK, code_mark, summary->marks, summary->nr_marks);
	put_each(codec, STORED_USER_EVENT, code_mark, summary->user_events,
		 summary->nr_user_events);
	put_each(codec, STORED_TRACK, code_track, summary->tracks, summary->nr_tracks);
	put_each(codec, STORED_FLOW, code_flow, summary->flows, summary->nr_flows);
	put_each(codec, STORED_ALLOC, code_alloc, summary->allocs, summary->nr_allocs);
	for (size_t i = 0; i < summary->nr_open_spans; i++) {
		code_open_span(codec, &summary->open_spans[i]);
		end_record(codec, STORED_OPEN_SPAN);
	}
}

int summary_store(const struct summary *summary, struct buffer *out)
{
	struct codec codec = { .out = out };
	struct summary copy = *summary;

	put_varint(&codec, out, strlen(NOTE_TAG_RECORDS));
	put_bytes(&codec, out, NOTE_TAG_RECORDS, strlen(NOTE_TAG_RECORDS));
	put_summary(&codec, &copy);
	for (const struct call_node *node = &summary->tree.root; (node = call_tree_next(node));) {
		code_node(&codec, *node);
		end_record(&codec, STORED_NODE);
	}
	end_record(&codec, STORED_END);
	buffer_release(&codec.record);
	return codec.failed ? -ENOMEM : 0;
}

#define get_into(codec, code_fn, new_item)    \
	do {                                  \
		void *item = (new_item);      \
                                              \
		if (item)                     \
			code_fn(codec, item); \
	} while (0)

static void get_record(struct codec *codec, uint64_t type)
{
	struct restorer *restorer = codec->restorer;

	switch (type) {
	case STORED_TRACE:
		code_trace(codec, restorer->summary, &restorer->builder->stored_info);
		break;
	case STORED_LOSS:
		code_loss(codec, restorer->summary, 0);
		break;
	case STORED_SPAN:
		get_into(codec, code_span, restore_item(restorer, ITEM_SPAN));
		break;
	case STORED_DECLARED_AS:
		if (restorer->span)
			code_text(codec, &restorer->span->declared_as);
		break;
	case STORED_COVERAGE:
		code_coverage(codec, (struct name_coverage){ 0 });
		break;
	case STORED_SAMPLES:
		get_into(codec, code_samples, restore_samples(restorer));
		break;
	case STORED_HOT_STACKS:
		code_overview(codec, &restorer->summary->overview);
		break;
	case STORED_THREAD:
		get_into(codec, code_thread, restore_thread(restorer));
		break;
	case STORED_GROUP:
		get_into(codec, code_group, restore_group(restorer));
		break;
	case STORED_MARK:
		get_into(codec, code_mark, restore_item(restorer, ITEM_MARK));
		break;
	case STORED_USER_EVENT:
		get_into(codec, code_mark, restore_item(restorer, ITEM_USER_EVENT));
		break;
	case STORED_TRACK:
		get_into(codec, code_track, restore_item(restorer, ITEM_TRACK));
		break;
	case STORED_FLOW:
		get_into(codec, code_flow, restore_item(restorer, ITEM_FLOW));
		break;
	case STORED_ALLOC:
		get_into(codec, code_alloc, restore_item(restorer, ITEM_ALLOC));
		break;
	case STORED_NODE:
		code_node(codec, (struct call_node){ 0 });
		break;
	case STORED_OPEN_SPAN:
		get_into(codec, code_open_span, restore_open_span(restorer));
		break;
	default:
		break;
	}
}

void restore_records(struct restorer *restorer, struct bytes in)
{
	struct codec codec = { .restorer = restorer };
	uint64_t type = 0;

	while (!restorer->bad && type != STORED_END) {
		type = varint_get(&in);
		codec.in = blob_get(&in);
		get_record(&codec, type);
		restorer->bad |= in.bad || codec.in.bad;
	}
}
