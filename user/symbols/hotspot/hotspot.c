// SPDX-License-Identifier: BSD-2-Clause
/* HotSpot as a runtime of the unwinder: finding it in a process, and what to tell the user. */
#include "symbols/hotspot/hotspot.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "symbols/hotspot/frames.h"
#include "target/proc.h"

#define DEBUG_FLAGS "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"
/* Reading the tables takes milliseconds, and a process may never finish starting. */
#define RETRY_NS (50 * NS_PER_MS)

#ifdef __x86_64__
#define KNOWS_THIS_ARCHITECTURE true
#else
#define KNOWS_THIS_ARCHITECTURE false
#endif

struct hotspot {
	struct jvm jvm;
	struct memory_reader reader;
	int memory_fd;
	uint64_t retry_ns;
	bool named_exactly; /* the latest stack */
	char lack[128];
};

static bool read_process(const struct memory_reader *reader, uint64_t address, void *into,
			 size_t size)
{
	const struct hotspot *hotspot = container_of(reader, struct hotspot, reader);

	return pread(hotspot->memory_fd, into, size, (off_t)address) == (ssize_t)size;
}

static int find_library(const struct loaded_binary *loaded, void *vm)
{
	return strstr(loaded->mapping->path, "/libjvm.so") &&
	       vm_find_symbols(vm, loaded->file->fd, loaded->bias);
}

static void *attach(struct address_spaces *spaces, const struct moment *moment)
{
	struct hotspot *hotspot;
	struct vm vm = { 0 };

	if (!address_spaces_each_binary(spaces, moment, find_library, &vm))
		return NULL;
	hotspot = calloc(1, sizeof(*hotspot));
	if (!hotspot)
		return NULL;
	hotspot->memory_fd = proc_open_memory(proc_live_thread(moment->pid), O_RDONLY);
	hotspot->reader.read = read_process;
	hotspot->jvm.cache.shared_bytes = &spaces->binaries.runtime_bytes;
	hotspot->jvm.vm = vm;
	hotspot->jvm.vm.memory = &hotspot->reader;
	return hotspot;
}

static void detach(void *state)
{
	struct hotspot *hotspot = state;

	jvm_release(&hotspot->jvm);
	if (hotspot->memory_fd >= 0)
		close(hotspot->memory_fd);
	free(hotspot);
}

static void read_once_started(struct hotspot *hotspot, uint64_t ns)
{
	if (!KNOWS_THIS_ARCHITECTURE || hotspot->jvm.status != VM_STARTING ||
	    ns < hotspot->retry_ns)
		return;
	jvm_read(&hotspot->jvm);
	hotspot->retry_ns = monotonic_ns() + RETRY_NS;
}

/* The names wait for rewrite(), which has the frames' registers. */
static bool name(void *state, const struct thread_snapshot *thread, uint64_t address,
		 struct call_stack *stack, struct tracer_frame *frame)
{
	struct hotspot *hotspot = state;

	(void)stack;
	if (frame->binary)
		return false;
	read_once_started(hotspot, thread->moment.ns);
	if (!jvm_holds(&hotspot->jvm, address))
		return false;
	frame->kind = TRACER_FRAME_JAVA;
	return true;
}

static enum step_result step(void *state, const struct thread_snapshot *thread,
			     const struct call_frame *frame, struct registers *caller)
{
	struct jvm *jvm = &((struct hotspot *)state)->jvm;

	if (!jvm_holds(jvm, frame->registers.ip))
		return STEP_UNKNOWN;
	/* This cuts the stack, where another runtime might go by a frame pointer that is none. */
	if (!jvm_find_caller(jvm, thread, &frame->registers, caller))
		*caller = (struct registers){ 0 };
	return STEP_CALLER;
}

static void rewrite(void *state, const struct thread_snapshot *thread, struct call_stack *stack)
{
	struct hotspot *hotspot = state;

	hotspot->named_exactly = jvm_name_frames(&hotspot->jvm, thread, stack);
}

static struct advice advise_on_unread(struct hotspot *hotspot)
{
	uint32_t version = hotspot->jvm.vm.version;

	if (!KNOWS_THIS_ARCHITECTURE)
		return (struct advice){ .lack = "Java methods are named only on x86-64" };
	if (hotspot->memory_fd == -EACCES || hotspot->memory_fd == -EPERM)
		return (struct advice){
			.lack = "Java methods are not named: the JVM cannot be read",
			.remedy = "run as root, or with CAP_SYS_PTRACE"
		};
	if (hotspot->jvm.status == VM_STARTING)
		return (struct advice){ 0 };
	if (version == VM_SUPPORTED_VERSION)
		return (struct advice){ .lack = "Java methods are not named: this JVM's structs "
						"are not those of OpenJDK 17" };
	snprintf(hotspot->lack, sizeof(hotspot->lack),
		 "Java methods are named only in OpenJDK %d, and this is version %u",
		 VM_SUPPORTED_VERSION, version);
	return (struct advice){ .lack = hotspot->lack };
}

static struct advice advise(void *state, const struct call_stack *stack)
{
	struct hotspot *hotspot = state;

	if (!stack)
		read_once_started(hotspot, monotonic_ns());
	if (hotspot->jvm.status != VM_READY)
		return stack && stack->whole ? (struct advice){ 0 } : advise_on_unread(hotspot);
	if (hotspot->jvm.vm.describes_all_code)
		return (struct advice){ .works = "OpenJDK 17: Java methods are named" };
	if (stack && !hotspot->named_exactly)
		return (struct advice){
			.lack = "what was inlined in the innermost Java method counts as that method",
			.remedy = "to tell them apart, run java with " DEBUG_FLAGS
		};
	return (struct advice){ .works = "OpenJDK 17: Java methods are named; " DEBUG_FLAGS
					 " adds the innermost one's line and inlined calls" };
}

const struct runtime hotspot_runtime = {
	.attach = attach,
	.detach = detach,
	.name = name,
	.step = step,
	.rewrite = rewrite,
	.advise = advise,
};
