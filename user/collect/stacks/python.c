// SPDX-License-Identifier: BSD-2-Clause
/* The collector of CPython's frames. It tells BPF where each process has its interpreter. */
#include <bpf/libbpf.h>
#include <stdlib.h>

#include "abi/ring/python.h"
#include "abi/ring/stacks.h"
#include "capture/object.h"
#include "capture/programs.h"
#include "capture/transcode.h"
#include "collect/stacks/collector.h"
#include "symbols/python/build.h"
#include "target/maps.h"
#include "target/proc.h"
#include "tracer.skel.h"

#define MAX_INTERPRETERS 1024

struct interpreter {
	struct python_image image; /* with a link-time address */
	GElf_Phdr segments[ELF_MAX_SEGMENTS];
	size_t nr_segments;
};

struct python {
	struct collector collector;
	struct interpreter *interpreters; /* an object's data counts them from 1 */
	size_t nr_interpreters;
	size_t capacity;
};

static struct python *python_of(struct collector *self)
{
	return container_of(self, struct python, collector);
}

/* A file is read again each time that its object was given back. */
static size_t find_interpreter(const struct python *python, const struct interpreter *wanted)
{
	size_t i = 0;

	for (; i < python->nr_interpreters; i++) {
		const struct interpreter *known = &python->interpreters[i];

		/* Padding that differs only makes a duplicate. */
		/* NOLINTNEXTLINE(*-memory-comparison,cert-*) */
		if (!memcmp(&known->image, &wanted->image, sizeof(known->image)) &&
		    !memcmp(known->segments, wanted->segments, sizeof(known->segments)))
			break;
	}
	return i;
}

static int on_object(struct collector *self, struct object *object, const struct elf_file *file,
		     struct tracer_error *error)
{
	struct interpreter found = { .nr_segments = file->nr_segments };
	struct python *python = python_of(self);
	struct python_build build;
	size_t index;

	if (!python_runtime_address(file) || python_identify(file, &build) != PYTHON_SUPPORTED)
		return 0;
	found.image = build.image;
	memcpy(found.segments, file->segments, file->nr_segments * sizeof(*file->segments));
	index = find_interpreter(python, &found);
	if (index == MAX_INTERPRETERS)
		return 0;
	if (array_reserve(python->interpreters, python->capacity, index + 1))
		return error_no_memory(error);
	python->interpreters[index] = found;
	python->nr_interpreters += index == python->nr_interpreters;
	object->data[RING_PYTHON] = index + 1;
	return 0;
}

/* If this fails, the process has native frames only. */
static void on_mapping(struct collector *self, const struct object *object, pid_t pid,
		       const struct proc_mapping *mapping)
{
	struct tracer_bpf *bpf = self->env->programs->bpf;
	uint64_t bias, start_code, start_stack, key;
	const struct interpreter *interpreter;
	struct python_image image;

	if (!object->data[RING_PYTHON])
		return;
	interpreter = &python_of(self)->interpreters[object->data[RING_PYTHON] - 1];
	if (!elf_load_bias(interpreter->segments, interpreter->nr_segments, mapping->start,
			   mapping->offset, &bias) ||
	    !proc_layout(pid, &start_code, &start_stack))
		return;
	key = ring_image(start_code, start_stack);
	image = interpreter->image;
	image.runtime += bias;
	if (!bpf_map__update_elem(bpf->maps.python_images, &key, sizeof(key), &image, sizeof(image),
				  BPF_ANY))
		bpf->bss->python_seen = true;
}

static int preview(struct stack_gate *gate, const struct ring_python_preview *record)
{
	const struct ring_header *header = &record->header;
	const struct stack_copy copy = {
		.thread = { .moment = { (pid_t)header->pid, record->image, header->ns },
			    .tid = (pid_t)header->tid,
			    .registers.ip = record->ip,
			    .python = &record->chain },
	};

	if (gate && record->chain.nr_frames <= PYTHON_MAX_FRAMES)
		stack_worker_preview(gate->worker, &copy);
	return 0;
}

static int on_record(struct collector *self, struct thread_stream *thread,
		     const struct ring_header *header)
{
	const struct ring_python *record = (const void *)header;
	size_t room = header->kind == RING_PYTHON_FEW ? PYTHON_FEW_FRAMES : PYTHON_MAX_FRAMES;
	void **latest = &thread->data[RING_PYTHON];

	if (header->kind == RING_PYTHON_PREVIEW)
		return preview(stacks_gate(self->env), (const void *)header);
	if (record->chain.nr_frames > room)
		return 0;
	free(*latest);
	*latest = malloc(RING_PYTHON_BYTES(record->chain.nr_frames));
	if (!*latest)
		return -ENOMEM;
	memcpy(*latest, record, RING_PYTHON_BYTES(record->chain.nr_frames));
	return 0;
}

static void release(struct collector *self, struct links *to_close)
{
	(void)to_close;
	free(python_of(self)->interpreters);
}

static const size_t record_bytes[] = {
	[RING_PYTHON_FEW] = RING_PYTHON_BYTES(PYTHON_FEW_FRAMES),
	[RING_PYTHON_MANY] = RING_PYTHON_BYTES(PYTHON_MAX_FRAMES),
	[RING_PYTHON_PREVIEW] = sizeof(struct ring_python_preview),
};

const struct collector_ops python_collector = {
	.size = sizeof(struct python),
	.evidence = "Python stacks",
	.record_bytes = record_bytes,
	.nr_kinds = ARRAY_SIZE(record_bytes),
	.on_object = on_object,
	.on_mapping = on_mapping,
	.on_record = on_record,
	.on_thread_exit = free,
	.release = release,
};
