// SPDX-License-Identifier: BSD-2-Clause
/* Other projects' USDTs: each hit is sent at once, with the arguments that its spec asks for. */
#include "abi/ring/usdt.h"
#include "common.h"

#define CHUNK_BYTES 128
#define FEW_VALUES 4

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, USDT_FIRST_SITES);
	__type(key, __u32);
	__type(value, struct usdt_spec);
} usdt_first_specs SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, USDT_MAX_SITES);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u32);
	__type(value, struct usdt_spec);
} usdt_specs SEC(".maps");

/* The program can be preempted, so all of this is on its stack and none in a per-CPU map. */
struct hit {
	const __u64 *regs;
	const struct usdt_spec *spec;
	struct bpf_dynptr *record;
	__u32 text_bytes;
	__u32 written_bytes;
	__u64 values[USDT_MAX_ARGS];
	__u16 outcomes[USDT_MAX_ARGS];
};

static __always_inline const struct usdt_spec *spec_of(__u32 index)
{
	const struct usdt_spec *spec;

	if (index >= USDT_FIRST_SITES)
		return bpf_map_lookup_elem(&usdt_specs, &index);
	spec = bpf_map_lookup_elem(&usdt_first_specs, &index);
	/* One call for both maps could not be inlined. */
	keep_branch_apart(0);
	return spec;
}

static __always_inline __u64 register_value(const __u64 *regs, __u8 number)
{
	__u64 value = 0;

	if (number != USDT_NO_REGISTER)
		bpf_probe_read_kernel(&value, sizeof(value), regs + number);
	return value;
}

/* The verifier wants a constant offset into the context, which clang would not keep. */
#define LOAD_CASE(number)                                                                          \
	case number:                                                                               \
		asm volatile("%0 = *(u64 *)(%1 + %2)" : "=r"(value) : "r"(regs), "i"((number)*8)); \
		return value;
#define LOAD_CASES(first) \
	LOAD_CASE(first) LOAD_CASE((first) + 1) LOAD_CASE((first) + 2) LOAD_CASE((first) + 3)

/* The same, with no call for the registers that most arguments are in. */
static __always_inline __u64 base_value(const __u64 *regs, __u8 number)
{
	__u64 value;

	switch (number) {
		LOAD_CASES(0)
		LOAD_CASES(4)
		LOAD_CASES(8)
		LOAD_CASES(12)
		LOAD_CASE(USDT_STACK_POINTER)
	default:
		return register_value(regs, number);
	}
}

/* The argument's value, or its address if it is in memory. */
static __always_inline __u64 locate(const struct usdt_arg *arg, const __u64 *regs, __u64 base)
{
	__u64 sum = base, index = register_value(regs, arg->index);

#ifdef __TARGET_ARCH_x86
	if (arg->flags & USDT_ARG_HIGH_BYTE)
		sum >>= 8;
	if (arg->flags & USDT_ARG_FROM_THREAD)
		sum += THREAD_POINTER(bpf_get_current_task_btf());
#else
	if (arg->flags & USDT_ARG_INDEX_U32)
		index = (__u32)index;
	if (arg->flags & USDT_ARG_INDEX_S32)
		index = (__s64)(__s32)index;
#endif
	if (arg->flags & USDT_ARG_FROM_PROBE)
		sum += regs[USDT_PROGRAM_COUNTER];
	return sum + (index << arg->shift) + arg->offset;
}

static __always_inline long read_arg_from(const struct usdt_arg *arg, const __u64 *regs, __u64 base,
					  __u64 *out, bool may_sleep)
{
	__u64 value = locate(arg, regs, base), size = ((arg->size_bytes - 1) & 7) + 1;
	__u32 spare_bits = 64 - 8 * size;
	long err = 0;

	if (arg->flags & USDT_ARG_MEMORY)
		err = may_sleep ? bpf_copy_from_user(&value, size, (void *)value)
				: bpf_probe_read_user(&value, size, (void *)value);
	value <<= spare_bits;
	*out = arg->flags & USDT_ARG_SIGNED ? (__s64)value >> spare_bits : value >> spare_bits;
	return err;
}

