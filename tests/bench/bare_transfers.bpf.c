// SPDX-License-Identifier: BSD-2-Clause
/*
 * A floor for tracing sockets: the arrival, the time and the first bytes of each read and write go
 * to a ring. It checks nothing, knows no connection, and leaves the scheduler alone.
 */
#include "../../bpf/kernel_net.h"

#define NR_SLOTS 4096

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 32 << 20);
} ring SEC(".maps");

const volatile int target;

/* A cache line for each socket. */
static __u64 arrivals[NR_SLOTS][8];

static __always_inline __u64 *arrival_of(const struct sock *sk)
{
	return arrivals[sk->__sk_common.skc_dport * 2654435761U / (-1U / NR_SLOTS + 1)];
}

static __always_inline int send(__u64 *ctx, __u64 arrived_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 record[6] = { arrived_ns }, size = (__u32)ctx[1];

	if (task->tgid != target || size > 4 * sizeof(*record))
		return 0;
	bpf_probe_read_user(&record[2], size,
			    (void *)REGS_SECOND_ARG((struct pt_regs *)bpf_task_pt_regs(task)));
	record[1] = bpf_ktime_get_ns();
	return (int)bpf_ringbuf_output(&ring, record, sizeof(record), BPF_RB_NO_WAKEUP);
}

SEC("tp_btf/sk_data_ready")
int on_data_ready(__u64 *ctx)
{
	const struct sock *sk = (void *)ctx[0];

	if (sk->sk_max_ack_backlog)
		*arrival_of(sk) = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/sock_recv_length")
int on_recv(__u64 *ctx)
{
	return send(ctx, *arrival_of((void *)ctx[0]));
}

SEC("tp_btf/sock_send_length")
int on_send(__u64 *ctx)
{
	return send(ctx, 0);
}
