/* SPDX-License-Identifier: BSD-2-Clause */
/* Plays a conversation that a test has written down, however its transfers are cut. */
#ifndef LIB_CONVERSATION_H
#define LIB_CONVERSATION_H

#include "lib/test.h"
#include "protocols/conversation.h"

enum action {
	ACTION_END,
	ACTION_TRANSFER,
	ACTION_PIECE, /* more of the transfer before */
	ACTION_PLAIN_TEXT,
	ACTION_SETTLE,
	ACTION_RESET,
};

struct line {
	enum action action;
	enum sender sender;
	const char *data;
	size_t size;
};

// clang-format off
#define C(text) { ACTION_TRANSFER, FROM_CLIENT, text, sizeof(text) - 1 }
#define S(text) { ACTION_TRANSFER, FROM_SERVER, text, sizeof(text) - 1 }
#define PLAIN_C(text) { ACTION_PLAIN_TEXT, FROM_CLIENT, text, sizeof(text) - 1 }
#define PLAIN_S(text) { ACTION_PLAIN_TEXT, FROM_SERVER, text, sizeof(text) - 1 }
#define MORE(text) { ACTION_PIECE, 0, text, sizeof(text) - 1 }
#define UNSEEN(size) { ACTION_PIECE, 0, NULL, size }
#define CLIENT C("")
#define SERVER S("")
#define SETTLE { ACTION_SETTLE, 0, NULL, 0 }
#define RESET { ACTION_RESET, 0, NULL, 0 }
#define SCRIPT(...) ((const struct line[]){ __VA_ARGS__, { 0 } })
// clang-format on

/* More of a transfer: a copy of @header, and then @body. */
struct line framed(const uint8_t *header, size_t header_bytes, const char *body, size_t size);

/*
 * What was told, a line for each exchange: "1-3 http GET / = 200" began in the script's first
 * transfer and ended in its third. Any " (abandoned)", " (unsplit)" or traceparent follows. With
 * @sizes, so do they.
 */
const char *play(const struct line *script, bool from_start, bool sizes);
/*
 * It must tell @expected whole, cut in two at each byte, and byte by byte, with the same sizes. If
 * $FUZZ_SEEDS names a folder, the script is only written there, for conversation_fuzz.c.
 */
void assert_told(const struct line *script, const char *expected);

#endif /* LIB_CONVERSATION_H */
