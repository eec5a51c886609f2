/* SPDX-License-Identifier: BSD-2-Clause */
/* What is known of a socket, which socket.bpf.c keeps for socket_transfer.bpf.c. */
#ifndef BPF_SOCKET_H
#define BPF_SOCKET_H

#include "abi/ring/sockets.h"
#include "common.h"
#include "kernel_net.h"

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

	return shared.started && !shared.stopping && !(flags && *flags & PROCESS_HAS_REQUESTS);
}

static __always_inline __u64 goroutine_of(struct task_struct *task)
{
	struct pt_regs *regs = (void *)bpf_task_pt_regs(task);

	return task_may_run_go(task) ? REGS_GOROUTINE(regs) : 0;
}

#endif /* BPF_SOCKET_H */
