// SPDX-License-Identifier: BSD-2-Clause
/*
 * Writing events into the thread's bin: the hot path.
 *
 * Only the owning thread writes, but a signal handler may interrupt it anywhere. A writer marks the
 * bin busy before it reads the cursor, and a handler that finds it so hands its event straight to
 * the tracer. One that comes between the test and the mark has finished before the cursor is read.
 */
#include "abi/varint.h"
#include "probe/producer.h"

#define OUT_OF_LINE __attribute__((noinline))

static inline bool bin_enter(struct bin *bin)
{
	if (unlikely(load_relaxed(bin->busy)))
		return false;
	store_relaxed(bin->busy, 1);
	signal_fence();
	return true;
}

static inline void bin_leave(struct bin *bin)
{
	signal_fence();
	store_relaxed(bin->busy, 0);
}

static inline bool bin_has_room(const struct bin *bin, uint64_t cursor, size_t bytes)
{
	return (cursor & BIN_OFFSET_MASK) + bytes <= bin->capacity;
}

/* Never true for long unless the process records itself. */
static inline bool bin_needs_anchor(const struct bin *bin, uint64_t ticks)
{
	return ticks - bin->anchor_ticks >= load_relaxed(bin->anchor_window_ticks);
}

static inline struct bin_event *bin_at(const struct bin *bin, uint64_t cursor)
{
	return (struct bin_event *)(uintptr_t)(bin->head.data + (cursor & BIN_OFFSET_MASK));
}

/* A reader that sees the new cursor must see the event. */
static inline void bin_publish(struct bin *bin, uint64_t cursor, size_t bytes)
{
	store_release(bin->head.cursor, cursor + BIN_COUNT_ONE + bytes);
	bin_leave(bin);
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
OUT_OF_LINE static void bypass(struct bin *bin, uint64_t word, const struct payload *payload)
{
	struct {
		struct bin_event event;
		uint8_t payload[PAYLOAD_MAX_BYTES + 8];
	} whole;

	whole.event.word = word | put_payload(whole.payload, payload);
	whole.event.ticks = ticks_now();
	bin_bypass(bin, &whole.event);
}

/* Writes any event in any state of the bin. @word counts only without a @site. */
OUT_OF_LINE static void write_event(const struct tracer__site *site, uint64_t word,
				    const struct payload *payload)
{
	size_t most = BIN_EVENT_BYTES(payload->args ? PAYLOAD_MAX_BYTES : payload->size), size;
	struct bin *bin = thread_bin;
	uint64_t ticks = ticks_now();
	struct bin_event *event;
	bool delayed = false, needs_anchor;

	if (unlikely(load_relaxed(bin->busy))) {
		bin = bin_get();
		delayed = true;
	}
	if (site)
		word = load_relaxed(site->word);
	if (unlikely(!bin || !bin_enter(bin))) {
		bypass(bin, word, payload);
		return;
	}
	needs_anchor = bin_needs_anchor(bin, ticks);
	most += needs_anchor ? BIN_ANCHOR_BYTES : 0;
	if (unlikely(!bin_has_room(bin, bin->head.cursor, most))) {
		bin_flush(bin, ticks);
		delayed = true;
		if (!bin_has_room(bin, bin->head.cursor, most)) {
			bin_leave(bin);
			bypass(bin, word, payload);
			return;
		}
	}
	if (unlikely(needs_anchor) && record_anchor(bin, ticks))
		delayed = true;
	event = bin_at(bin, bin->head.cursor);
	size = put_payload((uint8_t *)(event + 1), payload);
	/* Mapping and flushing are kept outside the span, at whichever end they happen. */
	if (delayed && site && site_opens_span((uint8_t)site_text(site)[0]))
		ticks = ticks_now();
	event->ticks = ticks;
	event->word = word | size;
	bin_publish(bin, bin->head.cursor, BIN_EVENT_BYTES(size));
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
	struct bin *bin;

	if (kind != SITE_BEGIN && kind != SITE_END)
		return false;
	bin = bin_get();
	if (!bin || bin->skipped_in != pause)
		emit_own(BIN_ID_SKIPPED);
	if (bin)
		bin->skipped_in = pause;
	return false;
}

OUT_OF_LINE static bool write_bare_slowly(const struct tracer__site *site)
{
	write_event(site, 0, &(struct payload){ 0 });
	return true;
}

static inline bool write_bare(const struct tracer__site *site)
{
	struct bin *bin = thread_bin;
	struct bin_event *event;
	uint64_t cursor, ticks;

	if (unlikely(!bin_enter(bin)))
		return write_bare_slowly(site);
	cursor = bin->head.cursor;
	ticks = ticks_now();
	if (unlikely(!bin_has_room(bin, cursor, sizeof(*event)) || bin_needs_anchor(bin, ticks))) {
		bin_leave(bin);
		return write_bare_slowly(site);
	}
	event = bin_at(bin, cursor);
	event->word = load_relaxed(site->word);
	event->ticks = ticks;
	bin_publish(bin, cursor, sizeof(*event));
	return true;
}

bool tracer__emit(const struct tracer__site *site)
{
	if (unlikely(process_paused(this_process())))
		return skip(site);
	return write_bare(site);
}

void tracer__end_scope(const struct tracer__site *site)
{
	write_bare(site);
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
void tracer__run_stub(tracer__end_fn stub)
{
	const volatile struct end_stub *code = (const void *)(uintptr_t)stub;

	if (likely(this_object.code_readable && code->nop_starts == UNPROBED_NOP_STARTS))
		write_bare((const void *)((uintptr_t)(code + 1) + (intptr_t)code->site_offset));
	else
		tracer__call_stub(stub);
}
#endif

bool tracer__emit_args(const struct tracer__site *site, const struct tracer__arg *args,
		       size_t nr_args)
{
	if (unlikely(process_paused(this_process())))
		return skip(site);
	write_event(site, 0, &(struct payload){ .args = args, .size = nr_args });
	return true;
}
