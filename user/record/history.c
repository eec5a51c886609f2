// SPDX-License-Identifier: BSD-2-Clause
/* Holding the latest pieces in bounded memory, and writing those in the times that are kept. */
#include "record/history.h"

#include <errno.h>
#include <stdlib.h>

#include "base/map.h"
#include "base/util.h"
#include "record/piece.h"

/* A straggler is still written if it falls in one of this many latest ranges. */
#define MAX_RANGES 64
#define MAX_OWNERS 65536
#define SPARED_SHARE 4
#define MALLOC_OVERHEAD_BYTES 48
#define ALL_THREADS 0

struct time_range {
	uint64_t from_ns;
	uint64_t to_ns;
};

struct piece_list {
	struct piece *oldest;
	struct piece *newest;
	size_t bytes;
};

struct history {
	struct writer *writer;
	struct history_opts opts;
	int err;
	struct map owners; /* of running threads, by batch_thread_key() */
	struct piece_list recent;
	struct piece_list spared;
	struct time_range ranges[MAX_RANGES]; /* a ring */
	uint64_t nr_ranges;
	uint64_t kept_until_ns; /* no range ends later */
	uint64_t newest_ns;
	uint32_t nr_files;
	uint32_t file;	   /* the one that is being written, or 0 */
	uint64_t start_ns; /* of that file */
	uint64_t dropped_events;
	struct buffer scratch;
};

struct history *history_new(struct writer *writer, const struct history_opts *opts)
{
	struct history *history = calloc(1, sizeof(*history));

	if (history) {
		history->writer = writer;
		history->opts = *opts;
		history->file = !opts->series;
	}
	return history;
}

static size_t piece_bytes(const struct piece *piece)
{
	return sizeof(*piece) + piece->size + MALLOC_OVERHEAD_BYTES +
	       (piece->has_exit ? sizeof(*piece->owner) : 0);
}

static void list_add(struct piece_list *list, struct piece *piece)
{
	piece->older = list->newest;
	piece->newer = NULL;
	*(list->newest ? &list->newest->newer : &list->oldest) = piece;
	list->newest = piece;
	list->bytes += piece_bytes(piece);
}

static struct piece *list_take(struct piece_list *list, struct piece *piece)
{
	*(piece == list->oldest ? &list->oldest : &piece->older->newer) = piece->newer;
	*(piece == list->newest ? &list->newest : &piece->newer->older) = piece->older;
	list->bytes -= piece_bytes(piece);
	return piece;
}

static void piece_free(struct piece *piece)
{
	if (!--piece->owner->nr_pieces && piece->owner->exited)
		free(piece->owner);
	free(piece);
}

static bool file_lacks(const struct history *history, const struct piece *piece)
{
	return history->file && piece->file != history->file &&
	       piece->header.first_ns >= history->start_ns;
}

static void write_piece(struct history *history, struct piece *piece, uint64_t kept_from_ns)
{
	struct piece_owner *owner = piece->owner;

	if (history->err || !file_lacks(history, piece))
		return;
	if (owner->file != history->file)
		owner->written_seq = owner->highest_written_seq = 0;
	piece->file = owner->file = history->file;
	history->err = piece_write(piece, max_u64(kept_from_ns, history->start_ns), history->writer,
				   &history->scratch);
}

static void leave_out(struct history *history, struct piece *piece)
{
	/* A reader that has met the thread has to learn of its end. */
	if (piece->has_exit && piece->owner->file == history->file)
		write_piece(history, piece, UINT64_MAX);
	if (file_lacks(history, piece))
		history->dropped_events += piece->header.nr_events;
}

static void drop_piece(struct history *history, struct piece *piece)
{
	leave_out(history, piece);
	piece_free(piece);
}

static void make_room(struct history *history)
{
	const struct history_opts *opts = &history->opts;
	size_t spared_bytes = opts->max_bytes / SPARED_SHARE;

	while (history->recent.oldest && history->recent.bytes > opts->max_bytes - spared_bytes) {
		struct piece *piece = list_take(&history->recent, history->recent.oldest);

		if (piece->header.last_ns >=
		    opts->needed_from_ns(batch_thread_key(&piece->header), opts->ctx))
			list_add(&history->spared, piece);
		else
			drop_piece(history, piece);
	}
	while (history->spared.oldest && history->spared.bytes > spared_bytes)
		drop_piece(history, list_take(&history->spared, history->spared.oldest));
}

static bool overlaps(const struct piece *piece, struct time_range range)
{
	return piece->header.first_ns <= range.to_ns && piece->header.last_ns >= range.from_ns;
}

static const struct time_range *kept_range(const struct history *history, const struct piece *piece)
{
	if (piece->header.first_ns > history->kept_until_ns)
		return NULL;
	for (size_t i = 0; i < min_u64(history->nr_ranges, MAX_RANGES); i++)
		if (overlaps(piece, history->ranges[i]))
			return &history->ranges[i];
	return NULL;
}

static struct piece_owner *owner_of(struct history *history, uint64_t thread)
{
	struct piece_owner *owner = map_get(&history->owners, thread);

	if (owner || history->owners.size >= MAX_OWNERS)
		return owner;
	owner = calloc(1, sizeof(*owner));
	if (owner && !map_put(&history->owners, thread, owner))
		return owner;
	free(owner);
	history->err = -ENOMEM;
	return NULL;
}

static void add_piece(struct history *history, struct piece *piece)
{
	const struct time_range *range = kept_range(history, piece);

	piece->owner->nr_pieces++;
	piece->newest_ns = history->newest_ns = max_u64(history->newest_ns, piece->header.last_ns);
	if (piece->has_exit)
		map_remove(&history->owners, batch_thread_key(&piece->header));
	piece->kept = range;
	if (range || piece->owner->followed)
		write_piece(history, piece, range ? range->from_ns : UINT64_MAX);
	if (piece->file && !history->opts.series)
		piece_free(piece);
	else
		list_add(&history->recent, piece);
}

