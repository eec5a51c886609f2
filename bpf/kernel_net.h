/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's types for sockets, as kernel.h has the others. */
#ifndef BPF_KERNEL_NET_H
#define BPF_KERNEL_NET_H

#include "kernel.h"

#include <bpf/bpf_endian.h>

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define IPPROTO_TCP 6
#define S_IFMT 0170000
#define S_IFSOCK 0140000

#define MSG_OOB 0x1
#define MSG_PEEK 0x2
#define MSG_TRUNC 0x20
#define MSG_ERRQUEUE 0x2000

#define RCV_SHUTDOWN 1
#define SHUTDOWN_MASK 3
#define SOCK_NOSPACE 2

#define TCP_SYN_SENT 2
#define TCP_FIN_WAIT1 4
#define TCP_CLOSE 7
#define TCP_LAST_ACK 9
#define TCP_LISTEN 10

enum {
#ifdef __TARGET_ARCH_x86
	NR_READ = 0,
	NR_WRITE = 1,
	NR_READV = 19,
	NR_WRITEV = 20,
	NR_SENDFILE = 40,
	NR_SENDTO = 44,
	NR_RECVFROM = 45,
	NR_SENDMSG = 46,
	NR_RECVMSG = 47,
	NR_SPLICE = 275,
#else
	NR_READ = 63,
	NR_WRITE = 64,
	NR_READV = 65,
	NR_WRITEV = 66,
	NR_SENDFILE = 71,
	NR_SPLICE = 76,
	NR_SENDTO = 206,
	NR_RECVFROM = 207,
	NR_SENDMSG = 211,
	NR_RECVMSG = 212,
#endif
};

/* As a 64-bit process has them. */
struct user_iovec {
	__u64 base;
	__u64 size;
};

struct user_msghdr_start {
	__u64 name;
	__u64 name_size;
	__u64 iovecs;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct in6_addr {
	int unused;
};

struct sock_common {
	__u32 skc_daddr;
	__u16 skc_dport;
	unsigned short skc_family;
	unsigned char skc_state;
	struct in6_addr skc_v6_daddr;
};

struct sk_buff_head {
	__u32 qlen;
};

typedef struct {
	atomic_t refs;
} refcount_t;

struct sock {
	struct sock_common __sk_common;
	struct sk_buff_head sk_receive_queue;
	refcount_t sk_wmem_alloc;
	int sk_sndbuf;
	__u16 sk_type;
	__u16 sk_protocol;
	__u8 sk_shutdown;
	__u32 sk_max_ack_backlog;
	struct pid *sk_peer_pid;
	struct socket *sk_socket;
};

struct socket {
	struct file *file;
	struct sock *sk;
	unsigned long flags;
};

struct tcp_sock {
	__u32 rcv_nxt;
	__u32 copied_seq;
	__u32 snd_nxt;
	__u32 write_seq;
	__u64 bytes_received;
	__u64 bytes_sent;
};

struct unix_address {
	refcount_t refcnt;
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct inode___mode {
	unsigned short i_mode;
};

struct file___private {
	void *private_data;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct task_struct___files {
	struct files_struct *files;
	struct io_uring_task *io_uring;
};

#ifdef __TARGET_ARCH_x86
struct pt_regs___call {
	unsigned long di;
	unsigned long dx;
	unsigned long r10;
	unsigned long r14;
};

#define CALL_REGS(r) ((struct pt_regs___call *)(r))
#define CALL_ARG0(r) (CALL_REGS(r)->di)
#define CALL_ARG2(r) (CALL_REGS(r)->dx)
#define CALL_ARG3(r) (CALL_REGS(r)->r10)
#define REGS_GOROUTINE(r) (CALL_REGS(r)->r14)
#else
struct pt_regs___call {
	__u64 orig_x0;
};

#define CALL_ARG0(r) (((struct pt_regs___call *)(r))->orig_x0)
#define CALL_ARG2(r) ((r)->regs[2])
#define CALL_ARG3(r) ((r)->regs[3])
#define REGS_GOROUTINE(r) ((r)->regs[28])
#endif

#pragma clang attribute pop

#endif /* BPF_KERNEL_NET_H */