static __always_inline long read_arg(const struct usdt_arg *arg, const __u64 *regs, __u64 *out,
				     bool may_sleep)
{
	return read_arg_from(arg, regs, register_value(regs, arg->base), out, may_sleep);
}

/* Counts no further than just past the limit. It is global, so that it is verified only once. */
__noinline int usdt_string_length(__u64 address)
{
	char chunk[CHUNK_BYTES + 1];

	for (int at = 0; at <= USDT_MAX_TEXT_BYTES; at += CHUNK_BYTES) {
		long got = bpf_probe_read_user_str(chunk, sizeof(chunk), (void *)address + at);

		if (got <= 0)
			return -EFAULT;
		if (got < sizeof(chunk))
			return at + got - 1;
	}
	return USDT_MAX_TEXT_BYTES + 1;
}

static __always_inline __u16 measure_text(struct hit *hit, const struct usdt_value *value,
					  __u64 address)
{
	__u32 room = USDT_MAX_TEXT_BYTES - hit->text_bytes;
	__u64 length;

	if (value->kind == USDT_STRING)
		length = usdt_string_length(address);
	else if (read_arg(&value->length, hit->regs, &length, false))
		return USDT_FAULT;
	if ((__s64)length < 0)
		return USDT_FAULT;
	hit->text_bytes += length < room ? length : room;
	return length <= room ? length : room | USDT_CUT;
}

static __always_inline long gather_value(__u64 index, struct hit *hit)
{
	const struct usdt_value *value;
	__u16 outcome = 0;
	__u64 number;

	if (index >= USDT_MAX_ARGS)
		return 1;
	value = &hit->spec->values[index];
	if (read_arg_from(&value->arg, hit->regs, base_value(hit->regs, value->arg.base), &number,
			  false))
		outcome = USDT_FAULT;
	else if (value->kind != USDT_NUMBER && number)
		outcome = measure_text(hit, value, number);
	hit->values[index] = number;
	hit->outcomes[index] = outcome;
	return 0;
}

static long gather_later_value(__u64 turn, struct hit *hit)
{
	return gather_value(turn + 1, hit);
}

static long copy_text(__u64 index, struct hit *hit)
{
	char chunk[CHUNK_BYTES];
	__u32 total;

	if (index >= USDT_MAX_ARGS)
		return 1;
	total = hit->outcomes[index] & USDT_SIZE_MASK;
	for (__u32 at = 0; at < total && at < USDT_MAX_TEXT_BYTES; at += CHUNK_BYTES) {
		__u64 size = total - at;

		barrier_var(size);
		if (size > CHUNK_BYTES)
			size = CHUNK_BYTES;
		if (bpf_probe_read_user(chunk, size, (void *)hit->values[index] + at)) {
			hit->outcomes[index] |= USDT_FAULT;
			break;
		}
		bpf_dynptr_write(hit->record, hit->written_bytes + at, chunk, size, 0);
	}
	hit->written_bytes += total;
	return 0;
}

static __always_inline void describe_hit(struct ring_usdt *head, struct thread *thread,
					 const struct hit *hit, __u32 index, __u64 ns)
{
	ring_describe(&head->reading.header, thread, RING_USDT, RING_HIT, ns);
	head->reading.site = index;
	head->stack_pointer = hit->regs[USDT_STACK_POINTER];
	__builtin_memcpy(head->outcomes, hit->outcomes, sizeof(head->outcomes));
	if (perf_counters && hit->spec->counted)
		counters_read(thread, bpf_get_current_task_btf(), &head->reading);
}

/* A record of a constant size saves five calls. */
static __always_inline bool send_few_numbers(struct thread *thread, const struct hit *hit,
					     __u32 index, __u64 ns)
{
	struct ring_usdt *head =
		bpf_ringbuf_reserve(&ring, sizeof(*head) + FEW_VALUES * sizeof(__u64), 0);

	if (!head)
		return false;
	__builtin_memcpy((__u64 *)(head + 1), hit->values, FEW_VALUES * sizeof(__u64));
	describe_hit(head, thread, hit, index, ns);
	ring_submit_small(&head->reading.header);
	return true;
}

