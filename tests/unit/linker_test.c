// SPDX-License-Identifier: BSD-2-Clause
/* The linker, with a socket for a link: one that lingers is closed only when its peer has read. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "capture/linker.h"
#include "lib/test.h"

struct rig {
	int slow_fd;
	int peer_fd;
	unsigned int nr_reads;
	sem_t read;
};

static void make_slow_link(struct rig *rig, struct links *links)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);
	static const char bytes[65536];

	assert_int_equal(bind(listener, (void *)&address, size) || listen(listener, 1) ||
				 getsockname(listener, (void *)&address, &size),
			 0);
	rig->slow_fd = socket(AF_INET, SOCK_STREAM, 0);
	assert_int_equal(connect(rig->slow_fd, (void *)&address, size), 0);
	rig->peer_fd = accept(listener, NULL, NULL);
	close(listener);
	while (send(rig->slow_fd, bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
		;
	setsockopt(rig->slow_fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 3600 },
		   sizeof(struct linger));
	*links = (struct links){ calloc(1, sizeof(struct link)), 1, 1 };
	links->items->fd = rig->slow_fd;
}

static void read_ring(void *ctx)
{
	struct rig *rig = ctx;

	if (++rig->nr_reads == 3 && rig->peer_fd)
		close(rig->peer_fd);
	sem_post(&rig->read);
}

static int count_reads(void *arg)
{
	return (int)((struct rig *)arg)->nr_reads;
}

static int await_a_read(void *arg)
{
	sem_wait(&((struct rig *)arg)->read);
	return -EMFILE;
}

/* If the caller waited for the close, or did not read meanwhile, this would never end. */
static void the_ring_is_read_while_links_close_and_attaching_waits_for_that(void **state)
{
	struct rig rig = { 0 };
	struct linker *linker = linker_new(read_ring, &rig);
	struct links links;

	sem_init(&rig.read, 0, 0);
	make_slow_link(&rig, &links);
	linker_close(linker, &links);
	assert_int_equal(links.size, 0);
	assert_false(linker_is_idle(linker));
	assert_true(linker_run(linker, count_reads, &rig) >= 3);
	assert_true(linker_is_idle(linker));
	assert_int_equal(fcntl(rig.slow_fd, F_GETFD), -1);
	linker_free(linker, &links);
	links_close(&links);
}

static void the_ring_is_read_while_an_attach_blocks(void **state)
{
	struct rig rig = { 0 };
	struct linker *linker = linker_new(read_ring, &rig);
	struct links links = { 0 };

	sem_init(&rig.read, 0, 0);
	assert_int_equal(linker_run(linker, await_a_read, &rig), -EMFILE);
	linker_free(linker, &links);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_ring_is_read_while_links_close_and_attaching_waits_for_that),
		TEST(the_ring_is_read_while_an_attach_blocks),
	};

	return RUN_TESTS(tests);
}
