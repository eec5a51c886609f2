// SPDX-License-Identifier: BSD-2-Clause
/* Naming the Python frames that BPF took of a process, with a cache of its code objects. */
#include "symbols/python/python.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "symbols/python/build.h"
#include "symbols/python/code.h"
#include "symbols/python/frames.h"
#include "target/proc.h"

#define MAX_CACHED_BYTES (4 * MIB)
#define LITTLE_BYTES (16 * KIB)

struct python_process {
	enum python_support support;
	uint32_t version;
	struct map codes; /* by address and fingerprint */
	size_t cached_bytes;
	size_t *shared_bytes;
	char finding[96];
};

/* For one stack. */
struct naming {
	struct memory_reader memory; /* as it is now */
	int fd;			     /* opened at need */
	struct python_process *process;
	const struct thread_snapshot *thread;
	struct call_stack *stack;
};

static void forget_codes(struct python_process *process)
{
	map_for_each(&process->codes, slot)
		python_code_free(slot->value);
	map_release(&process->codes);
	*process->shared_bytes -= process->cached_bytes;
	process->cached_bytes = 0;
}

static bool read_now(const struct memory_reader *memory, uint64_t address, void *into, size_t size)
{
	const struct naming *naming = container_of(memory, struct naming, memory);

	return pread(naming->fd, into, size, (off_t)address) == (ssize_t)size;
}

static bool open_memory(struct naming *naming)
{
	pid_t tid;

	if (naming->fd < 0 && (tid = proc_live_thread(naming->thread->moment.pid)) > 0)
		naming->fd = proc_open_memory(tid, O_RDONLY);
	return naming->fd >= 0;
}

static const struct python_code *code_of(struct naming *naming, const struct python_frame *frame)
{
	struct python_process *process = naming->process;
	uint64_t key = python_mix(python_mix(0, frame->address), frame->fingerprint);
	struct python_code *code = map_get(&process->codes, key);

	if (code || !open_memory(naming))
		return code;
	code = python_code_read(&naming->memory, &naming->thread->python->layout, frame);
	if (process->cached_bytes >
	    (*process->shared_bytes > MAX_RUNTIME_BYTES ? LITTLE_BYTES : MAX_CACHED_BYTES))
		forget_codes(process);
	if (!code || map_put(&process->codes, key, code)) {
		python_code_free(code);
		return NULL;
	}
	process->cached_bytes += code->bytes;
	*process->shared_bytes += code->bytes;
	return code;
}

static void name_frame(const struct python_frame *from, struct tracer_frame *frame, void *ctx)
{
	struct naming *naming = ctx;
	const struct python_code *code = code_of(naming, from);

	if (!code)
		return;
	frame->name = call_stack_keep(naming->stack, code->name);
	frame->file = call_stack_keep(naming->stack, code->file);
	frame->line = python_code_line(code, from->instruction);
}

static void rewrite(void *state, const struct thread_snapshot *thread, struct call_stack *stack)
{
	struct naming naming = { { .read = read_now }, -1, state, thread, stack };

	if (thread->python && naming.process->support == PYTHON_SUPPORTED)
		python_place_frames(stack, thread->python, name_frame, &naming);
	if (naming.fd >= 0)
		close(naming.fd);
}

static bool has_unnamed_function(const struct call_stack *stack)
{
	for (size_t i = 0; i < stack->size; i++)
		if (stack->frames[i].frame.kind == TRACER_FRAME_PYTHON &&
		    !stack->frames[i].frame.name)
			return true;
	return false;
}

static void describe(struct python_process *process)
{
	static const char *const kinds[] = {
		[PYTHON_SUPPORTED] = "",
		[PYTHON_OTHER_VERSION] = "",
		[PYTHON_FREE_THREADED] = "free-threaded ",
		[PYTHON_OTHER_LAYOUT] = "this build of ",
	};
	char version[16] = "before 3.11";

	if (process->version)
		snprintf(version, sizeof(version), "%u.%u", process->version >> 24,
			 process->version >> 16 & 0xff);
	snprintf(process->finding, sizeof(process->finding), "%sCPython %s has %s",
		 kinds[process->support], version,
		 process->support == PYTHON_SUPPORTED
			 ? "its Python functions, files and lines"
			 : "native frames only, and no Python functions");
}

static struct advice advise(void *state, const struct call_stack *stack)
{
	const struct python_process *process = state;

	if (process->support != PYTHON_SUPPORTED)
		return (struct advice){
			.lack = process->finding,
			.remedy = "for those, run it on a regular build of CPython 3.11 to 3.13",
		};
	if (stack && has_unnamed_function(stack))
		return (struct advice){
			.lack = "a Python function could not be read: it was freed, or its process ended, too soon after it ran",
		};
	return (struct advice){ .works = process->finding };
}

static int see_binary(const struct loaded_binary *loaded, void *ctx)
{
	struct python_process *process = ctx;
	struct python_build build;

	if (!python_runtime_address(loaded->file) &&
	    !strstr(basename(loaded->mapping->path), "python"))
		return 0;
	process->support = python_identify(loaded->file, &build);
	process->version = build.version;
	return process->support != PYTHON_ABSENT;
}

static void *attach(struct address_spaces *spaces, const struct moment *moment)
{
	struct python_process found = { .shared_bytes = &spaces->binaries.runtime_bytes }, *process;

	address_spaces_each_binary(spaces, moment, see_binary, &found);
	process = found.support != PYTHON_ABSENT ? malloc(sizeof(*process)) : NULL;
	if (!process)
		return NULL;
	*process = found;
	describe(process);
	return process;
}

static void detach(void *state)
{
	forget_codes(state);
	free(state);
}

const struct runtime python_runtime = {
	.attach = attach,
	.detach = detach,
	.rewrite = rewrite,
	.advise = advise,
};
