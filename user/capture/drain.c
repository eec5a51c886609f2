// SPDX-License-Identifier: BSD-2-Clause
/* The timer, and the drain IPIs. */
#include "capture/drain.h"

#include <bpf/bpf.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "tracer.skel.h"

#define PERIOD_NS (20 * NS_PER_MS)
/* A round finds every cache cold, and costs more than the ten samples that it takes. */
#define RESTING_PERIOD_NS (100 * NS_PER_MS)
#define CALM_NS NS_PER_S
#define ROUNDS_PER_FULL_ROUND 50

static int set_period(struct drain *drain, uint64_t ns)
{
	const struct itimerspec period = { .it_interval.tv_nsec = (long)ns,
					   .it_value.tv_nsec = (long)ns };

	drain->period_ns = ns;
	return timerfd_settime(drain->timer_fd, 0, &period, NULL);
}

int drain_start(struct drain *drain, const struct programs *programs, int epoll_fd)
{
	drain->changed_ns = monotonic_ns();
	memset(programs->shared->cpu_in_use, 1, programs->nr_cpus);
	drain->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (drain->timer_fd < 0 || set_period(drain, PERIOD_NS) ||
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
	if (drain->may_rest && drain->period_ns == PERIOD_NS &&
	    begin_ns > drain->changed_ns + CALM_NS)
		set_period(drain, RESTING_PERIOD_NS);
	return drained;
}

void drain_see_lifecycle(struct drain *drain, const struct ring_header *record)
{
	if (record->kind != RING_FORK_CHILD && record->kind != RING_EXEC &&
	    record->kind != RING_NEW_CODE)
		return;
	drain->changed_ns = monotonic_ns();
	if (drain->period_ns == RESTING_PERIOD_NS)
		set_period(drain, PERIOD_NS);
}

void drain_hurry(struct drain *drain)
{
	const struct itimerspec soon = { .it_interval.tv_nsec = NS_PER_MS, .it_value.tv_nsec = 1 };

	drain->period_ns = NS_PER_MS;
	timerfd_settime(drain->timer_fd, 0, &soon, NULL);
}

void drain_release(struct drain *drain)
{
	if (drain->timer_fd >= 0)
		close(drain->timer_fd);
}
