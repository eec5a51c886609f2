// SPDX-License-Identifier: BSD-2-Clause
/* The shapes of a connection's prepared statements: a list, with the last one used in front. */
#include "protocols/statements.h"

#include <stdlib.h>

/* What the drivers' own caches hold by default, or more. */
#define MAX_STATEMENTS 512

struct statement {
	struct statement *next;
	uint64_t key;
	size_t size;
	char shape[];
};

static void unlink_and_free(struct conversation *conv, struct statement **link)
{
	struct statement *statement = *link;

	*link = statement->next;
	conv->all->bytes -= sizeof(*statement) + statement->size;
	free(statement);
}

/* The link to the statement with @key, or to the last that a full list holds, or the list's end. */
static struct statement **find(struct conversation *conv, uint64_t key)
{
	struct statement **link = &conv->statements;

	for (size_t i = 1; *link && (*link)->key != key && i < MAX_STATEMENTS; i++)
		link = &(*link)->next;
	return link;
}

void statement_remember(struct conversation *conv, uint64_t key, const char *shape, size_t size)
{
	struct statement **link = find(conv, key), *statement;

	if (*link)
		unlink_and_free(conv, link);
	if (!memory_charge(conv->all, sizeof(*statement) + size))
		return;
	statement = malloc(sizeof(*statement) + size);
	if (!statement) {
		conv->all->bytes -= sizeof(*statement) + size;
		conv->is_out_of_memory = true;
		return;
	}
	*statement = (struct statement){ .next = conv->statements, .key = key, .size = size };
	memcpy(statement->shape, shape, size);
	conv->statements = statement;
}

struct bytes statement_shape(struct conversation *conv, uint64_t key)
{
	struct statement **link = find(conv, key), *statement = *link;

	if (!statement || statement->key != key)
		return bytes_of("", 0);
	*link = statement->next;
	statement->next = conv->statements;
	conv->statements = statement;
	return bytes_of(statement->shape, statement->size);
}

void statement_forget(struct conversation *conv, uint64_t key)
{
	struct statement **link = find(conv, key);

	if (*link && (*link)->key == key)
		unlink_and_free(conv, link);
}

void statements_forget_all(struct conversation *conv)
{
	while (conv->statements)
		unlink_and_free(conv, &conv->statements);
}
