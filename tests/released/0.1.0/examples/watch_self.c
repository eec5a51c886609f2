// SPDX-License-Identifier: BSD-2-Clause
/*
 * Reads its own probes, without root, and hands them out as Chrome trace JSON.
 *
 *	cc watch_self.c $(pkg-config --cflags --libs tracer tracer-probe) -o watch_self
 *	./watch_self >trace.json
 */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include <tracer/consumer.h>
#include <tracer/probe.h>

static void nap(int round)
{
	TRACER_SCOPE("nap", TRACER_I64("round", round));

	usleep(1000);
}

static int write_to(const void *data, size_t size, void *file)
{
	return fwrite(data, 1, size, file) == size && !fflush(file) ? 0 : -errno;
}

int main(void)
{
	TRACER_OPTS(tracer_sink, sink, .write = write_to, .ctx = stdout);
	TRACER_OPTS(tracer_export_opts, opts, .format = TRACER_EXPORT_CHROME, .sink = &sink);
	struct tracer_error error;
	struct tracer_cursor *cursor = tracer_cursor_self(NULL, &error);
	bool failed = !cursor;

	if (cursor) {
		for (int round = 0; round < 10; round++)
			nap(round);
		tracer_cursor_stop(cursor);
		failed = tracer_export(cursor, &opts, &error);
	}
	if (failed)
		fprintf(stderr, "%s\n%s\n", error.cause, error.remedy);
	tracer_cursor_free(cursor);
	return failed;
}
