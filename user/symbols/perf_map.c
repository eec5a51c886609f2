// SPDX-License-Identifier: BSD-2-Clause
/*
 * Following a perf map as it grows. It has no times, and says that code is gone only by putting
 * other code in its place. So a line is dated by when it was read, and if it may have replaced the
 * code that a sample was in, it does not name that sample.
 */
#include "symbols/perf_map.h"

#include <ctype.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "base/util.h"
#include "symbols/binary.h"

#define LITTLE_BYTES (256 * KIB)
#define MAX_NAME_BYTES 512
#define ENTRY_OVERHEAD_BYTES 80
#define CHUNK_BYTES (16 * KIB)
/* Of a longer file, the next lookups read the rest. */
#define MAX_BYTES_AT_ONCE (64 * MIB)
/* A file's times are as coarse as the kernel's tick. */
#define FILE_TIME_ERROR_NS (20 * NS_PER_MS)

static int compare_ranges(const void *left, const void *right)
{
	const struct perf_map_entry *a = left, *b = right;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct perf_map_entry *overlapping(const struct perf_map *map, uint64_t start, uint64_t end)
{
	struct perf_map_entry key = { .start = start, .end = end };
	struct perf_map_entry **node = tfind(&key, &map->entries, compare_ranges);

	return node ? *node : NULL;
}

static bool has_room(const struct perf_map *map)
{
	return map->bytes < LITTLE_BYTES || map->others_bytes + map->bytes < MAX_RUNTIME_BYTES;
}

static void add(struct perf_map *map, uint64_t start, uint64_t end, const char *name, uint64_t ns)
{
	size_t length = strnlen(name, MAX_NAME_BYTES - 1);
	struct perf_map_entry *entry;

	while ((entry = overlapping(map, start, end))) {
		tdelete(entry, &map->entries, compare_ranges);
		map->bytes -= strlen(entry->name) + ENTRY_OVERHEAD_BYTES;
		map->replaced_ns = max_u64(map->replaced_ns, ns);
		free(entry);
	}
	entry = has_room(map) ? calloc(1, sizeof(*entry) + length + 1) : NULL;
	if (entry) {
		*entry = (struct perf_map_entry){ .start = start, .end = end, .written_ns = ns };
		memcpy(entry->name, name, length);
	}
	if (entry && tsearch(entry, &map->entries, compare_ranges)) {
		map->bytes += length + ENTRY_OVERHEAD_BYTES;
		return;
	}
	map->full = true;
	free(entry);
}

/* 0 if there is no number, with a blank after it. */
static uint64_t take_hex(char **text)
{
	uint64_t value = isxdigit((unsigned char)**text) ? strtoull(*text, text, 16) : 0;
	size_t blanks = strspn(*text, " \t");

	*text += blanks;
	return blanks ? value : 0;
}

static void read_line(struct perf_map *map, char *line, uint64_t ns)
{
	uint64_t start = take_hex(&line), size = take_hex(&line);

	line[strcspn(line, "\r")] = '\0';
	if (start && start + size > start && *line)
		add(map, start, start + size, line, ns);
}

/* Returns how much it used. The rest is a line that has no end yet. */
static size_t read_lines(struct perf_map *map, char *text, size_t size, uint64_t ns)
{
	char *line = text, *end;

	for (; (end = memchr(line, '\n', size - (size_t)(line - text))); line = end + 1) {
		*end = '\0';
		if (!map->in_long_line)
			read_line(map, line, ns);
		map->in_long_line = false;
	}
	if (line > text || size < CHUNK_BYTES)
		return (size_t)(line - text);
	text[size - 1] = '\0';
	if (!map->in_long_line)
		read_line(map, text, ns);
	map->in_long_line = true;
	return size;
}

static uint64_t hash_last_bytes(const struct perf_map *map)
{
	char last[256];
	size_t size = min_u64(map->offset, sizeof(last));

	if (!size || pread(map->fd, last, size, (off_t)(map->offset - size)) != (ssize_t)size)
		return 0;
	return hash_bytes(last, size);
}

static uint64_t last_written_ns(const struct stat *status)
{
	uint64_t modified_ns =
		(uint64_t)status->st_ctim.tv_sec * NS_PER_S + (uint64_t)status->st_ctim.tv_nsec;
	uint64_t age_ns = sub_or_zero(clock_ns(CLOCK_REALTIME), modified_ns + FILE_TIME_ERROR_NS);

	return sub_or_zero(monotonic_ns(), age_ns);
}

static void catch_up(struct perf_map *map)
{
	uint64_t now_ns = monotonic_ns(), written_ns, end;
	char chunk[CHUNK_BYTES];
	struct stat status;
	size_t used = 1;

	if (fstat(map->fd, &status))
		return;
	written_ns = last_written_ns(&status);
	if (written_ns < map->read_ns && (uint64_t)status.st_size == map->offset) {
		map->read_ns = now_ns;
		return;
	}
	if (hash_last_bytes(map) != map->last_bytes) {
		tdestroy(map->entries, free);
		*map = (struct perf_map){ .fd = map->fd,
					  .others_bytes = map->others_bytes,
					  .replaced_ns = written_ns };
	}
	end = min_u64((uint64_t)status.st_size, map->offset + MAX_BYTES_AT_ONCE);
	while (used && map->offset < end) {
		ssize_t size = pread(map->fd, chunk, min_u64(sizeof(chunk), end - map->offset),
				     (off_t)map->offset);

		used = size > 0 ? read_lines(map, chunk, (size_t)size, written_ns) : 0;
		map->offset += used;
	}
	map->last_bytes = hash_last_bytes(map);
	if (end == (uint64_t)status.st_size)
		map->read_ns = now_ns;
}

struct perf_map_entry *perf_map_find(struct perf_map *map, uint64_t address, uint64_t ns)
{
	struct perf_map_entry *entry;

	if (map->read_ns < ns)
		catch_up(map);
	if (map->read_ns < ns || address == UINT64_MAX)
		return NULL;
	entry = overlapping(map, address, address + 1);
	return entry && (ns >= entry->written_ns || ns >= map->replaced_ns) ? entry : NULL;
}

void perf_map_release(struct perf_map *map)
{
	tdestroy(map->entries, free);
	if (map->fd >= 0)
		close(map->fd);
	*map = (struct perf_map){ .fd = -1 };
}
