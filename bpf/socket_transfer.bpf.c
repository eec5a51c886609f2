// SPDX-License-Identifier: BSD-2-Clause
/*
 * What traced threads read from and write to sockets. The bytes are copied from the buffers of the
 * system call that is under way, and parsed in user space.
 */
#include "socket.h"

#define MAX_IOVECS 1024
/* Bodies give way to events: this much is copied for a consumer that is falling behind. */
#define SHORT_HEAD_BYTES 1024
/* This much of HTTP and TLS, whose large transfers are bodies rather than pipelines. */
#define BULK_HEAD_BYTES 16384
#define HTTP_REPLY_START 0x48545450
#define TLS_DATA_START 0x17030300
#define COPY_STEP_BYTES 16384
#define TRANSFER_MAX_BYTES (TRANSFER_HEAD_BYTES + TRANSFER_TAIL_BYTES)

struct transfer_draft {
	struct ring_transfer record;
	/* The verifier adds the largest size of a copy to its largest offset. */
	__u8 data[TRANSFER_MAX_BYTES + COPY_STEP_BYTES];
	/* A copy in progress. The verifier does not follow what is kept here, and has less to do.
	 */
	__u64 iovecs;
	__u32 done_bytes;
};

/* By CPU: it is too large for a per-CPU map. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct transfer_draft);
} transfer_drafts SEC(".maps");

static __noinline long copy_part(struct transfer_draft *draft, __u64 to, __u64 from, __u64 size)
{
	for (int i = 0; size && i <= TRANSFER_HEAD_BYTES / COPY_STEP_BYTES; i++) {
		__u64 step = size;

		barrier_var(to);
		barrier_var(step);
		if (step > COPY_STEP_BYTES)
			step = COPY_STEP_BYTES;
		if (to > TRANSFER_MAX_BYTES ||
		    bpf_probe_read_user(draft->data + to, step, (void *)from))
			return -EFAULT;
		to += step;
		from += step;
		size -= step;
	}
	return 0;
}

/* Takes what the head and the tail have of the next buffer. Returns 1 when there is no more. */
static __noinline long copy_buffer(struct transfer_draft *draft, __u64 base, __u64 size)
{
	struct ring_transfer *record = &draft->record;
	__u64 from = draft->done_bytes,
	      to = from + size < record->size ? from + size : record->size;
	__u64 head = record->head_bytes, tail_from = record->size - record->tail_bytes;
	long err = 0;

	if (from < head)
		err = copy_part(draft, from, base, (to < head ? to : head) - from);
	if (!err && to > tail_from) {
		__u64 start = from > tail_from ? from : tail_from;

		err = copy_part(draft, head + start - tail_from, base + start - from, to - start);
	}
	if (!err)
		draft->done_bytes = to;
	return err || to == record->size;
}

static long copy_iovec(__u64 index, struct transfer_draft **draft)
{
	struct user_iovec iovec;

	if (bpf_probe_read_user(&iovec, sizeof(iovec),
				(struct user_iovec *)(*draft)->iovecs + index))
		return 1;
	return copy_buffer(*draft, iovec.base, iovec.size) ? 1 : 0;
}

static __always_inline bool has_one_buffer(struct pt_regs *regs)
{
	int call = REGS_SYSCALL(regs);

	return call == NR_READ || call == NR_WRITE || call == NR_RECVFROM || call == NR_SENDTO;
}

/* The bytes of sendfile() and splice() never pass through the process. */
static __noinline int copy_head_and_tail(struct transfer_draft *draft, struct pt_regs *regs,
					 __u32 limit)
{
	struct ring_transfer *record = &draft->record;
	struct user_msghdr_start *message = (void *)REGS_SECOND_ARG(regs);
	__u32 size = record->size, head = size;

	if (size > SHORT_HEAD_BYTES && ring_is_filling())
		head = SHORT_HEAD_BYTES;
	else if (size > limit)
		head = limit;
	record->head_bytes = head;
	record->tail_bytes = size - head < TRANSFER_TAIL_BYTES ? size - head : TRANSFER_TAIL_BYTES;
	draft->done_bytes = 0;
	draft->iovecs = REGS_SECOND_ARG(regs);
	if (has_one_buffer(regs))
		copy_buffer(draft, REGS_SECOND_ARG(regs), size);
	switch (REGS_SYSCALL(regs)) {
	case NR_RECVMSG:
	case NR_SENDMSG:
		bpf_probe_read_user(&draft->iovecs, sizeof(draft->iovecs), &message->iovecs);
		/* fall through */
	case NR_READV:
	case NR_WRITEV:
		bpf_loop(MAX_IOVECS, copy_iovec, &draft, 0);
	}
	if (draft->done_bytes != size)
		record->head_bytes = record->tail_bytes = 0;
	return 0;
}

