// SPDX-License-Identifier: BSD-2-Clause
/* Opening and writing output files safely. */
#include "cli/output/output.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/file.h"
#include "cli/output/invoker.h"

#define FILE_MODE 0600
#define DIRECTORY_MODE 0700
#define OPEN_FLAGS (O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC)

static int refuse(struct tracer_error *error, int code, const char *path, const char *reason)
{
	error_set(error, code, "will not write to %s: %s", path, reason);
	error_remedy(error, "choose another name");
	return -code;
}

static int cannot_write(struct tracer_error *error, int code, const char *path)
{
	code = error_system(error, code, "cannot write to %s", path);
	if (code == -ENOSPC || code == -EDQUOT)
		error_remedy(error, "free some space, or write somewhere else");
	else if (code == -EFBIG)
		error_remedy(error, "raise the limit on file size (ulimit -f)");
	else if (code == -ENOENT)
		error_remedy(error, "create the directory first");
	else if (code == -EISDIR)
		error_remedy(error, "give the name of a file");
	else if (code == -EPIPE)
		error_remedy(error, "the program that was reading it has gone");
	else
		error_remedy(error, "write somewhere else");
	return code;
}

/* Opens the directory @name in @dir. It may be a link only if that is root's or our own. */
static int open_directory(int dir, const char *name, const char *path, struct tracer_error *error)
{
	int fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;

	if (fd < 0)
		return cannot_write(error, errno, path);
	if (!fstat(fd, &st) && S_ISDIR(st.st_mode))
		return fd;
	if (fstat(fd, &st) || (S_ISLNK(st.st_mode) && st.st_uid && st.st_uid != geteuid())) {
		close(fd);
		return refuse(error, ELOOP, path, "it leads through another user's symbolic link");
	}
	close(fd);
	fd = openat(dir, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? cannot_write(error, errno, path) : fd;
}

/* Returns the directory that holds @path, and leaves the rest in @leaf, of NAME_MAX + 1 bytes. */
static int open_parent(const char *path, char *leaf, struct tracer_error *error)
{
	int dir = open_directory(AT_FDCWD, *path == '/' ? "/" : ".", path, error);
	const char *rest = path + strspn(path, "/");

	while (dir >= 0) {
		size_t size = strcspn(rest, "/");
		int parent = dir;

		snprintf(leaf, NAME_MAX + 1, "%.*s", (int)min_u64(size, NAME_MAX), rest);
		rest += size + strspn(rest + size, "/");
		if (size > NAME_MAX)
			dir = cannot_write(error, ENAMETOOLONG, path);
		else if (*rest)
			dir = open_directory(parent, leaf, path, error);
		else
			break;
		close(parent);
	}
	return dir;
}

static int check_existing(struct output *output, struct tracer_error *error)
{
	struct stat st;

	if (fstat(output->fd, &st))
		return cannot_write(error, errno, output->name);
	output->regular = S_ISREG(st.st_mode);
	if (S_ISCHR(st.st_mode))
		return 0;
	if (!output->regular && !S_ISFIFO(st.st_mode))
		return refuse(error, EINVAL, output->name, "it is not a file");
	if (st.st_uid != geteuid())
		return refuse(error, EPERM, output->name, "it belongs to another user");
	if (st.st_nlink > 1)
		return refuse(error, EMLINK, output->name, "it is a hard link to another file");
	return 0;
}

/* A file that may be written and not read has no head. */
static void read_head(struct output *output, int dir, const char *leaf)
{
	int fd = openat(dir, leaf, O_RDONLY | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return;
	if (pread(fd, output->head, sizeof(output->head) - 1, 0) < 0)
		output->head[0] = '\0';
	close(fd);
}

static int open_file(void *ctx, struct tracer_error *error)
{
	struct output *output = ctx;
	char leaf[NAME_MAX + 1];
	int dir, err = 0;

	if (output->name[strlen(output->name) - 1] == '/')
		return cannot_write(error, EISDIR, output->name);
	dir = open_parent(output->name, leaf, error);
	if (dir < 0)
		return dir;
	output->fd = openat(dir, leaf, OPEN_FLAGS | O_CREAT | O_EXCL, FILE_MODE);
	output->created = output->regular = output->fd >= 0;
	if (!output->created && errno == EEXIST)
		output->fd = openat(dir, leaf, OPEN_FLAGS);
	if (output->fd < 0 && errno == ELOOP)
		err = refuse(error, ELOOP, output->name, "it is a symbolic link");
	else if (output->fd < 0)
		err = cannot_write(error, errno, output->name);
	else if (!output->created)
		err = check_existing(output, error);
	if (!err && !output->created && output->regular)
		read_head(output, dir, leaf);
	close(dir);
	return err;
}

static int remove_file(void *ctx, struct tracer_error *error)
{
	const struct output *output = ctx;
	char leaf[NAME_MAX + 1];
	int dir = open_parent(output->name, leaf, error);

	if (dir < 0)
		return dir;
	unlinkat(dir, leaf, 0);
	close(dir);
	return 0;
}

static int cannot_keep(const struct output *output, const char *reason, struct tracer_error *error)
{
	error_set(error, EEXIST, "cannot keep the earlier %s as %s" FILE_OLD_SUFFIX ": %s",
		  output->name, output->name, reason);
	error_remedy(error, "move it away yourself, or choose another name");
	return -EEXIST;
}

/* Returns the file's directory, if the file @leaf in it may be renamed to @old. */
static int open_for_keeping(const struct output *output, char *leaf, char *old,
			    struct tracer_error *error)
{
	int dir = open_parent(output->name, leaf, error);
	const char *obstacle = NULL;
	struct stat st;

	if (dir < 0)
		return dir;
	stpcpy(stpcpy(old, leaf), FILE_OLD_SUFFIX);
	if (faccessat(dir, ".", W_OK, AT_EACCESS))
		obstacle = "its directory cannot be written to";
	else if (fstatat(dir, old, &st, AT_SYMLINK_NOFOLLOW))
		obstacle = errno == ENOENT ? NULL : strerror(errno);
	else if (!S_ISREG(st.st_mode))
		obstacle = "that is not a file";
	else if (st.st_uid != geteuid())
		obstacle = "that belongs to another user";
	if (!obstacle)
		return dir;
	close(dir);
	return cannot_keep(output, obstacle, error);
}

static int check_keeping(void *ctx, struct tracer_error *error)
{
	char leaf[NAME_MAX + 1], old[NAME_MAX + sizeof(FILE_OLD_SUFFIX)];
	int dir = open_for_keeping(ctx, leaf, old, error);

	return dir < 0 ? dir : close(dir);
}

static int keep_earlier(void *ctx, struct tracer_error *error)
{
	char leaf[NAME_MAX + 1], old[NAME_MAX + sizeof(FILE_OLD_SUFFIX)];
	struct output *output = ctx;
	int dir = open_for_keeping(output, leaf, old, error), err = 0;

	if (dir < 0)
		return dir;
	/* Freeing a large file is slow, and probes are live: that is left to the first writer. */
	output->displaced_fd = openat(dir, old, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (renameat(dir, leaf, dir, old) && errno != ENOENT) {
		err = cannot_keep(output, strerror(errno), error);
	} else {
		close(output->fd);
		output->fd = openat(dir, leaf, OPEN_FLAGS | O_CREAT | O_EXCL, FILE_MODE);
		output->created = output->fd >= 0;
		err = output->created ? 0 : cannot_write(error, errno, output->name);
	}
	close(dir);
	return err;
}

static bool holds_earlier(const struct output *output)
{
	struct stat st;

	return output->regular && !fstat(output->fd, &st) && st.st_size;
}

int output_keep_earlier(struct output *output, struct tracer_error *error)
{
	return holds_earlier(output) ? invoker_call(keep_earlier, output, error) : 0;
}

static void free_displaced(struct output *output)
{
	if (output->displaced_fd >= 0)
		close(output->displaced_fd);
	output->displaced_fd = -1;
}

static int make_directory(void *ctx, struct tracer_error *error)
{
	const char *path = ctx;
	char leaf[NAME_MAX + 1];
	int dir = open_parent(path, leaf, error), err = 0;
	struct stat st;

	if (dir < 0)
		return dir;
	if ((mkdirat(dir, leaf, DIRECTORY_MODE) && errno != EEXIST) ||
	    fstatat(dir, leaf, &st, AT_SYMLINK_NOFOLLOW))
		err = cannot_write(error, errno, path);
	else if (!S_ISDIR(st.st_mode))
		err = refuse(error, ENOTDIR, path,
			     S_ISLNK(st.st_mode) ? "it is a symbolic link"
						 : "it is not a directory");
	close(dir);
	return err;
}

int output_mkdir(const char *path, struct tracer_error *error)
{
	return invoker_call(make_directory, (void *)path, error);
}

/* The descriptor that @path stands for, or -1. */
static int named_descriptor(const char *path)
{
	char *end;
	long fd;

	if (!path || !strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
		return STDOUT_FILENO;
	if (!strcmp(path, "/dev/stderr"))
		return STDERR_FILENO;
	if (!strncmp(path, "/dev/fd/", strlen("/dev/fd/")))
		path += strlen("/dev/fd/");
	else if (!strncmp(path, "/proc/self/fd/", strlen("/proc/self/fd/")))
		path += strlen("/proc/self/fd/");
	else
		return -1;
	fd = strtol(path, &end, 10);
	return end != path && !*end && fd >= 0 && fd <= INT_MAX ? (int)fd : -1;
}

static bool is_file(const struct output *output, const struct stat *other)
{
	struct stat st;

	return !fstat(output->fd, &st) && !S_ISCHR(st.st_mode) && st.st_dev == other->st_dev &&
	       st.st_ino == other->st_ino;
}

bool output_is_path(const struct output *output, const char *path)
{
	struct stat other;

	return !stat(path, &other) && is_file(output, &other);
}

bool output_is_fd(const struct output *output, int fd)
{
	struct stat other;

	return !fstat(fd, &other) && is_file(output, &other);
}

static int sink_write(const void *data, size_t size, void *ctx)
{
	return output_write(ctx, data, size);
}

static void output_init(struct output *output)
{
	*output = (struct output){ .sink = { sizeof(output->sink), sink_write, output },
				   .fd = -1,
				   .displaced_fd = -1 };
}

static int open_any(struct output *output, const char *path, struct tracer_error *error)
{
	int given = named_descriptor(path), err = 0;

	output_init(output);
	output->name = strdup(given == STDOUT_FILENO ? "standard output" : path);
	if (!output->name)
		return error_no_memory(error);
	if (given < 0) {
		err = invoker_call(open_file, output, error);
	} else {
		/* Every descriptor that we opened ourselves is close-on-exec. */
		if (fcntl(given, F_GETFD) == 0)
			output->fd = fcntl(given, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		if (output->fd < 0)
			err = cannot_write(error, EBADF, output->name);
	}
	if (err)
		output_close(output, NULL);
	return err;
}

int output_open_recording(struct output *output, const char *path, struct tracer_error *error)
{
	int err = open_any(output, path, error);

	if (!err && holds_earlier(output))
		err = invoker_call(check_keeping, output, error);
	if (err)
		output_close(output, NULL);
	return err;
}

int output_open_scratch(struct output *output, struct tracer_error *error)
{
	const char *folder = secure_getenv("TMPDIR");
	int err;

	/* /tmp is often memory. */
	folder = folder && *folder ? folder : "/var/tmp";
	output_init(output);
	if (asprintf(&output->name, "%s/tracer.XXXXXX", folder) < 0) {
		output->name = NULL;
		return error_no_memory(error);
	}
	output->fd = mkostemp(output->name, O_CLOEXEC);
	if (output->fd >= 0 && !unlink(output->name))
		return 0;
	err = error_system(error, errno, "cannot make a temporary file in %s", folder);
	error_remedy(error, "set TMPDIR to another directory, or name a file with -o");
	output_close(output, NULL);
	return err;
}

int output_open(struct output *output, const char *path, const char *input,
		struct tracer_error *error)
{
	int err = open_any(output, path, error);

	if (err)
		return err;
	if (input && output_is_path(output, input))
		err = refuse(error, EINVAL, output->name, "it holds the recording");
	else if (!strncmp(output->head, FILE_MAGIC, strlen(FILE_MAGIC)))
		err = refuse(error, EEXIST, output->name, "it holds a recording");
	if (err)
		output_close(output, NULL);
	return err;
}

int output_write(struct output *output, const void *data, size_t size)
{
	const char *bytes = data;

	if (!output->written && output->regular) {
		free_displaced(output);
		/* This fails on file systems that keep no modes. */
		fchmod(output->fd, FILE_MODE);
		if (ftruncate(output->fd, 0))
			output->err = -errno;
	}
	output->written = true;
	while (size && !output->err) {
		ssize_t done = write(output->fd, bytes, size);

		if (done > 0) {
			bytes += done;
			size -= (size_t)done;
		} else if (done < 0 && errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = output->fd, .events = POLLOUT }, 1, -1);
		} else if (done == 0 || errno != EINTR) {
			output->err = done ? -errno : -ENOSPC;
		}
	}
	return output->err;
}

int output_close(struct output *output, struct tracer_error *error)
{
	int err = output->err;

	if (!output->name)
		return 0;
	free_displaced(output);
	if (output->fd >= 0 && close(output->fd) && errno != EINTR && !err)
		err = -errno;
	if (output->created && !output->written)
		invoker_call(remove_file, output, NULL);
	if (err)
		cannot_write(error, err, output->name);
	free(output->name);
	*output = (struct output){ 0 };
	return err;
}

int output_print(const struct buffer *text, struct tracer_error *error)
{
	struct output output;
	int err = output_open(&output, NULL, NULL, error);

	if (err)
		return err;
	output_write(&output, text->data, text->size);
	return output_close(&output, error);
}

size_t terminal_size(int fd, size_t *rows)
{
	struct winsize size;

	if (ioctl(fd, TIOCGWINSZ, &size))
		return 0;
	/* A serial line does not know its size. */
	if (rows)
		*rows = size.ws_row ? size.ws_row : 24;
	return size.ws_col ? size.ws_col : 80;
}
