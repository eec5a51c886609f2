/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names the exchanges of a conversation in TLS after its plain text. Their times and sizes stay
 * those of the records, so plain text that is missing costs only names.
 */
#ifndef PROTOCOLS_PLAIN_TEXT_H
#define PROTOCOLS_PLAIN_TEXT_H

#include "protocols/conversation.h"

/* What the plain texts share, for conversations_free(). The settings' ops are not used. */
struct conversations *plain_texts_new(const struct conversation_settings *settings);

bool conversation_is_tls(const struct conversation *conv);
/* Whether @sender's records in the open exchange are enough to hold @size bytes of plain text. */
bool conversation_may_hold(const struct conversation *conv, enum sender sender, size_t size);

/* @sealed must outlast it. */
struct plain_text *plain_text_new(struct conversations *all, struct conversation *sealed);
/* Just before or after the records that hold it. @ctx is for the ops of @sealed. 0 or -ENOMEM. */
int plain_text_feed(struct plain_text *plain, enum sender sender, const struct piece *pieces,
		    size_t nr_pieces, void *ctx);
/* Some was lost. */
void plain_text_reset(struct plain_text *plain);
void plain_text_free(struct plain_text *plain);

#endif /* PROTOCOLS_PLAIN_TEXT_H */
