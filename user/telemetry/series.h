/* SPDX-License-Identifier: BSD-2-Clause */
/* Giving each span and op a series on the board, within limits, and taking idle ones back. */
#ifndef TELEMETRY_SERIES_H
#define TELEMETRY_SERIES_H

#include "base/array.h"
#include "base/map.h"
#include "telemetry/board.h"

#define MAX_OPS_PER_SPAN 100
#define SERIES_IDLE_NS (15 * 60 * NS_PER_S)
/* The label of what is past a limit. */
#define OTHER_LABEL "(other)"

/* What only watch knows of a series. */
struct series_entry {
	struct series *series;
	struct series_entry *span; /* of an op: its span's entry, which has no op */
	uint64_t key;
	uint32_t label_bytes;
	uint32_t nr_ops;
	struct series_entry *other_ops;
	bool is_other;
	uint64_t last_count;
	uint64_t active_ns;
};

struct series_table {
	struct metrics_board *board;
	struct series_entry entries[MAX_SERIES];
	struct series_entry *other_spans;
	struct map by_key;
	size_t nr_used;
	uint64_t last_serial;
	bool was_full; /* since the last sweep */
	struct buffer label;
};

/* @table is zeroed. Returns 0 or -ENOMEM. */
int series_table_init(struct series_table *table, struct metrics_board *board);
void series_table_release(struct series_table *table);

/* An entry is valid until a sweep frees some. This one never fails. */
__attribute__((returns_nonnull)) struct series_entry *series_of_span(struct series_table *table,
								     const char *name);
/* NULL if there is no room even for "(other)". */
struct series_entry *series_of_op(struct series_table *table, struct series_entry *span,
				  const char *op, size_t size);
/* If a label has found no room, frees those that have been idle. Returns whether there were any. */
bool series_sweep(struct series_table *table, uint64_t now_ns);

/* Around any change to the board but that of a count. */
static inline void board_change_begin(struct metrics_board *board)
{
	shared_add(&board->sequence, 1);
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

static inline void board_change_end(struct metrics_board *board)
{
	shared_set(&board->sequence, board->sequence + 1);
}

#endif /* TELEMETRY_SERIES_H */
