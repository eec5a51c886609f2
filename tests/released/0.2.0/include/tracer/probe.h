/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Probes for C11 and C++17 programs. Build with `pkg-config --cflags --libs tracer-probe`, in every
 * executable and shared object that has probes.
 *
 *	void handle(struct request *request)
 *	{
 *		TRACER_PARENT_SCOPE("request", TRACER_STR("path", request->path));
 *		...
 *	}
 *
 * Until somebody traces the program a probe is one test of a flag, and its arguments are not
 * evaluated. A probe does not block or change errno, and may be used in a signal handler. Names are
 * string literals. -DTRACER_DISABLE compiles everything here away, and needs no library.
 */
#ifndef TRACER_PROBE_H
#define TRACER_PROBE_H

#include <tracer/probe_impl.h>

/*
 * Spans. They pair within a thread: an end closes the nearest open span of its name, and those
 * inside it become incomplete. So does one in which a fibre or a coroutine yields to another's
 * spans. Up to 16 fields may follow a name.
 */

/** A span to the end of the block, at both ends of which hardware counters are read. */
#define TRACER_PARENT_SCOPE(...) TRACER__SCOPE("P", "p", __VA_ARGS__)

/**
 * A span to the end of the block, which never traps and so has no hardware counters. A scope
 * declares a variable, so no goto or case label may jump past it: give it braces of its own.
 */
#define TRACER_SCOPE(...) TRACER__SCOPE("S", "s", __VA_ARGS__)

/** The same, called by the @size bytes at @name. */
#define TRACER_SCOPE_NAMED(name, size) TRACER__SCOPE("N", "n", "", TRACER_STRN("name", name, size))

/** A span whose two ends may be in different functions, files or shared objects. */
#define TRACER_BEGIN(...) TRACER__FIRE("B", "__begin", __VA_ARGS__)
#define TRACER_END(...) TRACER__FIRE_END(__VA_ARGS__)

/** Adds fields to the thread's innermost open span. */
#define TRACER_ANNOTATE(...) TRACER__FIRE("T", "annotate", "", __VA_ARGS__)

/*
 * Async spans, for event loops, coroutines and fibres. They may overlap, and change threads. Each
 * is waiting, ready or running, and starts out waiting. One that begins in a run is that span's
 * child.
 */

/**
 * Yields the uint64_t that the others take. It is 0 while nobody is tracing, and they ignore 0. Up
 * to 15 fields may follow the name here, and the id at the end.
 */
#define TRACER_ASYNC_BEGIN(...) \
	TRACER__ASYNC_BEGIN(TRACER__WITH_ID(TRACER__NAME(__VA_ARGS__), __VA_ARGS__))
#define TRACER_ASYNC_END(name, ...) \
	TRACER__ASYNC_END(TRACER__NAME(__VA_ARGS__), TRACER__WITH_ID(name, __VA_ARGS__))

/**
 * This thread works for the span to the end of the block, which must not yield. Its scopes, fields
 * from TRACER_ANNOTATE() and CPU samples meanwhile are the span's.
 */
#define TRACER_ASYNC_RUN(id) TRACER__ASYNC_RUN(id)

/** The span could run again: from now on it waits for its executor. Any thread may say so. */
#define TRACER_ASYNC_READY(id) TRACER__ASYNC_READY(id)

/* Moments. */

/** Says that the thread got here. */
#define TRACER_MARK(name) TRACER__FIRE("M", "", name)

/** The same, with fields. */
#define TRACER_EVENT(...) TRACER__FIRE("E", "", __VA_ARGS__)

/** The current value of a quantity, as an int64_t. */
#define TRACER_COUNTER(name, value) TRACER__FIRE("C", "", name, TRACER_I64("value", value))

/**
 * A flow follows work from one thread or process to another. The begin yields a uint64_t to hand to
 * the end. It is 0 while nobody is tracing, and the end ignores 0.
 */
#define TRACER_FLOW_BEGIN(name) TRACER__FLOW_BEGIN(name, TRACER_U64("id", tracer__id))
#define TRACER_FLOW_END(name, id) TRACER__FLOW_END(id, name, TRACER_U64("id", tracer__id))

/**
 * Counts an allocation in the process's size histogram of that name, of which there may be 64. The
 * flush sends the histogram as one event and empties it.
 */
