// SPDX-License-Identifier: BSD-2-Clause
/* Packing context switches. The system call tells what a thread waited for. */
#include <sys/syscall.h>

#include "capture/transcode.h"

/* Newer than some headers, and the same on every architecture. */
#define NR_FUTEX_WAITV 449
#define NR_FUTEX_WAIT 455
/* What a probe on a long NOP calls, on x86-64. */
#define NR_UPROBE 336

static enum tracer_wait wait_in(int syscall)
{
	switch (syscall) {
	case SYS_futex:
	case NR_FUTEX_WAITV:
	case NR_FUTEX_WAIT:
		return TRACER_WAIT_FUTEX;
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
		return TRACER_WAIT_SLEEP;
#ifdef __x86_64__
	case NR_UPROBE:
		return TRACER_WAIT_PROBE;
	case SYS_poll:
	case SYS_select:
	case SYS_epoll_wait:
	case SYS_open:
#endif
	case SYS_ppoll:
	case SYS_pselect6:
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_openat:
	case SYS_read:
	case SYS_readv:
	case SYS_pread64:
	case SYS_preadv:
	case SYS_preadv2:
	case SYS_write:
	case SYS_writev:
	case SYS_pwrite64:
	case SYS_pwritev:
	case SYS_pwritev2:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_sendfile:
	case SYS_splice:
	case SYS_copy_file_range:
	case SYS_accept:
	case SYS_accept4:
	case SYS_connect:
	case SYS_fsync:
	case SYS_fdatasync:
	case SYS_sync_file_range:
	case SYS_msync:
	case SYS_io_getevents:
	case SYS_io_uring_enter:
		return TRACER_WAIT_IO;
	default:
		return TRACER_WAIT_OTHER;
	}
}

static bool only_sleeps(const struct ring_switch_out *record)
{
	int syscall = record->syscall;

#ifdef __x86_64__
	if (syscall == SYS_select)
		return !record->first_arg;
#endif
	return syscall == SYS_pselect6 && !record->first_arg;
}

static enum tracer_wait wait_of(struct transcoder *coder, const struct ring_switch_out *record)
{
	if (record->has_stack &&
	    stacks_in_uprobe(&coder->stacks, ((const struct ring_trap_block *)record)->kernel))
		return TRACER_WAIT_PROBE;
	if (record->in_iowait)
		return TRACER_WAIT_IO;
	return only_sleeps(record) ? TRACER_WAIT_SLEEP : wait_in(record->syscall);
}

int transcode_switch_out(struct transcoder *coder, struct track *track,
			 const struct ring_switch_out *record)
{
	uint8_t payload[2 * VARINT_MAX_BYTES], *out = varint_put(payload, record->header.cpu);

	out = varint_put(out, record->blocked ? 1 + wait_of(coder, record) : 0);
	return batch_add(&track->batch, coder->sink, EVENT_SWITCH_OUT, record->header.ns, payload,
			 (size_t)(out - payload));
}

static uint8_t *task_put(uint8_t *out, const struct ring_task *task)
{
	out = varint_put(varint_put(out, task->pid), task->tid);
	return blob_put(out, task->name, strnlen(task->name, sizeof(task->name)));
}

int transcode_switch_in(struct transcoder *coder, struct track *track,
			const struct ring_switch_in *record)
{
	static const struct ring_task nobody;
	uint8_t payload[9 * VARINT_MAX_BYTES + 2 * RING_NAME_BYTES + STACKS_MAX_BYTES], *out;
	uint64_t ns = record->header.ns;

	out = varint_put(payload, record->header.cpu);
	out = varint_put(out, record->woken_ns ? 1 + ns - min_u64(record->woken_ns, ns) : 0);
	out = varint_put(out, record->throttled_ns);
	out = task_put(out, record->woken_ns ? &record->waker : &nobody);
	out = task_put(out, &record->holder);
	if (record->has_stacks)
		out = stacks_put(&coder->stacks, out, (const struct ring_long_block *)record);
	return batch_add(&track->batch, coder->sink, EVENT_SWITCH_IN, ns, payload,
			 (size_t)(out - payload));
}
