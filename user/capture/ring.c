// SPDX-License-Identifier: BSD-2-Clause
/* libbpf's ring buffer, and how full it is, which libbpf 1.1 does not tell. */
#include "capture/ring.h"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tracer.skel.h"

#define DEFAULT_BYTES (32 * MIB)
/* A full thread buffer must fit with room to spare. */
#define MIN_BYTES (256 * KIB)
#define MAX_BYTES (1024 * MIB)

int ring_choose_size(struct ring *ring, size_t wanted, struct tracer_error *error)
{
	if (wanted > MAX_BYTES)
		return error_usage(error, "the buffer can be at most %zu MiB", MAX_BYTES / MIB);
	for (ring->bytes = MIN_BYTES; ring->bytes < (wanted ?: DEFAULT_BYTES);)
		ring->bytes *= 2;
	return 0;
}

int ring_open(struct ring *ring, const struct programs *programs, int epoll_fd,
	      ring_buffer_sample_fn fn, void *ctx)
{
	int fd = bpf_map__fd(programs->bpf->maps.ring);
	void *positions = mmap(NULL, 2 * (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);

	if (positions == MAP_FAILED)
		return -errno;
	ring->positions = positions;
	ring->buffer = ring_buffer__new(fd, fn, ctx, NULL);
	if (!ring->buffer || epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd,
				       &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return -errno;
	return 0;
}

size_t ring_used_bytes(const struct ring *ring)
{
	const volatile unsigned long *consumer = ring->positions;

	return consumer[(size_t)getpagesize() / sizeof(*consumer)] - *consumer;
}

bool ring_is_filling(const void *ctx)
{
	const struct ring *ring = ctx;

	return ring->buffer && ring_used_bytes(ring) > ring->bytes / 4;
}

void ring_close(struct ring *ring)
{
	if (ring->positions)
		munmap((void *)ring->positions, 2 * (size_t)getpagesize());
	ring_buffer__free(ring->buffer);
}
