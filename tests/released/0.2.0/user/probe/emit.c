// SPDX-License-Identifier: BSD-2-Clause
/*
 * Writing events into the thread's buffer: the hot path.
 *
 * Only the owning thread writes, but a signal handler may interrupt it anywhere. A writer marks the
 * thread buffer busy before it reads the cursor, and a handler that finds it so hands its event
 * straight to the tracer. One that comes between the test and the mark has finished before the
 * cursor is read.
 */
#include "probe/emit.h"

#include "abi/async.h"
#include "probe/object.h"
#include "probe/recorder/hooks.h"
#include "probe/scope.h"
#include "probe/site.h"
#include "probe/thread_buffer.h"

#define OUT_OF_LINE __attribute__((noinline))

static inline bool tbuf_enter(struct thread_buffer *tbuf)
{
	if (unlikely(load_relaxed(tbuf->busy)))
		return false;
	store_relaxed(tbuf->busy, 1);
	signal_fence();
	return true;
}

static inline void tbuf_leave(struct thread_buffer *tbuf)
{
	signal_fence();
	store_relaxed(tbuf->busy, 0);
}

static inline bool tbuf_has_room(const struct thread_buffer *tbuf, uint64_t cursor, size_t bytes)
{
	return (cursor & TBUF_OFFSET_MASK) + bytes <= tbuf->capacity;
}

/* Never true for long unless the process records itself. */
static inline bool tbuf_needs_anchor(const struct thread_buffer *tbuf, uint64_t ticks)
{
	return ticks - tbuf->anchor_ticks >= load_relaxed(tbuf->anchor_window_ticks);
}

static inline struct tbuf_event *tbuf_at(const struct thread_buffer *tbuf, uint64_t cursor)
{
	return (struct tbuf_event *)(uintptr_t)(tbuf->head.data + (cursor & TBUF_OFFSET_MASK));
}

/* A reader that sees the new cursor must see the event. */
static inline void tbuf_publish(struct thread_buffer *tbuf, uint64_t cursor, size_t bytes)
{
	store_release(tbuf->head.cursor, cursor + TBUF_COUNT_ONE + bytes);
	tbuf_leave(tbuf);
}

/* Either the values to encode or, without @args, the payload itself. */
struct payload {
	const struct tracer__arg *args;
	const void *data;
	size_t size; /* in args or in bytes */
};

static uint8_t *put_data(uint8_t *out, const struct tracer__arg *arg, size_t *budget)
{
	const char *data = (const char *)(uintptr_t)arg->value;
	uint8_t tag = arg->type == VALUE_BYTES ? VALUE_BYTES : VALUE_STR;
	size_t size = arg->size;

	/* An empty std::string_view or vector may have no address. */
	if (!data && (size || arg->type == 'z')) {
		*out++ = VALUE_NULL;
		return varint_put(out, NULL_POINTER);
	}
	if (arg->type == 'z')
		size = strnlen(data, *budget + 1);
	if (size > *budget) {
		size = *budget;
		tag |= VALUE_CUT;
	}
	*budget -= size;
	*out++ = tag;
	return blob_put(out, data, size);
}

/* Returns the size of the payload, at most PAYLOAD_MAX_BYTES. */
static inline size_t put_payload(uint8_t *start, const struct payload *payload)
{
	size_t budget = PAYLOAD_MAX_DATA_BYTES;
	uint8_t *out = start;

	if (!payload->args) {
		if (payload->data)
			memcpy(out, payload->data, payload->size);
		return payload->size;
	}
	for (const struct tracer__arg *arg = payload->args; arg < payload->args + payload->size;
	     arg++) {
		if (arg->type == VALUE_I64) {
			*out++ = VALUE_I64;
			out = varint_put(out, zigzag_encode((int64_t)arg->value));
		} else if (arg->type == VALUE_U64) {
			*out++ = VALUE_U64;
			out = varint_put(out, arg->value);
		} else if (arg->type == VALUE_F64) {
			*out++ = VALUE_F64;
			out = mempcpy(out, &arg->value, sizeof(arg->value));
		} else {
			out = put_data(out, arg, &budget);
		}
	}
	return (size_t)(out - start);
}

