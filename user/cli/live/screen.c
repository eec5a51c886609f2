// SPDX-License-Identifier: BSD-2-Clause
/* Taking over a terminal for the live view, and giving it back. */
#include "cli/live/screen.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/live/keys.h"
#include "cli/live/signals.h"
#include "cli/messages/message.h"
#include "cli/output/output.h"

/* The alternate screen, with no cursor and no wrapping. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define ERASE_LINE "\033[K"
#define ERASE_BELOW "\033[J"
#define INVERSE "\033[7m"
#define PLAIN "\033[m"
#define MIN_ROWS_FOR_BOTH 8
#define MAX_NOTICE_BYTES (64 * KIB)

bool screen_possible(int fd)
{
	const char *term = getenv("TERM");

	return isatty(fd) && !(term && !strcmp(term, "dumb"));
}

static bool in_background(int fd)
{
	pid_t foreground = tcgetpgrp(fd);

	return foreground > 0 && foreground != getpgrp();
}

static bool is_ready(int fd, short event)
{
	struct pollfd poller = { .fd = fd, .events = event };

	return poll(&poller, 1, 0) > 0 && poller.revents == event;
}

/* A view that cannot be shown is no reason to stop tracing, so errors do not count. */
static void show(const struct screen *screen, const void *text, size_t size)
{
	output_write(&(struct output){ .fd = screen->fd }, text, size);
}

static void restore_modes(const struct screen *screen)
{
	if (screen->raw && !in_background(STDIN_FILENO))
		tcsetattr(STDIN_FILENO, TCSANOW, &screen->modes);
}

/* In a signal handler, which must not wait: a terminal that takes no output may be why it came. */
static void leave_at_death(const void *ctx)
{
	const struct screen *screen = ctx;

	restore_modes(screen);
	if (is_ready(screen->fd, POLLOUT))
		show(screen, LEAVE, strlen(LEAVE));
}

static void enter(struct screen *screen)
{
	struct termios modes;

	if (screen->keys && !in_background(STDIN_FILENO) &&
	    !tcgetattr(STDIN_FILENO, &screen->modes)) {
		modes = screen->modes;
		modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
		modes.c_cc[VMIN] = 0;
		modes.c_cc[VTIME] = 0;
		screen->raw = !tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	}
	signals_before_dying(leave_at_death, screen);
	show(screen, ENTER, strlen(ENTER));
	screen->entered = true;
}

void screen_leave(struct screen *screen)
{
	const char *notices = (const char *)screen->notices.data;

	if (screen->entered)
		show(screen, LEAVE, strlen(LEAVE));
	restore_modes(screen);
	signals_before_dying(NULL, NULL);
	screen->entered = screen->raw = false;
	for (size_t at = 0; at < screen->notices.size; at += strlen(notices + at) + 1)
		cli_say("%s", notices + at);
	buffer_release(&screen->notices);
}

void screen_notice(enum tracer_notice_level level, const char *message, void *ctx)
{
	struct screen *screen = ctx;
	size_t start = screen->notices.size;

	if (screen->entered && isatty(STDERR_FILENO) && start < MAX_NOTICE_BYTES &&
	    !buffer_printf(&screen->notices, "%s%s",
			   level == TRACER_NOTICE_WARNING ? "warning: " : "", message)) {
		screen->last_notice = start;
		screen->notices.size++;
		return;
	}
	if (isatty(STDERR_FILENO))
		screen_leave(screen);
	cli_notice(level, message, NULL);
}

static int put_status(struct buffer *image, const char *text, size_t columns, size_t row)
{
	return buffer_printf(image, "\033[%zu;1H", row) |
	       (text_append_safe(image, text, strlen(text), columns) < 0);
}

static const char *help(const struct screen *screen)
{
	if (screen->held)
		return "Held, while tracing goes on. Space resumes";
	return screen->raw ? keys_help(&screen->view, screen->columns) : "Ctrl-C stops";
}

/* The last notice has a line above the keys', or in a short window takes theirs. */
static size_t status_rows(const struct screen *screen)
{
	return screen->notices.size && screen->rows >= MIN_ROWS_FOR_BOTH ? 2 : 1;
}

/* Each line is erased just before it is drawn, so that nothing flickers. */
static int put_image(const struct screen *screen, const struct buffer *page, struct buffer *image)
{
	size_t first_status = screen->rows + 1 - status_rows(screen), number = 1;
	const char *line = (const char *)page->data;
	int err = buffer_printf(image, HOME);

	for (size_t left = page->size; left; number++) {
		size_t size = (size_t)((const char *)memchr(line, '\n', left) - line);
		bool chosen = screen->raw && number == screen->view.chosen_line;

		err |= buffer_printf(image, ERASE_LINE "%s%.*s%s\r\n", chosen ? INVERSE : "",
				     (int)size, line, chosen ? PLAIN : "");
		line += size + 1;
		left -= size + 1;
	}
	err |= buffer_printf(image, ERASE_BELOW);
	if (screen->notices.size)
		err |= put_status(image, (const char *)screen->notices.data + screen->last_notice,
				  screen->columns, first_status);
	if (!screen->notices.size || first_status < screen->rows)
		err |= put_status(image, help(screen), screen->columns, screen->rows);
	return err;
}

static void draw_view(struct screen *screen, const struct summary *summary, size_t columns,
		      size_t rows)
{
	struct buffer page = { 0 }, image = { 0 };

	if (!screen->entered)
		enter(screen);
	else if (screen->shows_held && columns == screen->columns && rows == screen->rows)
		return;
	screen->columns = columns;
	screen->rows = rows;
	screen->shows_held = screen->held;
	if ((rows < 2 ||
	     !report_live(summary, &screen->view, columns, rows - status_rows(screen), &page)) &&
	    !put_image(screen, &page, &image))
		show(screen, image.data, image.size);
	buffer_release(&page);
	buffer_release(&image);
}

void screen_draw(struct screen *screen, const struct summary *summary)
{
	size_t rows = 0, columns = terminal_size(screen->fd, &rows);
	struct buffer page = { 0 };

	/* After Ctrl-S a write would wait, and events would be lost meanwhile. */
	if (in_background(screen->fd) || !is_ready(screen->fd, POLLOUT))
		return;
	if (screen_possible(screen->fd))
		draw_view(screen, summary, columns, rows);
	else if (!report_live(summary, &screen->view, columns, 0, &page) &&
		 !buffer_printf(&page, "\n"))
		show(screen, page.data, page.size);
	buffer_release(&page);
}

int screen_keys_fd(const struct screen *screen)
{
	return screen->raw && !in_background(STDIN_FILENO) ? STDIN_FILENO : -1;
}

enum screen_request screen_read_keys(struct screen *screen, const struct summary *summary)
{
	enum screen_request request = SCREEN_NOTHING;
	char typed[1024] = "";

	if (screen_keys_fd(screen) < 0 || !is_ready(STDIN_FILENO, POLLIN) ||
	    read(STDIN_FILENO, typed, sizeof(typed) - 1) <= 0)
		return request;
	for (const char *rest = typed; *rest;) {
		struct key key = key_take(&rest);

		if (key.kind == KEY_QUIT)
			return SCREEN_QUIT;
		if (key.kind == KEY_UNKNOWN ||
		    (key.kind == KEY_ACTION && live_view_act(&screen->view, summary, key.action)))
			continue;
		screen->held = key.kind == KEY_HOLD && !screen->held;
		screen->shows_held = false;
		request = SCREEN_REDRAW;
	}
	return request;
}