#define TRACER_ALLOC(name, size) TRACER__ALLOC(name, TRACER_U64("size", size))
#define TRACER_ALLOC_FLUSH(name) TRACER__ALLOC_FLUSH(name)

/*
 * Fields. Strings and bytes are copied at once. Those of one event share 2,048 bytes, and what does
 * not fit is cut and flagged. A NULL pointer gives a null value.
 */
#define TRACER_I64(name, value) ("i", name, tracer__i64(TRACER__CAST(int64_t, value)))
#define TRACER_U64(name, value) ("u", name, tracer__u64(TRACER__CAST(uint64_t, value)))
#define TRACER_F64(name, value) ("f", name, tracer__f64(TRACER__CAST(double, value)))
#define TRACER_STR(name, string) ("s", name, tracer__data('z', string, 0))
#define TRACER_STRN(name, string, size) \
	("s", name, tracer__data('s', string, TRACER__CAST(size_t, size)))
#define TRACER_BYTES(name, data, size) \
	("b", name, tracer__data('b', data, TRACER__CAST(size_t, size)))

#ifndef TRACER_DISABLE

#ifdef __cplusplus
extern "C" {
#endif

/** Whether probes make events now: somebody is tracing, and the process is not paused. */
TRACER__HIDDEN bool tracer_active(void);

/**
 * Stops and restarts the events of the whole process. A span that is open still gets its end,
 * unless it is of TRACER_BEGIN(). TRACER_PAUSED=1 in the environment starts a program paused.
 */
TRACER__HIDDEN void tracer_pause(void);
TRACER__HIDDEN void tracer_resume(void);

/** The time on the clock that events use, CLOCK_MONOTONIC. */
TRACER__HIDDEN uint64_t tracer_now_ns(void);

/**
 * Maps buffers for @threads threads now, 64 KiB each, so that no probe makes a system call from
 * here on. Call it before entering a sandbox. Threads beyond that number are still traced, at the
 * cost of a trap for each event. Returns 0 or -errno.
 */
TRACER__HIDDEN int tracer_reserve(unsigned int threads);

/*
 * Recording without root or a tracer. TRACER_OUTPUT=FILE in the environment does the same from
 * before main() until exit(). While it records, a probe that fills its thread's buffer writes it
 * out, and so makes system calls and waits for the disk. If a write fails, one line goes to
 * standard error and recording stops. All of these keep errno and may be used in a signal handler.
 */

/**
 * Starts recording to @path, in which "%p" stands for the process id. A child of fork() goes on in
 * a file of its own. Returns 0 or -errno: -EBUSY if it is recording already.
 */
TRACER__HIDDEN int tracer_start(const char *path);

/**
 * Writes out the events of every thread so far. Call it before _exit() or exec, which do not.
 * Returns 0, also when not recording, or the -errno with which the recording failed.
 */
TRACER__HIDDEN int tracer_flush(void);

/** Flushes, and ends the recording. Returns as tracer_flush() does. */
TRACER__HIDDEN int tracer_stop(void);

/** The file being recorded to, or NULL. The string does not change until the next start. */
TRACER__HIDDEN const char *tracer_output_path(void);

#ifdef __cplusplus
}
#endif

#else /* TRACER_DISABLE */

TRACER__INLINE bool tracer_active(void)
{
	return false;
}

TRACER__INLINE void tracer_pause(void)
{
}

TRACER__INLINE void tracer_resume(void)
{
}

TRACER__INLINE uint64_t tracer_now_ns(void)
{
	return tracer__monotonic_ns();
}

TRACER__INLINE int tracer_reserve(unsigned int threads)
{
	(void)threads;
	return 0;
}

TRACER__INLINE int tracer_start(const char *path)
{
	(void)path;
	return 0;
}

TRACER__INLINE int tracer_flush(void)
{
	return 0;
}

TRACER__INLINE int tracer_stop(void)
{
	return 0;
}

TRACER__INLINE const char *tracer_output_path(void)
{
	return TRACER__NULL;
}

#endif /* TRACER_DISABLE */

#ifdef TRACER__CXX
#include <tracer/probe.hpp>
#endif

#endif /* TRACER_PROBE_H */
