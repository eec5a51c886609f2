// SPDX-License-Identifier: BSD-2-Clause
/*
 * pprof's profile.proto. The entries of a message's lists may come in any order, so each string,
 * function and location is written when it is first used. Equal samples are added up first.
 */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cursor/cursor.h"
#include "events/filter.h"
#include "export/definitions.h"
#include "export/exporter.h"
#include "stacktree/frame_text.h"
#include "stacktree/joined_stack.h"
#include "stacktree/stack_tree.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME_NS = 9,
	PROFILE_DURATION_NS = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,

	VALUE_TYPE = 1,
	VALUE_UNIT = 2,

	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUE = 2,
	SAMPLE_LABEL = 3,

	LABEL_KEY = 1,
	LABEL_TEXT = 2,

	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,

	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4,

	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,

	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4,
};

#define MAX_SUMMED_BYTES (8 * MIB)

/* A message that is being put together. */
struct draft {
	struct packer packer;
	struct buffer bytes;
};

struct pprof {
	struct tracer_exporter exporter;
	struct packer out;
	struct definitions strings, mappings, functions, locations;
	struct draft sample, location, leaf; /* a leaf refers only to strings */
	struct draft programs,
		libraries; /* mappings that wait, as pprof takes the first for main */
	struct buffer text;
	struct intern_set summed;     /* samples without their values */
	struct stack_weight *weights; /* by their ids */
	size_t nr_weights;
	size_t summed_bytes;
};

static struct pprof *pprof_of(struct tracer_exporter *exporter)
{
	return container_of(exporter, struct pprof, exporter);
}

static uint64_t string_of(struct pprof *pprof, const char *text)
{
	uint64_t number;
	bool is_new;

	if (!text || !*text)
		return 0;
	number = definitions_number(&pprof->strings, text, strlen(text), &is_new);
	pprof->out.failed |= !number;
	if (is_new)
		proto_string(&pprof->out, PROFILE_STRING, text);
	return number;
}

/* pprof prints names as they are, on a terminal too. */
static uint64_t safe_string_of(struct pprof *pprof, const char *text)
{
	pprof->text.size = 0;
	if (!text)
		return 0;
	if (text_append_safe(&pprof->text, text, strlen(text), SIZE_MAX) < 0 ||
	    buffer_append(&pprof->text, "", 1)) {
		pprof->out.failed = true;
		return 0;
	}
	return string_of(pprof, (const char *)pprof->text.data);
}

static uint64_t build_id_of(struct pprof *pprof, const struct tracer_binary *binary)
{
	struct packer hex = { .out = &pprof->text };

	pprof->text.size = 0;
	pack_hex(&hex, binary->build_id, binary->build_id_bytes);
	pack_bytes(&hex, "", 1);
	pprof->out.failed |= hex.failed;
	return hex.failed ? 0 : string_of(pprof, (const char *)pprof->text.data);
}

/* With a mapping of the whole address space, pprof takes addresses to be the file's own. */
static uint64_t mapping_of(struct pprof *pprof, const struct tracer_frame *frame)
{
	static const struct tracer_binary kernel = { .path = "[kernel.kallsyms]" };
	const struct tracer_binary *binary =
		frame->kind == TRACER_FRAME_KERNEL ? &kernel : frame->binary;
	struct packer *leaf = &pprof->leaf.packer;
	struct draft *to;

	if (!binary)
		return 0;
	proto_uint(leaf, MAPPING_LIMIT, UINT64_MAX);
	proto_uint(leaf, MAPPING_FILE, safe_string_of(pprof, binary->path));
	proto_uint(leaf, MAPPING_BUILD_ID, build_id_of(pprof, binary));
	proto_uint(leaf, MAPPING_HAS_FUNCTIONS, true);
	to = *binary->path == '[' || strstr(basename(binary->path), ".so") ? &pprof->libraries
									   : &pprof->programs;
	return definitions_add(&pprof->mappings, leaf, &to->packer, PROFILE_MAPPING);
}