/* Out of line, so that only this path needs the stack. */
OUT_OF_LINE static void bypass(struct thread_buffer *tbuf, uint64_t word,
			       const struct payload *payload)
{
	struct {
		struct tbuf_event event;
		uint8_t payload[PAYLOAD_MAX_BYTES + 8];
	} whole;

	whole.event.word = word | put_payload(whole.payload, payload);
	whole.event.ticks = ticks_now();
	tbuf_bypass(tbuf, &whole.event);
}

/* Writes any event in any state of the thread buffer. @word counts only without a @site. */
OUT_OF_LINE static void write_event(const struct tracer__site *site, uint64_t word,
				    const struct payload *payload)
{
	size_t most = TBUF_EVENT_BYTES(payload->args ? PAYLOAD_MAX_BYTES : payload->size), size;
	struct thread_buffer *tbuf = this_tbuf;
	uint64_t ticks = ticks_now();
	struct tbuf_event *event;
	bool delayed = false, needs_anchor;

	if (unlikely(load_relaxed(tbuf->busy))) {
		tbuf = tbuf_get();
		delayed = true;
	}
	if (site)
		word = load_relaxed(site->word);
	if (unlikely(!tbuf || !tbuf_enter(tbuf))) {
		bypass(tbuf, word, payload);
		return;
	}
	needs_anchor = tbuf_needs_anchor(tbuf, ticks);
	most += needs_anchor ? TBUF_ANCHOR_BYTES : 0;
	if (unlikely(!tbuf_has_room(tbuf, tbuf->head.cursor, most))) {
		tbuf_flush(tbuf, ticks);
		delayed = true;
		if (!tbuf_has_room(tbuf, tbuf->head.cursor, most)) {
			tbuf_leave(tbuf);
			bypass(tbuf, word, payload);
			return;
		}
	}
	if (unlikely(needs_anchor) && record_anchor(tbuf, ticks))
		delayed = true;
	event = tbuf_at(tbuf, tbuf->head.cursor);
	size = put_payload((uint8_t *)(event + 1), payload);
	/* Mapping and flushing are kept outside the span, at whichever end they happen. */
	if (delayed && site && site_opens_span((uint8_t)site_text(site)[0]))
		ticks = ticks_now();
	event->ticks = ticks;
	event->word = word | size;
	tbuf_publish(tbuf, tbuf->head.cursor, TBUF_EVENT_BYTES(size));
}

void emit_raw(uint64_t word, const void *payload, size_t payload_bytes)
{
	write_event(NULL, word, &(struct payload){ .data = payload, .size = payload_bytes });
}

/* Leaves a note of the pause, or an end after it could close a begin that is not its own. */
OUT_OF_LINE static bool skip(const struct tracer__site *site)
{
	uint32_t pause = load_relaxed(this_process()->pause);
	char kind = site_text(site)[0];
	struct thread_buffer *tbuf;

	if (kind != SITE_BEGIN && kind != SITE_END)
		return false;
	tbuf = tbuf_get();
	if (!tbuf || tbuf->skipped_in != pause)
		emit_own(TBUF_ID_SKIPPED);
	if (tbuf)
		tbuf->skipped_in = pause;
	return false;
}

/* Returns @result, so that its callers need no stack frame. */
OUT_OF_LINE static uint64_t write_bare_slowly(const struct tracer__site *site, uint64_t result)
{
	write_event(site, 0, &(struct payload){ 0 });
	return result;
}

/* As put_payload() would, without its loop. */
static inline void put_async_id(uint8_t *out, uint64_t id)
{
	uint64_t low = (id & 0xfffffff) | (id & 0xfffffff0000000) << 4;

	low = (low & 0x00003fff00003fff) | (low & 0x0fffc0000fffc000) << 2;
	low = (low & 0x007f007f007f007f) | (low & 0x3f803f803f803f80) << 1 | 0x8080808080808080;
	out[0] = VALUE_U64;
	memcpy(out + 1, &low, sizeof(low));
	out[1 + sizeof(low)] = id >> 56 & 0x7f;
}

