// SPDX-License-Identifier: BSD-2-Clause
/* Keeping copies of a thread's memory, and reading from them. */
#include "collect/stacks/job.h"

#include <stdlib.h>
#include <string.h>

#include "abi/ring/python.h"

static bool read_copy(const struct memory_reader *reader, uint64_t address, void *into, size_t size)
{
	const struct stack_job *job = container_of(reader, struct stack_job, reader);

	for (size_t i = 0; i < job->copy.nr_memory; i++) {
		const struct memory_copy *part = &job->memory[i];
		uint64_t offset = address - part->address;

		if (size <= part->size && offset <= part->size - size) {
			memcpy(into, (const char *)part->data + offset, size);
			return true;
		}
	}
	return false;
}

size_t list_frame_records(const struct ring_frame *frames, size_t count, struct memory_copy *memory)
{
	count = min_u64(count, RING_STACK_FRAMES);
	for (size_t i = 0; i < count; i++)
		memory[i] = (struct memory_copy){ frames[i].address, frames[i].words,
						  sizeof(frames[i].words) };
	return count;
}

struct stack_job *stack_job_new(const struct stack_copy *copy, size_t max_bytes)
{
	size_t kernel_bytes = copy->nr_kernel * sizeof(*copy->kernel);
	const struct python_chain *python = copy->thread.python;
	size_t python_bytes = python ? PYTHON_CHAIN_BYTES(python->nr_frames) : 0;
	size_t bytes = sizeof(struct stack_job) + kernel_bytes + python_bytes;
	struct stack_job *job;
	void *out;

	for (size_t i = 0; i < copy->nr_memory; i++)
		bytes += sizeof(*copy->memory) + copy->memory[i].size;
	job = bytes <= max_bytes ? malloc(bytes) : NULL;
	if (!job)
		return NULL;
	*job = (struct stack_job){ .bytes = bytes, .copy = *copy, .reader.read = read_copy };
	job->copy.thread.memory = &job->reader;
	job->copy.memory = job->memory;
	job->copy.kernel = out = job->memory + copy->nr_memory;
	if (kernel_bytes)
		out = mempcpy(out, copy->kernel, kernel_bytes);
	if (python) {
		job->copy.thread.python = out;
		out = mempcpy(out, python, python_bytes);
	}
	for (size_t i = 0; i < copy->nr_memory; i++) {
		job->memory[i] = copy->memory[i];
		job->memory[i].data = out;
		out = mempcpy(out, copy->memory[i].data, copy->memory[i].size);
	}
	return job;
}
