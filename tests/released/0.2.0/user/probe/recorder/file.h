/* SPDX-License-Identifier: BSD-2-Clause */
/* The process's own recording on disk. Functions that can fail return 0 or -errno. */
#ifndef PROBE_RECORDER_FILE_H
#define PROBE_RECORDER_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Mapped once and kept, so that what tracer_output_path() returned can always be read. */
struct record_file {
	int fd; /* -1 in a child of fork() until it has something to write */
	int err;
	dev_t device;
	ino_t inode;
	bool inherited; /* another process, or an earlier program of this one, has the plain name */
	size_t directory_bytes; /* of the working directory, put before a relative name */
	char pattern[PATH_MAX];
	char path[PATH_MAX];
};

int file_choose(struct record_file *file, const char *pattern, bool inherited);
/* Creates the file that was chosen and writes its header, unless that was done. */
int file_create(struct record_file *file);
int file_write(struct record_file *file, const void *data, size_t size);
int file_close(struct record_file *file);
/* Whether processes that inherit the name can have files of their own beside it. */
bool file_can_have_siblings(const struct record_file *file);
/* Tells standard error that recording to @path is off. */
void warn_recording_off(const char *path, int err);

/* Writes @value and a NUL, in at most DECIMAL_MAX_BYTES. Returns where the NUL is. */
#define DECIMAL_MAX_BYTES 11
char *decimal_put(char *out, uint32_t value);

/* Reads a short file of one line, without its newline. It gives an empty string on failure. */
void read_line(const char *path, char *line, size_t size);

#endif /* PROBE_RECORDER_FILE_H */
