// SPDX-License-Identifier: BSD-2-Clause
/* How much of its frame an interpreted method has, at each place in the interpreter. */
#include "symbols/hotspot/interpreter.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/search.h"
#include "base/util.h"

#define MAX_INTERPRETER_BYTES (1 * MIB)
#define MAX_CODELETS 1024

/* pop %rax; lea -8(%rsp,%rcx,8), %r14 */
#define TAKE_RETURN_ADDRESS "\x58\x4c\x8d\x74\xcc\xf8"
/* push %rax; push %rbp; mov %rsp, %rbp */
#define ENTER "\x50\x55\x48\x8b\xec"
/* mov %rsp, (%rsp) */
#define FINISH_FRAME "\x48\x89\x24\x24"
/* leave; pop %r13; mov %rbx, %rsp; jmp *%r13 */
#define LEAVE "\xc9\x41\x5d\x48\x8b\xe3\x41\xff\xe5"
/* leave; pop %rdi; mov %r11, %rsp; jmp *%rdi */
#define LEAVE_NATIVE "\xc9\x5f\x49\x8b\xe3\xff\xe7"

/* Offsets are in the interpreter. */
struct codelet {
	size_t end;
	enum frame_phase phase;
	/* In a method's entry, the offsets just after these steps; 0 in other codelets. */
	size_t return_address_taken, entered, finished;
};

static size_t find_after(const struct interpreter *interpreter, size_t start, size_t end,
			 const char *pattern)
{
	return x86_find_after(interpreter->code, start, min_u64(end, interpreter->size), pattern);
}

static struct codelet describe(const struct interpreter *interpreter, size_t start, size_t end,
			       const char *description)
{
	struct codelet codelet = { .end = end, .phase = PHASE_RUNNING };

	if (strstr(description, "return entry") || strstr(description, "deoptimization entry"))
		codelet.phase = PHASE_CALLING;
	if (!strstr(description, "method entry"))
		return codelet;
	codelet.return_address_taken = find_after(interpreter, start, end, TAKE_RETURN_ADDRESS);
	codelet.entered = find_after(interpreter, start, end, ENTER);
	codelet.finished = find_after(interpreter, start, end, FINISH_FRAME);
	if (!codelet.return_address_taken || !codelet.entered || !codelet.finished)
		return (struct codelet){ .end = end, .phase = PHASE_NO_FRAME };
	codelet.return_address_taken -= strlen(TAKE_RETURN_ADDRESS) - 1;
	return codelet;
}

static bool read_codelets(struct interpreter *interpreter, const struct vm *vm)
{
	char description[VM_NAME_BYTES] = "";

	for (size_t start = 0, size; start < interpreter->size; start += size) {
		uint64_t address = interpreter->start + start;
		size_t count = interpreter->nr_codelets;

		size = vm_number(vm, address + vm->at.codelet_size, 4);
		vm_name(vm, vm_word(vm, address + vm->at.codelet_description), description);
		if (!size || count == MAX_CODELETS ||
		    array_reserve(interpreter->codelets, interpreter->capacity, count + 1))
			return false;
		interpreter->codelets[interpreter->nr_codelets++] =
			describe(interpreter, start, start + size, description);
	}
	/* It is the last to be generated. */
	return strstr(description, "deoptimization entry");
}

bool interpreter_read(struct interpreter *interpreter, const struct vm *vm)
{
	uint64_t queue = vm_word(vm, vm->at.interpreter);

	interpreter->start = vm_word(vm, queue + vm->at.queue_buffer);
	interpreter->size = vm_number(vm, queue + vm->at.queue_end, 4);
	interpreter->code =
		vm_copy(vm, interpreter->start, interpreter->size, MAX_INTERPRETER_BYTES);
	if (interpreter->code && read_codelets(interpreter, vm))
		return true;
	interpreter_release(interpreter);
	return false;
}

void interpreter_release(struct interpreter *interpreter)
{
	free(interpreter->code);
	free(interpreter->codelets);
	*interpreter = (struct interpreter){ 0 };
}

static const struct codelet *codelet_at(const struct interpreter *interpreter, size_t offset)
{
	size_t low = partition_point(interpreter->nr_codelets - 1, at,
				     interpreter->codelets[at].end <= offset);

	return &interpreter->codelets[low];
}

/* Callers pass their stack pointer in r13. The return address makes way for the locals. */
static void rule_on_entry(const struct codelet *codelet, size_t offset, struct caller_rule *rule)
{
	if (offset <= codelet->entered)
		rule->sp = value_of(BASE_R13, 0);
	if (offset >= codelet->entered)
		return;
	rule->fp = value_of(BASE_FP, 0);
	rule->ip = offset < codelet->return_address_taken ? word_at(BASE_SP, 0)
							  : value_of(BASE_RAX, 0);
}

/* Returns whether @offset is within @pattern, after its leave. */
static bool rule_on_exit(const struct interpreter *interpreter, size_t offset, const char *pattern,
			 enum location_base ip, enum location_base sp, struct caller_rule *rule)
{
	size_t size = strlen(pattern);
	size_t end =
		find_after(interpreter, sub_or_zero(offset, size - 1), offset + size - 1, pattern);

	if (!end)
		return false;
	rule->ip = offset == end - size + 1 ? word_at(BASE_SP, 0) : value_of(ip, 0);
	rule->sp = value_of(sp, 0);
	rule->fp = value_of(BASE_FP, 0);
	return true;
}

enum frame_phase interpreter_phase(const struct interpreter *interpreter, uint64_t pc,
				   struct caller_rule *rule)
{
	size_t offset = pc - interpreter->start;
	const struct codelet *codelet = codelet_at(interpreter, offset);

	*rule = (struct caller_rule){ word_at(BASE_FP, 8), word_at(BASE_FP, SLOT_CALLER_SP),
				      word_at(BASE_FP, 0) };
	if (offset < codelet->finished) {
		rule_on_entry(codelet, offset, rule);
		return PHASE_ENTERING;
	}
	if (rule_on_exit(interpreter, offset, LEAVE, BASE_R13, BASE_RBX, rule) ||
	    rule_on_exit(interpreter, offset, LEAVE_NATIVE, BASE_RDI, BASE_R11, rule))
		return PHASE_NO_FRAME;
	/* An intrinsic, such as Math.sin. */
	if (codelet->phase == PHASE_NO_FRAME)
		*rule = (struct caller_rule){ word_at(BASE_R13, -8), value_of(BASE_R13, 0),
					      value_of(BASE_FP, 0) };
	return codelet->phase;
}
