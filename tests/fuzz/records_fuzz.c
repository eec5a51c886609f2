// SPDX-License-Identifier: BSD-2-Clause
/* The records of abi/stream.h, in a well-formed file. One of type 0 becomes the file's note. */
#include <unistd.h>

#include "abi/file.h"
#include "format/records.h"
#include "fuzz/fuzz.h"

static void add_chunk(struct buffer *file, struct chunk_header chunk, struct bytes body,
		      struct file_position *position)
{
	chunk.stored_bytes = chunk.unpacked_bytes = (uint32_t)bytes_left(&body);
	chunk_seal(&chunk, body.pos, position);
	CHECK(!buffer_append(file, &chunk, sizeof(chunk)));
	CHECK(!buffer_append(file, body.pos, chunk.stored_bytes));
}

/* Most changes of length would only spoil the record's own. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	if (rand_r(&seed) % 4 == 0)
		return LLVMFuzzerMutate(data, size, max_size);
	mutate_in_place(data, size, &seed);
	return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct file_header header = file_header_make();
	struct chunk_header chunk = { .kind = CHUNK_RECORDS };
	struct bytes records = bytes_of(data, size), note = bytes_of(data, 0);
	struct file_position position = { 0 };
	struct buffer bytes = { 0 };
	struct batch_header batch;
	struct memory_file file;
	struct record record;

	while (record_next(&records, &record)) {
		if (!record.type)
			note = record.body;
		if (record.type != RECORD_BATCH)
			continue;
		batch_header_get(&record.body, &batch);
		chunk_count_batch(&chunk, &batch);
	}
	CHECK(!buffer_append(&bytes, &header, sizeof(header)));
	add_chunk(&bytes, chunk, bytes_of(data, size), &position);
	add_chunk(&bytes, (struct chunk_header){ .kind = CHUNK_END }, bytes_of(data, 0), &position);
	if (bytes_left(&note))
		add_chunk(&bytes, (struct chunk_header){ .kind = CHUNK_NOTE }, note, &position);
	file = memory_file(bytes.data, bytes.size);
	read_in_every_way(file.path);
	close(file.fd);
	buffer_release(&bytes);
	return 0;
}
