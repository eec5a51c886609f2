// SPDX-License-Identifier: BSD-2-Clause
/* A program with another project's probes, and none of ours. */
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "targets/target.h"
#include "targets/usdt.h"

#define KEPT __attribute__((used))
#define NOINLINE __attribute__((noinline))
#define PAGE ((size_t)getpagesize())

static KEPT volatile unsigned short app_semaphore __attribute__((section(".probes")));
static KEPT int app_stats[12] = { [10] = -40 };
/* Far from anything that the program reads. */
static KEPT const long app_cold[65536] = { [32768] = 77 };
static jmp_buf failure;

/* clang-format off */
static NOINLINE void fire_forms(void)
{
	long table[4] = { 10, 11, 0x1ff, 13 };
	float half = 0.5F;

#ifdef __x86_64__
	__asm__ volatile(USDT_TEXT("forms", "0",
				   "-4@%%ecx 1@%%ch -1@%%cl -4@$-5 8@(%%rsi) 1@-96(%%rdi,%%rax,8) "
				   "-4@40+app_stats(%%rip) 4f@(%%rdx) -8@app_cold+262144(%%rip) "
				   "8f@%%xmm0 4@gone(%%rip) 8@8")
			 :: "c"(0x12345678fffffe85), "S"(table), "D"((unsigned long)table + 96),
			    "a"(2L), "d"(&half) : "memory");
#else
	__asm__ volatile(USDT_TEXT("forms", "0",
				   "-4@%0 1@254 -1@%w0 -4@-5 8@[%1] 1@[%1, %w2, sxtw 3] "
				   "-4@[%3, #:lo12:app_stats+40] 4f@[%4] -8@[%5, 8] "
				   "8f@v0 4@[x0, #:lo12:gone] 8@[xzr, 8]")
			 :: "r"(0x12345678fffffe85), "r"(table), "r"(0x700000002),
			    "r"((unsigned long)&app_stats[10] & ~0xfffUL), "r"(&half),
			    "r"(&app_cold[32767]) : "memory");
#endif
}
/* clang-format on */

/* Mapped but never touched, with a string that crosses into its second page. */
static const char *untouched_string(const char *text)
{
	int fd = memfd_create("string", 0);
	char *pages;

	must(fd >= 0 && pwrite(fd, text, strlen(text) + 1, (off_t)PAGE - 5) > 0);
	pages = mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
	/* With a mapping for each page, a fault on the first does not bring the second. */
	must(pages != MAP_FAILED && !madvise(pages, PAGE, MADV_DONTDUMP));
	return pages + PAGE - 5;
}

