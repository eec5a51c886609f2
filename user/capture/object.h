/* SPDX-License-Identifier: BSD-2-Clause */
/* A file that some target has mapped as code, and the uprobes that collectors want on it. */
#ifndef CAPTURE_OBJECT_H
#define CAPTURE_OBJECT_H

#include "capture/transcode.h"
#include "capture/uprobe.h"
#include "target/elf.h"

struct object_uprobe {
	int program_fd;
	struct uprobe uprobe;
	bool in_budget;	   /* its cookie names its group, which may be detached */
	bool behind_relro; /* the kernel may raise the wrong copy of its semaphore */
};

/* Most have no uprobes, and are kept only to say so. */
struct object {
	dev_t device;
	ino_t inode;
	struct timespec modified;
	int fd; /* -1 without uprobes */
	char *path;
	GElf_Phdr segments[ELF_MAX_SEGMENTS];
	size_t nr_segments;
	uint64_t init_offset; /* of its _init(), or 0 */
	bool starts_processes;
	bool may_move_code;

	/* From the collectors. */
	struct object_uprobe *uprobes; /* in the order in which they are attached */
	size_t nr_uprobes;
	size_t capacity;
	struct intern_set names;      /* of its spans and marks; "" stands for any */
	uint64_t data[NR_COLLECTORS]; /* each one's own */
	bool has_requests;	      /* some of its spans are the program's requests */
	bool has_stand_in;	      /* the sockets may have to give one of those */
	bool attach_ahead;	      /* of a launched command's start */

	bool attached_narrow;
	bool attached_wide;
	bool never_wide; /* a process was seen to move its code, and would copy our breakpoints */
	bool holds;	 /* a process waits at its initialiser for semaphores to be raised */
	bool looked_at;
	bool unarmed;	     /* in some process, as the user was told */
	struct links links;  /* the budget has those of its groups */
	struct object *next; /* among those with uprobes */

	/* For capture/targets/tenure.h. */
	pid_t user;	   /* a process that is known to map it; 0 if none was found, -1 to look */
	uint64_t since_ns; /* when that last changed */
	bool starting;	   /* @user may be about to move its code, so nothing is attached yet */
};

/* An object with uprobes, in one process. */
struct sighting {
	struct object *object;
	pid_t pid;
	pid_t tid;
	uint64_t bias;	     /* added to its link-time addresses */
	uint64_t code_bytes; /* that are mapped from the file */
};

/* These return 0 or -ENOMEM. */
int object_add_uprobe(struct object *object, const struct object_uprobe *uprobe);
int object_add_name(struct object *object, const char *name);
/* Records that its probes were missing for a time. */
void object_mark_gap(const struct object *object, struct transcoder *coder);
void object_free(struct object *object);

#define for_each_uprobe(object, each)                              \
	for (const struct object_uprobe *each = (object)->uprobes; \
	     each && each < (object)->uprobes + (object)->nr_uprobes; each++)

#endif /* CAPTURE_OBJECT_H */