void history_add(struct history *history, struct batch_header header, struct bytes events)
{
	for (bool first = true; bytes_left(&events) && !history->err; first = false) {
		struct piece_owner *owner = owner_of(history, batch_thread_key(&header));
		struct piece *piece;

		if (!owner) {
			history->dropped_events += header.nr_events;
			break;
		}
		/* A hole in the source's count stays one. */
		if (first && header.seq && owner->source_seq && header.seq != owner->source_seq + 1)
			owner->last.seq++;
		if (header.seq)
			owner->source_seq = header.seq;
		piece = piece_cut(owner, &header, &events, history->opts.piece_ns);
		if (piece)
			add_piece(history, piece);
		else
			history->err = -ENOMEM;
	}
	make_room(history);
}

static void write_from_list(struct history *history, struct piece_list *list,
			    struct time_range range, uint64_t thread, uint64_t kept_from_ns)
{
	struct piece *piece = list->newest, *newer;

	while (piece && piece != list->oldest && piece->older->newest_ns >= range.from_ns)
		piece = piece->older;
	for (; piece; piece = newer) {
		newer = piece->newer;
		if (!overlaps(piece, range) ||
		    (thread != ALL_THREADS && thread != batch_thread_key(&piece->header)))
			continue;
		piece->kept |= thread == ALL_THREADS;
		write_piece(history, piece, kept_from_ns);
		if (!history->opts.series)
			piece_free(list_take(list, piece));
	}
}

static void write_held(struct history *history, struct time_range range, uint64_t thread,
		       uint64_t kept_from_ns)
{
	write_from_list(history, &history->spared, range, thread, kept_from_ns);
	write_from_list(history, &history->recent, range, thread, kept_from_ns);
}

void history_keep(struct history *history, uint64_t from_ns, uint64_t to_ns)
{
	struct time_range *last = &history->ranges[(history->nr_ranges - 1) % MAX_RANGES];
	struct time_range fresh = { from_ns, to_ns };

	if (!history->nr_ranges || from_ns > last->to_ns || to_ns < last->from_ns) {
		history->ranges[history->nr_ranges++ % MAX_RANGES] = fresh;
	} else if (from_ns >= last->from_ns && to_ns <= last->to_ns) {
		return;
	} else {
		if (from_ns >= last->from_ns)
			fresh.from_ns = last->to_ns;
		*last = (struct time_range){ min_u64(from_ns, last->from_ns),
					     max_u64(to_ns, last->to_ns) };
	}
	history->kept_until_ns = max_u64(history->kept_until_ns, to_ns);
	write_held(history, fresh, ALL_THREADS,
		   history->ranges[(history->nr_ranges - 1) % MAX_RANGES].from_ns);
}

void history_follow(struct history *history, uint64_t thread, uint64_t from_ns)
{
	struct piece_owner *owner = map_get(&history->owners, thread);

	if (owner)
		owner->followed = true;
	write_held(history, (struct time_range){ from_ns, UINT64_MAX }, thread, from_ns);
}

void history_unfollow(struct history *history, uint64_t thread)
{
	struct piece_owner *owner = map_get(&history->owners, thread);

	if (owner)
		owner->followed = false;
}

uint64_t history_newest_ns(const struct history *history)
{
	return history->newest_ns;
}

uint64_t history_reach(const struct history *history, uint64_t from_ns, size_t max_bytes)
{
	const struct piece_list *lists[] = { &history->recent, &history->spared };
	uint64_t reach_ns = history->newest_ns;
	size_t bytes = 0;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		for (const struct piece *piece = lists[i]->newest;
		     piece && piece->newest_ns >= from_ns && bytes < max_bytes;
		     piece = piece->older) {
			bytes += piece->kept ? 0 : piece->size;
			if (piece->header.last_ns >= from_ns)
				reach_ns = min_u64(reach_ns, piece->header.first_ns);
		}
	}
	return reach_ns;
}

void history_begin_file(struct history *history, uint64_t start_ns)
{
	history->file = ++history->nr_files;
	history->start_ns = start_ns;
	history->nr_ranges = history->kept_until_ns = history->dropped_events = 0;
}

void history_write_ordinary(struct history *history, uint64_t from_ns)
{
	for (struct piece *piece = history->recent.oldest; piece; piece = piece->newer)
		if (!piece->kept && piece->header.first_ns >= from_ns)
			write_piece(history, piece, from_ns);
}

static void close_owners(struct history *history)
{
	map_for_each(&history->owners, slot) {
		const struct piece_owner *owner = slot->value;

		if (!history->err && owner->file == history->file)
			history->err = piece_owner_close(owner, history->writer);
	}
}

uint64_t history_end_file(struct history *history)
{
	for (struct piece *piece = history->spared.oldest; piece; piece = piece->newer)
		leave_out(history, piece);
	for (struct piece *piece = history->recent.oldest; piece; piece = piece->newer)
		leave_out(history, piece);
	close_owners(history);
	history->file = 0;
	return history->dropped_events;
}

int history_status(const struct history *history)
{
	return history->err;
}

void history_free(struct history *history)
{
	if (!history)
		return;
	while (history->spared.oldest)
		piece_free(list_take(&history->spared, history->spared.oldest));
	while (history->recent.oldest)
		piece_free(list_take(&history->recent, history->recent.oldest));
	map_for_each(&history->owners, slot)
		free(slot->value);
	map_release(&history->owners);
	buffer_release(&history->scratch);
	free(history);
}
