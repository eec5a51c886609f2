/* SPDX-License-Identifier: BSD-2-Clause */
/* The keys of the live view, as terminals send them, and the line that lists them. */
#ifndef CLI_LIVE_KEYS_H
#define CLI_LIVE_KEYS_H

#include "report/live/view.h"

enum key_kind {
	KEY_UNKNOWN,
	KEY_ACTION,
	KEY_HOLD,
	KEY_QUIT,
};

struct key {
	enum key_kind kind;
	enum live_action action;
};

/* Takes one key off the front of *@text, which is not empty. */
struct key key_take(const char **text);
/* The fullest list that fits in @columns. */
const char *keys_help(const struct live_view *view, size_t columns);

#endif /* CLI_LIVE_KEYS_H */
