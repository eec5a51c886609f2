// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage: bystander SCENARIO
 *
 * Waits that are easily blamed on the wrong party.
 *
 * timeouts	Spans called "interrupt", whose waits a timer ends, and "thread", whose waits the
 *		thread "waker" ends. Meanwhile "bystander" makes system calls on the same CPU.
 * mmap-lock	"bystander" keeps taking the mmap lock. The span "probing" only runs counted spans,
 *		and "faulting" only touches new pages, each until it has blocked a few times.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>

#include <tracer/probe.h>

#include "targets/target.h"

#define ROUNDS 8
#define WAIT_MS 5L
#define TOUCHED_BYTES (16L << 20)
#define MAPPING_BYTES (64L << 30)
#define BLOCKS 20

static atomic_bool over;
static int word, ends[2];
static pthread_t first;

static void *make_calls(void *arg)
{
	static char buffer[1 << 16];
	int zero = open("/dev/zero", O_RDONLY | O_CLOEXEC), unused;

	prctl(PR_SET_NAME, "bystander");
	while (!over) {
		must(read(zero, buffer, sizeof(buffer)) > 0);
		syscall(SYS_futex, &unused, FUTEX_WAKE_PRIVATE, 1);
	}
	return arg;
}

static void on_signal(int signo)
{
}

/* Timers of high resolution end these in an interrupt, and the socket's timeout in a softirq. */
static void wait_for_timers(int timer)
{
	TRACER_SCOPE("interrupt");
	const struct timespec time = { .tv_nsec = WAIT_MS * 1000000 };
	const struct timeval again = { .tv_usec = WAIT_MS * 1000 };
	uint64_t expiries;
	sigset_t none;

	sigemptyset(&none);
	must(!poll(&(struct pollfd){ .fd = ends[0], .events = POLLIN }, 1, WAIT_MS));
	must(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &time) < 0);
	must(!timerfd_settime(timer, 0, &(struct itimerspec){ .it_value = time }, NULL));
	must(read(timer, &expiries, sizeof(expiries)) > 0);
	must(read(ends[0], &expiries, 1) < 0);
	must(!setitimer(ITIMER_REAL, &(struct itimerval){ again, again }, NULL));
	sigsuspend(&none);
	must(!setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL));
}

static void await_sleep(void)
{
	char path[64], text[256];

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", getpid());
	for (bool asleep = false; !asleep; usleep(1000)) {
		int fd = open(path, O_RDONLY | O_CLOEXEC);

		memset(text, 0, sizeof(text));
		must(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0);
		asleep = strstr(text, ") S ");
		close(fd);
	}
}

static atomic_int stage;

static void await_stage(int wanted)
{
	while (stage != wanted)
		usleep(1000);
	await_sleep();
}

static void *wake(void *arg)
{
	prctl(PR_SET_NAME, "waker");
	await_stage(1);
	must(write(ends[1], "", 1) == 1);
	await_stage(2);
	must(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1) == 1);
	await_stage(3);
	must(!pthread_kill(first, SIGALRM));
	return arg;
}

static void wait_for_thread(void)
{
	TRACER_SCOPE("thread");

	stage = 1;
	must(poll(&(struct pollfd){ .fd = ends[0], .events = POLLIN }, 1, -1) == 1);
	stage = 2;
	must(!syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL));
	stage = 3;
	must(sleep(1000));
}

static void timeouts(char **args)
{
	int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	const struct timeval timeout = { .tv_usec = WAIT_MS * 1000 };
	pthread_t bystander, waker;
	sigset_t alarm;
	cpu_set_t cpus;

	ready();
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	must(!sched_setaffinity(0, sizeof(cpus), &cpus));
	must(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	must(!setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
	first = pthread_self();
	signal(SIGALRM, on_signal);
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm, NULL);
	bystander = thread_start(make_calls, NULL);
	waker = thread_start(wake, NULL);
	pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
	for (int i = 0; i < ROUNDS; i++)
		wait_for_timers(timer);
	wait_for_thread();
	over = true;
	thread_join(bystander);
	thread_join(waker);
	say("done");
}

static void *protect(void *memory)
{
	prctl(PR_SET_NAME, "bystander");
	while (!over) {
		must(!mprotect(memory, MAPPING_BYTES, PROT_READ));
		must(!mprotect(memory, MAPPING_BYTES, PROT_READ | PROT_WRITE));
	}
	return NULL;
}

static long blocks(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

static void probe(void)
{
	TRACER_PARENT_SCOPE("probed");
}

static void mmap_lock(char **args)
{
	volatile char *memory = mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	pthread_t bystander;

	must(memory != MAP_FAILED);
	madvise((void *)memory, MAPPING_BYTES, MADV_NOHUGEPAGE);
	memset((void *)memory, 1, TOUCHED_BYTES);
	ready();
	probe();
	bystander = thread_start(protect, (void *)memory);
	TRACER_BEGIN("probing");
	for (long end = blocks() + BLOCKS; blocks() < end;)
		probe();
	TRACER_END("probing");
	TRACER_BEGIN("faulting");
	for (long end = blocks() + BLOCKS, at = TOUCHED_BYTES; blocks() < end; at += 4096) {
		must(at < MAPPING_BYTES);
		(void)memory[at];
	}
	TRACER_END("faulting");
	over = true;
	thread_join(bystander);
	say("done");
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "timeouts", timeouts },
		{ "mmap-lock", mmap_lock },
		{ 0 },
	};

	return run_scenario(argv, scenarios);
}
