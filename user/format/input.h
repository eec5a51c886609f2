/* SPDX-License-Identifier: BSD-2-Clause */
/* Opening a recording, and refusing what is not one. */
#ifndef FORMAT_INPUT_H
#define FORMAT_INPUT_H

#include "base/error.h"

/* Returns a descriptor that can seek, and the file's size, or -errno. */
int input_open(const char *path, uint64_t *file_bytes, struct tracer_error *error);

/* pread(2), until @size bytes or the end of the file. Returns how many, or -errno. */
long input_read(int fd, void *data, size_t size, uint64_t offset);

#endif /* FORMAT_INPUT_H */
