/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A thread's list of its open scopes. Readers pair an end with the nearest begin, which fibres,
 * coroutines and longjmp() make wrong. Only the producer can tell, and it writes a
 * TBUF_ID_CONTEXT event when it does, so that scopes which nest cost a trace nothing more.
 *
 * A scope's variable holds a handle: [ serial number : 32 | where its end stub is : 32 ].
 */
#ifndef PROBE_SCOPE_H
#define PROBE_SCOPE_H

#include "abi/stream.h"
#include "probe/producer.h"

/* More than a cursor follows. A scope that is not listed, as for lack of room, has serial 0. */
#define MAX_OPEN_SCOPES 1100
#define HANDLE_SERIAL_ONE (1ULL << 32)

/* That of the probe which called this function, so the function must not be inlined. */
#define caller_stack_pointer() ((uint64_t)(uintptr_t)__builtin_dwarf_cfa())

struct open_scope {
	uint64_t stack_pointer;
	uint64_t handle;
	uint64_t word; /* of its begin site */
};

/*
 * Shared between objects, like struct thread_buffer. Each stack's scopes follow an entry for its
 * top.
 */
struct scope_list {
	pthread_t owner;
	uint64_t own_low; /* the thread's own stack is thought to reach from here to entries[0] */
	struct open_scope *fibre; /* the entry for the stack in use, if that is another */
	bool own_has_fibres;	  /* that thought has proved wrong */
	bool busy;
	struct open_scope entries[MAX_OPEN_SCOPES];
};

/* Gives a thread buffer a list, if it has none. It keeps errno. */
void scopes_map(struct thread_buffer *tbuf);
/* Makes the list the calling thread's, unless it is. */
void scopes_adopt(struct thread_buffer *tbuf);
void scopes_release(struct thread_buffer *tbuf);

/* These are for what the inline functions below turn down. */
void scopes_follow(uint64_t stack_pointer);
/* Returns the handle. With @maybe_shared set, CONTEXT_SHARED must follow the begin. */
uint64_t scope_push_slowly(const struct tracer__site *site, uint32_t stub, uint64_t stack_pointer,
			   bool *maybe_shared);
void scope_pop_slowly(uint64_t handle, uint64_t stack_pointer);
void emit_context(enum context_kind kind, uint64_t value);

/* Whether code at this depth is inside all of the thread's open scopes. */
static inline bool scopes_enclose(const struct thread_buffer *tbuf, uint64_t stack_pointer)
{
	return stack_pointer >= tbuf->stack_low && stack_pointer <= tbuf->innermost->stack_pointer;
}

/* The buffer is marked busy, so no signal handler changes the list before scope_push(). */
static inline bool scope_nests(const struct thread_buffer *tbuf, uint32_t stub,
			       uint64_t stack_pointer)
{
	const struct open_scope *open = tbuf->innermost;

	if (unlikely(stack_pointer < tbuf->stack_low) ||
	    unlikely(open == &tbuf->scopes->entries[MAX_OPEN_SCOPES - 1]))
		return false;
	/* Recursion goes deeper, so a site cannot be inside itself in one stack frame. */
	for (; unlikely(open->stack_pointer <= stack_pointer); open--)
		if (open->stack_pointer != stack_pointer || (uint32_t)open->handle == stub)
			return false;
	return true;
}

/* The buffer or its list is marked busy. */
static inline uint64_t scope_push(struct thread_buffer *tbuf, uint64_t word, uint32_t stub,
				  uint64_t stack_pointer)
{
	uint64_t handle = (tbuf->last_serial += HANDLE_SERIAL_ONE) | stub;

	*++tbuf->innermost = (struct open_scope){ stack_pointer, handle, word };
	return handle;
}

/* A signal handler leaves the list as it found it, so this needs no mark. */
static inline bool scope_pop(struct thread_buffer *tbuf, uint64_t handle)
{
	struct open_scope *innermost = tbuf->innermost;

	if (unlikely(!innermost || innermost->handle != handle))
		return false;
	store_relaxed(tbuf->innermost, innermost - 1);
	return true;
}

#endif /* PROBE_SCOPE_H */