/* The thread buffer is marked busy. The event's payload is an async span's @id, if there is one. */
static inline __attribute__((always_inline)) bool write_entered(struct thread_buffer *tbuf,
								uint64_t word, const uint64_t *id)
{
	const size_t size = id ? ASYNC_OWN_ID_BYTES : 0;
	uint64_t cursor = tbuf->head.cursor, ticks = ticks_now();
	struct tbuf_event *event;

	if (unlikely(!tbuf_has_room(tbuf, cursor, TBUF_EVENT_BYTES(size)) ||
		     tbuf_needs_anchor(tbuf, ticks))) {
		tbuf_leave(tbuf);
		return false;
	}
	event = tbuf_at(tbuf, cursor);
	event->word = word | size;
	event->ticks = ticks;
	if (id)
		put_async_id((uint8_t *)(event + 1), *id);
	tbuf_publish(tbuf, cursor, TBUF_EVENT_BYTES(size));
	return true;
}

static inline void write_bare(struct thread_buffer *tbuf, const struct tracer__site *site)
{
	if (unlikely(!tbuf_enter(tbuf) || !write_entered(tbuf, load_relaxed(site->word), NULL)))
		write_bare_slowly(site, 0);
}

OUT_OF_LINE static bool emit_slowly(const struct tracer__site *site, uint64_t stack_pointer)
{
	scopes_follow(stack_pointer);
	write_bare(this_tbuf, site);
	return true;
}

OUT_OF_LINE bool tracer__emit(const struct tracer__site *site)
{
	struct thread_buffer *tbuf = this_tbuf;

	if (unlikely(process_paused(this_process())))
		return skip(site);
	if (unlikely(!scopes_enclose(tbuf, caller_stack_pointer())))
		return emit_slowly(site, caller_stack_pointer());
	write_bare(tbuf, site);
	return true;
}

OUT_OF_LINE bool tracer__emit_args(const struct tracer__site *site, const struct tracer__arg *args,
				   size_t nr_args)
{
	if (unlikely(process_paused(this_process())))
		return skip(site);
	if (unlikely(!scopes_enclose(this_tbuf, caller_stack_pointer())))
		scopes_follow(caller_stack_pointer());
	write_event(site, 0, &(struct payload){ .args = args, .size = nr_args });
	return true;
}

OUT_OF_LINE static void emit_async_slowly(const struct tracer__site *site, uint64_t id,
					  uint64_t stack_pointer)
{
	uint8_t value[ASYNC_OWN_ID_BYTES];

	if (!scopes_enclose(this_tbuf, stack_pointer))
		scopes_follow(stack_pointer);
	put_async_id(value, id);
	write_event(site, 0, &(struct payload){ .data = value, .size = sizeof(value) });
}

OUT_OF_LINE void tracer__emit_async(const struct tracer__site *site, uint64_t id)
{
	struct thread_buffer *tbuf = this_tbuf;

	if (unlikely(!scopes_enclose(tbuf, caller_stack_pointer()) || !tbuf_enter(tbuf) ||
		     !write_entered(tbuf, load_relaxed(site->word), &id)))
		emit_async_slowly(site, id, caller_stack_pointer());
}

OUT_OF_LINE void tracer__emit_async_args(const struct tracer__site *site,
					 const struct tracer__arg *args, size_t nr_args)
{
	/* It is no span's id, and a reader that leaves fields out counts on an id's size. */
	if (unlikely(args->value >> ASYNC_OWN_ID_BIT != 1))
		return;
	if (unlikely(!scopes_enclose(this_tbuf, caller_stack_pointer())))
		scopes_follow(caller_stack_pointer());
	write_event(site, 0, &(struct payload){ .args = args, .size = nr_args });
}

static inline uint32_t stub_offset(uintptr_t stub)
{
	return (uint32_t)(stub - (uintptr_t)&tracer__armed);
}

OUT_OF_LINE static uint64_t open_scope_slowly(const struct tracer__site *site, uint32_t stub,
					      uint64_t stack_pointer, const struct payload *payload)
{
	bool maybe_shared = false;
	uint64_t handle = scope_push_slowly(site, stub, stack_pointer, &maybe_shared);

	write_event(site, 0, payload ?: &(struct payload){ 0 });
	if (maybe_shared)
		emit_context(CONTEXT_SHARED, 0);
	return handle;
}

