// SPDX-License-Identifier: BSD-2-Clause
/* A JIT with a perf map, which sleeps in each function that it makes, all at one address. */
#include <sys/mman.h>

#include "targets/target.h"

/* Each calls its argument. */
#ifdef __x86_64__
static const unsigned char framed[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
static const unsigned char frameless[] = { 0x50, 0xff, 0xd7, 0x58, 0xc3 };
#else
static const unsigned int framed[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0 };
static const unsigned int frameless[] = { 0xf81f0ffe, 0xd63f0000, 0xf84107fe, 0xd65f03c0 };
#endif

static void nap(void)
{
	usleep(3000);
}

/* It goes on until the test has seen the function. */
static __attribute__((noinline)) void run(int map, char *page, const char *name, const void *code,
					  size_t size)
{
	memcpy(page, code, size);
	__builtin___clear_cache(page, page + size);
	dprintf(map, "%lx %zx %s\n", (unsigned long)page, size, name);
	while (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0))
		((void (*)(void (*)(void)))page)(nap);
	await();
}

int main(void)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];
	int map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	unlink(path);
	map = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	must(page != MAP_FAILED && map >= 0);
	run(map, page, "first function", framed, sizeof(framed));
	run(map, page, "second function", frameless, sizeof(frameless));
	unlink(path);
	return 0;
}
