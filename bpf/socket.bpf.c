// SPDX-License-Identifier: BSD-2-Clause
/*
 * Stream sockets: which end of a connection one is, when its data arrives, and when it opens and
 * closes.
 *
 * Data arrives in a softirq, often before accept(), when nothing says whose it will be. So the time
 * is noted for every accepted socket on the machine, and nothing else of it is read. The kernel
 * does not say when a socket is freed, so each use of an entry checks that it is still this one's.
 */
#include "socket.h"
#include "preempt_count.h"

/* By the socket's address. Socket storage would do, but not for a kprobe. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, RING_MAX_SOCKETS);
	__type(key, __u64);
	__type(value, struct socket_state);
} sockets SEC(".maps");

bool sockets_off;

/* Until a target has used a socket that it connected, no other process's is looked up. */
static bool saw_connected;

const volatile __u32 tcp_sock_id, unix_sock_id;

/* An accepted socket starts as a copy of the listener, or shares its name. A pair has no names. */
static __noinline enum socket_role role_of(struct sock *sk, __u16 family)
{
	struct unix_address *name;
	struct sock *peer;
	bool peer_has_name;

	if (NET_FIELD(sk, sk_type) != SOCK_STREAM ||
	    NET_FIELD(sk, __sk_common.skc_state) == TCP_LISTEN)
		return SOCKET_IGNORED;
	if (family == AF_INET || family == AF_INET6) {
		if (NET_FIELD(sk, sk_protocol) != IPPROTO_TCP)
			return SOCKET_IGNORED;
		return NET_FIELD(sk, sk_max_ack_backlog) ? SOCKET_ACCEPTED : SOCKET_CONNECTED;
	}
	if (family != AF_UNIX || !bpf_core_type_exists(struct unix_sock))
		return SOCKET_IGNORED;
	peer = UNIX_FIELD(sk, peer);
	peer_has_name = UNIX_FIELD(peer, addr);
	name = UNIX_FIELD(sk, addr);
	if (NET_FIELD(name, refcnt.refs.counter) > peer_has_name)
		return SOCKET_ACCEPTED;
	return peer_has_name ? SOCKET_CONNECTED : SOCKET_IGNORED;
}

/* It tells a socket from the last at its address, and for TCP moves on with each read. */
static __always_inline __u32 socket_read_position(const struct socket_state *state, struct sock *sk)
{
	if (state->is_tcp || !bpf_core_type_exists(struct unix_sock))
		return TCP_FIELD(sk, copied_seq);
	return (__u64)UNIX_FIELD(sk, addr);
}

static __noinline struct socket_state *add_socket(struct sock *sk, bool is_tcp)
{
	const struct socket_state blank = { .is_tcp = is_tcp };
	__u64 key = (__u64)sk;

	bpf_map_update_elem(&sockets, &key, &blank, BPF_NOEXIST);
	return bpf_map_lookup_elem(&sockets, &key);
}

static __always_inline int note_arrival(struct sock *sk)
{
	__u64 key = (__u64)sk, now;
	struct socket_state *state = bpf_map_lookup_elem(&sockets, &key);
	__u32 position, queued = 0;

	if (!state) {
		__u16 family = NET_FIELD(sk, __sk_common.skc_family);

		if (role_of(sk, family) == SOCKET_ACCEPTED)
			state = add_socket(sk, family != AF_UNIX);
		if (!state)
			return 0;
	}
	/* A reader on another CPU may have been quicker than this. */
	if (!state->is_tcp && !(queued = NET_FIELD(sk, sk_receive_queue.qlen)))
		return 0;
	position = socket_read_position(state, sk);
	now = clock_now();
	if (!state->first_ns || position != state->position || queued == 1) {
		state->first_ns = now;
		state->position = position;
	}
	state->last_ns = now;
	return 0;
}

SEC("?tp_btf/sk_data_ready")
int on_data_ready(__u64 *ctx)
{
	struct sock *sk = (void *)ctx[0];

	if (sk->sk_type != SOCK_STREAM || sk->__sk_common.skc_state == TCP_LISTEN ||
	    (!saw_connected && !sk->sk_max_ack_backlog && sk->__sk_common.skc_family != AF_UNIX))
		return 0;
	return note_arrival(sk);
}

SEC("?kprobe/sock_def_readable")
int on_readable(struct pt_regs *ctx)
{
	return note_arrival((void *)REGS_FIRST_ARG(ctx));
}

__hot int socket_take_arrival(struct socket_state *state, struct sock *sk,
			      struct ring_transfer *record)
{
	__u32 position = socket_read_position(state, sk);
	bool has_more;

