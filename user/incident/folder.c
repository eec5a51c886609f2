// SPDX-License-Identifier: BSD-2-Clause
/* Files that appear whole or not at all, and deleting only those that are ours. */
#include "incident/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "incident/incident.h"

#define PART ".part"
#define NAME_LENGTH (INCIDENT_NAME_BYTES - 1)
/* A watch that was killed holds the lock until the kernel has closed its probes. */
#define LOCK_PATIENCE_MS 5000
#define LOCK_RETRY_MS 50

static const char *const endings[NR_INCIDENT_FILES] = { ".trace", ".txt", ".json" };

struct file_name folder_file_name(const char *incident, enum incident_file file, bool part)
{
	struct file_name name;

	snprintf(name.s, sizeof(name.s), "%.*s%s%s", (int)NAME_LENGTH, incident, endings[file],
		 part ? PART : "");
	return name;
}

static int make_with_parents(const char *path)
{
	char *prefix = strdup(path);

	if (!prefix)
		return -ENOMEM;
	for (char *slash = prefix; (slash = strchr(slash + 1, '/')) && slash[strspn(slash, "/")];) {
		*slash = '\0';
		mkdir(prefix, 0755);
		*slash = '/';
	}
	free(prefix);
	return mkdir(path, 0700) && errno != EEXIST ? -errno : 0;
}

static int lock(const struct folder *folder, struct tracer_error *error)
{
	for (int ms = 0; flock(folder->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
	     ms += LOCK_RETRY_MS) {
		if (ms < LOCK_PATIENCE_MS) {
			poll(NULL, 0, LOCK_RETRY_MS);
			continue;
		}
		error_set(error, EBUSY, "another tracer watch keeps its incidents in %s",
			  folder->path);
		error_remedy(error, "give each its own --dir");
		return -EBUSY;
	}
	return 0;
}

int folder_open(struct folder *folder, const char *path, struct tracer_error *error)
{
	int err = make_with_parents(path);

	*folder = (struct folder){ .fd = -1, .uid = geteuid(), .gid = getegid() };
	if (err)
		return error_system(error, err, "cannot make the folder %s", path);
	folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder->fd < 0 || faccessat(folder->fd, ".", W_OK | X_OK, AT_EACCESS) ||
	    !(folder->path = realpath(path, NULL)))
		return error_system(error, errno, "cannot keep incidents in %s", path);
	return lock(folder, error);
}

void folder_close(struct folder *folder)
{
	if (folder->fd >= 0)
		close(folder->fd);
	free(folder->path);
}

int folder_create_part(const struct folder *folder, const char *incident, enum incident_file file)
{
	int fd = openat(folder->fd, folder_file_name(incident, file, true).s,
			O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;
	if (folder->uid != geteuid() && fchown(fd, folder->uid, folder->gid))
		return folder_close_part(folder, incident, file, fd, -errno);
	return fd;
}

int folder_write(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)data + done, size - done);

		if (written < 0)
			return -errno;
		done += (size_t)written;
	}
	return 0;
}

void folder_remove_part(const struct folder *folder, const char *incident, enum incident_file file)
{
	unlinkat(folder->fd, folder_file_name(incident, file, true).s, 0);
}

int folder_close_part(const struct folder *folder, const char *incident, enum incident_file file,
		      int fd, int err)
{
	if (!err && fsync(fd))
		err = -errno;
	close(fd);
	if (err)
		folder_remove_part(folder, incident, file);
	return err;
}

int folder_publish(const struct folder *folder, const char *incident)
{
	for (enum incident_file file = 0; file < NR_INCIDENT_FILES; file++)
		if (renameat(folder->fd, folder_file_name(incident, file, true).s, folder->fd,
			     folder_file_name(incident, file, false).s) &&
		    errno != ENOENT)
			return -errno;
	return fsync(folder->fd) && errno != EINVAL ? -errno : 0;
}

struct entry {
	struct file_name name;
	enum incident_file file;
	bool part;
	uint64_t bytes;
};

struct listing {
	struct entry *entries; /* the oldest first */
	size_t size;
	size_t capacity;
};

/* Ours are the regular files of our user that have exactly a name that we give. */
static bool is_ours(const struct folder *folder, const char *name, struct entry *entry)
{
	struct stat status;

	if (fnmatch(INCIDENT_PREFIX INCIDENT_TIME_GLOB ".*", name, 0) ||
	    fstatat(folder->fd, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode) ||
	    status.st_uid != folder->uid)
		return false;
	entry->bytes = (uint64_t)status.st_size;
	entry->part = strstr(name, PART);
	for (entry->file = 0; entry->file < NR_INCIDENT_FILES; entry->file++) {
		entry->name = folder_file_name(name, entry->file, entry->part);
		if (!strcmp(entry->name.s, name))
			return true;
	}
	return false;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct entry *)a)->name.s, ((const struct entry *)b)->name.s);
}

static int list(const struct folder *folder, bool parts, struct listing *listing)
{
	int fd = openat(folder->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC), err = 0;
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *each;
	struct entry entry;

	if (!dir) {
		err = -errno;
		if (fd >= 0)
			close(fd);
		return err;
	}
	while (!err && (each = readdir(dir))) {
		if (!is_ours(folder, each->d_name, &entry) || entry.part != parts)
			continue;
		err = array_reserve(listing->entries, listing->capacity, listing->size + 1);
		if (!err)
			listing->entries[listing->size++] = entry;
	}
	closedir(dir);
	if (listing->size)
		qsort(listing->entries, listing->size, sizeof(entry), by_name);
	return err;
}

static bool is_of(const struct entry *entry, const char *incident)
{
	return !strncmp(entry->name.s, incident, NAME_LENGTH);
}

int folder_trim(const struct folder *folder, uint64_t max_bytes, const char *newest)
{
	struct listing listing = { 0 };
	int err = list(folder, false, &listing);
	const char *going = "";
	uint64_t bytes = 0;

	for (size_t i = 0; i < listing.size; i++)
		bytes += listing.entries[i].bytes;
	for (size_t i = 0; !err && i < listing.size; i++) {
		const struct entry *entry = &listing.entries[i];

		if (is_of(entry, newest) || (bytes <= max_bytes && !is_of(entry, going)))
			continue;
		going = entry->name.s;
		bytes -= entry->bytes;
		if (unlinkat(folder->fd, going, 0) && errno != ENOENT)
			err = -errno;
	}
	free(listing.entries);
	return err;
}

int folder_each_unfinished(const struct folder *folder, int (*fn)(const char *incident, void *ctx),
			   void *ctx)
{
	struct listing listing = { 0 };
	int err = list(folder, true, &listing);

	for (size_t i = 0; i < listing.size; i++)
		if (listing.entries[i].file != INCIDENT_TRACE)
			unlinkat(folder->fd, listing.entries[i].name.s, 0);
	for (size_t i = 0; !err && i < listing.size; i++) {
		listing.entries[i].name.s[NAME_LENGTH] = '\0';
		if (listing.entries[i].file == INCIDENT_TRACE)
			err = fn(listing.entries[i].name.s, ctx);
	}
	free(listing.entries);
	return err;
}
