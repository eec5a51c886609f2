/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the rest of the product may do with a cursor, beyond <tracer/consumer.h>.
 *
 *	sources --> intake --> a queue for each thread --> merge --> decode --> spans/
 *	              |                                      |         |         |
 *	           records                                batches     events <---+
 *	              +--------------> subscribers <---------+---------+
 */
#ifndef CURSOR_CURSOR_H
#define CURSOR_CURSOR_H

#include "base/array.h"
#include "events/subscriber.h"
#include "format/source.h"

struct decoder;
struct sieve;

struct tracer_cursor *cursor_new(const struct tracer_cursor_opts *opts, struct tracer_error *error);

/* What its sources are made with. It has the cursor's notifier too. */
struct record_sink *cursor_sink(struct tracer_cursor *cursor);
/* Takes @source over, even on failure. */
int cursor_add_source(struct tracer_cursor *cursor, struct source *source,
		      struct tracer_error *error);
/* What is added to this is the tracer_cursor_note(). */
struct buffer *cursor_note(struct tracer_cursor *cursor);
void cursor_set_child(struct tracer_cursor *cursor, pid_t pid);

/* It lasts until subscriber_cancel(), or until the cursor is freed. */
void cursor_subscribe(struct tracer_cursor *cursor, struct subscriber *subscriber);
/* The first one that has these operations, or NULL. */
struct subscriber *cursor_find_subscriber(const struct tracer_cursor *cursor,
					  const struct subscriber_ops *ops);

/*
 * Once run-time names have half their room, frees those that were not used since the last call. It
 * is for a cursor with no filter, whose subscribers heed subscriber_ops.names_freed; between polls.
 */
void cursor_free_idle_names(struct tracer_cursor *cursor);

/* Before the first poll. See cursor/sieve.h; NULL passes all. */
void cursor_set_sieve(struct tracer_cursor *cursor, const struct sieve *sieve);
/*
 * Lets each thread's events come up to @slack_ns early, unless there are flows, async spans or
 * fibres. Taking turns at every event costs more than decoding it.
 */
void cursor_allow_slack(struct tracer_cursor *cursor, uint64_t slack_ns);
/* As tracer_cursor_poll(), for a recording. It leaves the events after @until_ns. */
ssize_t cursor_poll_until(struct tracer_cursor *cursor, uint64_t until_ns);
/* The time of the event that the next poll starts with; 0 if that is yet to be read. */
uint64_t cursor_next_ns(const struct tracer_cursor *cursor);

bool cursor_was_polled(const struct tracer_cursor *cursor);
/* The time of the latest event that was delivered. */
uint64_t cursor_newest_ns(const struct tracer_cursor *cursor);
struct filter *cursor_filter(struct tracer_cursor *cursor);
struct stack_reader *cursor_stack_reader(struct tracer_cursor *cursor);
/* To look at what has been decoded so far. */
const struct decoder *cursor_decoder(const struct tracer_cursor *cursor);
/* For a subscriber with no_end_fields: a copy of the end that it is given, with the fields. */
struct tracer_event cursor_end_with_fields(struct tracer_cursor *cursor,
					   const struct tracer_event *end);
/* For a subscriber with no_stacks: gives the switch or the sample in hand its stacks. */
void cursor_read_stacks(struct tracer_cursor *cursor);

#endif /* CURSOR_CURSOR_H */
