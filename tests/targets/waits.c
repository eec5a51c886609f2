// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage: waits share|kinds|switch|stuck [COUNT]
 *
 * share: COUNT spans that run, sleep, and share their CPU with a rival. After each, the events
 * "least" and "most" say what the kernel's own clocks allow for its parts.
 * kinds: a span for each way to block, named as its function is.
 * switch: two threads on one CPU wake each other COUNT times; prints "switches N".
 * stuck: the first thread holds a mutex that one other wants before "ready", and one after it.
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
#define PART_NS 20000000
#define NOINLINE __attribute__((noinline))

static atomic_bool over;
static sem_t ping, pong;
static int channel[2];
static unsigned long count;

static int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int64_t run_queue_ns(int schedstat)
{
	char text[128] = "", *rest;

	must(pread(schedstat, text, sizeof(text) - 1, 0) > 0);
	strtoull(text, &rest, 10);
	return strtoll(rest, NULL, 10);
}

struct clocks {
	int64_t wall_ns;
	int64_t cpu_ns;
	int64_t run_queue_ns;
};

/* With no switch between the three readings. */
static struct clocks read_clocks(int schedstat)
{
	struct clocks now;

	do {
		now.run_queue_ns = run_queue_ns(schedstat);
		now.cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		now.wall_ns = clock_ns(CLOCK_MONOTONIC);
	} while (now.run_queue_ns != run_queue_ns(schedstat));
	return now;
}

static struct clocks between(struct clocks from, struct clocks to)
{
	return (struct clocks){ to.wall_ns - from.wall_ns, to.cpu_ns - from.cpu_ns,
				to.run_queue_ns - from.run_queue_ns };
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

/*
 * The clocks are read just inside the span and just outside it. The thread's CPU clock may leave
 * out what interrupts and a hypervisor take, so it gives only the least time on the CPU.
 */
static void shared_span(int schedstat)
{
	struct clocks before = read_clocks(schedstat), begun, spun, woken, inner, outer, nap;
	int64_t asleep_ns;

	TRACER_BEGIN("shared");
	begun = read_clocks(schedstat);
	do {
		spun = read_clocks(schedstat);
		inner = between(begun, spun);
	} while (inner.cpu_ns < PART_NS || inner.run_queue_ns < PART_NS);
	usleep(PART_NS / 1000);
	woken = read_clocks(schedstat);
	TRACER_END("shared");
	outer = between(before, read_clocks(schedstat));
	inner = between(begun, woken);
	nap = between(spun, woken);
	asleep_ns = nap.wall_ns - nap.cpu_ns - nap.run_queue_ns;
	TRACER_EVENT("least", TRACER_I64("wall", inner.wall_ns), TRACER_I64("on_cpu", inner.cpu_ns),
		     TRACER_I64("run_queue", inner.run_queue_ns), TRACER_I64("blocked", asleep_ns));
	TRACER_EVENT("most", TRACER_I64("wall", outer.wall_ns),
		     TRACER_I64("on_cpu", outer.wall_ns - outer.run_queue_ns - asleep_ns),
		     TRACER_I64("run_queue", outer.run_queue_ns), TRACER_I64("blocked", asleep_ns));
}

static void share(void)
{
	int schedstat = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	pthread_t thread = start(rival);

	must(schedstat >= 0);
	for (unsigned long i = 0; i < count; i++)
		shared_span(schedstat);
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
	pthread_t thread = start(echo);
	struct rusage before, after;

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

static pthread_mutex_t jammed = PTHREAD_MUTEX_INITIALIZER;
static atomic_int newest_tid;

static NOINLINE void *want_the_mutex(void *when)
{
	TRACER_SCOPE("update", TRACER_STR("when", (const char *)when));

	newest_tid = gettid();
	pthread_mutex_lock(&jammed);
	pthread_mutex_unlock(&jammed);
	return NULL;
}

static NOINLINE void *await_work(void *arg)
{
	newest_tid = gettid();
	must(!sem_wait(&ping));
	return arg;
}

/* Returns once it has been in its futex for a good while. */
static pthread_t start_waiter(void *(*fn)(void *), const char *when)
{
	pthread_t thread;

	newest_tid = 0;
	thread = thread_start(fn, (void *)when);
	for (bool there = false; !there; poll(NULL, 0, 150)) {
		char text[64];
		int fd;

		snprintf(text, sizeof(text), "/proc/self/task/%d/syscall", newest_tid);
		fd = open(text, O_RDONLY);
		there = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && *text != 'r' &&
			strtol(text, NULL, 10) == SYS_futex;
		close(fd);
	}
	return thread;
}

static NOINLINE void hold_the_mutex(void)
{
	pthread_t threads[3];

	pthread_mutex_lock(&jammed);
	threads[0] = start_waiter(await_work, NULL);
	threads[1] = start_waiter(want_the_mutex, "early");
	ready();
	threads[2] = start_waiter(want_the_mutex, "late");
	done();
	pthread_mutex_unlock(&jammed);
	sem_post(&ping);
	for (int i = 0; i < 3; i++)
		thread_join(threads[i]);
}

int main(int argc, char **argv)
{
	must(argc >= 2 && !pipe(channel) && !sem_init(&ping, 0, 0) && !sem_init(&pong, 0, 0));
	count = argc > 2 ? number(argv[2]) : 0;
	if (!strcmp(argv[1], "stuck")) {
		hold_the_mutex();
		return 0;
	}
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
