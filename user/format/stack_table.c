// SPDX-License-Identifier: BSD-2-Clause
/* Holding definitions in bounded memory, and finding those that a stack needs. */
#include "format/stack_table.h"

#include <errno.h>
#include <stdlib.h>

#include "base/util.h"

static void enlist(struct stack_table *table, struct definition *definition)
{
	definition->older = table->newest;
	definition->newer = NULL;
	*(table->newest ? &table->newest->newer : &table->oldest) = definition;
	table->newest = definition;
	table->bytes += definition->size + DEFINITION_OVERHEAD_BYTES;
}

static void unlist(struct stack_table *table, struct definition *definition)
{
	struct definition *older = definition->older, *newer = definition->newer;

	*(definition == table->oldest ? &table->oldest : &older->newer) = newer;
	*(definition == table->newest ? &table->newest : &newer->older) = older;
	table->bytes -= definition->size + DEFINITION_OVERHEAD_BYTES;
}

static void drop_oldest(struct stack_table *table)
{
	struct definition *oldest = table->oldest;
	struct bytes body = bytes_of(oldest->body, oldest->size);

	map_remove(&table->by_number, varint_get(&body));
	unlist(table, oldest);
	free(oldest);
	table->nr_dropped++;
}

int stack_table_add(struct stack_table *table, enum record_type type, struct bytes body)
{
	struct bytes rest = body;
	uint64_t number = varint_get(&rest);
	struct definition *definition = map_get(&table->by_number, number);
	size_t size = bytes_left(&body);

	if (number < STACK_FIRST_NUMBER)
		return 0;
	if (definition) {
		unlist(table, definition);
		enlist(table, definition);
		return 0;
	}
	definition = malloc(sizeof(*definition) + size);
	if (!definition || map_put(&table->by_number, number, definition)) {
		free(definition);
		return -ENOMEM;
	}
	*definition = (struct definition){ .type = type, .size = (uint32_t)size };
	memcpy(definition->body, body.pos, size);
	enlist(table, definition);
	while (table->oldest && table->bytes > DEFINITIONS_KEPT_BYTES)
		drop_oldest(table);
	return 0;
}

static struct definition *find(const struct stack_table *table, enum record_type type,
			       uint64_t number)
{
	struct definition *definition = map_get(&table->by_number, number);

	return definition && definition->type == type ? definition : NULL;
}

static struct bytes after_number(const struct definition *definition)
{
	struct bytes body = bytes_of(definition->body, definition->size);

	varint_get(&body);
	return body;
}

struct bytes stack_table_get(const struct stack_table *table, enum record_type type,
			     uint64_t number)
{
	const struct definition *definition = find(table, type, number);

	return definition ? after_number(definition) : (struct bytes){ .bad = true };
}

static const struct definition *meet(struct stack_table *table, enum record_type type,
				     uint64_t number, uint64_t round)
{
	struct definition *definition = find(table, type, number);

	if (!definition || definition->round == round)
		return NULL;
	definition->round = round;
	return definition;
}

int stack_table_walk(struct stack_table *table, uint64_t number, uint64_t round,
		     int (*fn)(const struct definition *definition, void *ctx), void *ctx)
{
	const struct definition *stack = meet(table, RECORD_STACK, number, round), *frame, *binary;
	struct bytes frames, members;
	int err = 0;

	if (!stack)
		return 0;
	frames = after_number(stack);
	varint_get(&frames); /* flags */
	for (uint64_t left = min_u64(varint_get(&frames), STACK_MAX_FRAMES); left && !err; left--) {
		frame = meet(table, RECORD_FRAME, varint_get(&frames), round);
		if (!frame)
			continue;
		members = after_number(frame);
		binary = meet(table, RECORD_BINARY, varint_get(&members), round);
		err = (binary ? fn(binary, ctx) : 0) ?: fn(frame, ctx);
	}
	return err ?: fn(stack, ctx);
}

void stack_table_release(struct stack_table *table)
{
	while (table->oldest)
		drop_oldest(table);
	map_release(&table->by_number);
}