static uint64_t function_of(struct pprof *pprof, const struct tracer_frame *frame)
{
	struct packer *leaf = &pprof->leaf.packer;
	struct frame_text room;

	proto_uint(leaf, FUNCTION_NAME, safe_string_of(pprof, frame_text(frame, &room)));
	proto_uint(leaf, FUNCTION_FILE, safe_string_of(pprof, frame->file));
	return definitions_add(&pprof->functions, leaf, &pprof->out, PROFILE_FUNCTION);
}

/* Takes the frame at *@next and those that it was inlined into, which share its address. */
static uint64_t location_of(struct pprof *pprof, const struct joined_stack *stack, uint32_t *next)
{
	struct packer *location = &pprof->location.packer;
	const struct tracer_frame *frame;

	do {
		size_t start = proto_begin(location, LOCATION_LINE);

		frame = stack->frames[(*next)++];
		proto_uint(location, LINE_FUNCTION, function_of(pprof, frame));
		proto_uint(location, LINE_NUMBER, frame->line);
		proto_end(location, start);
	} while (frame->flags & TRACER_FRAME_INLINED && *next < stack->size &&
		 stack->frames[*next]->kind == frame->kind);
	proto_uint(location, LOCATION_MAPPING, mapping_of(pprof, frame));
	proto_uint(location, LOCATION_ADDRESS, frame->address);
	return definitions_add(&pprof->locations, location, &pprof->out, PROFILE_LOCATION);
}

static void add_label(struct pprof *pprof, const char *key, const char *text)
{
	struct packer *sample = &pprof->sample.packer;
	size_t start;

	if (!text || !*text)
		return;
	start = proto_begin(sample, SAMPLE_LABEL);
	proto_uint(sample, LABEL_KEY, string_of(pprof, key));
	proto_uint(sample, LABEL_TEXT, safe_string_of(pprof, text));
	proto_end(sample, start);
}

static void add_span_labels(struct pprof *pprof, const struct tracer_sample *sample)
{
	const struct tracer_cursor *cursor = pprof->exporter.cursor;

	if (!sample->depth || pprof->exporter.opts.flags & TRACER_EXPORT_NO_SPANS)
		return;
	add_label(pprof, "root_span", tracer_cursor_name(cursor, sample->path[0]));
	add_label(pprof, "span", tracer_cursor_name(cursor, sample->path[sample->depth - 1]));
}

static void put_draft(struct pprof *pprof, struct draft *draft)
{
	pack_bytes(&pprof->out, draft->bytes.data, draft->bytes.size);
	pprof->out.failed |= draft->packer.failed;
	draft->bytes.size = 0;
}

static int put_samples(struct pprof *pprof)
{
	struct export_file *output = &pprof->exporter.output;
	int err = 0;

	put_draft(pprof, &pprof->programs);
	put_draft(pprof, &pprof->libraries);
	for (size_t i = 0; i < pprof->summed.size && !err; i++) {
		size_t start = proto_begin(&pprof->out, PROFILE_SAMPLE);

		pack_bytes(&pprof->out, pprof->summed.by_id[i]->text, pprof->summed.by_id[i]->size);
		proto_uint(&pprof->out, SAMPLE_VALUE, pprof->weights[i].count);
		proto_uint(&pprof->out, SAMPLE_VALUE, pprof->weights[i].ns);
		proto_end(&pprof->out, start);
		pprof->weights[i] = (struct stack_weight){ 0 };
		if (output->buffer.size >= EXPORT_FULL_BYTES)
			err = export_file_flush(output);
	}
	intern_release(&pprof->summed);
	pprof->summed_bytes = 0;
	return pprof->out.failed ? -ENOMEM : err;
}

