/* SPDX-License-Identifier: BSD-2-Clause */
/* The files that the targets have mapped, each read once. */
#ifndef CAPTURE_OBJECT_TABLE_H
#define CAPTURE_OBJECT_TABLE_H

#include <sys/stat.h>

#include "capture/object.h"

/* Zeroed but for @env is empty. */
struct object_table {
	const struct collector_env *env;
	struct map plain; /* those without uprobes, by a hash of the file's identity */
	struct object *probed;
	struct object *leaving; /* detached, but the ring may hold records of their probes */
};

/* The object in the file @fd, which this closes or keeps. NULL with @error set on failure. */
struct object *object_table_get(struct object_table *table, int fd, const char *path,
				struct tracer_error *error);
/* Detaches the object at @slot in the list of those that are probed, and makes it a leaving one. */
void object_table_retire(struct object_table *table, struct object **slot);
/*
 * The same, if @status shows that its file has been written to: the kernel keeps a uprobe at its
 * offset, whatever code is there. The file will be read anew. Returns whether it was so.
 */
bool object_table_retire_if_overwritten(struct object_table *table, struct object **slot,
					const struct stat *status);
void object_table_free_leaving(struct object_table *table);
/* Leaves the closing of their links to the caller. */
void object_table_release(struct object_table *table, struct links *to_close);

#endif /* CAPTURE_OBJECT_TABLE_H */
