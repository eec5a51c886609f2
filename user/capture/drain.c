// SPDX-License-Identifier: BSD-2-Clause
/* The timer, and the drain IPIs. */
#include "capture/drain.h"

#include <bpf/bpf.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "tracer.skel.h"

#define PERIOD_NS (20 * NS_PER_MS)
#define ROUNDS_PER_FULL_ROUND 50

int drain_start(struct drain *drain, const struct programs *programs, int epoll_fd)
{
	const struct itimerspec period = { .it_interval.tv_nsec = PERIOD_NS,
					   .it_value.tv_nsec = PERIOD_NS };

	memset(programs->shared->cpu_in_use, 1, programs->nr_cpus);
	drain->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (drain->timer_fd < 0 || timerfd_settime(drain->timer_fd, 0, &period, NULL) ||
	    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, drain->timer_fd,
		      &(struct epoll_event){ .events = EPOLLIN }))
		return -errno;
	return 0;
}

bool drain_is_due(const struct drain *drain)
{
	uint64_t expiries;

	return read(drain->timer_fd, &expiries, sizeof(expiries)) > 0;
}

bool drain_next_is_full(const struct drain *drain)
{
	return (drain->nr_rounds + 1) % ROUNDS_PER_FULL_ROUND == 0;
}

bool drain_round(struct drain *drain, const struct programs *programs, bool everywhere)
{
	int program = bpf_program__fd(programs->bpf->progs.on_drain_ipi);
	uint64_t begin_ns = monotonic_ns();
	bool drained = true;

	for (uint32_t cpu = 0; cpu < programs->nr_cpus; cpu++) {
		LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

		if ((everywhere || programs->shared->cpu_in_use[cpu]) &&
		    !bpf_prog_test_run_opts(program, &run) && run.retval)
			drained = false;
	}
	drain->nr_rounds++;
	drain->drained_ns = begin_ns;
	return drained;
}

void drain_hurry(const struct drain *drain)
{
	const struct itimerspec soon = { .it_interval.tv_nsec = NS_PER_MS, .it_value.tv_nsec = 1 };

	timerfd_settime(drain->timer_fd, 0, &soon, NULL);
}

void drain_release(struct drain *drain)
{
	if (drain->timer_fd >= 0)
		close(drain->timer_fd);
}