static int pprof_sample(struct tracer_exporter *exporter, const struct tracer_event *event)
{
	struct pprof *pprof = pprof_of(exporter);
	struct draft *draft = &pprof->sample;
	const struct interned *summed;
	struct joined_stack stack;
	size_t start;

	joined_stack_of(&stack, event->sample);
	draft->bytes.size = 0;
	start = proto_begin(&draft->packer, SAMPLE_LOCATIONS);
	for (uint32_t next = 0; next < stack.size;)
		pack_varint(&draft->packer, location_of(pprof, &stack, &next));
	proto_end(&draft->packer, start);
	add_span_labels(pprof, event->sample);
	add_label(pprof, "thread", event->thread->name);
	summed = intern_add(&pprof->summed, draft->bytes.data, draft->bytes.size);
	if (!summed || draft->packer.failed || pprof->out.failed ||
	    array_reserve(pprof->weights, pprof->nr_weights, pprof->summed.size))
		return -ENOMEM;
	if (!pprof->weights[summed->id].count)
		pprof->summed_bytes += summed->size + DEFINITION_ENTRY_BYTES;
	stack_weight_add(&pprof->weights[summed->id],
			 (struct stack_weight){ 1, event->sample->period_ns });
	return pprof->summed_bytes > MAX_SUMMED_BYTES ? put_samples(pprof) : 0;
}

static void put_value_type(struct pprof *pprof, uint32_t field, const char *type, const char *unit)
{
	uint64_t type_number = string_of(pprof, type), unit_number = string_of(pprof, unit);
	size_t start = proto_begin(&pprof->out, field);

	proto_uint(&pprof->out, VALUE_TYPE, type_number);
	proto_uint(&pprof->out, VALUE_UNIT, unit_number);
	proto_end(&pprof->out, start);
}

static int pprof_start(struct tracer_exporter *exporter)
{
	bool off_cpu = exporter->opts.flags & TRACER_EXPORT_OFF_CPU;
	struct pprof *pprof = pprof_of(exporter);

	pprof->out.out = &exporter->output.buffer;
	pprof->sample.packer.out = &pprof->sample.bytes;
	pprof->location.packer.out = &pprof->location.bytes;
	pprof->leaf.packer.out = &pprof->leaf.bytes;
	pprof->programs.packer.out = &pprof->programs.bytes;
	pprof->libraries.packer.out = &pprof->libraries.bytes;
	proto_string(&pprof->out, PROFILE_STRING, "");
	put_value_type(pprof, PROFILE_SAMPLE_TYPE, off_cpu ? "blocks" : "samples", "count");
	put_value_type(pprof, PROFILE_SAMPLE_TYPE, off_cpu ? "blocked" : "cpu", "nanoseconds");
	put_value_type(pprof, PROFILE_PERIOD_TYPE, off_cpu ? "blocked" : "cpu", "nanoseconds");
	proto_uint(&pprof->out, PROFILE_PERIOD, off_cpu ? 1 : exporter->info->sample_period_ns);
	return pprof->out.failed ? -ENOMEM : 0;
}

static int pprof_finish(struct tracer_exporter *exporter)
{
	const struct filter *filter = cursor_filter(exporter->cursor);
	const struct tracer_info *info = exporter->info;
	uint64_t to_ns = min_u64(sub_or_zero(info->end_ns, info->start_ns), filter->to_ns);
	struct pprof *pprof = pprof_of(exporter);

	if (info->started_at_ns)
		proto_uint(&pprof->out, PROFILE_TIME_NS, info->started_at_ns + filter->from_ns);
	proto_uint(&pprof->out, PROFILE_DURATION_NS, sub_or_zero(to_ns, filter->from_ns));
	return put_samples(pprof);
}

static void pprof_release(struct tracer_exporter *exporter)
{
	struct pprof *pprof = pprof_of(exporter);

	definitions_release(&pprof->strings);
	definitions_release(&pprof->mappings);
	definitions_release(&pprof->functions);
	definitions_release(&pprof->locations);
	buffer_release(&pprof->sample.bytes);
	buffer_release(&pprof->location.bytes);
	buffer_release(&pprof->leaf.bytes);
	buffer_release(&pprof->programs.bytes);
	buffer_release(&pprof->libraries.bytes);
	buffer_release(&pprof->text);
	intern_release(&pprof->summed);
	free(pprof->weights);
}

const struct export_format pprof_format = {
	.size = sizeof(struct pprof),
	.start = pprof_start,
	.sample = pprof_sample,
	.finish = pprof_finish,
	.release = pprof_release,
};
