/* SPDX-License-Identifier: BSD-2-Clause */
/* The live view: a terminal's alternate screen, or one plain table after another anywhere else. */
#ifndef CLI_LIVE_SCREEN_H
#define CLI_LIVE_SCREEN_H

#include <termios.h>

#include "base/array.h"
#include "report/live/view.h"

/* Set @fd, @keys and @view.sort, and zero the rest. */
struct screen {
	int fd;
	bool keys;	 /* standard input is ours to read */
	bool entered;	 /* the alternate screen is showing */
	bool raw;	 /* @modes has to be put back */
	bool held;	 /* the picture stays until the next key */
	bool shows_held; /* and has been drawn */
	struct live_view view;
	struct termios modes;
	struct buffer notices; /* held back while the screen is showing; each ends with a NUL */
	size_t columns, rows;  /* at the last draw */
	size_t last_notice;    /* where the last of them starts */
};

/* Whether @fd is a terminal that can show a screen. */
bool screen_possible(int fd);
/* Draws the table, unless we are in the background or the terminal is not taking output. */
void screen_draw(struct screen *screen, const struct summary *summary);

enum screen_request {
	SCREEN_NOTHING,
	SCREEN_REDRAW,
	SCREEN_QUIT,
};

/* What to wait on for keys, or -1 while none are taken. */
int screen_keys_fd(const struct screen *screen);
/* Acts on the keys that were typed, and tells what is left to do. */
enum screen_request screen_read_keys(struct screen *screen, const struct summary *summary);
/* A tracer_notice_fn whose @ctx is the screen. */
void screen_notice(enum tracer_notice_level level, const char *message, void *ctx);
/* Gives the terminal back as it was, and prints the notices. The next draw takes it again. */
void screen_leave(struct screen *screen);

#endif /* CLI_LIVE_SCREEN_H */
