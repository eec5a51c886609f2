// SPDX-License-Identifier: BSD-2-Clause
/*
 * The plain text that passes through SSL_read() and SSL_write(). Only a call's result says how much
 * did, so its arguments are kept from its entry to its return instruction.
 */
#include "socket.h"

#define PLAIN_CHUNK_BYTES 256

struct text_copy {
	struct bpf_dynptr *record;
	__u64 buffer;
	__u32 size;
	__u32 done_bytes;
};

/* The program can be preempted, so the text goes through its stack and not a per-CPU map. */
static long copy_plain_chunk(__u64 index, struct text_copy *copy)
{
	__u64 at = index * PLAIN_CHUNK_BYTES, size = copy->size - at;
	char chunk[PLAIN_CHUNK_BYTES];

	barrier_var(size);
	if (size > PLAIN_CHUNK_BYTES)
		size = PLAIN_CHUNK_BYTES;
	if (bpf_probe_read_user(chunk, size, (void *)copy->buffer + at))
		return 1;
	bpf_dynptr_write(copy->record, sizeof(struct ring_plain_text) + at, chunk, size, 0);
	copy->done_bytes = at + size;
	return 0;
}

static __noinline int send_plain_text(struct thread *thread, enum ring_sockets_kind kind,
				      __u32 size)
{
	struct bpf_dynptr record;
	struct text_copy copy = { &record, thread->tls_call.buffer,
				  size < PLAIN_TEXT_HEAD_BYTES ? size : PLAIN_TEXT_HEAD_BYTES };
	struct ring_plain_text *head;
	__u64 ns;

	ring_hold_cpu();
	ns = clock_now();
	bpf_ringbuf_reserve_dynptr(&ring, (sizeof(*head) + copy.size + 7) & ~7, 0, &record);
	head = bpf_dynptr_data(&record, 0, sizeof(*head));
	if (!head) {
		bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
		ring_release_cpu();
		return ring_lose(thread, 1, 0);
	}
	ring_describe(&head->header, thread, RING_SOCKETS, kind, ns);
	bpf_loop((copy.size + PLAIN_CHUNK_BYTES - 1) / PLAIN_CHUNK_BYTES, copy_plain_chunk, &copy,
		 0);
	head->session = thread->tls_call.session;
	head->called_ns = thread->tls_call.ns;
	head->size = size;
	head->head_bytes = copy.done_bytes;
	bpf_ringbuf_submit_dynptr(&record, ring_wakeup(false));
	return ring_release_cpu();
}

static __always_inline int leave_tls_call(struct thread *thread, struct pt_regs *regs, __u64 cookie)
{
	struct tls_call *call = &thread->tls_call;
	int result = REGS_RESULT(regs);
	__u64 size = result;

	if (call->stack_pointer != REGS_SP(regs))
		return 0;
	call->stack_pointer = 0;
	if (result <= 0)
		return 0;
	if (cookie & TLS_COOKIE_EX)
		bpf_probe_read_user(&size, sizeof(size), (void *)call->size_pointer);
	if (!size || size > __UINT32_MAX__)
		return 0;
	if (thread->tbuf)
		tbuf_drain(thread);
	return send_plain_text(
		thread, cookie & TLS_COOKIE_WRITE ? RING_PLAIN_WRITE : RING_PLAIN_READ, size);
}

SEC("?uprobe")
int on_tls_call(struct pt_regs *regs)
{
	struct thread *thread = thread_of(bpf_get_current_task_btf());
	__u64 cookie = bpf_get_attach_cookie(regs);

	keep_thread_stack(regs);
	if (!budget_takes_probe(thread, cookie) || !thread || !shared.started || shared.stopping)
		return 0;
	if (cookie & TLS_COOKIE_RETURN)
		return leave_tls_call(thread, regs, cookie);
	thread->tls_call = (struct tls_call){ .session = REGS_FIRST_ARG(regs),
					      .buffer = REGS_SECOND_ARG(regs),
					      .size_pointer = REGS_FOURTH_ARG(regs),
					      .stack_pointer = REGS_SP(regs),
					      .ns = clock_now() };
	return 0;
}
