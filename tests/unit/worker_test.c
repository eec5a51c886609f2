// SPDX-License-Identifier: BSD-2-Clause
/* The worker, sent to a FIFO, which holds it up as a target's lock would. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/test.h"
#include "target/worker.h"

static bool is_set(const void *flag)
{
	return *(const bool *)flag;
}

static void a_pressed_caller_goes_on_and_can_send_it_again(void **state)
{
	const char *fifo = temp_path("fifo"), *file = temp_path("file");
	bool pressed = true;
	struct worker *worker = worker_new(is_set, &pressed);
	uint64_t deadline_ns = test_deadline_ns();
	struct buffer text = { 0 };

	write_file(file, "maps", 4);
	assert_int_equal(mkfifo(fifo, 0600), 0);
	assert_int_equal(worker_read(worker, fifo, &text), -EAGAIN);
	pressed = false;
	assert_int_equal(worker_open(worker, file), -EAGAIN);
	assert_int_equal(close(open(fifo, O_WRONLY | O_CLOEXEC)), 0);
	while (worker_read(worker, file, &text) == -EAGAIN)
		test_retry(deadline_ns, "the worker");
	assert_string_equal((char *)text.data, "maps");
	assert_int_equal(worker_open(worker, temp_path("missing")), -ENOENT);
	buffer_release(&text);
	worker_free(worker);
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(a_pressed_caller_goes_on_and_can_send_it_again) };

	return RUN_TESTS(tests);
}
