// SPDX-License-Identifier: BSD-2-Clause
/*
 * Probes that do not nest in the thread's open scopes: it has changed stacks, or left a scope by
 * longjmp() or co_await. A handle is proof. A stack pointer is only evidence, since alloca() and
 * sigaltstack() move it too, and asking the kernel would be a system call.
 */
#include "probe/scope.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "probe/emit.h"
#include "probe/object.h"
#include "probe/thread_buffer.h"

/* The kernel maps nothing this close below the first thread's stack; and libc's usual size. */
#define MAIN_STACK_BYTES (128 * MIB)
#define THREAD_STACK_BYTES (8 * MIB)
/* A thread's own stack may be larger. Its scopes then go past that size in smaller steps. */
#define OWN_STEP_BYTES MIB

/* A handler starts this far below the top of its stack at least, and has this much room. */
#define SIGNAL_FRAME_BYTES KIB
#define SIGNAL_ROOM_BYTES (2 * KIB)

/* There __builtin_dwarf_cfa() is short by the registers that the function has saved. */
#if defined(__clang__) && defined(__aarch64__)
#define STACK_POINTER_ERROR_BYTES 256
#else
#define STACK_POINTER_ERROR_BYTES 0
#endif

void scopes_map(struct thread_buffer *tbuf)
{
	struct scope_list *list = tbuf->scopes ? NULL : map_anonymous(NULL, sizeof(*list), 0);

	/* Few threads nest deeply enough to need more than the first page. */
	if (list)
		tbuf->scopes = map_populated(list, 4 * KIB);
}

static void find_own_stack(struct scope_list *list)
{
	uint64_t high = getauxval(AT_RANDOM), bytes = MAIN_STACK_BYTES;

	/* libc keeps a thread's descriptor at the top of its stack. */
	if (thread_id() != this_object.loaded_by && high - (uintptr_t)&high > bytes) {
		high = (uintptr_t)pthread_self();
		bytes = THREAD_STACK_BYTES;
	}
	list->entries[0].stack_pointer = high;
	list->own_low = high - min_u64(high, bytes);
}

void scopes_adopt(struct thread_buffer *tbuf)
{
	struct scope_list *list;

	if (!load_relaxed(tbuf->process->sealed))
		scopes_map(tbuf);
	list = tbuf->scopes;
	if (list && pthread_equal(list->owner, pthread_self()))
		return;
	tbuf->stack_low = UINT64_MAX;
	if (!list)
		return;
	memset(list, 0, offsetof(struct scope_list, entries));
	find_own_stack(list);
	list->owner = pthread_self();
	/* Threads count from far apart, since a scope may end on another. */
	tbuf->last_serial =
		(ticks_now() + tbuf->index) * 0x9e3779b97f4a7c15ULL & -HANDLE_SERIAL_ONE;
	tbuf->innermost = list->entries;
	signal_fence();
	tbuf->stack_low = list->own_low;
}

void scopes_release(struct thread_buffer *tbuf)
{
	if (!tbuf->scopes)
		return;
	tbuf->scopes->owner = 0;
	if (tbuf->reserved)
		return;
	munmap(tbuf->scopes, sizeof(*tbuf->scopes));
	tbuf->scopes = NULL;
	tbuf->innermost = NULL;
}

void emit_context(enum context_kind kind, uint64_t value)
{
	uint8_t payload[2 * VARINT_MAX_BYTES];
	uint8_t *end = varint_put(varint_put(payload, kind), value);

	emit_raw((uint64_t)TBUF_ID_CONTEXT << TBUF_ID_SHIFT, payload, (size_t)(end - payload));
}

/* The list of the calling thread, while it is changed. */
struct scope_update {
	struct thread_buffer *tbuf;
	struct scope_list *list;
	uint64_t stack_low; /* for the thread buffer, which meanwhile turns signal handlers away */
};

static struct open_scope *stack_top(struct scope_list *list)
{
	return list->fibre ?: list->entries;
}

static bool is_on_own_stack(struct scope_update *update, uint64_t stack_pointer)
{
	struct scope_list *list = update->list;

	if (list->own_has_fibres || stack_pointer >= list->entries[0].stack_pointer)
		return false;
	if (stack_pointer < list->own_low && !list->fibre &&
	    update->tbuf->innermost->stack_pointer - stack_pointer < OWN_STEP_BYTES)
		list->own_low = stack_pointer;
	return stack_pointer >= list->own_low;
}

/* A fibre's stack is known only by the part of it that probes have been in. */
static bool extend_fibre(struct scope_update *update, uint64_t stack_pointer)
{
	struct open_scope *top = update->list->fibre;

	if (!top || stack_pointer + FIBRE_APART_BYTES <= update->stack_low ||
	    stack_pointer >= top->stack_pointer + FIBRE_APART_BYTES)
		return false;
	update->stack_low = min_u64(update->stack_low, stack_pointer);
	top->stack_pointer = max_u64(top->stack_pointer, stack_pointer + 1);
	return true;
}

/* The scopes of a fibre that is left are given up. Those of the own stack stay around the next. */
static void follow_stack(struct scope_update *update, uint64_t stack_pointer)
{
	struct scope_list *list = update->list;
	bool own = is_on_own_stack(update, stack_pointer);
	struct thread_buffer *tbuf = update->tbuf;

	if (own)
		update->stack_low = list->own_low;
	if (own ? !list->fibre : extend_fibre(update, stack_pointer))
		return;
	if (!list->fibre && tbuf->innermost == &list->entries[MAX_OPEN_SCOPES - 1])
		return;
	emit_context(CONTEXT_STACK,
		     (list->fibre ? STACK_FROM_FIBRE : 0) | (own ? 0 : STACK_TO_FIBRE));
	if (list->fibre)
		tbuf->innermost = list->fibre - 1;
	list->fibre = own ? NULL : ++tbuf->innermost;
	if (own)
		return;
	*list->fibre = (struct open_scope){ .stack_pointer = stack_pointer + 1 };
	update->stack_low = stack_pointer;
}

