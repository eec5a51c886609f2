// SPDX-License-Identifier: BSD-2-Clause
/* Scenarios for a program that records itself. Counters called "n" count up from 0. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <tracer/probe.h>

#include "target.h"

static void *count_up(void *count)
{
	for (unsigned long i = 0; i < (unsigned long)count; i++) {
		errno = EDOM;
		TRACER_COUNTER("n", i);
		must(errno == EDOM);
	}
	return NULL;
}

static void say_path(void)
{
	say("path %s", tracer_output_path() ?: "none");
}

/* count N */
static void count(char **args)
{
	say_path();
	count_up((void *)number(args[0]));
	say("active %d", tracer_active());
	say("flush %d", -tracer_flush());
	say_path();
}

/* from-code FIRST SECOND */
static void from_code(char **args)
{
	TRACER_MARK("before");
	must(!tracer_active() && !tracer_output_path() && !tracer_flush() && !tracer_stop());
	must(tracer_start(NULL) == -EINVAL && tracer_start("/no/such/folder") == -ENOENT);
	must(!tracer_start(args[0]) && tracer_start(args[1]) == -EBUSY);
	must(tracer_active() && !strcmp(tracer_output_path(), args[0]));
	TRACER_MARK("first");
	must(!tracer_stop() && !tracer_active() && !tracer_output_path());
	TRACER_MARK("between");
	must(!tracer_start(args[1]));
	TRACER_MARK("second");
}

static void paused(char **args)
{
	TRACER_MARK("hidden");
	tracer_resume();
	TRACER_MARK("shown");
	tracer_pause();
	TRACER_MARK("hidden");
}

static pthread_barrier_t barrier;

static void *count_and_stay(void *unused)
{
	TRACER_SCOPE("staying");

	pthread_setname_np(pthread_self(), "stayer");
	count_up((void *)3);
	pthread_barrier_wait(&barrier);
	pause();
	return NULL;
}

/* leaves exit|flush: another thread's events are still in its buffer at the end. */
static void leaves(char **args)
{
	pthread_barrier_init(&barrier, NULL, 2);
	thread_start(count_and_stay, NULL);
	pthread_barrier_wait(&barrier);
	if (strcmp(args[0], "flush") != 0)
		return;
	must(!tracer_flush());
	raise(SIGKILL);
}

static void flush_now(int signo)
{
	TRACER_MARK("signal");
	must(!tracer_flush());
}

/* flushes THREADS N: the main thread and signal handlers flush while the others count. */
static void flushes(char **args)
{
	unsigned long nr_threads = number(args[0]);
	pthread_t threads[8];

	must(nr_threads <= 8);
	signal(SIGUSR1, flush_now);
	for (unsigned long i = 0; i < nr_threads; i++)
		threads[i] = thread_start(count_up, (void *)number(args[1]));
	for (unsigned long i = 0; i < nr_threads; i++) {
		do {
			must(!tracer_flush());
			pthread_kill(threads[i], SIGUSR1);
			usleep(50);
		} while (pthread_tryjoin_np(threads[i], NULL));
	}
}

static void *start_counters(void *unused)
{
	for (;;)
		thread_join(thread_start(count_up, (void *)3000));
	return NULL;
}

/* toggles N: records to the files 0 to N - 1, while threads come, count and go. */
static void toggles(char **args)
{
	thread_start(start_counters, NULL);
	for (unsigned long i = 0; i < number(args[0]); i++) {
		char path[32];

		snprintf(path, sizeof(path), "%lu", i);
		must(!tracer_start(path));
		usleep(i * 10);
		must(!tracer_stop());
	}
}

static void reap(pid_t child)
{
	int status;

	must(waitpid(child, &status, 0) == child && !status);
}

/* forks: a child that exits, one that runs this program, and one that runs another. */
static void forks(char **args)
{
	pid_t child;

	TRACER_MARK("parent-before");
	if (!(child = fork())) {
		must(!chdir("/"));
		TRACER_MARK("child");
		exit(0);
	}
	reap(child);
	say("forked %d", child);
	if (!(child = fork()))
		_exit(execl("/proc/self/exe", "recorder", "count", "2", NULL));
	reap(child);
	say("ran %d", child);
	if (!(child = fork()))
		_exit(execl("/bin/true", "true", NULL));
	reap(child);
	TRACER_MARK("parent-after");
}

static void execs(char **args)
{
	TRACER_MARK("first-program");
	must(!tracer_flush());
	_exit(execl("/proc/self/exe", "recorder", "count", "2", NULL));
}

static void *count_for_ever(void *unused)
{
	for (;;)
		TRACER_MARK("busy");
	return NULL;
}

/* forks-busily N: each child comes while another thread may hold the recorder's lock. */
static void forks_busily(char **args)
{
	thread_start(count_for_ever, NULL);
	for (unsigned long i = number(args[0]); i; i--) {
		pid_t child = fork();

		if (!child) {
			count_up((void *)2);
			_exit(tracer_stop());
		}
		reap(child);
		say("forked %d", child);
	}
}

/* closes FILE: as a daemon does, and then fills the low descriptors with a file of its own. */
static void closes(char **args)
{
	TRACER_MARK("before");
	closefrom(3);
	for (int fd = 3; fd < 20; fd++)
		must(open(args[0], O_WRONLY | O_CREAT, 0600) == fd);
	TRACER_MARK("after");
	must(!tracer_stop());
	for (int fd = 3; fd < 20; fd++)
		must(!close(fd));
}

/* limited BYTES N: the default action of SIGXFSZ is to kill. */
static void limited(char **args)
{
	struct rlimit limit = { number(args[0]), number(args[0]) };

	must(!setrlimit(RLIMIT_FSIZE, &limit));
	count(args + 1);
}

/*
 * piped close|ignore: what the reader of its pipe does. The default action of SIGPIPE is to kill.
 */
static void piped(char **args)
{
	char path[32];
	int ends[2];

	must(!pipe(ends));
	snprintf(path, sizeof(path), "/dev/fd/%d", ends[1]);
	must(!tracer_start(path));
	if (!strcmp(args[0], "close"))
		close(ends[0]);
	count((char *[]){ "100000" });
}

/* clock N: each "now" lies between the time that it holds and the one that the next holds. */
static void reads_clock(char **args)
{
	for (unsigned long i = 0; i < number(args[0]); i++) {
		if (!(i % 64))
			usleep(i % 1024 ? i % 3000 : 40000);
		TRACER_COUNTER("now", tracer_now_ns());
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "count", count },
		{ "from-code", from_code },
		{ "paused", paused },
		{ "leaves", leaves },
		{ "flushes", flushes },
		{ "toggles", toggles },
		{ "forks", forks },
		{ "execs", execs },
		{ "forks-busily", forks_busily },
		{ "closes", closes },
		{ "limited", limited },
		{ "piped", piped },
		{ "clock", reads_clock },
		{ 0 },
	};

	return run_scenario(argv, scenarios);
}
