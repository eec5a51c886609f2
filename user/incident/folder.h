/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The folder of incidents. Each is NAME.trace, NAME.txt and NAME.json. A file is written as
 * FILE.part, and gets its name once it is on the disk; the JSON comes last.
 */
#ifndef INCIDENT_FOLDER_H
#define INCIDENT_FOLDER_H

#include "base/array.h"
#include "base/error.h"

struct folder {
	int fd;	    /* locked, or -1 */
	char *path; /* absolute */
	uid_t uid;  /* of the user who opened it, and whose the files are */
	gid_t gid;
};

enum incident_file {
	INCIDENT_TRACE,
	INCIDENT_TEXT,
	INCIDENT_JSON,
	NR_INCIDENT_FILES,
};

struct file_name {
	char s[64];
};

struct file_name folder_file_name(const char *incident, enum incident_file file, bool part);

/* Makes it if need be. Close it even on failure. */
int folder_open(struct folder *folder, const char *path, struct tracer_error *error);
void folder_close(struct folder *folder);

/* These return -errno on failure. The first gives the part's descriptor. */
int folder_create_part(const struct folder *folder, const char *incident, enum incident_file file);
int folder_write(int fd, const void *data, size_t size);
/* Closes @fd once all is on the disk. If that or an earlier write, @err, failed, the part goes. */
int folder_close_part(const struct folder *folder, const char *incident, enum incident_file file,
		      int fd, int err);
void folder_remove_part(const struct folder *folder, const char *incident, enum incident_file file);
/* Gives the parts that it has their names. */
int folder_publish(const struct folder *folder, const char *incident);

/* Deletes the oldest incidents but @newest, until they all fit in @max_bytes. */
int folder_trim(const struct folder *folder, uint64_t max_bytes, const char *newest);
/* Calls @fn for each recording that an earlier watch left unfinished, and deletes other parts. */
int folder_each_unfinished(const struct folder *folder, int (*fn)(const char *incident, void *ctx),
			   void *ctx);

#endif /* INCIDENT_FOLDER_H */
