// SPDX-License-Identifier: BSD-2-Clause
/* The system calls and files of perf events. */
#include "counters/perf.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/map.h"
#include "base/util.h"

#define EXERCISE_BYTES (256 * KIB)

int perf_open(struct perf_event_attr *attr, pid_t tid, int cpu, int leader_fd)
{
	long fd = syscall(SYS_perf_event_open, attr, tid, cpu, leader_fd, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

int perf_enable(int fd, bool enable)
{
	return ioctl(fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) ? -errno : 0;
}

ssize_t perf_read(int fd, void *data, size_t size)
{
	ssize_t got = read(fd, data, size);

	return got < 0 ? -errno : got;
}

/* Returns -1 if there is none. */
static int read_number(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[16] = "";
	ssize_t got;

	if (fd < 0)
		return -1;
	got = read(fd, text, sizeof(text) - 1);
	close(fd);
	return got > 0 ? (int)strtol(text, NULL, 10) : -1;
}

/* A core's PMU has the file "cpus", where others have "cpumask" or neither. */
uint32_t perf_core_pmus(uint32_t types[PERF_MAX_CORE_PMUS])
{
	uint32_t count = 0;
	glob_t found;

	if (glob("/sys/bus/event_source/devices/*/cpus", 0, NULL, &found))
		return 0;
	for (size_t i = 0; i < found.gl_pathc && count < PERF_MAX_CORE_PMUS; i++) {
		int type;

		memcpy(strrchr(found.gl_pathv[i], '/'), "/type", sizeof("/cpus"));
		type = read_number(found.gl_pathv[i]);
		if (type >= 0)
			types[count++] = (uint32_t)type;
	}
	globfree(&found);
	return count;
}

int perf_paranoid_level(void)
{
	return read_number("/proc/sys/kernel/perf_event_paranoid");
}

/* Fresh pages miss in the TLB and the caches, and these branches cannot be predicted. */
void perf_exercise(void)
{
	volatile uint8_t *bytes = mmap(NULL, EXERCISE_BYTES, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (bytes == MAP_FAILED)
		return;
	for (size_t at = 0; at < EXERCISE_BYTES; at += 64)
		if (hash_bytes(&at, sizeof(at)) & 1)
			bytes[at]++;
	munmap((void *)bytes, EXERCISE_BYTES);
}
