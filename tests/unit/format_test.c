// SPDX-License-Identifier: BSD-2-Clause
/* Recordings: what is written reads back, and damage costs no more than the chunks that it hits. */
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <zstd.h>

#include "lib/recorded.h"
#include "lib/script.h"

#define MAX_CHUNKS 256
#define MAX_THREADS 12

/* A trace of marks, the nth of which is at time n and holds n, so that any part can be checked. */
struct sample {
	uint8_t *bytes;
	size_t size;
	uint64_t nr_events;
	size_t nr_chunks;
	size_t offsets[MAX_CHUNKS + 1];
	struct chunk_header chunks[MAX_CHUNKS];
};

static uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
	return (value ^ value >> 27) * 0x94d049bb133111ebULL >> 20;
}

static pid_t thread_of(uint64_t n, unsigned int seed)
{
	return 1 + mix(n / 5 + seed) % (1 + seed % MAX_THREADS);
}

static unsigned int site_of(uint64_t n, unsigned int seed)
{
	return mix(n ^ seed) % (seed % 2 ? 3 : 300);
}

static void find_chunks(struct sample *sample)
{
	size_t offset = sizeof(struct file_header);

	for (; offset < sample->size; sample->nr_chunks++) {
		struct chunk_header *chunk = &sample->chunks[sample->nr_chunks];

		assert_true(sample->nr_chunks < MAX_CHUNKS);
		sample->offsets[sample->nr_chunks] = offset;
		memcpy(chunk, sample->bytes + offset, sizeof(*chunk));
		offset += sizeof(*chunk) + chunk->stored_bytes;
	}
	sample->offsets[sample->nr_chunks] = offset;
	assert_int_equal(offset, sample->size);
	assert_int_equal(sample->chunks[sample->nr_chunks - 1].kind, CHUNK_END);
}

/* Threads hand their batches over at random, so chunks overlap in time. */
static struct sample *make_sample(uint64_t nr_events, unsigned int seed, uint64_t max_bytes)
{
	struct sample *sample = test_defer(free, calloc(1, sizeof(*sample)));
	TRACER_OPTS(tracer_record_opts, opts, .max_bytes = max_bytes);
	struct script *script = script_new(NULL);

	for (uint64_t n = 1; n <= nr_events; n++) {
		uint8_t payload[256] = { VALUE_U64 }, *out = varint_put(payload + 1, n), noise[200];
		char name[16];

		for (size_t i = 0; i < mix(n) % sizeof(noise); i++)
			noise[i] = (uint8_t)mix(n + i / 4);
		*out++ = VALUE_STR;
		out = blob_put(out, noise, mix(n) % sizeof(noise));
		snprintf(name, sizeof(name), "site%u", site_of(n, seed));
		script_event(script, thread_of(n, seed), n,
			     script_site(script, SITE_EVENT, name, "un,snoise"), payload,
			     (size_t)(out - payload));
		if (!(mix(n + seed) % 100))
			batch_flush(script_thread(script, thread_of(n, seed)), script_sink(script));
	}
	record_to_file(script_cursor(script, NULL), &opts, temp_path("sample"));
	script_free(script);
	sample->bytes = (uint8_t *)read_file(temp_path("sample"), &sample->size);
	sample->nr_events = nr_events;
	find_chunks(sample);
	return sample;
}

/* Reads these bytes as a file. Each event must be one of the sample's, and come once. */
static struct recorded *read_back(const void *bytes, size_t size, unsigned int seed)
{
	struct recorded *recorded;
	uint64_t last = 0;

	write_file(temp_path("copy"), bytes, size);
	recorded = recorded_read(temp_path("copy"));
	for (const struct seen *seen = NULL;
	     (seen = trace_next(&recorded->trace, seen, "event"));) {
		uint64_t n = seen->fields[0].u64;

		assert_true(n > last);
		assert_int_equal(seen->ts_ns, n);
		assert_int_equal(seen->tid, thread_of(n, seed));
		assert_int_equal(strtoul(seen->text + strlen("event site"), NULL, 10),
				 site_of(n, seed));
		assert_int_equal(seen->fields[1].size, mix(n) % 200);
		for (size_t i = 0; i < seen->fields[1].size; i += 7)
			assert_int_equal((uint8_t)seen->fields[1].data[i], (uint8_t)mix(n + i / 4));
		last = n;
	}
	return recorded;
}

