/* SPDX-License-Identifier: BSD-2-Clause */
/* The flight recorder: a subscriber that gives a writer only the moments worth keeping. */
#ifndef RECORD_FLIGHT_H
#define RECORD_FLIGHT_H

#include <tracer/consumer.h>

#include "record/history.h"
#include "record/triggers.h"

struct flight;

enum moment_kind {
	MOMENT_SLOW,
	MOMENT_CRASH,
	MOMENT_ASKED_FOR,
};

/* Something that is worth keeping. One that is found @open comes again when it ends. */
struct moment {
	enum moment_kind kind;
	uint64_t start_ns;
	uint64_t until_ns;
	const struct tracer_thread *thread; /* NULL for a flow, or if it is not known */
	pid_t pid;			    /* or 0 */
	int signal;			    /* of a crash */
	/* Of a slow span or flow. */
	uint32_t name_id;
	bool open;
	const struct tracer_event *end; /* a span's, or NULL */
};

struct flight_opts {
	/* Spans and flows with this name are slow above it, or it is UNWATCHED. */
	uint64_t (*limit_ns)(uint32_t name_id, void *ctx);
	/* Hears of each moment before any of it is kept. May be NULL. */
	void (*on_moment)(const struct moment *moment, void *ctx);
	void *ctx;
	uint64_t shortest_ns; /* no limit is below it */
	uint64_t margin_ns;   /* these two are as in struct tracer_record_opts */
	size_t history_bytes;
	bool series; /* as in struct history_opts */
};

/* @writer outlives it. Returns NULL when out of memory. */
struct flight *flight_new(struct tracer_cursor *cursor, struct writer *writer,
			  const struct flight_opts *opts);
void flight_set_shortest(struct flight *flight, uint64_t shortest_ns);
/* From now on it keeps only crashes, and what is asked for. */
void flight_ignore_slow(struct flight *flight);
/* Accepts NULL. */
void flight_free(struct flight *flight);
struct history *flight_history(const struct flight *flight);

/* Looks for spans and flows that have been open too long. Those before @now_ns were delivered. */
void flight_check(struct flight *flight, uint64_t now_ns, bool last_time);
/* When the oldest open span that has a limit began, or UINT64_MAX. */
uint64_t flight_oldest_open_ns(struct flight *flight);
/* Keeps the time that led up to @ts_ns, which was asked for. */
void flight_keep_moment(struct flight *flight, uint64_t ts_ns);

#endif /* RECORD_FLIGHT_H */
