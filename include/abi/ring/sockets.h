/* SPDX-License-Identifier: BSD-2-Clause */
/* The records of RING_SOCKETS: what traced threads read from and write to stream sockets. */
#ifndef ABI_RING_SOCKETS_H
#define ABI_RING_SOCKETS_H

#include "abi/ring.h"

enum ring_sockets_kind {
	RING_SOCKET_READ,
	RING_SOCKET_WRITE,
	RING_SOCKET_CONNECT, /* these two are for TCP only, and are a struct ring_socket_change */
	RING_SOCKET_CLOSE,
	RING_PLAIN_READ, /* these two are a struct ring_plain_text */
	RING_PLAIN_WRITE,
};

#define RING_MAX_SOCKETS 32768
/* Of each system call, at most this much is copied from the start, and this much from the end. */
#define TRANSFER_HEAD_BYTES 65535
#define TRANSFER_TAIL_BYTES 64

enum socket_role {
	SOCKET_IGNORED,
	SOCKET_ACCEPTED,
	SOCKET_CONNECTED,
};

/* What does not change in a socket's life. */
struct ring_socket {
	__u32 inode;
	__u8 role;
	__u8 family;
	__u16 peer_port;
	union {
		__u8 peer_address[16];
		__u32 peer_pid; /* of a Unix socket; 0 outside the tracer's PID namespace */
	};
} __attribute__((aligned(8)));

enum transfer_flags {
	TRANSFER_FIRST = 1 << 0,    /* nothing was read or written before it */
	TRANSFER_STALLED = 1 << 1,  /* the send buffer is full: the peer has to read */
	TRANSFER_HUNG_UP = 1 << 2,  /* the end of the input */
	TRANSFER_IO_URING = 1 << 3, /* so its bytes are unknown */
	TRANSFER_FAILED = 1 << 4,   /* the connection is broken */
};

/* The head follows it, and then the tail. */
struct ring_transfer {
	struct ring_header header;
	struct ring_socket socket;
	__u64 arrived_ns; /* when the first byte of a read reached the socket; 0 if unknown */
	__u64 goroutine;  /* or 0 */
	__u32 replaced;	  /* the inode of a socket that is now known to be closed, or 0 */
	__u32 position;	  /* TCP's sequence number after its last byte */
	__u32 size;
	__u16 head_bytes;
	__u8 tail_bytes;
	__u8 flags;
};

struct ring_socket_change {
	struct ring_header header;
	__u64 goroutine;
	__u32 inode;
};

#define PLAIN_TEXT_HEAD_BYTES 8192

/* In the cookie of a uprobe on one of OpenSSL's functions. */
#define TLS_COOKIE_WRITE 1
#define TLS_COOKIE_EX 2 /* the function gives the size through its fourth argument */
#define TLS_COOKIE_RETURN 4

/* What a call of SSL_read() or SSL_write() has moved. The head follows it. */
struct ring_plain_text {
	struct ring_header header;
	__u64 session; /* the address of its SSL object */
	__u64 called_ns;
	__u32 size;
	__u32 head_bytes;
};

#endif /* ABI_RING_SOCKETS_H */
