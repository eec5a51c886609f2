// SPDX-License-Identifier: BSD-2-Clause
/* An OCaml program's ring file, without the unused end of its table of names. */
#include <unistd.h>

#include "fuzz/fuzz.h"

#define NAME_TABLE_BYTES MIB
/* The metadata and the first rings' heads and tails. */
#define HEADER_BYTES 256

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	int choice = rand_r(&seed) % 16;

	if (!choice)
		return LLVMFuzzerMutate(data, size, max_size);
	mutate_in_place(data, choice < 5 ? min_u64(size, HEADER_BYTES) : size, &seed);
	return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory_file file = memory_file(data, size);

	/* Any other size leaves it cut short. */
	if (size % 8 == 0)
		CHECK(!ftruncate(file.fd, (off_t)(size + NAME_TABLE_BYTES)));
	read_as_report(file.path);
	read_as_export(file.path, size / 8 % 2 ? TRACER_EXPORT_NDJSON : TRACER_EXPORT_PERFETTO);
	close(file.fd);
	return 0;
}
