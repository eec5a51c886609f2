// SPDX-License-Identifier: BSD-2-Clause
/* The process's own recording on disk: its name, and writing to it without harm to the program. */
#include "probe/recorder/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/file.h"

/* Signals are blocked while a pipe is waited for, so that has to end. */
#define PIPE_TIMEOUT_MS 2000
#define PIPE_RETRY_MS 10
#define MAX_COPIES 10000
#define MOVED_AWAY 1
#define OPEN_FLAGS (O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

char *decimal_put(char *out, uint32_t value)
{
	size_t size = 1;

	for (uint32_t rest = value; rest >= 10; rest /= 10)
		size++;
	out[size] = '\0';
	for (size_t i = size; i--; value /= 10)
		out[i] = (char)('0' + value % 10);
	return out + size;
}

void read_line(const char *path, char *line, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? 0 : read(fd, line, size - 1);

	if (got > 0 && line[got - 1] == '\n')
		got--;
	line[got > 0 ? got : 0] = '\0';
	if (fd >= 0)
		close(fd);
}

static int write_all(int fd, const char *data, size_t size)
{
	while (size) {
		struct pollfd pipe = { .fd = fd, .events = POLLOUT };
		ssize_t done = write(fd, data, size);

		if (done > 0) {
			data += done;
			size -= (size_t)done;
		} else if (!done || (errno != EAGAIN && errno != EINTR)) {
			return done ? -errno : -EIO;
		} else if (!poll(&pipe, 1, PIPE_TIMEOUT_MS)) {
			return -ETIMEDOUT;
		}
	}
	return 0;
}

/* Signals are blocked. One that the write raises is taken away before the program can get it. */
static int write_quietly(int fd, const void *data, size_t size)
{
	const struct timespec no_wait = { 0 };
	sigset_t pending, raised;
	int err, signo;

	sigpending(&pending);
	err = write_all(fd, data, size);
	signo = err == -EPIPE ? SIGPIPE : SIGXFSZ;
	if ((err == -EPIPE || err == -EFBIG) && !sigismember(&pending, signo)) {
		sigemptyset(&raised);
		sigaddset(&raised, signo);
		sigtimedwait(&raised, NULL, &no_wait);
	}
	return err;
}

/*
 * The errors of opening and writing a file. strerror() may load a translation, which a signal
 * handler must not, and only glibc 2.32 and later have a safe one.
 */
static const char *describe(int err)
{
	static const struct {
		int code;
		char text[28];
	} reasons[] = {
		{ EACCES, "Permission denied" },
		{ EBADF, "Bad file descriptor" },
		{ EBUSY, "Device or resource busy" },
		{ ECONNRESET, "Connection reset by peer" },
		{ EDQUOT, "Disk quota exceeded" },
		{ EEXIST, "File exists" },
		{ EFBIG, "File too large" },
		{ EINVAL, "Invalid argument" },
		{ EIO, "Input/output error" },
		{ EISDIR, "Is a directory" },
		{ ELOOP, "it is a symbolic link" },
		{ EMFILE, "Too many open files" },
		{ ENAMETOOLONG, "File name too long" },
		{ ENFILE, "Too many open files" },
		{ ENODEV, "No such device" },
		{ ENOENT, "No such file or directory" },
		{ ENOMEM, "Cannot allocate memory" },
		{ ENOSPC, "No space left on device" },
		{ ENOSYS, "Function not implemented" },
		{ ENOTDIR, "Not a directory" },
		{ ENXIO, "No such device or address" },
		{ EPERM, "Operation not permitted" },
		{ EPIPE, "Broken pipe" },
		{ EROFS, "Read-only file system" },
		{ ESTALE, "Stale file handle" },
		{ ETIMEDOUT, "its reader has stalled" },
		{ ETXTBSY, "Text file busy" },
	};

	for (size_t i = 0; i < sizeof(reasons) / sizeof(*reasons); i++)
		if (reasons[i].code == -err)
			return reasons[i].text;
	return "unknown error";
}

void warn_recording_off(const char *path, int err)
{
	char line[512], *out = stpcpy(line, "tracer: cannot write ");

	out = mempcpy(out, path, strnlen(path, sizeof(line) / 2));
	out = stpcpy(stpcpy(out, ": "), describe(err));
	out = stpcpy(out, "; recording is off\n");
	write_quietly(STDERR_FILENO, line, (size_t)(out - line));
}

int file_choose(struct record_file *file, const char *pattern, bool inherited)
{
	char *out = file->pattern;

	/* The program may change its directory before a child's file is made. */
	if (pattern[0] != '/' && getcwd(out, sizeof(file->pattern) - 1))
		out = stpcpy(out + strlen(out), "/");
	file->directory_bytes = (size_t)(out - file->pattern);
	if (strlen(pattern) >= sizeof(file->pattern) - file->directory_bytes)
		return -ENAMETOOLONG;
	stpcpy(out, pattern);
	file->fd = -1;
	file->err = 0;
	file->inherited = inherited;
	return 0;
}

static bool names_pid(const struct record_file *file)
{
	return strstr(file->pattern + file->directory_bytes, "%p");
}

bool file_can_have_siblings(const struct record_file *file)
{
	struct stat status;

	return names_pid(file) || lstat(file->pattern, &status) || S_ISREG(status.st_mode);
}

