/* SPDX-License-Identifier: BSD-2-Clause */
/* A perf map: a file to which a JIT appends "START SIZE NAME" for each piece of code that it makes.
 */
#ifndef SYMBOLS_PERF_MAP_H
#define SYMBOLS_PERF_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct perf_map_entry {
	uint64_t start;
	uint64_t end;
	uint64_t written_ns; /* its line was there by then */
	int32_t note;	     /* for whoever finds it; 0 at first */
	char name[];
};

/* Zero it, then set @fd, which it owns. */
struct perf_map {
	int fd;
	void *entries; /* a tsearch() tree; none overlap */
	size_t bytes;
	size_t others_bytes; /* the caller's to set: what other caches have of the same limit */
	bool full;	     /* some entries were left out */
	uint64_t offset;
	bool in_long_line;
	uint64_t last_bytes;  /* those before @offset, which tell if the file was written anew */
	uint64_t read_ns;     /* all that was written before this has been read */
	uint64_t replaced_ns; /* no code has taken the place of other code since */
};

/* The code that was at @address at @ns, valid until the next call; NULL if that is in doubt. */
struct perf_map_entry *perf_map_find(struct perf_map *map, uint64_t address, uint64_t ns);
void perf_map_release(struct perf_map *map);

#endif /* SYMBOLS_PERF_MAP_H */
