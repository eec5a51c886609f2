// SPDX-License-Identifier: BSD-2-Clause
/* Opening a software event on every CPU, and hooking a program to it. */
#include "collect/cpu_events.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "counters/perf.h"

int cpu_events_open(struct cpu_events *events, uint32_t nr_cpus, uint64_t config, uint64_t period)
{
	/* If it is pinned, a read fails once its CPU has been offline. */
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = config,
					.sample_period = period,
					.pinned = 1,
					.disabled = 1 };

	events->fds = calloc(nr_cpus, sizeof(*events->fds));
	if (!events->fds)
		return -ENOMEM;
	while (events->nr_cpus < nr_cpus) {
		int fd = perf_open(&attr, -1, (int)events->nr_cpus, -1);

		if (fd < 0 && fd != -ENODEV) {
			cpu_events_close(events);
			return fd;
		}
		events->fds[events->nr_cpus++] = fd;
	}
	return 0;
}

int cpu_events_start(const struct cpu_events *events, int program_fd)
{
	for (uint32_t cpu = 0; cpu < events->nr_cpus; cpu++) {
		int fd = events->fds[cpu];

		if (fd >= 0 &&
		    (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) || perf_enable(fd, true)))
			return -errno;
	}
	return 0;
}

void cpu_events_enable(const struct cpu_events *events, bool on)
{
	for (uint32_t cpu = 0; cpu < events->nr_cpus; cpu++)
		if (events->fds[cpu] >= 0)
			perf_enable(events->fds[cpu], on);
}

void cpu_events_close(struct cpu_events *events)
{
	for (uint32_t cpu = 0; cpu < events->nr_cpus; cpu++)
		if (events->fds[cpu] >= 0)
			close(events->fds[cpu]);
	free(events->fds);
	*events = (struct cpu_events){ 0 };
}
