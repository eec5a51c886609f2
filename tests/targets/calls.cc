// SPDX-License-Identifier: BSD-2-Clause
/*
 * Functions with no probes, that begin and end in every way, for --func.
 *
 *	calls N		each step makes N rounds of calls, and checks what they return
 */
#include <csetjmp>

#include "targets/target.h"

/* Sanitizers would change how they end. */
#ifdef __clang__
#define TRACED __attribute__((noinline, no_sanitize("address", "undefined")))
#else
#define TRACED __attribute__((noipa, no_sanitize("address", "undefined")))
#endif
#define FUNCTION(name, code)                                                                       \
	".globl " name "\n.type " name ", %function\n" name ":\n" code "\n.size " name ", .-" name \
	"\n"

extern "C" {
long calls_one(long), calls_loop(long), calls_landing(long), calls_odd_tail(long);
long calls_indirect(long), calls_split(long), calls_tail(long), calls_data(long);
}

/* clang-format off */
#ifdef __x86_64__
__asm__(".text\n"
	FUNCTION("calls_one", "ret")
	FUNCTION("calls_loop", "1: dec %rdi; jnz 1b; mov $7, %eax; ret")
	FUNCTION("calls_landing", "endbr64; lea 1(%rdi), %rax; ret")
	FUNCTION("calls_odd_tail", "test $1, %dil; jnz calls_landing; mov $-1, %eax; cltq; ret")
	FUNCTION("calls_tail", "inc %rdi; jmp calls_landing")
	FUNCTION("calls_indirect",
		 "lea 1f(%rip), %rax; lea calls_landing(%rip), %rdx; test $1, %dil; cmovnz %rdx, %rax\n"
		 "jmp *%rax; 1: mov $5, %eax; ret")
	FUNCTION("calls_split", "push %rbx; test $1, %dil; jnz calls_split.cold; pop %rbx; mov $2, %eax; ret")
	FUNCTION("calls_data", "movzbl 1f(%rip), %eax; ret; 1: .byte 0xc3")
	FUNCTION("calls_split.cold", "pop %rbx; mov $3, %eax; ret"));
#else
__asm__(".text\n"
	FUNCTION("calls_one", "ret")
	FUNCTION("calls_loop", "1: subs x0, x0, 1; b.ne 1b; mov x0, 7; ret")
	FUNCTION("calls_landing", "hint 34; hint 25; add x0, x0, 1; hint 29; ret")
	FUNCTION("calls_odd_tail", "tbnz x0, 0, calls_landing; mov x0, -1; ret")
	FUNCTION("calls_tail", "add x0, x0, 1; b calls_landing")
	FUNCTION("calls_indirect",
		 "adr x16, 1f; adr x17, calls_landing; tst x0, 1; csel x16, x17, x16, ne\n"
		 "br x16; 1: mov x0, 5; ret")
	FUNCTION("calls_split", "sub sp, sp, 16; tbnz x0, 0, calls_split.cold; add sp, sp, 16; mov x0, 2; ret")
	FUNCTION("calls_data", "adr x0, 1f; ldrb w0, [x0, 2]; ret; 1: .word 0x14c30000")
	FUNCTION("calls_split.cold", "add sp, sp, 16; mov x0, 3; ret"));
#endif
/* clang-format on */

static jmp_buf escape;

extern "C" TRACED long calls_recurse(long depth)
{
	volatile long below = depth ? calls_recurse(depth - 1) : 0;

	return below + 1;
}

extern "C" TRACED int calls_args(const char *text, int negative, long, long, long, long, long, long,
				 long ninth)
{
	return (int)strlen(text) + negative - (int)ninth;
}

extern "C" TRACED void calls_jump(long round)
{
	if (round % 2)
		longjmp(escape, 1);
}

namespace calls
{
TRACED void thrower(long round)
{
	if (round % 2)
		throw round;
}

/* The inner of its two calls is left by the exception, and the outer catches that. */
TRACED long catcher(long round, bool inner)
{
	if (inner) {
		thrower(round);
		return 0;
	}
	try {
		return catcher(round, true);
	} catch (long) {
		return 1;
	}
}
} /* namespace calls */

static __attribute__((noinline)) void jump_out(long round)
{
	if (!setjmp(escape))
		calls_jump(round);
}

static void make_round(long round)
{
	bool odd = round % 2;

	must(calls::catcher(round, false) == odd);
	jump_out(round);
	must(calls_loop(5) == 7);
	must(calls_odd_tail(round) == (odd ? round + 1 : -1));
	must(calls_indirect(round) == (odd ? round + 1 : 5));
	must(calls_split(round) == 2 + odd);
	must(calls_tail(round) == round + 2);
	must(calls_data(0) == 0xc3);
	must(calls_recurse(3) == 4);
	must(calls_args("four", -2, 0, 0, 0, 0, 0, 0, 9) == -7);
	calls_one(0);
}

/* NOLINTNEXTLINE(bugprone-exception-escape): each is caught in its round */
int main(int argc, char **argv)
{
	must(argc == 2);
	ready();
	do
		for (unsigned long round = 0; round < number(argv[1]); round++)
			make_round((long)round);
	while (done());
	return 0;
}