/* Most transfers are small, and take one call of a helper. */
static __always_inline void copy_bytes(struct transfer_draft *draft, struct pt_regs *regs,
				       __u32 limit)
{
	__u64 size = draft->record.size;

	barrier_var(size);
	if (size > SHORT_HEAD_BYTES || !has_one_buffer(regs))
		copy_head_and_tail(draft, regs, limit);
	else if (!bpf_probe_read_user(draft->data, size, (void *)REGS_SECOND_ARG(regs)))
		draft->record.head_bytes = size;
}

/* NULL unless the descriptor is a socket's. */
static __noinline struct socket *socket_of_fd(struct task_struct *task, __u32 fd)
{
	struct fdtable *table = BPF_CORE_READ((struct task_struct___files *)task, files, fdt);
	struct inode___mode *inode;
	struct file *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
	inode = (void *)BPF_CORE_READ(file, f_inode);
	if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFSOCK)
		return NULL;
	return BPF_CORE_READ((struct file___private *)file, private_data);
}

/* Its work is also done on the way out of other system calls, whose buffers hold other things. */
static __always_inline bool is_io_uring(struct task_struct *task, struct pt_regs *regs,
					struct sock *sk)
{
	struct task_struct___files *owner = (void *)task;
	struct socket *socket;

	if (!bpf_core_field_exists(owner->io_uring) || !owner->io_uring ||
	    REGS_SYSCALL(regs) == NR_SPLICE)
		return false;
	socket = socket_of_fd(task, CALL_ARG0(regs));
	return BPF_CORE_READ(socket, sk) != sk;
}

struct transfer {
	struct sock *sk;
	__u64 socket_flags;
	__u32 inode;
	int result;
	int flags; /* of recv() */
	enum ring_sockets_kind kind;
};

static __always_inline bool has_filled_buffer(const struct transfer *transfer,
					      const struct socket_state *state)
{
	struct sock *sk = transfer->sk;

	if (transfer->result < 0)
		return true;
	if (state->is_tcp)
		return transfer->socket_flags & 1 << SOCK_NOSPACE;
	return NET_FIELD(sk, sk_wmem_alloc.refs.counter) >= NET_FIELD(sk, sk_sndbuf);
}

static __always_inline bool starts_http_or_tls(const struct transfer_draft *draft)
{
	__u32 start = *(__u32 *)draft->data;

	return draft->record.head_bytes >= sizeof(start) &&
	       (start == bpf_htonl(HTTP_REPLY_START) ||
		(start & bpf_htonl(0xffffff00)) == bpf_htonl(TLS_DATA_START));
}

/* Returns whether there is anything to send. */
static __always_inline bool draft_transfer(struct transfer_draft *draft, struct task_struct *task,
					   const struct transfer *transfer)
{
	struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	struct ring_transfer *record = &draft->record;
	struct sock *sk = transfer->sk;
	struct socket_state *state;

	*record = (struct ring_transfer){ .header.kind = transfer->kind,
					  .size = transfer->result > 0 ? transfer->result : 0,
					  .goroutine = goroutine_of(task) };
	state = socket_state_of(sk, transfer->inode, record);
	if (!state || state->socket.role == SOCKET_IGNORED)
		return false;
	record->socket = state->socket;
	if (transfer->result <= 0 && transfer->result != -EAGAIN)
		record->flags |= transfer->result ? TRANSFER_FAILED : TRANSFER_HUNG_UP;
	else if (transfer->kind == RING_SOCKET_WRITE && has_filled_buffer(transfer, state))
		record->flags |= TRANSFER_STALLED;
	if (transfer->result <= 0)
		return true;
	if (transfer->kind == RING_SOCKET_READ)
		socket_take_arrival(state, sk, record);
	else if (state->is_tcp)
		record->position = TCP_FIELD(sk, write_seq);
	if (is_io_uring(task, regs, sk))
		record->flags |= TRANSFER_IO_URING;
	else if (!(transfer->flags & MSG_TRUNC))
		copy_bytes(draft, regs,
			   state->carries_bulk ? BULK_HEAD_BYTES : TRANSFER_HEAD_BYTES);
	state->carries_bulk |= starts_http_or_tls(draft);
	return true;
}

