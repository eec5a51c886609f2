// SPDX-License-Identifier: BSD-2-Clause
/* Names requests after their SQL. Prepared statements are a list, the last one used in front. */
#include "protocols/statements.h"

#include <stdlib.h>

#include "protocols/conversation.h"
#include "protocols/requests.h"

/* What the drivers' own caches hold by default, or more. */
#define MAX_STATEMENTS 512
/* So that a statement has one shape, prepared or not. */
#define MAX_SHAPE (EXCHANGE_MAX_OP - strlen(PREPARE))

#define CUT_MARK "…"

struct statement {
	struct statement *next;
	uint64_t key;
	size_t size;
	char shape[];
};

enum match match_sql(struct bytes text, bool is_whole)
{
	if (looks_like_sql((const char *)text.pos, size_of(text)))
		return MATCH_YES;
	return is_whole ? MATCH_NO : MATCH_MAYBE;
}

static size_t copy_verbatim(char *out, size_t room, struct bytes text)
{
	size_t size = min_u64(size_of(text), room);

	memcpy(out, text.pos, size);
	for (const char *mark = CUT_MARK; text.bad && *mark && size < room; mark++)
		out[size++] = *mark;
	return size;
}

static size_t shape(const struct conversation *conv, char *out, struct bytes text,
		    enum sql_dialect dialect)
{
	if (conv->all->verbatim_bytes)
		return copy_verbatim(out, conv->all->verbatim_bytes, text);
	return shape_sql(out, MAX_SHAPE, (const char *)text.pos, size_of(text), text.bad, dialect);
}

void statement_name(struct conversation *conv, struct request *request, struct bytes text,
		    enum sql_dialect dialect)
{
	request->exchange.statement = STATEMENT_KNOWN;
	request_keep_op(conv, request, shape(conv, request->op, text, dialect));
}

void statement_name_prepare(struct conversation *conv, struct request *request, struct bytes text,
			    enum sql_dialect dialect)
{
	char *out = stpcpy(request->op, PREPARE);

	request->exchange.statement = STATEMENT_PREPARED;
	request_keep_op(conv, request, strlen(PREPARE) + shape(conv, out, text, dialect));
}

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

static void remember(struct conversation *conv, uint64_t key, const char *text, size_t size)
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
	memcpy(statement->shape, text, size);
	conv->statements = statement;
}

void statement_remember(struct conversation *conv, uint64_t key, const struct request *prepare)
{
	remember(conv, key, prepare->op + strlen(PREPARE),
		 sub_or_zero(prepare->op_bytes, strlen(PREPARE)));
}

static bool may_run(const struct request *request, struct bytes text)
{
	size_t whole = sub_or_zero(request->op_bytes, strlen(CUT_MARK));

	return request->exchange.statement != STATEMENT_KNOWN ||
	       !memcmp(request->op, text.pos, min_u64(whole, size_of(text)));
}

void conversation_name_statement(struct conversation *conv, struct bytes text)
{
	struct request *request, *meant = NULL;

	TAILQ_FOREACH(request, &conv->requests, link) {
		if (request->is_hidden || !may_run(request, text))
			continue;
		if (request->exchange.statement != STATEMENT_UNKNOWN ||
		    (meant && meant->statement_key != request->statement_key))
			return;
		meant = request;
	}
	/* Its op has room to spare, which nobody reads. */
	if (meant && conv->all->verbatim_bytes)
		remember(conv, meant->statement_key, meant->op + strlen(EXECUTE),
			 copy_verbatim(meant->op + strlen(EXECUTE), conv->all->verbatim_bytes,
				       text));
}

void statement_name_execute(struct conversation *conv, struct request *request, uint64_t key)
{
	struct statement **link = find(conv, key), *statement = *link;

	if (!statement || statement->key != key) {
		/* If it has just prepared another, the server will show that text too. */
		request->exchange.statement = request->exchange.statement || key == UINT64_MAX
						      ? STATEMENT_NONE
						      : STATEMENT_UNKNOWN;
		request->statement_key = key;
		request_name(conv, request, EXECUTE);
		return;
	}
	request->exchange.statement = STATEMENT_KNOWN;
	*link = statement->next;
	statement->next = conv->statements;
	conv->statements = statement;
	request_set_op(conv, request, statement->shape, statement->size);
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
