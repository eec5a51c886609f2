/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding a process's perf map, in a folder where anyone can write. */
#ifndef SYMBOLS_PERF_MAP_FILE_H
#define SYMBOLS_PERF_MAP_FILE_H

#include <sys/types.h>

#define PERF_MAP_PATH_BYTES 32

/*
 * Returns a descriptor; or -ENOENT if there is no map, -ESTALE if it is an earlier process's,
 * -EPERM if it is not a plain file of the process's user, or another -errno. @path is as the
 * process sees it.
 */
int perf_map_open(pid_t pid, char path[PERF_MAP_PATH_BYTES]);

#endif /* SYMBOLS_PERF_MAP_FILE_H */
