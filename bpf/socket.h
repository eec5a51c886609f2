/* SPDX-License-Identifier: BSD-2-Clause */
/* What is known of a socket, which socket.bpf.c keeps for socket_transfer.bpf.c. */
#ifndef BPF_SOCKET_H
#define BPF_SOCKET_H

#include "abi/ring/sockets.h"
#include "common.h"
#include "kernel_net.h"

/*
 * Ids in the kernel's BTF; CO-RE would give those in the part that libbpf is shown. Both are 0
 * unless the hooks are the tracepoints, for which the verifier knows a socket's type.
 */
extern const volatile __u32 tcp_sock_id, unix_sock_id;

void *bpf_rdonly_cast(const void *object, __u32 type_id) __ksym __weak;

/* A plain load where the verifier allows one, since bpf_probe_read_kernel() is three calls deep. */
#define NET_FIELD(object, field) (tcp_sock_id ? (object)->field : BPF_CORE_READ(object, field))
#define SOCK_AS(type, sk) ((struct type *)(tcp_sock_id ? bpf_rdonly_cast(sk, type##_id) : (sk)))
#define TCP_FIELD(sk, field) NET_FIELD(SOCK_AS(tcp_sock, sk), field)
#define UNIX_FIELD(sk, field) NET_FIELD(SOCK_AS(unix_sock, sk), field)

/* By the overhead budget. */
extern bool sockets_off;

struct socket_state {
	struct ring_socket socket; /* its inode is 0 until a traced thread has used it */
	__u64 first_ns;		   /* when the oldest unread byte came, or 0 */
	__u64 last_ns;
	__u32 position; /* socket_read_position() as of @first_ns */
	bool is_tcp;
	bool carries_bulk; /* it was seen to speak HTTP or TLS */
};

/* For a traced thread, whose record learns if the socket is new to the trace. It may be NULL. */
__hidden struct socket_state *socket_state_of(struct sock *sk, __u32 inode,
					      struct ring_transfer *record);
/* Gives a record of a read its position and its time of arrival. */
__hidden int socket_take_arrival(struct socket_state *state, struct sock *sk,
				 struct ring_transfer *record);

static __always_inline bool sockets_are_watched(struct thread *thread)
{
	__u32 *flags =
		shared.some_have_requests ? bpf_map_lookup_elem(&processes, &thread->pid) : NULL;

	return shared.started && !shared.stopping && !sockets_off &&
	       !(flags && *flags & PROCESS_HAS_REQUESTS);
}

static __always_inline __u64 goroutine_of(struct task_struct *task)
{
	return task_may_run_go(task) ? REGS_GOROUTINE((struct pt_regs *)bpf_task_pt_regs(task)) : 0;
}

#endif /* BPF_SOCKET_H */
