// SPDX-License-Identifier: BSD-2-Clause
/* The directory for a launched command's rings. The test itself is the OCaml process. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cursor/cursor.h"
#include "lib/ocaml_ring.h"
#include "lib/process.h"
#include "ocaml/link.h"
#include "ocaml/live.h"

#define PROMOTED 4

static const struct source never_done;

static struct tracer_cursor *launch(pid_t child, const char **spool)
{
	struct tracer_cursor *cursor = cursor_new(NULL, NULL);
	struct source *source =
		ocaml_live_new(&(struct tracer_attach_opts){ 0 }, &cursor->sink, NULL);

	assert_int_equal(cursor_add_source(cursor, source, NULL), 0);
	assert_true(ocaml_live_prepare(source, NULL));
	assert_int_equal(ocaml_live_set_child_up(source), 0);
	assert_non_null(getenv(OCAML_DIR));
	*spool = format("%s", getenv(OCAML_DIR));
	unsetenv(OCAML_DIR);
	unsetenv(OCAML_START);
	ocaml_live_start(source, &never_done, monotonic_ns(), child);
	return cursor;
}

static const char *stop(struct tracer_cursor *cursor)
{
	tracer_cursor_stop(cursor);
	return ocaml_events(cursor);
}

static const char *parent_of(const char *path)
{
	return format("%.*s", (int)(strrchr(path, '/') - path), path);
}

static void count(struct fake_ring *ring, uint64_t value)
{
	fake_runtime(ring, 0, monotonic_ns(), RING_COUNTER, PROMOTED, value);
}

static void touch_and_remove(const char *path)
{
	assert_int_equal(close(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)), 0);
	assert_int_equal(remove(path), 0);
}

static void nothing_planted_in_the_spool_is_followed_or_left(void **state)
{
	struct fake_ring *secret = fake_ring_new(temp_path("secret"), 16, true), *linked;
	struct tracer_cursor *cursor;
	const char *spool, *own;

	need_root();
	/* The test's ring is linked from its working directory, and the test outlives the trace. */
	assert_int_equal(chdir(parent_of(secret->path)), 0);
	cursor = launch(0, &spool);
	own = format("%s/%d.events", spool, getpid());
	linked = fake_ring_new(format("%s/1.events", spool), 16, true);
	count(secret, 1);
	count(linked, 2);
	assert_int_equal(symlink(secret->path, own), 0);
	touch_and_remove(own);
	assert_int_equal(link(linked->path, own), 0);
	touch_and_remove(own);
	assert_int_equal(mkfifo(own, 0600), 0);
	touch_and_remove(own);
	assert_int_equal(symlink(secret->path, format("%s/2.events", spool)), 0);
	assert_int_equal(mkdir(format("%s/3.events", spool), 0700), 0);
	count(fake_ring_new(own, 16, true), 3);
	assert_string_equal(stop(cursor), "0:minor_promoted=3");
	assert_int_equal(access(secret->path, F_OK), 0);
	assert_int_equal(access(parent_of(spool), F_OK), -1);
}

static void the_spool_stays_for_a_process_that_may_need_it(void **state)
{
	const char *spool;

	need_root();
	assert_string_equal(stop(launch(process_start(ARGV("cat"))->pid, &spool)), "");
	assert_int_equal(rmdir(spool), 0);
	assert_int_equal(rmdir(parent_of(spool)), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_spool_stays_for_a_process_that_may_need_it),
		TEST(nothing_planted_in_the_spool_is_followed_or_left),
	};

	return RUN_TESTS(tests);
}
