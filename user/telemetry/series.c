// SPDX-License-Identifier: BSD-2-Clause
/*
 * A series is known by its label, not by the target's text: two texts that give one label share it,
 * since a scraper refuses a series that comes twice.
 */
#include "telemetry/series.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

#define MAX_TEXT_BYTES 400
#define MAX_COLUMNS 200

/* An escape takes a column for each of its bytes. */
_Static_assert(MAX_TEXT_BYTES + MAX_COLUMNS + sizeof("…") <= LABEL_BYTES, "a label fits");

static uint64_t key_of(const struct series_entry *span, const char *label, size_t size)
{
	return hash_bytes(label, size) + (span ? span->series->serial : 0);
}

static struct series_entry *find(const struct series_table *table, const struct series_entry *span,
				 const char *label, size_t size)
{
	struct series_entry *entry = map_get(&table->by_key, key_of(span, label, size));

	if (!entry || entry->span != span || entry->label_bytes != size)
		return NULL;
	return memcmp(span ? entry->series->op : entry->series->span, label, size) ? NULL : entry;
}

/* NULL if there is no room. */
static struct series_entry *add(struct series_table *table, struct series_entry *span,
				const char *label, size_t size)
{
	struct metrics_board *board = table->board;
	uint64_t key = key_of(span, label, size);
	struct series_entry *entry = table->entries;
	struct series *series;

	if (table->nr_used == MAX_SERIES || map_get(&table->by_key, key))
		return NULL;
	while (entry->series)
		entry++;
	if (map_put(&table->by_key, key, entry))
		return NULL;
	series = &board->series[entry - table->entries];
	*entry = (struct series_entry){ series, span, key, .label_bytes = (uint32_t)size };
	table->nr_used++;

	board_change_begin(board);
	*series = (struct series){ .serial = ++table->last_serial };
	memcpy(span ? series->op : series->span, label, size);
	if (span) {
		memcpy(series->span, span->series->span, span->label_bytes);
		span->nr_ops++;
	}
	shared_set(&board->nr_series,
		   max_u64(board->nr_series, (uint64_t)(series - board->series) + 1));
	board_change_end(board);
	return entry;
}

static struct series_entry *add_other(struct series_table *table, struct series_entry *span)
{
	struct series_entry *entry = find(table, span, OTHER_LABEL, strlen(OTHER_LABEL))
					     ?: add(table, span, OTHER_LABEL, strlen(OTHER_LABEL));

	if (entry)
		entry->is_other = true;
	return entry;
}

static struct series_entry *find_or_add(struct series_table *table, struct series_entry *span,
					const char *text, size_t size)
{
	struct buffer *label = &table->label;
	struct series_entry *entry;

	label->size = 0;
	if (text_append_safe(label, text, min_u64(size, MAX_TEXT_BYTES), MAX_COLUMNS) < 0 ||
	    buffer_append(label, "", 1))
		return NULL;
	entry = find(table, span, (const char *)label->data, label->size - 1);
	if (!entry && (!span || span->nr_ops <= MAX_OPS_PER_SPAN))
		entry = add(table, span, (const char *)label->data, label->size - 1);
	return entry;
}

struct series_entry *series_of_span(struct series_table *table, const char *name)
{
	struct series_entry *entry = find_or_add(table, NULL, name, strlen(name));

	table->was_full |= !entry;
	return entry ?: table->other_spans;
}

struct series_entry *series_of_op(struct series_table *table, struct series_entry *span,
				  const char *op, size_t size)
{
	struct series_entry *entry;

	if (!size || span == table->other_spans)
		return span;
	/* Most texts are their own labels. */
	entry = find(table, span, op, min_u64(size, LABEL_BYTES));
	if (likely(entry))
		return entry;
	/* It is made before it is needed, while there is room. */
	if (!span->other_ops)
		span->other_ops = add_other(table, span);
	entry = span->other_ops ? find_or_add(table, span, op, size) : NULL;
	table->was_full |= !entry;
	return entry ?: span->other_ops;
}

static void note_activity(struct series_entry *entry, uint64_t now_ns)
{
	uint64_t count = entry->series->nr_incomplete;

	for (size_t i = 0; i < NR_BUCKETS; i++)
		count += entry->series->buckets[i];
	if (count != entry->last_count || !entry->active_ns)
		entry->active_ns = now_ns;
	entry->last_count = count;
}

static void remove_entry(struct series_table *table, struct series_entry *entry)
{
	struct series_entry *span = entry->span;

	if (span) {
		span->nr_ops--;
		if (span->other_ops == entry)
			span->other_ops = NULL;
	}
	map_remove(&table->by_key, entry->key);
	board_change_begin(table->board);
	entry->series->serial = 0;
	board_change_end(table->board);
	entry->series = NULL;
	table->nr_used--;
}

/* A span goes after its ops, and its "(other)" after the rest of them. */
static bool is_needed(const struct series_table *table, const struct series_entry *entry)
{
	return entry == table->other_spans || entry->nr_ops ||
	       (entry->is_other && entry->span && entry->span->nr_ops > 1);
}

bool series_sweep(struct series_table *table, uint64_t now_ns)
{
	size_t nr_used = table->nr_used;

	for (struct series_entry *each = table->entries; each < table->entries + MAX_SERIES;
	     each++) {
		if (!each->series)
			continue;
		note_activity(each, now_ns);
		if (table->was_full && now_ns - each->active_ns >= SERIES_IDLE_NS &&
		    !is_needed(table, each))
			remove_entry(table, each);
	}
	table->was_full = false;
	return table->nr_used != nr_used;
}

int series_table_init(struct series_table *table, struct metrics_board *board)
{
	table->board = board;
	table->other_spans = add_other(table, NULL);
	return table->other_spans ? 0 : -ENOMEM;
}

void series_table_release(struct series_table *table)
{
	map_release(&table->by_key);
	buffer_release(&table->label);
}
