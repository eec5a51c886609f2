// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage: blocks libc | exec PROGRAM... | fork | plugins LIBRARY...
 *
 * Blocks through libc, as real programs do, each time within a span that is named for the case.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <tracer/probe.h>

#include "targets/plugin.h"
#include "targets/target.h"

#define BLOCK_MS 30
#define NOINLINE __attribute__((noinline, noclone))
#ifdef __clang__
#undef NOINLINE
#define NOINLINE __attribute__((noinline))
#endif

static int channel[2];

namespace shop
{
template <typename Item> struct basket {
	NOINLINE void wait_for(Item item)
	{
		TRACER_SCOPE("c++");
		usleep(item * 1000);
	}
};
} // namespace shop

extern "C" {

NOINLINE void in_usleep(void)
{
	TRACER_SCOPE("usleep");
	usleep(BLOCK_MS * 1000);
}

NOINLINE void in_poll(void)
{
	TRACER_SCOPE("poll");
	poll(nullptr, 0, BLOCK_MS);
}

/* Its callers are far beyond the top of the stack, and libc has taken the frame pointer. */
NOINLINE void under_a_large_frame(void (*block)(void))
{
	char buffer[65536];

	__asm__ volatile("" : : "r"(buffer) : "memory");
	block();
}

NOINLINE void in_cond_wait(void)
{
	TRACER_SCOPE("cond");
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
	struct timespec until;

	pthread_mutex_lock(&mutex);
	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_nsec += 3 * BLOCK_MS * 1000000L;
	until.tv_sec += until.tv_nsec / 1000000000;
	until.tv_nsec %= 1000000000;
	must(pthread_cond_timedwait(&cond, &mutex, &until) == ETIMEDOUT);
	pthread_mutex_unlock(&mutex);
}

NOINLINE void in_fgets(void)
{
	TRACER_SCOPE("fgets");
	FILE *file = fdopen(channel[0], "r");
	char line[16384];

	must(file && fgets(line, sizeof(line), file));
	fclose(file);
}

NOINLINE void *worker(void *arg)
{
	under_a_large_frame(in_cond_wait);
	await_block_in(SYS_read);
	must(write(channel[1], "\n", 1) == 1);
	return arg;
}

NOINLINE void recurse(int depth)
{
	if (depth)
		return recurse(depth - 1);
	TRACER_SCOPE("deep");
	usleep(BLOCK_MS * 1000);
}

NOINLINE void in_no_table(void)
{
	TRACER_SCOPE("no-table");
	usleep(BLOCK_MS * 1000);
}

NOINLINE void in_no_chain(void)
{
	TRACER_SCOPE("no-chain");
	usleep(BLOCK_MS * 1000);
}

/* Two callers of their argument that have no unwind table. Only the first keeps a frame pointer. */
void chained(void (*block)(void));
void unchained(void (*block)(void));
#define FUNCTION(name, code)                                                                  \
	__asm__(".pushsection .text\n.balign 16\n.type " name ", %function\n" name ":\n" code \
		"\n.size " name ", . - " name "\n.popsection")
#ifdef __x86_64__
FUNCTION("chained", "push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret");
FUNCTION("unchained", "push %rax; call *%rdi; pop %rax; ret");
#else
FUNCTION("chained", "stp x29, x30, [sp, -32]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 32; ret");
FUNCTION("unchained", "str x30, [sp, -16]!; blr x0; ldr x30, [sp], 16; ret");
#endif

NOINLINE void through_libc(void)
{
	volatile int block_ms = BLOCK_MS;
	pthread_t thread;

	under_a_large_frame(in_usleep);
	in_poll();
	thread = thread_start(worker, nullptr);
	in_fgets();
	thread_join(thread);
	shop::basket<int>().wait_for(block_ms);
	recurse(300);
	chained(in_no_table);
	unchained(in_no_chain);
}

NOINLINE void in_plugin(void)
{
	usleep(BLOCK_MS * 1000);
}

/* Each is likely to get the address of the one before. */
NOINLINE void through_plugins(char **paths)
{
	for (; *paths; paths++) {
		void *library = dlopen(*paths, RTLD_NOW);

		must(library);
		done();
		TRACER_BEGIN("plugins");
		static_cast<const struct plugin *>(dlsym(library, "plugin"))->call("", in_plugin);
		TRACER_END("plugins");
		done();
		must(!dlclose(library));
	}
}
}

int main(int argc, char **argv)
{
	must(argc >= 2 && !pipe(channel));
	ready();
	if (!strcmp(argv[1], "libc")) {
		through_libc();
	} else if (!strcmp(argv[1], "plugins")) {
		through_plugins(argv + 2);
	} else if (!strcmp(argv[1], "exec")) {
		in_usleep();
		execv(argv[2], argv + 2);
	} else if (fork()) {
		wait(nullptr);
	} else {
		in_usleep();
		_exit(0);
	}
	say("done");
	return 0;
}
