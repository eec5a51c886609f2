// SPDX-License-Identifier: BSD-2-Clause
/* Telling keys apart. */
#include "cli/live/keys.h"

#include <string.h>

#define ESC "\033"
#define MAX_SPELLINGS 5

static const char *const spellings[][MAX_SPELLINGS] = {
	[LIVE_UP] = { ESC "[A", ESC "OA", "k" },
	[LIVE_DOWN] = { ESC "[B", ESC "OB", "j" },
	[LIVE_PAGE_UP] = { ESC "[5~" },
	[LIVE_PAGE_DOWN] = { ESC "[6~" },
	[LIVE_FIRST] = { ESC "[H", ESC "OH", ESC "[1~", ESC "[7~", "g" },
	[LIVE_LAST] = { ESC "[F", ESC "OF", ESC "[4~", ESC "[8~", "G" },
	[LIVE_SORT_LEFT] = { ESC "[D", ESC "OD", "<" },
	[LIVE_SORT_RIGHT] = { ESC "[C", ESC "OC", ">" },
	[LIVE_REVERSE] = { "r" },
	[LIVE_OPEN] = { "\n", "\r" },
	[LIVE_CLOSE] = { ESC, "\177", "\b" },
};

/* A sequence is taken whole, known or not, so that its last byte is no key of its own. */
static size_t key_bytes(const char *text)
{
	size_t size = 2;

	if (text[0] != *ESC || (text[1] != '[' && text[1] != 'O'))
		return 1;
	while (text[size] >= ' ' && text[size] < '@')
		size++;
	return size + (text[size] != 0);
}

struct key key_take(const char **text)
{
	const char *key = *text;
	size_t size = key_bytes(key);

	*text += size;
	for (size_t action = 0; action < ARRAY_SIZE(spellings); action++) {
		for (size_t i = 0; i < MAX_SPELLINGS && spellings[action][i]; i++)
			if (!strncmp(spellings[action][i], key, size) &&
			    !spellings[action][i][size])
				return (struct key){ KEY_ACTION, (enum live_action)action };
	}
	return (struct key){ .kind = *key == 'q'   ? KEY_QUIT
				     : *key == ' ' ? KEY_HOLD
						   : KEY_UNKNOWN };
}

const char *keys_help(const struct live_view *view, size_t columns)
{
	static const char *const table[] = {
		"↑↓ choose  Enter opens  ←→ sort  r reverses  Space holds  q or Ctrl-C stops",
		"↑↓  Enter opens  ←→ sort  q stops",
		"↑↓ Enter ←→ q",
	};
	static const char *const opened[ARRAY_SIZE(table)] = {
		"↑↓ scroll  Esc goes back  Space holds  q or Ctrl-C stops",
		"↑↓ scroll  Esc goes back  q stops",
		"↑↓ Esc q",
	};
	const char *const *help = view->opened ? opened : table;
	size_t i = 0;

	if (!view->nr_rows)
		return "q or Ctrl-C stops";
	while (i + 1 < ARRAY_SIZE(table) && text_width(help[i], strlen(help[i])) > columns)
		i++;
	return help[i];
}
