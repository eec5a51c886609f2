// SPDX-License-Identifier: BSD-2-Clause
/* Taking over a terminal for the live view, and giving it back. */
#include "cli/live/screen.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/messages/message.h"
#include "cli/output/output.h"
#include "report/summary.h"

/* The alternate screen, with no cursor and no wrapping. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define ERASE_LINE "\033[K"
#define ERASE_BELOW "\033[J"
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
	show(screen, ENTER, strlen(ENTER));
	screen->entered = true;
}

void screen_leave(struct screen *screen)
{
	const char *notices = (const char *)screen->notices.data;

	if (screen->entered)
		show(screen, LEAVE, strlen(LEAVE));
	if (screen->raw && !in_background(STDIN_FILENO))
		tcsetattr(STDIN_FILENO, TCSANOW, &screen->modes);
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

/* Each line is erased just before it is drawn, so that nothing flickers. */
static int put_image(const struct screen *screen, const struct buffer *page, size_t columns,
		     size_t rows, struct buffer *image)
{
	const char *line = (const char *)page->data, *status;
	int err = buffer_printf(image, HOME);

	for (size_t left = page->size; left;) {
		size_t size = (size_t)((const char *)memchr(line, '\n', left) - line);

		err |= buffer_printf(image, ERASE_LINE "%.*s\r\n", (int)size, line);
		line += size + 1;
		left -= size + 1;
	}
	if (screen->notices.size)
		status = (const char *)screen->notices.data + screen->last_notice;
	else
		status = screen->raw ? "q or Ctrl-C stops" : "Ctrl-C stops";
	err |= buffer_printf(image, ERASE_BELOW "\033[%zu;1H", rows);
	return err | (text_append_safe(image, status, strlen(status), columns) < 0);
}

void screen_draw(struct screen *screen, const struct summary *summary)
{
	struct buffer page = { 0 }, image = { 0 };
	size_t rows = 0, columns = terminal_size(screen->fd, &rows);

	/* After Ctrl-S a write would wait, and events would be lost meanwhile. */
	if (in_background(screen->fd) || !is_ready(screen->fd, POLLOUT))
		return;
	if (!screen_possible(screen->fd)) {
		if (!report_live(summary, columns, 0, &page) && !buffer_printf(&page, "\n"))
			show(screen, page.data, page.size);
	} else {
		if (!screen->entered)
			enter(screen);
		if ((rows < 2 || !report_live(summary, columns, rows - 1, &page)) &&
		    !put_image(screen, &page, columns, rows, &image))
			show(screen, image.data, image.size);
	}
	buffer_release(&page);
	buffer_release(&image);
}

bool screen_quit_requested(struct screen *screen)
{
	char keys[64];
	ssize_t count;

	if (!screen->raw || in_background(STDIN_FILENO) || !is_ready(STDIN_FILENO, POLLIN))
		return false;
	count = read(STDIN_FILENO, keys, sizeof(keys));
	return count > 0 && memchr(keys, 'q', (size_t)count);
}
