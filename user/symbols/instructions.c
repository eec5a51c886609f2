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
/* endbr64, the probe's two NOPs, and the start of a lea to %rsi. A jump follows. */
#define SCOPE_END_HEAD "\xf3\x0f\x1e\xfa\x90\x66\x2e\x0f\x1f\x84\0\0\0\0\0\x48\x8d\x35"
#define SCOPE_END_BYTES 27
#define SCOPE_END_JUMPS(code) ((code)[22] == 0xe9)

/* push %rbp, and later mov %rsp, %rbp */
static bool sets_frame_pointer(const uint32_t *code, size_t size)
{
	const char *move = memmem(code, size, "\x48\x89\xe5", 3);

	return move && memchr(code, 0x55, (size_t)(move - (const char *)code));
}

/* What has been pushed for the dynamic linker at this place in the PLT; negative if unknown. */
static int pushed_in_plt(uint64_t offset)
{
	return offset >= 16 && offset % 16 < 9 ? 0 : -1;
}

/* libc's has a table. */
static bool is_signal_return(const struct elf_file *file, uint64_t address)
{
	(void)file, (void)address;
	return false;
}

/* The kernel turns this NOP into lea -128(%rsp), %rsp and a call, of 5 bytes each. */
static bool is_probe(const struct elf_file *file, uint64_t address)
{
	return CODE_IS(file, address, "\x66\x2e\x0f\x1f\x84\0\0\0\0\0");
}

#else

#define RETURN "\xc0\x03\x5f\xd6"
/* bti c, and the probe's NOP. Two instructions load x1, and a jump follows. */
#define SCOPE_END_HEAD "\x5f\x24\x03\xd5\x1f\x20\x03\xd5"
#define SCOPE_END_BYTES 20
#define SCOPE_END_JUMPS(code) ((code)[8] % 32 == 1 && (code)[19] >> 2 == 5)

/* add x29, sp, #N */
static bool sets_frame_pointer(const uint32_t *code, size_t size)
{
	for (size_t i = 0; i < size / 4; i++)
		if ((code[i] & 0xffc003ff) == 0x910003fd)
			return true;
	return false;
}

static int pushed_in_plt(uint64_t offset)
{
	return offset >= 4 && offset < 32 ? 16 : 0;
}

/* mov x8, #__NR_rt_sigreturn; svc #0. A return address is looked up one byte early. */
static bool is_signal_return(const struct elf_file *file, uint64_t address)
{
	static const char code[] = "\x68\x11\x80\xd2\x01\0\0\xd4";

	return CODE_IS(file, (address + 1) & ~3ULL, code) || CODE_IS(file, address - 4, code);
}

static bool is_probe(const struct elf_file *file, uint64_t address)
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

/* TRACER__END_STUB(), to which inline assembly can give neither a table nor a symbol. */
static bool is_in_scope_end(const struct elf_file *file, uint64_t address)
{
	uint8_t code[2 * SCOPE_END_BYTES - 1];
	size_t size = read_code(file, address - (SCOPE_END_BYTES - 1), code, sizeof(code));

	for (size_t at = 0; at + SCOPE_END_BYTES <= size; at++)
		if (!memcmp(code + at, SCOPE_END_HEAD, sizeof(SCOPE_END_HEAD) - 1) &&
		    SCOPE_END_JUMPS(code + at))
			return true;
	return false;
}

/* Negative outside a stub. lld gives the PLT no table, and on arm64 no linker does. */
static int pushed_by_stub(const struct elf_file *file, uint64_t address)
{
	GElf_Shdr plt;

	if (elf_find_section(file, ".plt", &plt) && address - plt.sh_addr < plt.sh_size)
		return pushed_in_plt(address - plt.sh_addr);
	if (elf_find_section(file, ".plt.sec", &plt) && address - plt.sh_addr < plt.sh_size)
		return 0;
	return is_in_scope_end(file, address) ? 0 : -1;
}

void instructions_amend_rule(struct frame_rule *rule, const struct elf_file *file,
			     uint64_t function, uint64_t address)
{
	int pushed;

	rule->at_probe = is_probe(file, address);
	rule->in_probe = is_probe(file, address - 5);
	if (is_signal_return(file, address))
		rule->kind = RULE_SIGNAL_RETURN;
	if (rule->kind != RULE_UNKNOWN)
		return;
	if (function && keeps_frame_pointer(file, function, address)) {
		rule->kind = RULE_FRAME_RECORD;
		rule->at_return = CODE_IS(file, address, RETURN);
	} else if ((pushed = pushed_by_stub(file, address)) >= 0) {
		rule->kind = RULE_NO_FRAME;
		rule->pushed_bytes = (uint8_t)pushed;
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