/* If it returns true, the buffer is marked busy. */
static inline bool enter_to_push(struct thread_buffer *tbuf, uint32_t stub, uint64_t stack_pointer)
{
	if (unlikely(!tbuf_enter(tbuf)))
		return false;
	if (likely(scope_nests(tbuf, stub, stack_pointer)))
		return true;
	tbuf_leave(tbuf);
	return false;
}

OUT_OF_LINE uint64_t tracer__open_scope(const struct tracer__site *site, uintptr_t stub)
{
	uint64_t stack_pointer = caller_stack_pointer(), handle, word;
	struct thread_buffer *tbuf = this_tbuf;

	if (unlikely(process_paused(this_process())))
		return 0;
	if (unlikely(!enter_to_push(tbuf, stub_offset(stub), stack_pointer)))
		return open_scope_slowly(site, stub_offset(stub), stack_pointer, NULL);
	word = load_relaxed(site->word);
	handle = scope_push(tbuf, word, stub_offset(stub), stack_pointer);
	return likely(write_entered(tbuf, word, NULL)) ? handle : write_bare_slowly(site, handle);
}

OUT_OF_LINE uint64_t tracer__open_scope_args(const struct tracer__site *site, uintptr_t stub,
					     const struct tracer__arg *args, size_t nr_args)
{
	const struct payload payload = { .args = args, .size = nr_args };
	uint64_t stack_pointer = caller_stack_pointer(), handle;
	struct thread_buffer *tbuf = this_tbuf;

	if (unlikely(process_paused(this_process())))
		return 0;
	if (unlikely(!enter_to_push(tbuf, stub_offset(stub), stack_pointer)))
		return open_scope_slowly(site, stub_offset(stub), stack_pointer, &payload);
	handle = scope_push(tbuf, load_relaxed(site->word), stub_offset(stub), stack_pointer);
	tbuf_leave(tbuf);
	write_event(site, 0, &payload);
	return handle;
}

OUT_OF_LINE static void close_scope_slowly(uint64_t handle, const struct tracer__site *site,
					   uint64_t stack_pointer)
{
	scope_pop_slowly(handle, stack_pointer);
	write_bare(this_tbuf, site);
}

static inline __attribute__((always_inline)) void close_scope(uint64_t handle,
							      const struct tracer__site *site)
{
	struct thread_buffer *tbuf = this_tbuf;

	if (likely(scope_pop(tbuf, handle)))
		write_bare(tbuf, site);
	else
		close_scope_slowly(handle, site, caller_stack_pointer());
}

/* A stub jumps here after its USDT, so that counters which are read there leave this out. */
OUT_OF_LINE void tracer__close_scope(uint64_t handle, const struct tracer__site *site)
{
	close_scope(handle, site);
}

void tracer__end_scope(const struct tracer__site *site)
{
	write_bare(this_tbuf, site);
}

#ifdef __x86_64__
/* The start of what TRACER__END_STUB assembles. */
struct __attribute__((packed)) end_stub {
	uint8_t landing_pad[4];
	uint16_t nop_starts; /* a probe on either NOP replaces its first byte */
	uint8_t rest_of_nop[9];
	uint8_t lea[3];
	int32_t site_offset; /* from the end of this */
};

#define UNPROBED_NOP_STARTS 0x6690

/*
 * In a program with thousands of scopes the call of a stub is mispredicted, which adds a quarter to
 * the span's cost. So while nobody has a probe on its USDT, the stub is read and not run.
 */
OUT_OF_LINE void tracer__run_end(uint64_t handle)
{
	uintptr_t stub = tracer__stub_of(handle & ~(uint64_t)TRACER__STUB_MAY_SUSPEND, 0);
	const volatile struct end_stub *code = (const void *)stub;

	if (likely(this_object.code_readable && code->nop_starts == UNPROBED_NOP_STARTS))
		close_scope(handle,
			    (const void *)(stub + sizeof(*code) + (intptr_t)code->site_offset));
	else
		tracer__call_stub(stub, handle);
}

void tracer__run_stub(void (*stub)(void))
{
	tracer__call_stub((uintptr_t)stub, 0);
}
#endif
