/* SPDX-License-Identifier: BSD-2-Clause */
/* The shapes of a connection's prepared statements, under a number that its protocol gives each. */
#ifndef PROTOCOLS_STATEMENTS_H
#define PROTOCOLS_STATEMENTS_H

#include "protocols/parser.h"

/* If there is no room, it or the one that was used longest ago is forgotten. */
void statement_remember(struct conversation *conv, uint64_t key, const char *shape, size_t size);
/* Empty if it is unknown. */
struct bytes statement_shape(struct conversation *conv, uint64_t key);
void statement_forget(struct conversation *conv, uint64_t key);
void statements_forget_all(struct conversation *conv);

#endif /* PROTOCOLS_STATEMENTS_H */
