// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage: guarded [again]
 *
 * Foreign probes behind semaphores, linked by lld. At once and at each step, it runs 100 "job"s if
 * they are asked for, and says whether they are. With an argument it first waits, and then executes
 * itself.
 */
#include "targets/target.h"
#include "targets/usdt.h"

volatile unsigned short start_semaphore __attribute__((section(".probes")));
volatile unsigned short done_semaphore __attribute__((section(".probes")));
/* This one has no place in the file, where the kernel looks for it. */
volatile unsigned short astray_semaphore;

int main(int argc, char **argv)
{
	if (argc > 1 && ready())
		execl(argv[0], argv[0], NULL);
	do {
		for (int i = 0; i < 100; i++) {
			if (start_semaphore)
				__asm__ volatile(USDT_TEXT("job__start", "start_semaphore", ""));
			if (astray_semaphore)
				__asm__ volatile(USDT_TEXT("astray", "astray_semaphore", ""));
			if (done_semaphore && i % 2)
				__asm__ volatile(USDT_TEXT("job__done", "done_semaphore", ""));
			if (done_semaphore && !(i % 2))
				__asm__ volatile(USDT_TEXT("job__done", "done_semaphore", ""));
		}
		say("active %d", start_semaphore + done_semaphore);
	} while (done());
	return 0;
}
