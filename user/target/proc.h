/* SPDX-License-Identifier: BSD-2-Clause */
/* What /proc says about a process. Ids are those of the caller's PID namespace. */
#ifndef TARGET_PROC_H
#define TARGET_PROC_H

#include "base/error.h"

/* The process that thread @tid belongs to, or -errno with a message for the user. */
pid_t proc_find(pid_t tid, struct tracer_error *error);
/* A live thread, the first if possible, or -ESRCH. /proc shows no memory of one that exited. */
pid_t proc_live_thread(pid_t pid);
/* The command line with spaces between its words, cut to fit; empty if it cannot be read. */
void proc_command(pid_t pid, char *text, size_t size);
/* Fields of a thread's stat file, from number @first on, as proc(5) counts them. */
bool proc_stat_numbers(pid_t tid, int first, uint64_t *numbers, size_t count);
/* Where the kernel put the program's code and its first stack. Returns whether they were read. */
bool proc_layout(pid_t pid, uint64_t *start_code, uint64_t *start_stack);
/* How far its time namespace is ahead of the first. @pid 0 is the caller. False if unknown. */
bool proc_clock_offset(pid_t pid, int64_t *offset_ns);
/* Calls @fn until it returns nonzero, and returns that, or 0, or -errno. */
int proc_each_child(pid_t pid, int (*fn)(pid_t child, void *ctx), void *ctx);
/* The same for every process. */
int proc_each_process(int (*fn)(pid_t pid, void *ctx), void *ctx);
/* Its parent, or 0 if it has none or is gone. */
pid_t proc_parent(pid_t pid);
/* A descriptor for the process's memory, or -errno. @access is O_RDONLY or O_RDWR. */
int proc_open_memory(pid_t tid, int access);
/* Reads a small file into @text, with a NUL after it. Returns its length, or -errno. */
ssize_t read_text(char *text, size_t size, const char *path_fmt, ...) PRINTF_LIKE(3, 4);

#endif /* TARGET_PROC_H */
