/* SPDX-License-Identifier: BSD-2-Clause */
/* Names requests after their SQL, and keeps the shapes of a connection's prepared statements. */
#ifndef PROTOCOLS_STATEMENTS_H
#define PROTOCOLS_STATEMENTS_H

#include "base/shape.h"
#include "protocols/parser.h"

/* How much of a statement is looked at. */
#define STATEMENT_TEXT_BYTES 4096
#define PREPARE "prepare "
/* The op of a statement whose text is unknown. */
#define EXECUTE "execute"

enum match match_sql(struct bytes text, bool is_whole);

/* @text is bad if it is cut. */
void statement_name(struct conversation *conv, struct request *request, struct bytes text,
		    enum sql_dialect dialect);
void statement_name_prepare(struct conversation *conv, struct request *request, struct bytes text,
			    enum sql_dialect dialect);
void statement_name_execute(struct conversation *conv, struct request *request, uint64_t key);

/* Under a number that the protocol gives it. If there is no room, it or another is forgotten. */
void statement_remember(struct conversation *conv, uint64_t key, const struct request *prepare);
void statement_forget(struct conversation *conv, uint64_t key);
void statements_forget_all(struct conversation *conv);

#endif /* PROTOCOLS_STATEMENTS_H */
