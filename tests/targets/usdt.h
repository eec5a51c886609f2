/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * USDTs of the provider "app", written without <sys/sdt.h> so that a test can choose the operands.
 */
#ifndef TARGETS_USDT_H
#define TARGETS_USDT_H

/* clang-format off */
#define USDT_TEXT(name, semaphore, arguments) \
	"990: nop\n" \
	".pushsection .note.stapsdt,\"\",\"note\"\n" \
	".balign 4\n" \
	".4byte 8, 994f-993f, 3\n" \
	".asciz \"stapsdt\"\n" \
	"993: .8byte 990b, _.stapsdt.base, " semaphore "\n" \
	".asciz \"app\", \"" name "\", \"" arguments "\"\n" \
	"994: .balign 4\n" \
	".popsection\n" \
	".ifndef _.stapsdt.base\n" \
	".pushsection .stapsdt.base,\"aG\",\"progbits\",.stapsdt.base,comdat\n" \
	".weak _.stapsdt.base\n" \
	".hidden _.stapsdt.base\n" \
	"_.stapsdt.base: .space 1\n" \
	".popsection\n" \
	".endif\n"

#define USDT(name) __asm__ volatile(USDT_TEXT(name, "0", "") ::: "memory")
#define USDT1(name, a) __asm__ volatile(USDT_TEXT(name, "0", "-8@%0") :: "r"((long)(a)) : "memory")
#define USDT2(name, a, b) \
	__asm__ volatile(USDT_TEXT(name, "0", "-8@%0 -8@%1") :: "r"((long)(a)), "r"((long)(b)) \
			 : "memory")
/* clang-format on */

#endif /* TARGETS_USDT_H */
