// SPDX-License-Identifier: BSD-2-Clause
/* A map is /tmp/perf-PID.map, by the process's own root and its own idea of its id. */
#include "symbols/perf_map_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "target/maps.h"
#include "target/proc.h"

/* Both a file's times and a process's are as coarse as a tick. */
#define TIME_ERROR_NS (20 * NS_PER_MS)

/* The last number in a line of /proc/PID/status; of the user ids, that is the one for files. */
static long last_number(const char *status, const char *key)
{
	const char *line = strstr(status, key), *end = line ? strchr(line + 1, '\n') : NULL;
	const char *tab = end ? memrchr(line, '\t', (size_t)(end - line)) : NULL;

	return tab ? strtol(tab, NULL, 10) : -1;
}

/* By CLOCK_REALTIME; UINT64_MAX if it is unknown. */
static uint64_t start_ns(pid_t pid)
{
	uint64_t ticks;

	if (!proc_stat_numbers(pid, 22, &ticks, 1))
		return UINT64_MAX;
	return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) +
	       ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

static int check_file(int handle, pid_t pid, long uid)
{
	struct stat status;

	if (fstat(handle, &status))
		return -errno;
	if ((uint64_t)status.st_mtim.tv_sec * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec <
	    start_ns(pid) - TIME_ERROR_NS)
		return -ESTALE;
	return S_ISREG(status.st_mode) && status.st_nlink == 1 && status.st_uid == uid ? 0 : -EPERM;
}

int perf_map_open(pid_t pid, char path[PERF_MAP_PATH_BYTES])
{
	pid_t tid = proc_live_thread(pid);
	char status[16 * KIB], again[32];
	int handle, result;

	if (read_text(status, sizeof(status), "/proc/%d/status", tid) <= 0)
		return -ENOENT;
	snprintf(path, PERF_MAP_PATH_BYTES, "/tmp/perf-%d.map",
		 (int)last_number(status, "\nNStgid:"));
	handle = proc_find_in_root(tid, path, O_NOFOLLOW);
	if (handle < 0)
		return handle == -ENOTDIR ? -ENOENT : handle;
	snprintf(again, sizeof(again), "/proc/self/fd/%d", handle);
	result = check_file(handle, pid, last_number(status, "\nUid:")) ?: open_regular(again, 0);
	close(handle);
	return result;
}