static __always_inline bool send_values(struct thread *thread, struct hit *hit, __u64 nr_values,
					__u32 index, __u64 ns)
{
	struct bpf_dynptr *record = hit->record;
	struct ring_usdt *head;

	hit->written_bytes = sizeof(*head) + nr_values * sizeof(__u64);
	bpf_ringbuf_reserve_dynptr(&ring, (hit->written_bytes + hit->text_bytes + 7) & ~7, 0,
				   record);
	head = bpf_dynptr_data(record, 0, sizeof(*head));
	if (!head) {
		bpf_ringbuf_discard_dynptr(record, BPF_RB_NO_WAKEUP);
		return false;
	}
	bpf_dynptr_write(record, sizeof(*head), hit->values, nr_values * sizeof(__u64), 0);
	if (hit->text_bytes)
		bpf_loop(nr_values, copy_text, hit, 0);
	describe_hit(head, thread, hit, index, ns);
	bpf_ringbuf_submit_dynptr(record, ring_wakeup(false));
	return true;
}

static __always_inline int send_hit(struct thread *thread, const __u64 *regs, __u32 index)
{
	struct bpf_dynptr record;
	struct hit hit = { .regs = regs, .spec = spec_of(index), .record = &record };
	__u64 nr_values, ns;
	bool sent;

	if (!hit.spec)
		return 0;
	nr_values = hit.spec->nr_values;
	if (nr_values > USDT_MAX_ARGS)
		return 0;
	/* Each turn of the loop is a call, and many probes have one value. */
	if (nr_values)
		gather_value(0, &hit);
	if (nr_values > 1)
		bpf_loop(nr_values - 1, gather_later_value, &hit, 0);
	ring_hold_cpu();
	/* Before the reservation: a switch that comes after it must not have an earlier time. */
	ns = clock_now();
	if (nr_values <= FEW_VALUES && !hit.text_bytes)
		sent = send_few_numbers(thread, &hit, index, ns);
	else
		sent = send_values(thread, &hit, nr_values, index, ns);
	ring_release_cpu();
	return sent ? 0 : ring_lose(thread, 1, 0);
}

SEC("uprobe")
int on_usdt(struct pt_regs *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	__u64 cookie = bpf_get_attach_cookie(regs);

	keep_thread_stack(regs);
	if (!budget_takes_probe(thread, cookie) || !thread)
		return 0;
	thread_observe(thread, task, false);
	tbuf_drain(thread);
	return send_hit(thread, (const __u64 *)regs, cookie);
}

static __always_inline void touch(__u64 address)
{
	char byte;

	bpf_copy_from_user(&byte, 1, (void *)address);
}

/* A text lies on two pages at most. One that it does not reach is left alone. */
static long touch_value(__u64 index, struct hit *hit)
{
	const struct usdt_value *value;
	__u64 address, length;

	if (index >= USDT_MAX_ARGS)
		return 1;
	value = &hit->spec->values[index];
	if (read_arg(&value->arg, hit->regs, &address, true) || value->kind == USDT_NUMBER ||
	    !address)
		return 0;
	if (value->kind == USDT_STRING) {
		touch(address);
		if (address % PAGE_BYTES >= PAGE_BYTES - USDT_MAX_TEXT_BYTES - CHUNK_BYTES &&
		    usdt_string_length(address) < 0)
			touch((address | (PAGE_BYTES - 1)) + 1);
	} else if (!read_arg(&value->length, hit->regs, &length, true) && (__s64)length > 0) {
		touch(address);
		touch(address + (length < USDT_MAX_TEXT_BYTES ? length : USDT_MAX_TEXT_BYTES) - 1);
	}
	return 0;
}

/*
 * Only a program that may sleep can bring in a page that the target never touched, and such a one
 * cannot read counters. So this goes with on_usdt(), and is attached after it, to run before it.
 */
SEC("uprobe.s")
int before_usdt(struct pt_regs *regs)
{
	__u32 index = bpf_get_attach_cookie(regs);
	struct hit hit = { .regs = (const __u64 *)regs, .spec = spec_of(index) };

	keep_thread_stack(regs);
	if (hit.spec && thread_of(bpf_get_current_task_btf()))
		bpf_loop(hit.spec->nr_values, touch_value, &hit, 0);
	return 0;
}
