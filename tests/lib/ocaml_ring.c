// SPDX-License-Identifier: BSD-2-Clause
/* A stand-in for OCaml's runtime. */
#include "lib/ocaml_ring.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "export/details.h"

static void fake_ring_free(void *arg)
{
	struct fake_ring *ring = arg;

	munmap(ring->metadata, ring->size);
	free(ring);
}

struct fake_ring *fake_ring_new(const char *path, uint64_t ring_words, bool names)
{
	uint64_t data_offset = 64 + FAKE_DOMAINS * 80;
	uint64_t end_offset = data_offset + FAKE_DOMAINS * ring_words * 8;
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	struct fake_ring *ring = calloc(1, sizeof(*ring));

	assert_non_null(ring);
	ring->path = path;
	ring->size = end_offset + (names ? 8192 * RING_NAME_BYTES : 0);
	assert_int_equal(ftruncate(fd, (off_t)ring->size), 0);
	ring->metadata = mmap(NULL, ring->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	assert_ptr_not_equal(ring->metadata, MAP_FAILED);
	close(fd);
	*ring->metadata = (struct ring_metadata){ 1,	       FAKE_DOMAINS,
						  80,	       ring_words * 8,
						  ring_words,  64,
						  data_offset, names ? end_offset : 0 };
	ring->headers = (struct ring_header *)(ring->metadata + 1);
	memset(ring->headers, 0, FAKE_DOMAINS * sizeof(*ring->headers));
	return test_defer(fake_ring_free, ring);
}

void fake_ring_name(struct fake_ring *ring, uint32_t id, const char *name)
{
	memcpy((char *)ring->metadata + ring->metadata->names_offset + (size_t)id * RING_NAME_BYTES,
	       name, strlen(name) + 1);
}

void fake_ring_write(struct fake_ring *ring, uint32_t domain, const struct ring_event *event)
{
	uint64_t size = ring->metadata->ring_words, length = event->nr_words + 2ULL;
	uint64_t *words = (uint64_t *)(ring->headers + FAKE_DOMAINS) + domain * size;
	struct ring_header *header = &ring->headers[domain];
	uint64_t tail = header->tail, left = size - tail % size;
	uint64_t padding = left < length ? left : 0;

	while (tail + padding + length - header->head >= size)
		__atomic_store_n(&header->head, header->head + (words[header->head % size] >> 54),
				 __ATOMIC_SEQ_CST);
	if (padding)
		words[tail % size] = padding << 54;
	tail += padding;
	words += tail % size;
	words[0] = length << 54 | (uint64_t)event->user << 53 | (uint64_t)event->type << 49 |
		   (uint64_t)event->id << 36;
	words[1] = event->ts_ns;
	if (event->nr_words)
		memcpy(words + 2, event->words, event->nr_words * sizeof(*words));
	__atomic_store_n(&header->tail, tail + length, __ATOMIC_RELEASE);
}

void fake_runtime(struct fake_ring *ring, uint32_t domain, uint64_t ts_ns,
		  enum ring_runtime_type type, uint32_t id, uint64_t value)
{
	const struct ring_event event = {
		.type = type,
		.id = id,
		.nr_words = type == RING_COUNTER || type == RING_LIFECYCLE,
		.ts_ns = ts_ns,
		.words = &value,
	};

	fake_ring_write(ring, domain, &event);
}

static int describe(const struct tracer_event *event, void *out)
{
	const struct tracer_field *field = event->nr_fields ? event->fields : NULL;

	if (event->kind == TRACER_KIND_SPAN_BEGIN || !strncmp(event->name, "thread_", 7))
		return 0;
	buffer_printf(out, " %d:%s", event->thread->domain, event->name);
	if (event->kind == TRACER_KIND_LOST)
		buffer_printf(out, "lost(%s)", loss_cause_name(event->loss->cause));
	else if (event->kind == TRACER_KIND_COUNTER)
		buffer_printf(out, "=%ld", event->value);
	else if (event->kind == TRACER_KIND_SPAN_END && event->span->status != TRACER_SPAN_COMPLETE)
		buffer_printf(out, "!");
	else if (field && field->type == TRACER_FIELD_I64)
		buffer_printf(out, "=%ld", field->i64);
	else if (field)
		buffer_printf(out, "=%.*s", (int)field->size, field->data);
	return 0;
}

const char *ocaml_events(struct tracer_cursor *cursor)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .other = describe);
	uint64_t deadline_ns = test_deadline_ns();
	struct buffer text = { 0 };

	assert_non_null(cursor);
	tracer_cursor_set_callbacks(cursor, &callbacks);
	while (!tracer_cursor_done(cursor)) {
		assert_true(tracer_cursor_poll(cursor, &text, 0) >= 0);
		assert_true(monotonic_ns() < deadline_ns);
	}
	tracer_cursor_free(cursor);
	return text.data ? (char *)test_defer(free, text.data) + 1 : "";
}
