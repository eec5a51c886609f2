/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Where results go: standard output, or a file that is safe to write as root. A file is opened with
 * the rights of the user who ran sudo, belongs to that user, has mode 0600, and is never reached
 * through a link that somebody else could have planted.
 */
#ifndef CLI_OUTPUT_OUTPUT_H
#define CLI_OUTPUT_OUTPUT_H

#include "base/array.h"
#include "base/error.h"

/* Zeroed is closed. It must not move while it is open. */
struct output {
	struct tracer_sink sink; /* does output_write() */
	char *name;		 /* for messages; NULL while closed */
	int fd;
	int err;      /* of the first write that failed, as -errno */
	bool regular; /* a file that we opened by name, which the first write empties */
	bool created;
	bool written;
	int displaced_fd; /* the NAME.old that was replaced, until the first write; or -1 */
	char head[1024];  /* how an existing file begins, as a string */
};

/*
 * NULL and "-" are standard output; /dev/stdout, /dev/stderr and /dev/fd/N are those descriptors.
 * An existing file keeps its contents until the first write, so a run that fails early costs
 * nothing. It refuses to replace a recording, or @input, a file being read, which may be NULL.
 */
int output_open(struct output *output, const char *path, const char *input,
		struct tracer_error *error);
/* The same for a recording. It makes sure that output_keep_earlier() will be able to work. */
int output_open_recording(struct output *output, const char *path, struct tracer_error *error);
/* A file with no name in $TMPDIR or /var/tmp, which goes when its last descriptor does. */
int output_open_scratch(struct output *output, struct tracer_error *error);
/* Before the first write: moves a file that is not empty to NAME.old, and opens a new one. */
int output_keep_earlier(struct output *output, struct tracer_error *error);
/* Whether it is the same file or pipe. A terminal or /dev/null can be shared, and never is. */
bool output_is_path(const struct output *output, const char *path);
bool output_is_fd(const struct output *output, int fd);
/* Writes all of it, unbuffered. Returns 0 or -errno; after one failure it writes no more. */
int output_write(struct output *output, const void *data, size_t size);
/*
 * Closes it, removing a new file to which nothing was written. Returns 0, or -errno with @error
 * filled in if any write failed. On a path that has failed already, pass a NULL @error.
 */
int output_close(struct output *output, struct tracer_error *error);
/* Writes @text to standard output. */
int output_print(const struct buffer *text, struct tracer_error *error);
/* Makes a directory for files that output_open() will create, unless it exists. */
int output_mkdir(const char *path, struct tracer_error *error);

/* The width of the terminal at @fd, or 0 if it is none. @rows may be NULL. */
size_t terminal_size(int fd, size_t *rows);

#endif /* CLI_OUTPUT_OUTPUT_H */
