// SPDX-License-Identifier: BSD-2-Clause
/* bare_transfers OBJECT PID: runs bare_transfers.bpf.c, and empties its ring unread, until killed.
 */
#include <bpf/libbpf.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int discard(void *ctx, void *data, size_t size)
{
	return 0;
}

int main(int argc, char **argv)
{
	struct bpf_object *object = argc == 3 ? bpf_object__open(argv[1]) : NULL;
	struct bpf_program *program;
	struct ring_buffer *ring;
	int target;

	if (!object)
		errx(2, "usage: bare_transfers OBJECT PID");
	target = (int)strtol(argv[2], NULL, 10);
	if (bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), &target,
				       sizeof(target)) ||
	    bpf_object__load(object))
		err(1, "cannot load %s", argv[1]);
	bpf_object__for_each_program(program, object)
		if (!bpf_program__attach(program))
			err(1, "cannot attach %s", bpf_program__name(program));
	ring = ring_buffer__new(bpf_object__find_map_fd_by_name(object, "ring"), discard, NULL,
				NULL);
	if (!ring)
		err(1, "cannot read the ring");
	puts("attached");
	fflush(stdout);
	while (ring_buffer__consume(ring) >= 0)
		usleep(20000);
	return 1;
}
