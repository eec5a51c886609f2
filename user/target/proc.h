/* SPDX-License-Identifier: BSD-2-Clause */
/* What /proc says about a process. Ids are those of the caller's PID namespace. */
#ifndef TARGET_PROC_H
#define TARGET_PROC_H

#include "base/error.h"

struct worker;

struct proc_mapping {
	struct worker *worker; /* for what needs the process's lock; may be NULL */
	pid_t tid;	       /* the live thread through which the process is read */
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t device; /* not always what stat() gives */
	uint64_t inode;
	const char *path; /* as the process sees it; valid during the callback */
};

/* The process that thread @tid belongs to, or -errno with a message for the user. */
pid_t proc_find(pid_t tid, struct tracer_error *error);
/* A live thread, the first if possible, or -ESRCH. /proc shows no memory of one that exited. */
pid_t proc_live_thread(pid_t pid);
/* The command line with spaces between its words, cut to fit; empty if it cannot be read. */
void proc_command(pid_t pid, char *text, size_t size);
/* Where the kernel put the program's code and its first stack. Returns whether they were read. */
bool proc_layout(pid_t pid, uint64_t *start_code, uint64_t *start_stack);
/* How far its time namespace is ahead of the first. @pid 0 is the caller. False if unknown. */
bool proc_clock_offset(pid_t pid, int64_t *offset_ns);
/* Calls @fn until it returns nonzero, and returns that, or 0, or -errno. */
int proc_each_child(pid_t pid, int (*fn)(pid_t child, void *ctx), void *ctx);
/* A descriptor for the process's memory, or -errno. @access is O_RDONLY or O_RDWR. */
int proc_open_memory(pid_t tid, int access);
/* Reads a small file into @text, with a NUL after it. Returns its length, or -errno. */
ssize_t read_text(char *text, size_t size, const char *path_fmt, ...) PRINTF_LIKE(3, 4);

/* maps.c */
/* The executable mappings of files, and the shared ones. They return as proc_each_child() does. */
int proc_each_mapping(pid_t pid, int (*fn)(const struct proc_mapping *mapping, void *ctx),
		      void *ctx);
int proc_each_mapping_by(struct worker *worker, pid_t pid,
			 int (*fn)(const struct proc_mapping *mapping, void *ctx), void *ctx);
int proc_each_shared_mapping(pid_t pid, int (*fn)(const struct proc_mapping *mapping, void *ctx),
			     void *ctx);
/* Opens the very file that is mapped, though it be deleted or in another mount namespace. */
int proc_open_mapped(const struct proc_mapping *mapping);
/* An O_PATH descriptor for it, which takes CAP_CHECKPOINT_RESTORE. */
int proc_find_mapped(const struct proc_mapping *mapping);
/* Opens the file that holds the caller's code at @address, and says where in it that is. */
int proc_open_own_code(uint64_t address, uint64_t *offset);
/* Opens nothing but a regular file, and unless @inode is 0, only that one. Else gives -errno. */
int open_regular(const char *path, uint64_t inode);

#endif /* TARGET_PROC_H */
