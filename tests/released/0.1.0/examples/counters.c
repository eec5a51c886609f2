// SPDX-License-Identifier: BSD-2-Clause
/*
 * Counts what it costs to touch 1,000 fresh pages, with the given counters or the default ones.
 *
 *	cc counters.c $(pkg-config --cflags --libs tracer) -o counters
 *	./counters cycles,instructions,page-faults
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <tracer/counters.h>

#define PAGES 1000

static void touch_pages(void)
{
	size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
	char *memory = malloc(PAGES * page_bytes);

	for (size_t page = 0; memory && page < PAGES; page++)
		((volatile char *)memory)[page * page_bytes] = 1;
	free(memory);
}

int main(int argc, char **argv)
{
	struct tracer_count counts[TRACER_MAX_COUNTERS];
	struct tracer_error error;
	struct tracer_counters *group =
		tracer_counters_open(argc > 1 ? argv[1] : NULL, NULL, &error);
	int nr_counts;

	if (!group) {
		fprintf(stderr, "%s\n%s\n", error.cause, error.remedy);
		return 1;
	}
	tracer_counters_enable(group);
	touch_pages();
	tracer_counters_disable(group);

	nr_counts = tracer_counters_read(group, counts, TRACER_MAX_COUNTERS);
	for (int i = 0; i < nr_counts; i++) {
		const char *name = tracer_counters_name(group, (size_t)i);

		if (counts[i].flags & TRACER_COUNT_NOT_COUNTED)
			printf("%s: not counted\n", name);
		else
			printf("%s: %" PRIu64 "%s\n", name, counts[i].value,
			       counts[i].flags & TRACER_COUNT_SCALED ? " (estimated)" : "");
	}
	tracer_counters_close(group);
	return nr_counts < 0;
}
