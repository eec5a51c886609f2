// SPDX-License-Identifier: BSD-2-Clause
/* The collector of context switches. The system call tells what a thread waited for. */
#include "collect/scheduler.h"

#include <sys/syscall.h>

#include "capture/programs.h"
#include "capture/transcode.h"
#include "collect/collectors.h"
#include "collect/kernel_names.h"

/* Newer than some headers, and the same on every architecture. */
#define NR_FUTEX_WAITV 449
#define NR_FUTEX_WAIT 455
/* What a probe on a long NOP calls, on x86-64. */
#define NR_UPROBE 336

struct scheduler {
	struct collector collector;
	struct kernel_names kernel_names;
};

static struct scheduler *scheduler_of(struct collector *self)
{
	return container_of(self, struct scheduler, collector);
}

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

enum tracer_wait scheduler_wait_of(const struct ring_switch_out *record)
{
	if (record->in_iowait)
		return TRACER_WAIT_IO;
	return only_sleeps(record) ? TRACER_WAIT_SLEEP : wait_in(record->syscall);
}

static bool is_in_uprobe(struct kernel_names *names, const struct ring_trap_block *record)
{
	for (size_t i = 0; i < RING_KERNEL_FRAMES && record->kernel[i]; i++)
		if (strstr(kernel_name(names, record->kernel[i] - 1) ?: "", "uprobe"))
			return true;
	return false;
}

static enum tracer_wait wait_of(struct collector *self, const struct ring_switch_out *record)
{
	if (record->has_stack &&
	    is_in_uprobe(&scheduler_of(self)->kernel_names, (const void *)record))
		return TRACER_WAIT_PROBE;
	return scheduler_wait_of(record);
}

static bool syncs(int syscall)
{
	return syscall == SYS_fsync || syscall == SYS_fdatasync || syscall == SYS_sync_file_range;
}

/* Whether its first argument is the only file that it touches. */
static bool acts_on_descriptor(int syscall)
{
	switch (syscall) {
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
	case SYS_ftruncate:
	case SYS_fallocate:
	case SYS_getdents64:
		return true;
	default:
		return syncs(syscall);
	}
}

/* io_uring counts a wait for any completion, a socket's too, as one for I/O. */
static bool waits_for_disk(const struct ring_switch_out *record)
{
	return record->blocked && (syncs(record->syscall) ||
				   (record->in_iowait && record->syscall != SYS_io_uring_enter));
}

static uint8_t *file_put(uint8_t *out, const struct ring_file_block *record, bool with_path)
{
	char path[sizeof(record->parts) + RING_PATH_PARTS], device[RING_DEVICE_BYTES + 1] = "";
	char *end = path;

	for (size_t i = RING_PATH_PARTS; with_path && i--;) {
		size_t size = strnlen(record->parts[i], RING_PATH_PART_BYTES);

		end = mempcpy(end, record->parts[i], size);
		if (size)
			*end++ = i ? '/' : '\0';
	}
	memcpy(device, record->device, RING_DEVICE_BYTES);
	return blob_put(blob_put(out, path, (size_t)(end - path)), device, strlen(device) + 1);
}

static int put_switch_out(struct collector *self, struct thread_stream *thread,
			  const struct ring_switch_out *record)
{
	uint8_t payload[6 * VARINT_MAX_BYTES + sizeof(struct ring_file_block)], *out;
	struct transcoder *coder = self->env->coder;
	bool has_file =
		record->header.kind == RING_FILE_BLOCK && acts_on_descriptor(record->syscall);

	out = varint_put(payload, record->header.cpu);
	out = varint_put(out, record->blocked ? 1 + wait_of(self, record) : 0);
	if (has_file || waits_for_disk(record))
		out = varint_put(out, waits_for_disk(record));
	if (has_file)
		out = file_put(out, (const void *)record, !coder->sites.no_fields);
	return batch_add(&thread->batch, coder->sink, EVENT_SWITCH_OUT, record->header.ns, payload,
			 (size_t)(out - payload));
}

static uint8_t *task_put(uint8_t *out, const struct ring_task *task)
{
	out = varint_put(varint_put(out, task->pid), task->tid);
	return blob_put(out, task->name, strnlen(task->name, sizeof(task->name)));
}

static int put_switch_in(struct collector *self, struct thread_stream *thread,
			 const struct ring_switch_in *record)
{
	static const struct ring_task nobody;
	uint8_t payload[9 * VARINT_MAX_BYTES + 2 * RING_NAME_BYTES], *out;
	struct record_sink *sink = self->env->coder->sink;
	uint64_t ns = record->header.ns;
	int err;

	out = varint_put(payload, record->header.cpu);
	out = varint_put(out, record->woken_ns ? 1 + ns - min_u64(record->woken_ns, ns) : 0);
	out = varint_put(out, record->throttled_ns);
	out = task_put(out, record->woken_ns ? &record->waker : &nobody);
	out = task_put(out, &record->holder);
	err = batch_add(&thread->batch, sink, EVENT_SWITCH_IN, ns, payload,
			(size_t)(out - payload));
	if (err || !record->migrated)
		return err;
	return batch_add_tally(&thread->batch, sink, ns, TALLY_MIGRATIONS, 1);
}

static int prepare(struct collector *self, struct tracer_error *error)
{
	(void)error;
	scheduler_of(self)->kernel_names =
		(struct kernel_names){ .bpf = self->env->programs->bpf, .asker = ASKER_CONSUMER };
	return 0;
}

static int on_record(struct collector *self, struct thread_stream *thread,
		     const struct ring_header *record)
{
	if (record->kind == RING_SWITCH_IN)
		return put_switch_in(self, thread, (const struct ring_switch_in *)record);
	return put_switch_out(self, thread, (const struct ring_switch_out *)record);
}

static void release(struct collector *self, struct links *to_close)
{
	(void)to_close;
	kernel_names_release(&scheduler_of(self)->kernel_names);
}

static const size_t record_bytes[] = {
	[RING_SWITCH_OUT] = sizeof(struct ring_switch_out),
	[RING_SWITCH_IN] = sizeof(struct ring_switch_in),
	[RING_FILE_BLOCK] = sizeof(struct ring_file_block),
};

const struct collector_ops scheduler_collector = {
	.size = sizeof(struct scheduler),
	.record_bytes = record_bytes,
	.nr_kinds = ARRAY_SIZE(record_bytes),
	.prepare = prepare,
	.on_record = on_record,
	.release = release,
};