/* Fails in a thread without a list, and in a signal handler that has interrupted a probe. */
static bool update_begin(struct scope_update *update, uint64_t stack_pointer)
{
	struct thread_buffer *tbuf = tbuf_get();

	if (!tbuf || !tbuf->scopes || load_relaxed(tbuf->busy) || load_relaxed(tbuf->scopes->busy))
		return false;
	store_relaxed(tbuf->scopes->busy, true);
	signal_fence();
	*update = (struct scope_update){ tbuf, tbuf->scopes, tbuf->stack_low };
	store_relaxed(tbuf->stack_low, UINT64_MAX);
	signal_fence();
	follow_stack(update, stack_pointer);
	return true;
}

static void update_end(const struct scope_update *update)
{
	signal_fence();
	store_relaxed(update->tbuf->stack_low, update->stack_low);
	store_relaxed(update->list->busy, false);
}

/* Gives up the scopes inside @kept. Returns true if one may be a suspended coroutine's. */
static bool abandon_inside(struct thread_buffer *tbuf, const struct open_scope *kept)
{
	bool suspended = false;

	for (; tbuf->innermost > kept; tbuf->innermost--) {
		suspended |= tbuf->innermost->handle & TRACER__STUB_MAY_SUSPEND;
		emit_context(CONTEXT_LEFT, tbuf->innermost->word >> TBUF_ID_SHIFT);
	}
	return suspended;
}

/*
 * The innermost scope that code at @stack_pointer is inside. Those deeper down were left, unless
 * this is a signal handler whose alternate stack is an array in an outer stack frame.
 */
static const struct open_scope *enclosing(const struct scope_update *update, uint32_t stub,
					  uint64_t stack_pointer)
{
	const struct open_scope *top = stack_top(update->list), *open = update->tbuf->innermost;
	const struct open_scope *innermost = open;

	while (open > top && open->stack_pointer + STACK_POINTER_ERROR_BYTES < stack_pointer)
		open--;
	for (const struct open_scope *same = open;
	     same > top && same->stack_pointer == stack_pointer; same--)
		if ((uint32_t)same->handle == stub)
			return same - 1;
	if (open == innermost || stack_pointer - open[1].stack_pointer < SIGNAL_ROOM_BYTES ||
	    open->stack_pointer < stack_pointer + SIGNAL_FRAME_BYTES)
		return open;
	return innermost;
}

void scopes_follow(uint64_t stack_pointer)
{
	struct scope_update update;

	if (!update_begin(&update, stack_pointer))
		return;
	abandon_inside(update.tbuf, enclosing(&update, 0, stack_pointer));
	update_end(&update);
}

uint64_t scope_push_slowly(const struct tracer__site *site, uint32_t stub, uint64_t stack_pointer,
			   bool *maybe_shared)
{
	uint64_t handle = stub;
	struct scope_update update;

	if (!update_begin(&update, stack_pointer))
		return handle;
	*maybe_shared = abandon_inside(update.tbuf, enclosing(&update, stub, stack_pointer));
	if (update.tbuf->innermost != &update.list->entries[MAX_OPEN_SCOPES - 1])
		handle = scope_push(update.tbuf, load_relaxed(site->word), stub, stack_pointer);
	update_end(&update);
	return handle;
}

/* Fibres have their stacks where the thread's own was thought to be, so all are fibres' now. */
static void distrust_own_stack(struct scope_update *update, uint64_t stack_pointer)
{
	struct scope_list *list = update->list;

	emit_context(CONTEXT_STACK, STACK_FROM_FIBRE);
	list->own_has_fibres = true;
	update->tbuf->innermost = list->entries;
	follow_stack(update, stack_pointer);
}

/* The scope was given up, or began on another thread. */
static void end_stray(struct scope_update *update, uint64_t handle, uint64_t stack_pointer)
{
	bool stackless = handle & TRACER__STUB_MAY_SUSPEND && !update->list->fibre;

	if (!stackless && !update->list->fibre)
		distrust_own_stack(update, stack_pointer);
	emit_context(CONTEXT_STRAY_END, stackless);
}

/* Whether the scopes inside @open could all be in the same stack, as longjmp() leaves them. */
static bool descend_from(const struct open_scope *open, const struct open_scope *innermost)
{
	for (; open < innermost; open++)
		if (open->stack_pointer - open[1].stack_pointer >= FIBRE_APART_BYTES)
			return false;
	return true;
}

void scope_pop_slowly(uint64_t handle, uint64_t stack_pointer)
{
	const struct open_scope *open;
	struct scope_update update;

	if (handle < HANDLE_SERIAL_ONE || !update_begin(&update, stack_pointer))
		return;
	open = update.tbuf->innermost;
	while (open > stack_top(update.list) && open->handle != handle)
		open--;
	if (open->handle == handle) {
		bool one_stack = descend_from(open, update.tbuf->innermost);

		if (abandon_inside(update.tbuf, open) || !one_stack)
			emit_context(CONTEXT_SHARED, 0);
		update.tbuf->innermost--;
	} else {
		end_stray(&update, handle, stack_pointer);
	}
	update_end(&update);
}
