/* SPDX-License-Identifier: BSD-2-Clause */
/* What the fuzz targets share. Each NAME_fuzz.c defines LLVMFuzzerTestOneInput(). */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"

/* A broken promise is a finding, as a crash is. */
#define CHECK(condition)                                                                        \
	do {                                                                                    \
		if (!(condition)) {                                                             \
			fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                                \
		}                                                                               \
	} while (0)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

struct memory_file {
	int fd;
	char path[32];
};

/* The caller closes @fd. */
struct memory_file memory_file(const void *data, size_t size);
/* Changes a few bytes and moves none, for formats that are full of offsets. */
void mutate_in_place(uint8_t *data, size_t size, unsigned int *seed);
/* A tracer_sink's write, whose context is a struct buffer. */
int append_to_buffer(const void *data, size_t size, void *buffer);

/* readers.c: these read a file as the commands do. Refusing it is fine, if that has a cause. */
void read_as_report(const char *path);
void read_as_export(const char *path, enum tracer_export_format format);
/* Also explain, the HTML page, diff, filters and the flight recorder. */
void read_in_every_way(const char *path);

#endif /* FUZZ_FUZZ_H */
