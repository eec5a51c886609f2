// SPDX-License-Identifier: BSD-2-Clause
/* The file header's checks, and copying a pipe to a file that can be read in any order. */
#include "format/input.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/file.h"

long input_read(int fd, void *data, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return -errno;
		if (!got)
			break;
		done += (size_t)got;
	}
	return (long)done;
}

static int check_header(int fd, const char *path, struct tracer_error *error)
{
	struct file_header header = { 0 };
	long got = input_read(fd, &header, sizeof(header), 0);

	if (got < 0)
		return error_system(error, (int)got, "cannot read %s", path);
	if (!got) {
		error_set(error, ENODATA, "%s is empty, so it is not a tracer recording", path);
		error_remedy(error, "its writer may have failed at the start; record it again");
		return -ENODATA;
	}
	if (memcmp(header.magic, FILE_MAGIC, min_u64((uint64_t)got, sizeof(header.magic))) != 0 ||
	    (got == sizeof(header) && !header.version)) {
		error_set(error, EBADMSG, "%s is not a tracer recording", path);
		error_remedy(error, "make one with `tracer -o FILE`, or by running a program with "
				    "TRACER_OUTPUT=FILE");
		return -EBADMSG;
	}
	if (got != sizeof(header))
		return error_set(error, ENODATA, "%s is cut short within its header", path);
	if (header.version > FILE_VERSION) {
		error_set(error, EPROTONOSUPPORT,
			  "%s is in format version %u, newer than this tracer (%s) reads", path,
			  header.version, tracer_version());
		error_remedy(error, "read it with a newer tracer; this one knows format %d",
			     FILE_VERSION);
		return -EPROTONOSUPPORT;
	}
	return 0;
}

/* Stops early for what is plainly no recording, which may have no end. Returns 0 or -errno. */
static int copy_stream(int from, int to, const char *path)
{
	char block[16 * KIB];
	uint64_t total = 0;
	ssize_t got;

	while ((got = TEMP_FAILURE_RETRY(read(from, block, sizeof(block)))) > 0) {
		ssize_t put = TEMP_FAILURE_RETRY(write(to, block, (size_t)got));
		bool checked = total >= sizeof(struct file_header);

		if (put != got)
			return put < 0 ? -errno : -ENOSPC;
		total += (uint64_t)got;
		if (!checked && total >= sizeof(struct file_header) && check_header(to, path, NULL))
			break;
	}
	return got < 0 ? -errno : 0;
}

static int spool(int stream, const char *path, struct tracer_error *error)
{
	const char *tmpdir = secure_getenv("TMPDIR"), *dir = tmpdir && *tmpdir ? tmpdir : "/tmp";
	int fd = open(dir, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
	int err = fd < 0 ? -errno : copy_stream(stream, fd, path);

	close(stream);
	if (!err)
		return fd;
	if (fd >= 0)
		close(fd);
	error_system(error, err, "cannot copy %s to %s, to read it in order", path, dir);
	error_remedy(error, "set TMPDIR to a directory with room, or save it to a file first");
	return err;
}

int input_open(const char *path, uint64_t *file_bytes, struct tracer_error *error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY), err;
	struct stat status;

	if (fd < 0) {
		err = error_system(error, errno, "cannot open %s", path);
		if (err == -EACCES)
			error_remedy(error, "a recording is private to whoever made it; ask its "
					    "owner for access");
		return err;
	}
	if (lseek(fd, 0, SEEK_CUR) < 0 && errno == ESPIPE)
		fd = spool(fd, path, error);
	if (fd < 0)
		return fd;
	err = check_header(fd, path, error);
	if (!err && fstat(fd, &status)) {
		err = error_system(error, errno, "cannot read %s", path);
	} else if (!err) {
		*file_bytes = (uint64_t)status.st_size;
		return fd;
	}
	close(fd);
	errno = -err;
	return err;
}