static void what_is_written_reads_back_sorted(void **state)
{
	for (unsigned int seed = 0; seed < MAX_THREADS; seed++) {
		struct sample *sample = make_sample(seed * seed * 40, seed, 0);
		struct recorded *recorded = read_back(sample->bytes, sample->size, seed);

		assert_string_equal(recorded->notices, "");
		assert_int_equal(recorded->trace.nr_events, sample->nr_events);
		assert_int_equal(recorded->info.events, sample->nr_events);
	}
}

static void a_cut_anywhere_yields_every_whole_chunk(void **state)
{
	struct sample *sample = make_sample(3000, 5, 0);

	assert_true(sample->nr_chunks > 4);
	for (size_t i = 0; i < sample->nr_chunks; i++) {
		size_t start = sample->offsets[i], size = sample->offsets[i + 1] - start;
		const size_t cuts[] = { 0, 1, 63, mix(i) % size, size - 1 };

		for (size_t j = 0; j < ARRAY_SIZE(cuts); j++) {
			struct recorded *recorded = read_back(sample->bytes, start + cuts[j], 5);

			assert_int_equal(recorded->info.events, sample->chunks[i].events_before);
			assert_contains(recorded->notices, "cut short");
			assert_contains(recorded->notices, format("after byte %zu,", start));
			assert_int_equal(trace_one(&recorded->trace, "lost")->loss.events,
					 TRACER_UNKNOWN);
		}
	}
}

static void assert_lacks_chunks(const struct sample *sample, const struct recorded *recorded,
				size_t first, size_t count)
{
	uint64_t lost =
		sample->chunks[first + count].events_before - sample->chunks[first].events_before;

	assert_int_equal(recorded->info.events, sample->nr_events - lost);
	assert_int_equal(recorded->trace.lost_events, lost);
	assert_contains(recorded->notices, format("damaged at byte %zu", sample->offsets[first]));
	assert_lacks(recorded->notices, "cut short");
}

static void a_flipped_bit_costs_its_chunk_and_no_more(void **state)
{
	/* With few sites every chunk has them all; with many, only those that it uses. */
	for (unsigned int seed = 3; seed <= 4; seed++) {
		struct sample *sample = make_sample(3000, seed, 0);

		assert_true(sample->nr_chunks > 3);
		for (size_t i = 0; i + 1 < sample->nr_chunks; i++) {
			size_t start = sample->offsets[i], size = sample->offsets[i + 1] - start;
			const size_t places[] = { 0, mix(i) % 64, 64 + mix(i) % (size - 64),
						  size - 1 };

			for (size_t j = 0; j < ARRAY_SIZE(places); j++) {
				struct recorded *recorded;

				sample->bytes[start + places[j]] ^= 1 << j;
				recorded = read_back(sample->bytes, sample->size, seed);
				sample->bytes[start + places[j]] ^= 1 << j;
				assert_lacks_chunks(sample, recorded, i, 1);
				assert_contains(recorded->notices,
						format("%u events", sample->chunks[i].nr_events));
			}
		}
	}
}

static void bytes_that_are_wiped_removed_or_added_cost_only_their_chunks(void **state)
{
	struct sample *sample = make_sample(3000, 7, 0);
	uint8_t *copy = test_defer(free, calloc(2, sample->size));
	size_t from = sample->offsets[1] + 100, to = sample->offsets[2] + 100;
	struct recorded *recorded;

	memcpy(copy, sample->bytes, sample->size);
	memset(copy + from, 0, to - from);
	assert_lacks_chunks(sample, read_back(copy, sample->size, 7), 1, 2);

	memcpy(copy + from, sample->bytes + from + 999, sample->size - from - 999);
	assert_lacks_chunks(sample, read_back(copy, sample->size - 999, 7), 1, 1);

	/* The first chunk again, between the second and the third. */
	from = sample->offsets[2];
	memcpy(mempcpy(mempcpy(copy, sample->bytes, from), sample->bytes, sample->offsets[1]),
	       sample->bytes + from, sample->size - from);
	recorded = read_back(copy, sample->size + sample->offsets[1], 7);
	assert_int_equal(recorded->trace.nr_events, sample->nr_events);
	assert_contains(recorded->notices,
			format("%zu bytes that are no part", sample->offsets[1]));

	memcpy(mempcpy(copy, sample->bytes, sample->size), sample->bytes, sample->size);
	recorded = read_back(copy, 2 * sample->size, 7);
	assert_int_equal(recorded->trace.nr_events, sample->nr_events);
	assert_contains(recorded->notices, format("%zu bytes that are no part", sample->size));
}

