// SPDX-License-Identifier: BSD-2-Clause
/* Until its next step, takes turns between a span that computes and one that reads /dev/zero. */
#include <fcntl.h>
#include <poll.h>

#include <tracer/probe.h>

#include "targets/target.h"

static __attribute__((noinline)) void add_numbers(void)
{
	for (volatile int i = 0; i < 200000; i++)
		continue;
}

static __attribute__((noinline)) void read_zeros(int zero)
{
	static char buffer[1 << 20];

	for (int i = 0; i < 4; i++)
		must(read(zero, buffer, sizeof(buffer)) > 0);
}

int main(void)
{
	int zero = open("/dev/zero", O_RDONLY | O_CLOEXEC);

	ready();
	while (!poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0)) {
		TRACER_BEGIN("compute");
		add_numbers();
		TRACER_END("compute");
		TRACER_BEGIN("read");
		read_zeros(zero);
		TRACER_END("read");
	}
	return 0;
}
