/* SPDX-License-Identifier: BSD-2-Clause */
/* The consumer's end of the BPF ring buffer. */
#ifndef CAPTURE_RING_H
#define CAPTURE_RING_H

#include "capture/programs.h"

/* Zeroed is closed. */
struct ring {
	struct ring_buffer *buffer;
	size_t bytes;
	const volatile unsigned long *positions; /* the consumer's page, then the producers' */
};

/* The size to load the programs with, for @wanted or else the default. Returns 0 or -errno. */
int ring_choose_size(struct ring *ring, size_t wanted, struct tracer_error *error);
/* Only BPF's wake-ups make @epoll_fd readable, and not each record. Returns 0 or -errno. */
int ring_open(struct ring *ring, const struct programs *programs, int epoll_fd,
	      ring_buffer_sample_fn fn, void *ctx);
/* It counts records that are reserved and not yet written. */
size_t ring_used_bytes(const struct ring *ring);
/* Whether the consumer can wait for nothing else. @ring is a struct ring, open or not. */
bool ring_is_filling(const void *ring);
void ring_close(struct ring *ring);

#endif /* CAPTURE_RING_H */
