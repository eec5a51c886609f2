// SPDX-License-Identifier: BSD-2-Clause
/* A recording's own bytes: its headers, the search for a chunk after damage, and zstd's frames. */
#include <unistd.h>

#include "abi/file.h"
#include "fuzz/fuzz.h"

/* Makes the checksums right wherever a marker is, so that the other members are believed. */
static void mend_checksums(uint8_t *data, size_t size)
{
	struct chunk_header chunk;

	for (size_t at = 0; at + sizeof(chunk) <= size; at++) {
		if (memcmp(data + at, CHUNK_MARKER, sizeof(chunk.marker)) != 0)
			continue;
		memcpy(&chunk, data + at, sizeof(chunk));
		if (chunk.stored_bytes <= size - at - sizeof(chunk))
			chunk.body_checksum =
				file_checksum(data + at + sizeof(chunk), chunk.stored_bytes);
		chunk.header_checksum = chunk_header_checksum(&chunk);
		memcpy(data + at, &chunk, sizeof(chunk));
	}
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	size = LLVMFuzzerMutate(data, size, max_size);
	if (seed % 4)
		mend_checksums(data, size);
	return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory_file file = memory_file(data, size);

	read_as_report(file.path);
	close(file.fd);
	return 0;
}