/* The pattern with the pid for each "%p", or else after it if @own; then ".@copy" unless 0. */
static int make_path(struct record_file *file, bool own, uint32_t copy)
{
	const char *end = file->path + sizeof(file->path) - 3 * (DECIMAL_MAX_BYTES + 1);
	char *out = mempcpy(file->path, file->pattern, file->directory_bytes);
	const char *in = file->pattern + file->directory_bytes;
	uint32_t pid = (uint32_t)getpid();

	for (; *in && out < end; in++) {
		if (in[0] == '%' && in[1] == 'p') {
			out = decimal_put(out, pid);
			in++;
		} else {
			*out++ = *in;
		}
	}
	*out = '\0';
	if (*in)
		return -ENAMETOOLONG;
	if (own && !names_pid(file))
		out = decimal_put(stpcpy(out, "."), pid);
	if (copy)
		decimal_put(stpcpy(out, "."), copy);
	return 0;
}

/* The only links to follow are those that name the process's own descriptors. */
static bool names_descriptor(const char *path)
{
	return !strcmp(path, "/dev/stdout") || !strcmp(path, "/dev/stderr") ||
	       !strncmp(path, "/dev/fd/", strlen("/dev/fd/")) ||
	       !strncmp(path, "/proc/self/fd/", strlen("/proc/self/fd/"));
}

/* Returns a descriptor that is none of the standard three, or -errno. */
static int open_path(const char *path, int flags)
{
	int fd, moved;

	flags |= OPEN_FLAGS | (names_descriptor(path) ? 0 : O_NOFOLLOW);
	/* A named pipe's reader may still be starting. */
	for (int ms = 0; (fd = open(path, flags, 0600)) < 0; ms += PIPE_RETRY_MS) {
		if (errno != ENXIO || ms >= PIPE_TIMEOUT_MS)
			return -errno;
		poll(NULL, 0, PIPE_RETRY_MS);
	}
	if (fd > STDERR_FILENO)
		return fd;
	moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return moved < 0 ? -EMFILE : moved;
}

/* Makes a file private. Gives -EEXIST if another process is recording to it. */
static int take_over(int fd, const char *path, struct stat *status)
{
	struct stat named;

	if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return -EEXIST;
	/* Another may have moved it away, and made its own, before the lock was ours. */
	if (lstat(path, &named) || named.st_ino != status->st_ino)
		return -EEXIST;
	*status = named;
	if (!status->st_size)
		fchmod(fd, 0600);
	return 0;
}

/* Out of line for its buffer: a child's file, which replaces none, may be made on any stack. */
__attribute__((noinline)) static int keep_earlier(const struct record_file *file)
{
	char old[sizeof(file->path) + sizeof(FILE_OLD_SUFFIX)];

	stpcpy(stpcpy(old, file->path), FILE_OLD_SUFFIX);
	return rename(file->path, old) ? -EEXIST : MOVED_AWAY;
}

/* Returns 0, MOVED_AWAY if the name is free now, or -errno; -EEXIST asks for another name. */
static int claim_path(struct record_file *file, int flags)
{
	int fd = open_path(file->path, O_CREAT | flags), err = 0;
	struct stat status;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status)) {
		err = -errno;
	} else if (S_ISREG(status.st_mode) && !names_descriptor(file->path)) {
		err = take_over(fd, file->path, &status);
		if (!err && status.st_size)
			err = flags & O_EXCL ? -EEXIST : keep_earlier(file);
	}
	if (err) {
		close(fd);
		return err;
	}
	file->fd = fd;
	file->device = status.st_dev;
	file->inode = status.st_ino;
	return 0;
}

int file_create(struct record_file *file)
{
	struct file_header header = file_header_make();
	int err = -EEXIST;

	if (file->fd >= 0)
		return 0;
	if (!file->inherited && !names_pid(file)) {
		err = make_path(file, false, 0);
		err = err ? err : claim_path(file, 0);
		if (err == MOVED_AWAY)
			err = claim_path(file, O_EXCL);
	}
	/* A pid comes again, after exec if not before, so such a name replaces nothing. */
	for (uint32_t copy = 0; err == -EEXIST && copy < MAX_COPIES; copy++) {
		err = make_path(file, true, copy);
		err = err ? err : claim_path(file, O_EXCL);
	}
	return err ? err : write_quietly(file->fd, &header, sizeof(header));
}

/* A program may close descriptors that it does not know, and use their numbers again. */
static bool is_the_file(const struct record_file *file, int fd)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_dev == file->device && status.st_ino == file->inode;
}

static int reopen(struct record_file *file)
{
	int fd = open_path(file->path, 0);

	if (fd < 0)
		return fd;
	if (!is_the_file(file, fd)) {
		close(fd);
		return -EBADF;
	}
	flock(fd, LOCK_EX | LOCK_NB);
	file->fd = fd;
	return 0;
}

int file_write(struct record_file *file, const void *data, size_t size)
{
	int err = file_create(file);

	if (!err && !is_the_file(file, file->fd))
		err = reopen(file);
	return err ? err : write_quietly(file->fd, data, size);
}

int file_close(struct record_file *file)
{
	int fd = file->fd;

	file->fd = -1;
	return fd >= 0 && is_the_file(file, fd) && close(fd) ? -errno : 0;
}
