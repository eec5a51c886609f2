// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage: planted CAUSE REQUESTS DELAY_US [CGROUP]
 *
 * A server in which one request in a hundred meets CAUSE, and takes about DELAY_US longer. It
 * prints "culprit TID" for the thread or process that is to blame, and "delayed N" for the requests
 * that took three times as long as they should. Where it may, it runs in the real-time class, so
 * that the machine's other work delays it as little as possible.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

#include <tracer/probe.h>

#include "targets/target.h"

#define STEP_US 20
#define FAULT_PAGES 2000
#define BACKLOG 20
#define PAGE 4096UL

static const char *cause;
static unsigned long delay_us;
static pthread_t server;
static sem_t wanted, answered, parked;
static pthread_mutex_t store = PTHREAD_MUTEX_INITIALIZER;
static int channel[2], to_hog[2];
static volatile sig_atomic_t stopped, resumed;
static uint64_t flow;
static bool backlog;

static bool is(const char *name)
{
	return !strcmp(cause, name);
}

static uint64_t now_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000ULL + now.tv_nsec / 1000;
}

static void spin(clockid_t clock, unsigned long us)
{
	for (uint64_t until = now_us(clock) + us; now_us(clock) < until;)
		continue;
}

static void take(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		continue;
}

static void set_priority(int priority)
{
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ priority });
}

/* Another process on the server's CPU, which outranks it. It runs whenever @input has a byte. */
static pid_t start_rival(const char *name, int priority, int input, void (*run)(void))
{
	pid_t pid = fork();
	char byte;

	must(pid >= 0);
	if (pid) {
		must(!sched_setscheduler(pid, SCHED_FIFO, &(struct sched_param){ priority }));
		return pid;
	}
	prctl(PR_SET_NAME, name);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (read(input, &byte, 1) == 1)
		run();
	_exit(0);
}

static void hog(void)
{
	spin(CLOCK_MONOTONIC, delay_us);
}

/* It has a moment on the CPU just before the hog and just after, and is not to blame. */
static void blip(void)
{
	must(write(to_hog[1], "", 1) == 1);
}

static void compact(void)
{
	TRACER_SCOPE("compact");

	pthread_mutex_lock(&store);
	sem_post(&answered);
	usleep(delay_us);
	pthread_mutex_unlock(&store);
}

static void answer_late(void)
{
	usleep(delay_us);
	must(write(channel[1], "", 1) == 1);
}

static void on_stop(int signo)
{
	sigset_t none;

	sigemptyset(&none);
	if (signo == SIGUSR1)
		sem_post(&parked);
	while (signo == SIGUSR1 && !resumed)
		sigsuspend(&none);
	stopped = resumed = 1;
}

/* As Boehm's collector does: one signal stops a thread wherever it is, and another lets it go. */
static void collect(void)
{
	TRACER_SCOPE("gc");

	pthread_kill(server, SIGUSR1);
	/* On a shared CPU the server would otherwise wait for that, and never come to a stop. */
	take(&parked);
	spin(CLOCK_MONOTONIC, delay_us);
	pthread_kill(server, SIGUSR2);
}

static void work_off_queue(void)
{
	for (int i = 0; backlog && i < BACKLOG; i++) {
		TRACER_SCOPE("batch-job");
		spin(CLOCK_MONOTONIC, delay_us / BACKLOG);
	}
	{
		TRACER_SCOPE("handle");
		TRACER_FLOW_END("jobs", flow);
		spin(CLOCK_MONOTONIC, STEP_US);
	}
	sem_post(&answered);
}

static const struct helper {
	const char *cause;
	const char *thread;
	void (*run)(void);
} helpers[] = {
	{ "mutex", "compactor", compact },
	{ "read", "backend", answer_late },
	{ "pause", "collector", collect },
	{ "queue", "worker", work_off_queue },
};

static void *help(void *arg)
{
	const struct helper *helper = arg;

	prctl(PR_SET_NAME, helper->thread);
	say("culprit %d", gettid());
	for (sem_post(&answered);; helper->run())
		take(&wanted);
	return NULL;
}

static __attribute__((noinline)) void back_off(void)
{
	usleep(delay_us);
}

static __attribute__((noinline)) void ask_backend(void)
{
	char byte;

	sem_post(&wanted);
	must(read(channel[0], &byte, 1) == 1);
}

