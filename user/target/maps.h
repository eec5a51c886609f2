/* SPDX-License-Identifier: BSD-2-Clause */
/* A process's mappings, from /proc/PID/maps, and opening the files behind them. */
#ifndef TARGET_MAPS_H
#define TARGET_MAPS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The paths of the code that the kernel maps. It has no inode. */
#define PROC_VDSO "[vdso]"
#define PROC_UPROBE_TRAMPOLINE "[uprobes-trampoline]"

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

/* As against a program's own files. */
bool is_system_library(const char *path);

/*
 * The executable mappings of files, and the shared ones; those of the system's libraries last.
 * These call @fn until it returns nonzero, and return that, or 0, or -errno.
 */
int proc_each_mapping(pid_t pid, int (*fn)(const struct proc_mapping *mapping, void *ctx),
		      void *ctx);
int proc_each_mapping_by(struct worker *worker, pid_t pid,
			 int (*fn)(const struct proc_mapping *mapping, void *ctx), void *ctx);
int proc_each_shared_mapping(pid_t pid, int (*fn)(const struct proc_mapping *mapping, void *ctx),
			     void *ctx);
/* As proc_each_mapping(), with the kernel's code too. */
int proc_each_code(pid_t pid, int (*fn)(const struct proc_mapping *mapping, void *ctx), void *ctx);
/* Opens the very file that is mapped, though it be deleted or in another mount namespace. */
int proc_open_mapped(const struct proc_mapping *mapping);
/* An O_PATH descriptor for it, which takes CAP_CHECKPOINT_RESTORE. */
int proc_find_mapped(const struct proc_mapping *mapping);
/* An O_PATH descriptor, with open()'s @flags besides. No link leads out of the thread's root. */
int proc_find_in_root(pid_t tid, const char *path, int flags);
/* Opens that, if it is a regular file. */
int proc_open_in_root(pid_t tid, const char *path);
/* Opens the file that holds the caller's code at @address, and says where in it that is. */
int proc_open_own_code(uint64_t address, uint64_t *offset);
/* Opens nothing but a regular file, and unless @inode is 0, only that one. Else gives -errno. */
int open_regular(const char *path, uint64_t inode);

#endif /* TARGET_MAPS_H */
