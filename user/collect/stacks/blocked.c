// SPDX-License-Identifier: BSD-2-Clause
/* From the task iterator's records to EVENT_BLOCKED_THREAD. */
#include "collect/stacks/blocked.h"

#include <bpf/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "abi/blocked.h"
#include "base/title.h"
#include "capture/programs.h"
#include "capture/transcode.h"
#include "collect/scheduler.h"
#include "tracer.skel.h"

/* They take under half of the unwinder's queue. Further threads get their innermost frame. */
#define MAX_STACKS 512

struct blocked_copy {
	struct blocked_record record;
	uint8_t pages[BLOCKED_STACK_PAGES][RING_PAGE_BYTES];
};

static int add_event(struct blocked_lister *lister, const struct blocked_copy *blocked, uint64_t ns)
{
	const struct blocked_record *record = &blocked->record;
	const struct ring_header *header = &record->out.header;
	const struct memory_copy stack = { record->sp - record->sp % RING_PAGE_BYTES,
					   blocked->pages,
					   record->nr_pages * sizeof(*blocked->pages) };
	const struct stack_copy copy = {
		.thread = { .moment = { (pid_t)header->pid, record->image, ns },
			    .tid = (pid_t)header->tid,
			    .registers = registers_from_kernel((const uint64_t *)record->registers),
			    .python = record->has_python ? &record->python : NULL },
		.memory = &stack,
		.nr_memory = 1,
		.kernel = (const uint64_t *)record->kernel,
		.nr_kernel = record->nr_kernel,
		.kernel_cut = record->nr_kernel == RING_KERNEL_FRAMES,
	};
	struct transcoder *coder = lister->env->coder;
	struct title_name title = title_role_or_state(record->title, sizeof(record->title));
	uint8_t rest[9 * VARINT_MAX_BYTES + RING_NAME_BYTES + sizeof(title)], *out = rest;

	_Static_assert(sizeof(rest) <= GATE_MAX_REST_BYTES, "the gate takes all of it");
	out = varint_put(varint_put(out, header->pid), header->tid);
	out = blob_put(out, record->name, strnlen(record->name, sizeof(record->name)));
	out = varint_put(out, header->ns >= coder->start_ns ? 1 + ns - header->ns : 0);
	out = varint_put(varint_put(out, scheduler_wait_of(&record->out)), record->uninterruptible);
	out = varint_put(varint_put(out, record->inner_tid), record->owner);
	out = blob_put(out, title.s, strlen(title.s));
	return stack_gate_add_event(lister->gate, &coder->whole, EVENT_BLOCKED_THREAD, &copy,
				    bytes_of(rest, (size_t)(out - rest)));
}

static void *switches_of(const struct blocked_record *record)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a map's values are pointers */
	return (void *)((uintptr_t)record->switches + 1);
}

static int take_at_start(struct blocked_lister *lister, const struct blocked_copy *blocked)
{
	const struct ring_header *header = &blocked->record.out.header;

	if (header->ns >= lister->env->coder->start_ns)
		return 0;
	return map_put(&lister->switches, header->tid, switches_of(&blocked->record))
		       ?: add_event(lister, blocked, monotonic_ns());
}

static int take_at_end(struct blocked_lister *lister, const struct blocked_copy *blocked)
{
	const struct ring_header *header = &blocked->record.out.header;
	const void *at_start = map_get(&lister->switches, header->tid);
	uint64_t stop_ns = lister->env->coder->stop_ns;

	/* Switches are no longer followed, so one that has run since the stop looks unseen too. */
	if (!header->ns && at_start != switches_of(&blocked->record))
		return 0;
	if (sub_or_zero(stop_ns, header->ns) < lister->long_block_ns)
		return 0;
	return add_event(lister, blocked, stop_ns);
}

static int take_now(struct blocked_lister *lister, const struct blocked_copy *blocked)
{
	uint64_t now_ns = monotonic_ns();

	if (sub_or_zero(now_ns, blocked->record.out.header.ns) < lister->long_block_ns)
		return 0;
	return add_event(lister, blocked, now_ns);
}

static bool read_blocked(FILE *in, struct blocked_copy *blocked)
{
	const struct blocked_record *record = &blocked->record;

	return fread(&blocked->record, sizeof(*record), 1, in) &&
	       fread(blocked->pages, sizeof(*blocked->pages), record->nr_pages, in) ==
		       record->nr_pages;
}

static int list(struct blocked_lister *lister,
		int (*take)(struct blocked_lister *lister, const struct blocked_copy *blocked))
{
	struct tracer_bpf *bpf = lister->env->programs->bpf;
	int fd = bpf_iter_create(bpf_link__fd(bpf->links.list_blocked));
	FILE *in = fd < 0 ? NULL : fdopen(fd, "r");
	struct blocked_copy blocked;
	int err = 0;

	bpf->bss->blocked_stacks_left = MAX_STACKS;
	while (in && !err && read_blocked(in, &blocked))
		err = take(lister, &blocked);
	if (!in || ferror(in))
		notify_warning(lister->env->notifier,
			       "cannot list the threads that are blocked: %s", strerror(errno));
	if (in)
		fclose(in);
	else if (fd >= 0)
		close(fd);
	return err;
}

int blocked_list_at_start(struct blocked_lister *lister)
{
	return lister->env->launched ? 0 : list(lister, take_at_start);
}

int blocked_list_now(struct blocked_lister *lister)
{
	return list(lister, take_now);
}

int blocked_list_at_end(struct blocked_lister *lister)
{
	return list(lister, take_at_end);
}

void blocked_lister_release(struct blocked_lister *lister)
{
	map_release(&lister->switches);
}