static void no_span_is_paired_across_a_damaged_chunk(void **state)
{
	struct sample *sample = test_defer(free, calloc(1, sizeof(*sample)));
	struct script *script = script_new(NULL);
	struct trace *trace;

	script_begin(script, 1, 1, "outer");
	for (uint64_t ts_ns = 10; ts_ns < 500000; ts_ns += 10) {
		script_begin(script, 1, ts_ns, "inner");
		script_end(script, 1, ts_ns + 3, "inner");
	}
	script_end(script, 1, 500000, "outer");
	script_save(script, temp_path("spans"));
	script_free(script);
	sample->bytes = (uint8_t *)read_file(temp_path("spans"), &sample->size);
	find_chunks(sample);
	sample->bytes[sample->offsets[2] - 1] ^= 1;
	write_file(temp_path("spans"), sample->bytes, sample->size);

	trace = &recorded_read(temp_path("spans"))->trace;
	assert_int_equal(trace_count(trace, "end outer"), 2);
	assert_int_equal(trace_count_exactly(trace, "end outer"), 0);
	for (const struct seen *end = NULL; (end = trace_next(trace, end, "end inner"));)
		assert_true(end->span.status != TRACER_SPAN_COMPLETE || end->span.dur_ns == 3);
}

static void assert_refused(const char *path, int code, const char *cause)
{
	struct tracer_error error;

	assert_null(tracer_cursor_open(path, NULL, &error));
	assert_int_equal(errno, code);
	assert_int_equal(error.code, code);
	assert_contains(error.cause, path);
	assert_contains(error.cause, cause);
}

static void what_is_no_recording_of_this_format_is_refused(void **state)
{
	struct sample *sample = make_sample(10, 1, 0);
	const char *path = temp_path("other");

	assert_refused(path, ENOENT, "No such file");
	assert_refused("tests", EISDIR, "directory");
	assert_refused("Makefile", EBADMSG, "not a tracer recording");
	write_file(path, "", 0);
	assert_refused(path, ENODATA, "empty");
	write_file(path, sample->bytes, 10);
	assert_refused(path, ENODATA, "cut short");
	sample->bytes[offsetof(struct file_header, version)] = 2;
	write_file(path, sample->bytes, sample->size);
	assert_refused(path, EPROTONOSUPPORT, "version 2, newer");
}

static void add_chunk(struct buffer *file, struct file_position *position, enum chunk_kind kind,
		      const void *body, uint32_t size)
{
	struct chunk_header chunk = { .kind = kind, .stored_bytes = size, .unpacked_bytes = size };

	chunk_seal(&chunk, body, position);
	buffer_append(file, &chunk, sizeof(chunk));
	buffer_append(file, body, size);
}

static void chunks_and_records_of_later_releases_are_skipped(void **state)
{
	struct sample *sample = make_sample(10, 1, 0);
	struct file_position position = { sample->nr_chunks - 1, 10 };
	struct buffer file = { 0 };
	struct recorded *recorded;

	buffer_append(&file, sample->bytes, sample->offsets[sample->nr_chunks - 1]);
	add_chunk(&file, &position, 99, "new kind", 8);
	add_chunk(&file, &position, CHUNK_RECORDS, "\x63\x03new", 5);
	add_chunk(&file, &position, CHUNK_END, "", 0);
	recorded = read_back(test_defer(free, file.data), file.size, 1);
	assert_string_equal(recorded->notices, "");
	assert_int_equal(recorded->trace.nr_events, 10);
}