static __always_inline bool moved_nothing(const struct transfer *transfer)
{
	int result = transfer->result;

	if (result < 0)
		return result != -EPIPE && result != -ECONNRESET && result != -ETIMEDOUT &&
		       (result != -EAGAIN || transfer->kind == RING_SOCKET_READ);
	return transfer->flags & (MSG_PEEK | MSG_OOB | MSG_ERRQUEUE) ||
	       (!result && transfer->kind == RING_SOCKET_WRITE);
}

/* Tracepoints can be preempted only on kernels that let a program hold the CPU, and its draft. */
static __always_inline int send_transfer(struct thread *thread, struct task_struct *task,
					 const struct transfer *transfer)
{
	struct transfer_draft *draft;
	__u64 size;
	__u32 cpu;

	/* The kernel's own sockets, such as those of NFS, have no file. */
	if (!transfer->inode || !sockets_are_watched(thread))
		return 0;
	if (thread->tbuf)
		tbuf_drain(thread);
	ring_hold_cpu();
	cpu = bpf_get_smp_processor_id();
	draft = bpf_map_lookup_elem(&transfer_drafts, &cpu);
	if (draft && draft_transfer(draft, task, transfer)) {
		size = sizeof(draft->record) + draft->record.head_bytes + draft->record.tail_bytes;
		if (size <= sizeof(draft->record) + TRANSFER_MAX_BYTES)
			ring_send(thread, RING_SOCKETS, transfer->kind, &draft->record.header,
				  size);
	}
	return ring_release_cpu();
}

/*
 * While a thread is preempted in a tracepoint's program, the kernel skips that program for the
 * CPU's other threads. So each has a twin, which runs next and does what the first did not.
 */
static __always_inline int on_length(__u64 *ctx, enum ring_sockets_kind kind, bool is_twin)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct sock *sk = (void *)ctx[0];
	struct transfer transfer = { .sk = sk, .result = ctx[1], .flags = ctx[2], .kind = kind };
	struct thread *thread = moved_nothing(&transfer) ? NULL : thread_of(task);
	bool done;

	if (!thread)
		return 0;
	done = is_twin && thread->transfer_seen;
	thread->transfer_seen = !is_twin;
	if (done)
		return 0;
	transfer.inode = sk->sk_socket->file->f_inode->i_ino;
	transfer.socket_flags = sk->sk_socket->flags;
	return send_transfer(thread, task, &transfer);
}

#define ON_LENGTH(name, tracepoint, kind, is_twin)    \
	SEC("?tp_btf/" tracepoint)                    \
	int name(__u64 *ctx)                          \
	{                                             \
		return on_length(ctx, kind, is_twin); \
	}

ON_LENGTH(on_recv, "sock_recv_length", RING_SOCKET_READ, false)
ON_LENGTH(on_recv_twin, "sock_recv_length", RING_SOCKET_READ, true)
ON_LENGTH(on_send, "sock_send_length", RING_SOCKET_WRITE, false)
ON_LENGTH(on_send_twin, "sock_send_length", RING_SOCKET_WRITE, true)

/* For kernels without those tracepoints. It makes every system call on the machine a little dearer.
 */
SEC("?tp_btf/sys_exit")
int on_syscall_exit(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct transfer transfer = { .result = ctx[1], .kind = RING_SOCKET_READ };
	struct pt_regs *regs = (void *)ctx[0];
	__u32 fd = CALL_ARG0(regs);
	struct socket *socket;
	struct thread *thread;

	switch (REGS_SYSCALL(regs)) {
	case NR_RECVFROM:
		transfer.flags = CALL_ARG3(regs);
		break;
	case NR_RECVMSG:
		transfer.flags = CALL_ARG2(regs);
		break;
	case NR_READ:
	case NR_READV:
		break;
	case NR_SPLICE:
		fd = CALL_ARG2(regs);
		/* fall through */
	case NR_WRITE:
	case NR_WRITEV:
	case NR_SENDTO:
	case NR_SENDMSG:
	case NR_SENDFILE:
		transfer.kind = RING_SOCKET_WRITE;
		break;
	default:
		return 0;
	}
	thread = moved_nothing(&transfer) ? NULL : thread_of(task);
	socket = thread ? socket_of_fd(task, fd) : NULL;
	if (!thread || !socket)
		return 0;
	transfer.sk = BPF_CORE_READ(socket, sk);
	transfer.inode = BPF_CORE_READ(socket, file, f_inode, i_ino);
	transfer.socket_flags = BPF_CORE_READ(socket, flags);
	return send_transfer(thread, task, &transfer);
}
