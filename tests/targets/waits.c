// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage: waits share|kinds|switch [COUNT]
 *
 * share	COUNT spans that run, sleep, and share their CPU with a rival. After each it prints
 *		what the kernel counted: "figures ON_CPU_NS RUN_QUEUE_NS".
 * kinds	a span for each way to block, named as its function is
 * switch	two threads on one CPU wake each other COUNT times; prints "switches N"
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include <tracer/probe.h>

#include "targets/target.h"

#define BLOCK_US 30000
#define NOINLINE __attribute__((noinline))

static atomic_bool over;
static sem_t ping, pong;
static int channel[2];
static unsigned long count;

static uint64_t cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static uint64_t run_queue_ns(int schedstat)
{
	char text[128] = "", *rest;

	must(pread(schedstat, text, sizeof(text) - 1, 0) > 0);
	strtoull(text, &rest, 10);
	return strtoull(rest, NULL, 10);
}

static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	must(!sched_setaffinity(0, sizeof(cpus), &cpus));
}

static pthread_t start(void *(*run)(void *))
{
	pthread_t thread;

	must(!pthread_create(&thread, NULL, run, NULL));
	return thread;
}

static void *rival(void *arg)
{
	while (!over)
		continue;
	return arg;
}

static void share(void)
{
	int schedstat = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	pthread_t thread = start(rival);

	must(schedstat >= 0);
	for (unsigned long i = 0; i < count; i++) {
		uint64_t cpu, queue;

		TRACER_BEGIN("shared");
		cpu = cpu_ns();
		queue = run_queue_ns(schedstat);
		while (cpu_ns() - cpu < 20000000)
			continue;
		usleep(5000);
		queue = run_queue_ns(schedstat) - queue;
		cpu = cpu_ns() - cpu;
		TRACER_END("shared");
		say("figures %lu %lu", (unsigned long)cpu, (unsigned long)queue);
	}
	over = true;
	pthread_join(thread, NULL);
}

/* Not through libc, which may have no frame pointers and so hide its caller. */
static inline __attribute__((always_inline)) long call(long number, long a, long b, long c)
{
#ifdef __x86_64__
	__asm__ volatile("xor %%r10d, %%r10d; syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c)
			 : "rcx", "r10", "r11", "memory");
	return number;
#else
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
			 x2 __asm__("x2") = c, x3 __asm__("x3") = 0;

	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
	return x0;
#endif
}

static NOINLINE void in_sleep(void)
{
	TRACER_SCOPE("in_sleep");
	struct timespec time = { .tv_nsec = BLOCK_US * 1000L };

	must(!call(SYS_nanosleep, (long)&time, 0, 0));
}

static NOINLINE void in_read(void)
{
	TRACER_SCOPE("in_read");
	char byte;

	must(call(SYS_read, channel[0], (long)&byte, 1) == 1);
}

static int word;

static NOINLINE void in_futex(void)
{
	TRACER_SCOPE("in_futex");

	must(!call(SYS_futex, (long)&word, FUTEX_WAIT_PRIVATE, 0));
}

/* While it blocks, its return address leads nowhere. */
static NOINLINE void in_broken_frame(void)
{
	TRACER_SCOPE("in_broken_frame");
	struct timespec time = { .tv_nsec = BLOCK_US * 1000L };
	volatile uintptr_t *frame = (uintptr_t *)__builtin_frame_address(0) + 1;
	uintptr_t saved = *frame;

	*frame = 8;
	call(SYS_nanosleep, (long)&time, 0, 0);
	*frame = saved;
}

static void await_block_in(long number)
{
	char path[64], text[32];

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", getpid());
	for (bool there = false; !there; usleep(BLOCK_US)) {
		int fd = open(path, O_RDONLY | O_CLOEXEC);

		memset(text, 0, sizeof(text));
		must(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0);
		there = *text != 'r' && strtol(text, NULL, 10) == number;
		close(fd);
	}
}

static void *waker(void *arg)
{
	prctl(PR_SET_NAME, "waker");
	say("waker %d", gettid());
	await_block_in(SYS_read);
	must(write(channel[1], "", 1) == 1);
	await_block_in(SYS_futex);
	must(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1) == 1);
	return arg;
}

static NOINLINE void kinds(void)
{
	pthread_t thread = start(waker);

	in_sleep();
	in_read();
	in_futex();
	in_broken_frame();
	pthread_join(thread, NULL);
}

static void *echo(void *arg)
{
	for (unsigned long i = 0; i < count; i++) {
		must(!sem_wait(&ping));
		sem_post(&pong);
	}
	return arg;
}

static void switch_often(void)
{
	struct rusage before, after;
	pthread_t thread;

	/* Where that is allowed, the machine's other work does not slow it down. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	thread = start(echo);

	TRACER_BEGIN("switching");
	getrusage(RUSAGE_THREAD, &before);
	for (unsigned long i = 0; i < count; i++) {
		TRACER_SCOPE("round");
		sem_post(&ping);
		must(!sem_wait(&pong));
	}
	getrusage(RUSAGE_THREAD, &after);
	TRACER_END("switching");
	pthread_join(thread, NULL);
	say("switches %ld", after.ru_nvcsw + after.ru_nivcsw - before.ru_nvcsw - before.ru_nivcsw);
}

int main(int argc, char **argv)
{
	must(argc >= 2 && !pipe(channel) && !sem_init(&ping, 0, 0) && !sem_init(&pong, 0, 0));
	count = argc > 2 ? number(argv[2]) : 0;
	ready();
	if (!strcmp(argv[1], "kinds")) {
		kinds();
	} else {
		stay_on_this_cpu();
		if (!strcmp(argv[1], "share"))
			share();
		else
			switch_often();
	}
	say("done");
	return 0;
}
