// SPDX-License-Identifier: BSD-2-Clause
/* Recognising prologues, returns, PLT stubs, probes and the return from a signal handler. */
#include "symbols/instructions.h"

#include <string.h>
#include <unistd.h>

#include "base/util.h"

#define PROLOGUE_BYTES 64

static size_t read_code(const struct elf_file *file, uint64_t address, void *into, size_t size)
{
	uint64_t offset = elf_offset_of(file, address, PF_X);
	ssize_t got = offset ? pread(file->fd, into, size, (off_t)offset) : 0;

	return got < 0 ? 0 : (size_t)got;
}

static bool code_is(const struct elf_file *file, uint64_t address, const char *bytes, size_t size)
{
	char code[16];

	return read_code(file, address, code, size) == size && !memcmp(code, bytes, size);
}

#define CODE_IS(file, address, bytes) code_is(file, address, bytes, sizeof(bytes) - 1)

#ifdef __x86_64__

#define RETURN "\xc3"

/* push %rbp, and later mov %rsp, %rbp */
static bool sets_frame_pointer(const uint32_t *code, size_t size)
{
	const char *move = memmem(code, size, "\x48\x89\xe5", 3);

	return move && memchr(code, 0x55, (size_t)(move - (const char *)code));
}

/* The first stub, and the end of each other one, push words for the dynamic linker. */
static bool stub_only_jumps(uint64_t offset)
{
	return offset >= 16 && offset % 16 < 9;
}

/* libc's has a table. */
static bool is_signal_return(const struct elf_file *file, uint64_t address)
{
	(void)file, (void)address;
	return false;
}

/* The kernel turns this NOP into lea -128(%rsp), %rsp and a call, of 5 bytes each. */
static bool is_in_probe(const struct elf_file *file, uint64_t address)
{
	return CODE_IS(file, address - 5, "\x66\x2e\x0f\x1f\x84\0\0\0\0\0");
}

#else

#define RETURN "\xc0\x03\x5f\xd6"

/* add x29, sp, #N */
static bool sets_frame_pointer(const uint32_t *code, size_t size)
{
	for (size_t i = 0; i < size / 4; i++)
		if ((code[i] & 0xffc003ff) == 0x910003fd)
			return true;
	return false;
}

static bool stub_only_jumps(uint64_t offset)
{
	return offset >= 32;
}

/* mov x8, #__NR_rt_sigreturn; svc #0. A return address is looked up one byte early. */
static bool is_signal_return(const struct elf_file *file, uint64_t address)
{
	static const char code[] = "\x68\x11\x80\xd2\x01\0\0\xd4";

	return CODE_IS(file, (address + 1) & ~3ULL, code) || CODE_IS(file, address - 4, code);
}

static bool is_in_probe(const struct elf_file *file, uint64_t address)
{
	(void)file, (void)address;
	return false;
}

#endif

static bool keeps_frame_pointer(const struct elf_file *file, uint64_t function, uint64_t address)
{
	uint32_t code[PROLOGUE_BYTES / 4];

	return sets_frame_pointer(
		code, read_code(file, function, code, min_u64(address - function, sizeof(code))));
}

/* lld gives these no table, and on arm64 no linker does. */
static bool is_in_plt(const struct elf_file *file, uint64_t address)
{
	GElf_Shdr plt;

	if (elf_find_section(file, ".plt", &plt) && address - plt.sh_addr < plt.sh_size)
		return stub_only_jumps(address - plt.sh_addr);
	return elf_find_section(file, ".plt.sec", &plt) && address - plt.sh_addr < plt.sh_size;
}

void instructions_amend_rule(struct frame_rule *rule, const struct elf_file *file,
			     uint64_t function, uint64_t address)
{
	rule->in_probe = is_in_probe(file, address);
	if (is_signal_return(file, address))
		rule->kind = RULE_SIGNAL_RETURN;
	if (rule->kind != RULE_UNKNOWN)
		return;
	if (function && keeps_frame_pointer(file, function, address)) {
		rule->kind = RULE_FRAME_RECORD;
		rule->at_return = CODE_IS(file, address, RETURN);
	} else if (is_in_plt(file, address)) {
		rule->kind = RULE_NO_FRAME;
	}
}

/* push %rcx; push %r11; push %rax; mov $__NR_uprobe, %rax; syscall; three pops; ret */
struct frame_rule uprobe_trampoline_rule(uint64_t offset)
{
	static const uint8_t words[] = { [1] = 1, [3] = 2, [4 ... 13] = 3, [14] = 2, [16] = 1, 0 };

	if (offset >= ARRAY_SIZE(words))
		return (struct frame_rule){ .kind = RULE_UNKNOWN };
	return (struct frame_rule){ .kind = RULE_UPROBE_TRAMPOLINE,
				    .pushed_bytes = 8 * words[offset] };
}
