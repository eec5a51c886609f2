/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A trace written by hand, to be read through a real cursor or saved as a recording:
 *
 *	struct script *script = script_new(NULL);
 *
 *	script_begin(script, 7, 100, "request");
 *	script_end(script, 7, 350, "request");
 *	cursor = script_cursor(script, &opts);
 *
 * All threads belong to process SCRIPT_PID. Each thread's events are given in time order.
 */
#ifndef TESTS_SCRIPT_H
#define TESTS_SCRIPT_H

#include "abi/site.h"
#include "format/batch.h"

#define SCRIPT_PID 1

struct script;

/* With NULL for @info, it is a BPF trace without counters that starts at 0. */
struct script *script_new(const struct tracer_info *info);
void script_free(struct script *script);

/* The number of a site. @fields is NULL, or has a type and a name for each: "irows,ssql". */
uint32_t script_site(struct script *script, enum site_kind kind, const char *name,
		     const char *fields);
/*
 * The number of a stack of @functions, one a line: NAME, NAME@FILE:LINE, or 0xADDRESS if it has no
 * name. libc`NAME is libc's. Its advice may follow a tab.
 * @flags are enum tracer_stack_flags.
 */
uint64_t script_stack(struct script *script, const char *functions, uint32_t flags);
/* Any event: a site's, or one of enum event_number. */
void script_event(struct script *script, pid_t tid, uint64_t ts_ns, uint32_t number,
		  const void *payload, size_t payload_bytes);
/* The same, with a payload of varints. */
void script_varints(struct script *script, pid_t tid, uint64_t ts_ns, uint32_t number,
		    const uint64_t *values, size_t count);
#define SCRIPT_VARINTS(script, tid, ts_ns, number, ...)                               \
	script_varints(script, tid, ts_ns, number, (const uint64_t[]){ __VA_ARGS__ }, \
		       ARRAY_SIZE(((const uint64_t[]){ __VA_ARGS__ })))

void script_begin(struct script *script, pid_t tid, uint64_t ts_ns, const char *name);
void script_end(struct script *script, pid_t tid, uint64_t ts_ns, const char *name);

/* For the other calls of format/batch.h. */
struct batch_builder *script_thread(struct script *script, pid_t tid);
struct record_sink *script_sink(struct script *script);

/* A cursor on what was written so far. It does not need the script any longer. */
struct tracer_cursor *script_cursor(struct script *script, const struct tracer_cursor_opts *opts);
void script_save(struct script *script, const char *path);

#endif /* TESTS_SCRIPT_H */