static void a_recording_reads_from_a_pipe(void **state)
{
	struct process *cat;

	make_sample(3000, 2, 0);
	assert_int_equal(mkfifo(temp_path("pipe"), 0600), 0);
	cat = process_start(ARGV("cp", temp_path("sample"), temp_path("pipe")));
	assert_int_equal(recorded_whole(temp_path("pipe"))->nr_events, 3000);
	assert_exits(cat, 0);
}

static void a_copy_that_is_given_up_half_way_reads_as_cut_short(void **state)
{
	struct buffer file = { 0 };
	TRACER_OPTS(tracer_sink, sink, .write = write_to_buffer, .ctx = &file);
	struct tracer_cursor *cursor;

	make_sample(3000, 1, 0);
	cursor = tracer_cursor_open(temp_path("sample"), NULL, NULL);
	assert_int_equal(tracer_cursor_record(cursor, &sink, NULL), 0);
	assert_int_equal(tracer_cursor_poll(cursor, NULL, 10), 10);
	assert_true(tracer_cursor_progress(cursor) > 0 && tracer_cursor_progress(cursor) < 1);
	tracer_cursor_free(cursor);
	assert_contains(read_back(test_defer(free, file.data), file.size, 1)->notices, "cut short");
}

static void a_cap_holds_and_the_file_says_what_it_lacks(void **state)
{
	for (uint64_t cap = TRACER_MIN_RECORDING_BYTES; cap <= 64 * KIB; cap *= 4) {
		struct sample *sample = make_sample(5000, 3, cap);
		struct recorded *recorded = read_back(sample->bytes, sample->size, 3);
		const struct seen *gap = trace_one(&recorded->trace, "lost");

		assert_in_range(sample->size, cap < 16 * KIB ? 0 : cap / 2, cap);
		assert_string_equal(recorded->notices, "");
		assert_int_equal(gap->loss.cause, TRACER_LOSS_NOT_KEPT);
		assert_int_equal(recorded->info.events + gap->loss.events, 5000);
	}
}

/* A zstd frame ends with the same function of its contents. */
static void the_checksum_is_zstds(void **state)
{
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	uint8_t data[200], frame[400];

	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
	for (size_t size = 0; size < sizeof(data); data[size] = (uint8_t)mix(size), size++) {
		size_t end = ZSTD_compress2(zstd, frame, sizeof(frame), data, size);
		uint32_t checksum = file_checksum(data, size);

		assert_memory_equal(frame + end - 4, &checksum, 4);
	}
	ZSTD_freeCCtx(zstd);
}

static void plain_spans_a_microsecond_apart_take_under_three_bytes_an_event(void **state)
{
	const uint64_t nr_events = 200000;
	struct script *script = script_new(NULL);
	uint64_t ts_ns = NS_PER_S;
	size_t size;

	for (uint64_t n = 0; n < nr_events; n++) {
		ts_ns += (uint64_t)(-1000 * log((double)(mix(n) % 1000000 + 1) / 1000001));
		(n % 2 ? script_end : script_begin)(script, 1, ts_ns, "span");
	}
	script_save(script, temp_path("spans"));
	script_free(script);
	read_file(temp_path("spans"), &size);
	assert_in_range(ts_ns - NS_PER_S, nr_events * 980, nr_events * 1020);
	assert_in_range(size, nr_events, 3 * nr_events);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(what_is_written_reads_back_sorted),
		TEST(a_cut_anywhere_yields_every_whole_chunk),
		TEST(a_flipped_bit_costs_its_chunk_and_no_more),
		TEST(bytes_that_are_wiped_removed_or_added_cost_only_their_chunks),
		TEST(no_span_is_paired_across_a_damaged_chunk),
		TEST(what_is_no_recording_of_this_format_is_refused),
		TEST(chunks_and_records_of_later_releases_are_skipped),
		TEST(a_recording_reads_from_a_pipe),
		TEST(a_copy_that_is_given_up_half_way_reads_as_cut_short),
		TEST(a_cap_holds_and_the_file_says_what_it_lacks),
		TEST(the_checksum_is_zstds),
		TEST(plain_spans_a_microsecond_apart_take_under_three_bytes_an_event),
	};

	return RUN_TESTS(tests);
}