static void touch_fresh_pages(void)
{
	char *pages = mmap(NULL, FAULT_PAGES * PAGE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(pages != MAP_FAILED);
	madvise(pages, FAULT_PAGES * PAGE, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < FAULT_PAGES; i++)
		pages[i * PAGE] = 1;
	munmap(pages, FAULT_PAGES * PAGE);
}

static __attribute__((noinline)) void parse(bool planted)
{
	TRACER_SCOPE("parse");

	spin(CLOCK_MONOTONIC, STEP_US);
	if (planted && is("hog"))
		must(write(channel[1], "", 1) == 1);
	if (planted && is("pause")) {
		stopped = resumed = 0;
		sem_post(&wanted);
		while (!stopped)
			sched_yield();
	}
}

static __attribute__((noinline)) void lookup(bool planted)
{
	TRACER_SCOPE("lookup");

	pthread_mutex_lock(&store);
	spin(CLOCK_MONOTONIC, STEP_US);
	pthread_mutex_unlock(&store);
	if (planted && is("sleep"))
		back_off();
	if (planted && is("read"))
		ask_backend();
	if (is("queue")) {
		backlog = planted;
		flow = TRACER_FLOW_BEGIN("jobs");
		sem_post(&wanted);
		take(&answered);
	}
}

static __attribute__((noinline)) void render(bool planted)
{
	TRACER_SCOPE("render", TRACER_STR("format", planted && is("work") ? "pdf" : "html"));

	spin(CLOCK_MONOTONIC, planted && is("work") ? delay_us : STEP_US);
	if (planted && is("faults"))
		touch_fresh_pages();
	if (planted && is("throttle"))
		spin(CLOCK_THREAD_CPUTIME_ID, 3000);
}

static __attribute__((noinline)) void serve(unsigned long id, bool planted)
{
	TRACER_PARENT_SCOPE("request", TRACER_U64("id", id), TRACER_U64("shard", id * 7 % 11));

	parse(planted);
	lookup(planted);
	render(planted);
}

/* With a quota of 1 ms in each period, a request that needs 3 ms waits out two of them. */
static void set_quota(const char *cgroup, bool limited)
{
	char path[256];
	int fd;

	snprintf(path, sizeof(path), "%s/cpu.max", cgroup);
	fd = open(path, O_WRONLY | O_CLOEXEC);
	must(fd >= 0 && dprintf(fd, "%s %lu\n", limited ? "1000" : "max", delay_us / 2) > 0);
	close(fd);
}

static void set_up(void)
{
	struct sigaction action = { .sa_handler = on_stop };
	pthread_t thread;
	cpu_set_t cpus;

	server = pthread_self();
	prctl(PR_SET_NAME, "server");
	sigaddset(&action.sa_mask, SIGUSR2);
	must(!sigaction(SIGUSR1, &action, NULL) && !sigaction(SIGUSR2, &action, NULL));
	must(!pipe(channel) && !sem_init(&wanted, 0, 0) && !sem_init(&answered, 0, 0));
	must(!sem_init(&parked, 0, 0));
	/* A cgroup's quota holds only for the ordinary class. */
	if (!is("throttle"))
		set_priority(1);
	if (is("hog")) {
		CPU_ZERO(&cpus);
		CPU_SET(sched_getcpu(), &cpus);
		must(!sched_setaffinity(0, sizeof(cpus), &cpus));
		must(!pipe(to_hog));
		say("culprit %d", start_rival("hog", 3, to_hog[0], hog));
		start_rival("blip", 2, channel[0], blip);
	}
	for (size_t i = 0; i < sizeof(helpers) / sizeof(*helpers); i++) {
		if (!is(helpers[i].cause))
			continue;
		must(!pthread_create(&thread, NULL, help, (void *)&helpers[i]));
		take(&answered);
	}
}

int main(int argc, char **argv)
{
	unsigned long delayed = 0;

	must(argc >= 4);
	cause = argv[1];
	delay_us = number(argv[3]);
	set_up();
	ready();
	for (unsigned long id = 0; id < number(argv[2]); id++) {
		bool planted = id % 100 == 50;
		uint64_t start_us;

		if (planted && is("mutex")) {
			sem_post(&wanted);
			take(&answered);
		}
		if (planted && is("throttle"))
			set_quota(argv[4], true);
		start_us = now_us(CLOCK_MONOTONIC);
		serve(id, planted);
		delayed += now_us(CLOCK_MONOTONIC) - start_us > 9UL * STEP_US;
		if (planted && is("throttle"))
			set_quota(argv[4], false);
		/* The kernel stops a real-time thread that never rests. */
		if (id % 10 == 0)
			usleep(200);
	}
	say("delayed %lu", delayed);
	done();
	return 0;
}
