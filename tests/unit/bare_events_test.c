// SPDX-License-Identifier: BSD-2-Clause
/* Passing over events that have no payload, against reading them one by one. */
#include <stdlib.h>

#include "format/records.h"
#include "lib/test.h"

#define NR_EVENTS 200
#define MAX_PAYLOAD_BYTES 20

/* Its varint has any length up to that of @bits. */
static uint64_t any_number(unsigned int *seed, unsigned int bits)
{
	uint64_t number = (uint64_t)rand_r(seed) << 33 | (uint64_t)rand_r(seed);

	return number >> (63 - rand_r(seed) % bits);
}

static void no_event_with_a_payload_is_passed_over(void **state)
{
	uint8_t data[NR_EVENTS * (EVENT_HEADER_MAX_BYTES + MAX_PAYLOAD_BYTES)];
	const uint8_t payload[MAX_PAYLOAD_BYTES] = { 1, 0x80, 2, 3, 0xff };

	for (unsigned int round = 0; round < 2000; round++) {
		unsigned int seed = round, delta_bits = 1 + round % 64;
		size_t nr_payloads = 0, nr_found = 0;
		struct packed_event event;
		uint8_t *out = data;
		struct bytes in;

		for (size_t i = 0; i < NR_EVENTS; i++) {
			size_t size = rand_r(&seed) % 16 ? 0 : 1 + rand_r(&seed) % sizeof(payload);
			uint32_t number = size ? nr_payloads++ : any_number(&seed, 20);

			out = event_put(out, number, any_number(&seed, delta_bits), payload, size);
		}
		for (in = bytes_of(data, out - data); bytes_left(&in);) {
			events_skip_bare(&in);
			event_get(&in, &event);
			assert_false(in.bad);
			if (bytes_left(&event.payload))
				assert_int_equal(event.number, nr_found++);
		}
		assert_int_equal(nr_found, nr_payloads);
	}
}

static void it_stops_at_the_first_payload(void **state)
{
	uint8_t data[1024], *out = data, *wanted;
	struct bytes in;

	for (uint64_t i = 0; i < 100; i++)
		out = event_put(out, 20 + i, i * i, NULL, 0);
	wanted = out;
	out = event_put(out, 20, 0, "a long payload", 14);
	in = bytes_of(data, out - data);
	events_skip_bare(&in);
	assert_ptr_equal(in.pos, wanted);
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(no_event_with_a_payload_is_passed_over),
					    TEST(it_stops_at_the_first_payload) };

	return RUN_TESTS(tests);
}
