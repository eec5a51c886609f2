// SPDX-License-Identifier: BSD-2-Clause
/* Files in memory, and a mutation that keeps offsets. */
#include "fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#define WINDOW_BYTES 32

struct memory_file memory_file(const void *data, size_t size)
{
	struct memory_file file = { .fd = memfd_create("input", MFD_CLOEXEC) };

	CHECK(file.fd >= 0 && pwrite(file.fd, data, size, 0) == (ssize_t)size);
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

void mutate_in_place(uint8_t *data, size_t size, unsigned int *seed)
{
	size_t at = size ? (size_t)rand_r(seed) % size & ~(size_t)7 : 0;
	size_t bytes = min_u64(size - at, WINDOW_BYTES);

	if (bytes)
		LLVMFuzzerMutate(data + at, bytes, bytes);
}

int append_to_buffer(const void *data, size_t size, void *buffer)
{
	return buffer_append(buffer, data, size);
}