	record->position = position;
	/* The same read may have taken a FIN, which has a sequence number too. */
	if (state->is_tcp ? position - record->size - state->position > 1
			  : position != state->position)
		return 0;
	has_more = state->is_tcp ? TCP_FIELD(sk, rcv_nxt) != position
				 : NET_FIELD(sk, sk_receive_queue.qlen);
	record->arrived_ns = state->first_ns;
	/* What is left came then at the latest. */
	state->first_ns = has_more ? state->last_ns : 0;
	state->position = position;
	return 0;
}

static __always_inline bool is_first_transfer(struct sock *sk, const struct ring_transfer *record)
{
	__u64 read = TCP_FIELD(sk, bytes_received) -
		     (TCP_FIELD(sk, rcv_nxt) - TCP_FIELD(sk, copied_seq));
	__u64 written =
		TCP_FIELD(sk, bytes_sent) + (TCP_FIELD(sk, write_seq) - TCP_FIELD(sk, snd_nxt));

	return read + written == record->size;
}

static __noinline int describe_socket(struct socket_state *state, struct sock *sk, __u32 inode,
				      struct ring_transfer *record)
{
	__u16 family = NET_FIELD(sk, __sk_common.skc_family);
	struct ring_socket *socket = &state->socket;

	record->replaced = socket->inode;
	*socket = (struct ring_socket){ inode, role_of(sk, family), family };
	state->is_tcp = family != AF_UNIX;
	state->carries_bulk = false;
	if (socket->role == SOCKET_IGNORED)
		return 0;
	saw_connected |= socket->role == SOCKET_CONNECTED;
	if (family == AF_UNIX) {
		/* As a service's output to the journal is: no reply can come. */
		if (socket->role == SOCKET_CONNECTED && record->header.kind == RING_SOCKET_WRITE &&
		    NET_FIELD(sk, sk_shutdown) == RCV_SHUTDOWN)
			socket->role = SOCKET_IGNORED;
		socket->peer_pid = pid_number(BPF_CORE_READ(sk, sk_peer_pid));
		return 0;
	}
	socket->peer_port = bpf_ntohs(NET_FIELD(sk, __sk_common.skc_dport));
	if (family == AF_INET)
		bpf_core_read(socket->peer_address, 4, &sk->__sk_common.skc_daddr);
	else if (bpf_core_field_exists(sk->__sk_common.skc_v6_daddr))
		bpf_core_read(socket->peer_address, 16, &sk->__sk_common.skc_v6_daddr);
	if (is_first_transfer(sk, record))
		record->flags |= TRANSFER_FIRST;
	return 0;
}

__hot struct socket_state *socket_state_of(struct sock *sk, __u32 inode,
					   struct ring_transfer *record)
{
	__u64 key = (__u64)sk;
	struct socket_state *state = bpf_map_lookup_elem(&sockets, &key) ?: add_socket(sk, false);

	if (state && state->socket.inode != inode)
		describe_socket(state, sk, inode, record);
	return state;
}

/* By a system call of the current task's. A client that shuts down one half is not done yet. */
static __always_inline bool is_being_closed(struct sock *sk, int state, struct task_struct *task)
{
	bool both_halves = sk->sk_shutdown == SHUTDOWN_MASK;

	if (state == TCP_CLOSE)
		return both_halves && !interrupts_of(task);
	return (state == TCP_FIN_WAIT1 || state == TCP_LAST_ACK) &&
	       (both_halves || sk->sk_max_ack_backlog);
}

SEC("?tp_btf/inet_sock_set_state")
int on_socket_state(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct ring_socket_change *record;
	struct sock *sk = (void *)ctx[0];
	struct thread *thread;
	int state = ctx[2];
	__u64 goroutine;
	__u32 inode;

	if (!task_may_be_traced(task) ||
	    (state != TCP_SYN_SENT && !is_being_closed(sk, state, task)))
		return 0;
	thread = thread_of(task);
	if (!thread || !sockets_are_watched(thread))
		return 0;
	inode = sk->sk_socket->file->f_inode->i_ino;
	goroutine = goroutine_of(task);
	if (thread->tbuf)
		tbuf_drain(thread);
	ring_hold_cpu();
	record = ring_begin(thread, RING_SOCKETS,
			    state == TCP_SYN_SENT ? RING_SOCKET_CONNECT : RING_SOCKET_CLOSE,
			    sizeof(*record), clock_now());
	if (record) {
		record->goroutine = goroutine;
		record->inode = inode;
		ring_submit(record, false);
	}
	return ring_release_cpu();
}
