/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The flight recorder's memory. It stands in front of a writer, holds the latest batches, and lets
 * through only the times that it is told to keep.
 *
 *	batch --> pieces --> recent --(oldest)--> spared --(oldest)--> counted and dropped
 *	            |           |                    |
 *	            +-----------+-- in a kept time --+--> writer
 *
 * Each piece has its own place in its thread's count of batches, so a reader sees the gaps. For a
 * series of files a piece is held on once it is written, since the next file may want it too.
 */
#ifndef RECORD_HISTORY_H
#define RECORD_HISTORY_H

#include "record/writer.h"

#define HISTORY_NOT_NEEDED UINT64_MAX

struct history;

struct history_opts {
	size_t max_bytes;
	uint64_t piece_ns; /* batches are cut into pieces no longer than this */
	/*
	 * From when on a thread's events may still be wanted, or HISTORY_NOT_NEEDED. They are
	 * spared longer than others. @thread is a batch_thread_key().
	 */
	uint64_t (*needed_from_ns)(uint64_t thread, void *ctx);
	void *ctx;
	bool series; /* nothing is written until history_begin_file() */
};

/* @writer outlives it. Returns NULL when out of memory. */
struct history *history_new(struct writer *writer, const struct history_opts *opts);
void history_free(struct history *history);

/* A thread's batches come in order. The writer has had their sites. */
void history_add(struct history *history, struct batch_header header, struct bytes events);
/* Writes every thread's events between these times, both those it holds and those to come. */
void history_keep(struct history *history, uint64_t from_ns, uint64_t to_ns);
/*
 * Writes what it holds of one thread since @from_ns, and all that comes until history_unfollow().
 */
void history_follow(struct history *history, uint64_t thread, uint64_t from_ns);
void history_unfollow(struct history *history, uint64_t thread);

uint64_t history_newest_ns(const struct history *history);
/* How far back it can go towards @from_ns, in @max_bytes of events that no kept time covers. */
uint64_t history_reach(const struct history *history, uint64_t from_ns, size_t max_bytes);
/* Starts the next file of a series, which takes no event from before @start_ns. */
void history_begin_file(struct history *history, uint64_t start_ns);
/* Writes what it holds since @from_ns, but for the times that were kept. */
void history_write_ordinary(struct history *history, uint64_t from_ns);
/* Ends the file, of a series or not. Returns how many of the program's events it lacks. */
uint64_t history_end_file(struct history *history);

/* 0, or the first -errno of any call. After that they do nothing more. */
int history_status(const struct history *history);

#endif /* RECORD_HISTORY_H */
