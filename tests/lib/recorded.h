/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading a recording through libtracer, into the form that lib/trace.h looks at. */
#ifndef LIB_RECORDED_H
#define LIB_RECORDED_H

#include "abi/file.h"
#include "base/array.h"
#include "lib/trace.h"

struct recorded {
	struct trace trace; /* without scheduler events */
	size_t capacity;
	struct buffer notice_text;
	const char *notices;	 /* a line each */
	struct tracer_info info; /* its strings are NULL */
};

struct recorded *recorded_new(void);
/* A tracer_event_fn and a tracer_notice_fn that add to one. */
int recorded_add(const struct tracer_event *event, void *recorded);
void recorded_notice(enum tracer_notice_level level, const char *message, void *recorded);

/* Reads a file to its end. It fails the test unless the events come in order of time. */
struct recorded *recorded_read(const char *path);
/* The same for a file that must be whole: no warning and no gap. */
struct trace *recorded_whole(const char *path);
/* How many events are spelt exactly so: "end parse" leaves out "end parse (gap)". */
size_t trace_count_exactly(const struct trace *trace, const char *text);

/* A sink's write function that appends to a struct buffer. */
int write_to_buffer(const void *data, size_t size, void *buffer);
/* Records the rest of @cursor to @path, and frees it. */
void record_to_file(struct tracer_cursor *cursor, const struct tracer_record_opts *opts,
		    const char *path);

#endif /* LIB_RECORDED_H */
