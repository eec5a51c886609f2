// SPDX-License-Identifier: BSD-2-Clause
/*
 * A server may be in epoll_wait() for a row lock, for a timer and for a client. The kernel's stack
 * is the surest sign, then the name of the span, then those of the program's functions.
 */
#include "explain/waits/purpose.h"

#include <string.h>

#include "base/match.h"
#include "base/util.h"
#include "events/fields.h"
#include "explain/stuck/signs.h"

#define WORD_BREAKS "-_:. /"
/* Further out, a function that sleeps may have called one that waits for something else. */
#define POLL_FRAMES 5
/* take_gil(), and the function that handles the request to drop it. */
#define MAX_HIDDEN_GIL_FRAMES 2

static bool has_word(const char *name, const char *const *words)
{
	for (size_t size; *name; name += size + (name[size] != '\0')) {
		size = strcspn(name, WORD_BREAKS);
		for (const char *const *word = words; *word; word++)
			if (strlen(*word) == size && !strncasecmp(name, *word, size))
				return true;
	}
	return false;
}

bool names_lock_wait(const char *name)
{
	static const char *const locks[] = { "lock", "lwlock", "rwlock", "mutex", NULL };
	static const char *const waits[] = { "wait", NULL };

	return has_word(name, waits) && has_word(name, locks);
}

/* Redis holds these back until there is work, and its clients send them to get some. */
bool waits_for_work(const struct tracer_event *event)
{
	static const char *const ops[] = { "BLPOP",  "BRPOP",	  "BRPOPLPUSH", "BLMOVE",
					   "BLMPOP", "BZMPOP",	  "BZPOPMIN",	"BZPOPMAX",
					   "XREAD",  "XREADGROUP" };
	const struct tracer_field *op = event_text_field(event, "op");

	for (size_t i = 0; op && i < ARRAY_SIZE(ops); i++)
		if (op->size == strlen(ops[i]) && !memcmp(op->data, ops[i], op->size))
			return !strncmp(event->name, "socket:", strlen("socket:"));
	return false;
}

bool collects_garbage(const char *thread, const struct tail_path *span)
{
	static const char *const words[] = { "gc", NULL };

	while (span && !has_word(span->name, words))
		span = span->parent;
	return span || has_word(thread, words);
}

static bool waits_for_memory(const struct tracer_sched *sched)
{
	static const char *const functions[] = { "mem_cgroup_handle_over_high", "try_to_free_pages",
						 "try_to_free_mem_cgroup_pages", "reclaim_throttle",
						 NULL };

	return has_any(sched->kernel_stack, functions);
}

static bool waits_for_disk(const struct tracer_sched *sched)
{
	static const char *const functions[] = { "io_schedule",	       "submit_bio_wait",
						 "blk_wait_io",	       "jbd2_log_wait_commit",
						 "sys_fsync",	       "sys_fdatasync",
						 "do_fsync",	       "balance_dirty_pages",
						 "xlog_wait_on_iclog", NULL };

	return has_any(sched->kernel_stack, functions);
}

static bool waits_for_network(const struct tracer_sched *sched)
{
	static const char *const functions[] = { "tcp_recvmsg",		"tcp_sendmsg",
						 "udp_recvmsg",		"udpv6_recvmsg",
						 "inet_stream_connect", NULL };

	return has_any(sched->kernel_stack, functions);
}

static bool waits_for_child(const struct tracer_sched *sched)
{
	static const char *const functions[] = { "kernel_wait4", "kernel_waitid", NULL };

	return has_any(sched->kernel_stack, functions);
}

static bool is_unnamed_in_cpython(const struct tracer_frame *frame)
{
	const char *file = frame->binary && !frame->name ? strrchr(frame->binary->path, '/') : NULL;

	return file && strstr(file, "python") && !strstr(file, "cpython-");
}

/*
 * In a stripped CPython, a thread that was made to drop the GIL is known by its wait on a condition
 * straight from the interpreter's loop. Python's own locks are semaphores.
 */
static bool waits_in_interpreter(const struct tracer_stack *stack)
{
	uint32_t at = 0, hidden = 0;

	for (uint32_t i = 0; stack && i < stack->nr_frames; i++)
		if (stack->frames[i]->name && strstr(stack->frames[i]->name, "pthread_cond_"))
			at = i + 1;
	for (; at && at < stack->nr_frames && is_unnamed_in_cpython(stack->frames[at]); at++)
		hidden++;
	return hidden && hidden <= MAX_HIDDEN_GIL_FRAMES && at < stack->nr_frames &&
	       stack->frames[at]->kind == TRACER_FRAME_PYTHON;
}

bool waits_for_gil(const struct tracer_sched *sched)
{
	static const char *const functions[] = {
		"take_gil",	     "drop_gil", "PyEval_RestoreThread", "PyEval_AcquireThread",
		"PyEval_SaveThread", NULL
	};

	return sched->wait == TRACER_WAIT_FUTEX &&
	       (has_any(sched->user_stack, functions) || waits_in_interpreter(sched->user_frames));
}

