// SPDX-License-Identifier: BSD-2-Clause
/* A perf map, which is read once when half of it is there and again when it is whole. */
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "symbols/perf_map.h"
#include "symbols/v8_name.h"

static void look_up(struct perf_map *map)
{
	static struct call_stack stack;

	for (uint64_t address = 0; address < 0x4000; address += 0x100) {
		const struct perf_map_entry *entry = perf_map_find(map, address, monotonic_ns());
		struct tracer_frame frame = { 0 };

		if (!entry)
			continue;
		CHECK(entry->start <= address && address < entry->end);
		CHECK(*entry->name && !strchr(entry->name, '\n'));
		call_stack_clear(&stack);
		CHECK(!v8_name_read(entry->name, &stack, &frame) || frame.name);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_map map = { .fd = memory_file(data, size / 2).fd };

	look_up(&map);
	CHECK(pwrite(map.fd, data, size, 0) == (ssize_t)size);
	look_up(&map);
	perf_map_release(&map);
	return 0;
}
