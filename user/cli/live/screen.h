/* SPDX-License-Identifier: BSD-2-Clause */
/* The live view: a terminal's alternate screen, or one plain table after another anywhere else. */
#ifndef CLI_LIVE_SCREEN_H
#define CLI_LIVE_SCREEN_H

#include <termios.h>

#include "base/array.h"
#include "stats/summary.h"

/* Set @fd and @keys, and zero the rest. */
struct screen {
	int fd;
	bool keys;    /* standard input is ours to read */
	bool entered; /* the alternate screen is showing */
	bool raw;     /* @modes has to be put back */
	struct termios modes;
	struct buffer notices; /* held back while the screen is showing; each ends with a NUL */
	size_t last_notice;    /* where the last of them starts */
};

/* Whether @fd is a terminal that can show a screen. */
bool screen_possible(int fd);
/* Draws the table, unless we are in the background or the terminal is not taking output. */
void screen_draw(struct screen *screen, const struct summary *summary);
/* Reads the keys that were typed, and tells whether one asks to stop. */
bool screen_quit_requested(struct screen *screen);
/* A tracer_notice_fn whose @ctx is the screen. */
void screen_notice(enum tracer_notice_level level, const char *message, void *ctx);
/* Gives the terminal back as it was, and prints the notices. The next draw takes it again. */
void screen_leave(struct screen *screen);

#endif /* CLI_LIVE_SCREEN_H */