/* Python makes its queues and events out of locks, but only in this module. */
static bool takes_python_lock(const struct tracer_sched *sched)
{
	const struct tracer_stack *stack = sched->user_frames;

	if (!stack ||
	    !has_any(sched->user_stack, (const char *const[]){ "PyThread_acquire_lock", NULL }))
		return false;
	for (uint32_t i = 0; i < stack->nr_frames; i++)
		if (stack->frames[i]->kind == TRACER_FRAME_PYTHON)
			return stack->frames[i]->file &&
			       !strstr(stack->frames[i]->file, "threading.py");
	return false;
}

static bool takes_lock(const struct tracer_sched *sched)
{
	const struct tail_stack stack = { .user = sched->user_stack,
					  .kernel = sched->kernel_stack };

	return sign_in_stack(&stack) == STUCK_LOCK || takes_python_lock(sched);
}

/* A JVM's thread that found the heap full, and asked for a collection. */
static bool waits_for_gc(const struct tracer_sched *sched)
{
	static const char *const heaps[] = { "CollectedHeap::", "ScavengeHeap::", "SerialHeap::",
					     NULL };

	return has_any(sched->user_stack, heaps) && strstr(sched->user_stack, "VMThread::execute");
}

/* A JVM sleeps on a futex. Its own queues and locks park too, and wait for more than the time. */
static bool sleeps_in_java(const struct tracer_sched *sched)
{
	const char *stack = sched->waker.name[0] ? NULL : sched->user_stack;
	const char *park = stack ? strstr(stack, "LockSupport.parkNanos\n") : NULL;

	if (park)
		return strncmp(strchr(park, '\n') + 1, "java.", strlen("java.")) != 0;
	return stack && strstr(stack, "JVM_Sleep");
}

/* A sleep that can be cut short is a wait on a condition, which nobody signals. */
static bool sleeps_on_condition(const struct tracer_sched *sched)
{
	const char *wait = sched->waker.name[0] || !sched->user_stack
				   ? NULL
				   : strstr(sched->user_stack, "pthread_cond_timedwait");
	const char *end = wait;

	for (int i = 0; end && *end && i < POLL_FRAMES; i++)
		end = strchrnul(end + 1, '\n');
	return wait && memmem(wait, (size_t)(end - wait), "_sleep", strlen("_sleep"));
}

static bool is_in_inner_frames(const char *stack, const char *const *endings)
{
	for (int i = 0; stack && i < POLL_FRAMES; i++) {
		const char *end = strchrnul(stack, '\n');

		for (const char *const *ending = endings; *ending; ending++)
			if ((size_t)(end - stack) >= strlen(*ending) &&
			    !memcmp(end - strlen(*ending), *ending, strlen(*ending)))
				return true;
		stack = *end ? end + 1 : NULL;
	}
	return false;
}

bool stack_has_timeout(const char *user_stack)
{
	static const char *const waits[] = { "pthread_cond_timedwait", "pthread_cond_clockwait",
					     NULL };

	return is_in_inner_frames(user_stack, waits);
}

/* Only its caller tells what a poll() is for. */
static enum tail_purpose purpose_of_poll(const struct tracer_sched *sched)
{
	static const char *const polls[] = { "poll", "select", NULL };
	static const char *const sleeps[] = { "_sleep", NULL };
	static const char *const latches[] = { "WaitLatch", NULL };
	static const char *const transfers[] = { "secure_read",	       "secure_write",
						 "vio_socket_io_wait", "Net_poll",
						 "pqSocketCheck",      NULL };

	if (!has_any(sched->kernel_stack, polls))
		return TAIL_FOR_UNKNOWN;
	if (is_in_inner_frames(sched->user_stack, transfers))
		return TAIL_FOR_NETWORK;
	if (sched->waker.name[0])
		return is_in_inner_frames(sched->user_stack, latches) ? TAIL_FOR_THREAD
								      : TAIL_FOR_UNKNOWN;
	return is_in_inner_frames(sched->user_stack, sleeps) ? TAIL_FOR_TIMER : TAIL_FOR_UNKNOWN;
}

enum tail_purpose purpose_of_block(const struct tracer_sched *sched, const struct tail_path *span)
{
	if (sched->wait == TRACER_WAIT_PROBE)
		return TAIL_FOR_UNKNOWN;
	if (stack_is_stopped(sched->kernel_stack))
		return TAIL_FOR_CONTINUE;
	if (waits_for_memory(sched))
		return TAIL_FOR_MEMORY;
	if (waits_for_disk(sched))
		return TAIL_FOR_DISK;
	if (waits_for_network(sched))
		return TAIL_FOR_NETWORK;
	if (waits_for_child(sched))
		return TAIL_FOR_CHILD;
	if (waits_for_gil(sched))
		return TAIL_FOR_GIL;
	if (waits_for_gc(sched))
		return TAIL_FOR_GC;
	if (span && span->is_lock_wait)
		return TAIL_FOR_LOCK;
	if (sched->wait == TRACER_WAIT_SLEEP || sleeps_in_java(sched))
		return TAIL_FOR_TIMER;
	if (takes_lock(sched))
		return TAIL_FOR_LOCK;
	return sleeps_on_condition(sched) ? TAIL_FOR_TIMER : purpose_of_poll(sched);
}