static void fire_strings(void)
{
	char long_text[3000] = "";

	memset(long_text, 'x', sizeof(long_text) - 1);
	USDT2("text", untouched_string("never touched"), 13);
	USDT2("sized", untouched_string("never touched"), 9);
	USDT2("text", NULL, 0);
	USDT2("text", 8, 0);
	USDT2("sized", "abc", -1);
	USDT1("long", long_text);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static NOINLINE void query(long depth, bool fails)
{
	jmp_buf outer;

	USDT1("query__start", depth);
	memcpy(outer, failure, sizeof(outer));
	if (!depth && fails)
		longjmp(failure, 1);
	if (depth && !setjmp(failure))
		query(depth - 1, fails);
	memcpy(failure, outer, sizeof(outer));
	USDT1("query__done", depth);
}

static void fire_pairs(void)
{
	query(1, false);
	query(1, true);
	if (!setjmp(failure))
		query(0, true);
	query(0, false);
	USDT("open");
	USDT("abort");
	USDT("commit");
	if (app_semaphore)
		__asm__ volatile(USDT_TEXT("guarded", "app_semaphore", ""));
}

/* A sanitizer's shadow memory would add faults. */
static NOINLINE __attribute__((no_sanitize_address)) void fire_faults(void)
{
	volatile char *pages =
		mmap(NULL, 20 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const char *what = untouched_string("cold string");

	/* The first round brings the code in. */
	for (size_t round = 0; round < 2; round++) {
		USDT1("touch-begin", what);
		for (size_t i = 0; i < 10; i++)
			pages[(10 * round + i) * PAGE] = 1;
		USDT("touch-end");
	}
}

static void everything(char **args)
{
	while (ready()) {
		fire_forms();
		fire_strings();
		fire_pairs();
		fire_faults();
		say("done");
	}
	say("semaphore %d", app_semaphore);
}

/* As an interpreter does, with no recursion of its own. */
static void in_place(char **args)
{
	ready();
	for (int round = 0; round < 2; round++) {
		for (volatile int depth = 0; depth < 3; depth++)
			USDT1("frame__entry", depth);
		for (volatile int depth = 0; depth < 3; depth++)
			USDT("frame__return");
	}
}

static void request(unsigned long nr_steps, unsigned int pause_us)
{
	USDT("request__start");
	for (unsigned long i = 0; i < nr_steps; i++) {
		USDT("step__start");
		USDT("step__done");
	}
	if (pause_us)
		usleep(pause_us);
	USDT("request__done");
}

/* requests COUNT STEPS: for each step of the test. */
static void requests(char **args)
{
	for (bool more = ready(); more; more = done())
		for (unsigned long i = 0; i < number(args[0]); i++)
			request(number(args[1]), 0);
}

/* in-threads COUNT: that many short-lived threads, and then a child, each make one request. */
static void *one_request(void *unused)
{
	request(1, 0);
	return NULL;
}

static void in_threads(char **args)
{
	pid_t child;

	ready();
	for (unsigned long i = 0; i < number(args[0]); i++)
		thread_join(thread_start(one_request, NULL));
	child = fork();
	if (!child)
		_exit(one_request(NULL) != NULL);
	must(waitpid(child, NULL, 0) == child);
	done();
}

/* busy STEPS PAUSE_US: until its input is closed. It says how many requests it made. */
static void busy(char **args)
{
	unsigned long count = 0;
	char byte;

	ready();
	must(!fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK));
	for (; read(STDIN_FILENO, &byte, 1); count++)
		request(number(args[0]), (unsigned int)number(args[1]));
	say("requests %lu", count);
}

/* loads LIBRARY: at its first step, and calls into it at each. */
static void loads(char **args)
{
	void (*call)(long n) = NULL;

	for (long n = ready(); n; n = done() ? n + 1 : 0) {
		call = call ?: (void (*)(long))dlsym(dlopen(args[0], RTLD_NOW), "foreign_call");
		must(call);
		call(n);
	}
}

/* loads-late LIBRARY: fires the first of eight marks until its first step, and then as "loads". */
static void loads_late(char **args)
{
	USDT("mark2");
	USDT("mark3");
	USDT("mark4");
	USDT("mark5");
	USDT("mark6");
	USDT("mark7");
	USDT("mark8");
	say("ready");
	while (!poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0))
		USDT("mark1");
	loads(args);
}

static void *finish_overlapping(void *unused)
{
	char name[] = "second";

	USDT2("job__done", 200, 2);
	USDT2("job__done", 100, 1);
	USDT2("job__done", 900, 9);
	USDT1("closed", name);
	USDT1("closed", "first");
	USDT1("closed", "first");
	return unused;
}

/* Jobs by number and files by name, which another thread ends in another order. */
static void overlapping(char **args)
{
	USDT2("job__start", 1, 10);
	USDT2("job__start", 2, 20);
	USDT2("job__start", 3, 30);
	USDT2("job__start", 3, 31);
	USDT2("opened", "first", 1);
	USDT2("opened", "second", 2);
	USDT2("opened", NULL, 3);
	thread_join(thread_start(finish_overlapping, NULL));
	USDT2("job__done", 300, 3);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "everything", everything },
		{ "in-place", in_place },
		{ "requests", requests },
		{ "busy", busy },
		{ "loads", loads },
		{ "loads-late", loads_late },
		{ "in-threads", in_threads },
		{ "overlapping", overlapping },
		{ 0 },
	};

	return run_scenario(argv, scenarios);
}
