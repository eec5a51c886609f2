// SPDX-License-Identifier: BSD-2-Clause
/* The collector of our own probes, whose events wait in each thread's buffer until BPF copies it.
 */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <unistd.h>

#include "abi/object.h"
#include "abi/thread_buffer.h"
#include "capture/budget/budget.h"
#include "capture/object.h"
#include "capture/programs.h"
#include "collect/buffer_events.h"
#include "collect/collectors.h"
#include "collect/counters.h"
#include "target/proc.h"
#include "target/sites.h"
#include "tracer.skel.h"

#define LONG_NOP_BYTES 10

static bool is_parent(const char *descriptor)
{
	return descriptor[0] == SITE_PARENT_BEGIN || descriptor[0] == SITE_PARENT_END;
}

/* The name of an async span whose counters were asked for, or NULL. */
static const char *counted_async_span(const struct collector_env *env)
{
	const struct intern_set *descriptors = &env->coder->sites.descriptors;

	for (size_t i = 0; counters_enabled(env) && i < descriptors->size; i++) {
		const char *text = descriptors->by_id[i]->text;

		if (text[0] == SITE_ASYNC_BEGIN && counters_asked_for(env, text + 1))
			return text + 1;
	}
	return NULL;
}

/* The name for whose sake a site is counted, or NULL. Any run may be that of @async_span. */
static const char *counted_for(const struct collector_env *env, const char *descriptor,
			       const char *async_span)
{
	uint8_t kind = (uint8_t)descriptor[0];

	if (!counters_enabled(env) || (!counting_starts_at(kind) && !counting_stops_at(kind)))
		return NULL;
	if (site_is_async(kind))
		return async_span;
	return is_parent(descriptor) || counters_asked_for(env, descriptor + 1) ? descriptor + 1
										: NULL;
}

/* An empty name stands for any, which is right only where it is made at run time. */
static bool has_name(const char *descriptor)
{
	return descriptor[0] != SITE_ANNOTATE &&
	       (descriptor[1] || !site_is_async((uint8_t)descriptor[0]));
}

/* The kernel cannot patch the long NOP across a page boundary, and then refuses it. */
static uint64_t best_nop(const struct collector_env *env, uint64_t offset)
{
	uint64_t long_nop = offset + counters_nop_offset(env);

	return long_nop % (4 * KIB) > 4 * KIB - LONG_NOP_BYTES ? offset : long_nop;
}

static int add_site(const struct collector_env *env, struct object *object,
		    const struct site_probe *site, uint64_t semaphore_offset,
		    const char *async_span)
{
	const char *text = site->descriptor->text, *name = counted_for(env, text, async_span);
	int group;

	if (has_name(text) && object_add_name(object, text + 1))
		return -ENOMEM;
	object->has_requests |= is_parent(text);
	if (!name)
		return 0;
	group = budget_group_for(env->budget, name, is_parent(text) ? TIER_PARENT : TIER_COUNTED);
	if (group < 0)
		return group;
	return object_add_uprobe(
		object,
		&(struct object_uprobe){
			.program_fd = bpf_program__fd(env->programs->bpf->progs.on_counted),
			.uprobe = { best_nop(env, site->offset), semaphore_offset,
				    site->descriptor->id | (uint64_t)group << COOKIE_GROUP_SHIFT |
					    (counting_starts_at((uint8_t)text[0]) ? COOKIE_BEGIN
										  : 0) },
			.in_budget = true,
		});
}

/* The flush probe goes first: it arms the sites. */
static int add_sites(const struct collector_env *env, struct object *object,
		     const struct file_sites *sites)
{
	const struct object_uprobe flush = {
		.program_fd = bpf_program__fd(env->programs->bpf->progs.on_flush),
		.uprobe = { best_nop(env, sites->flush_offset), sites->semaphore_offset, 0 },
	};
	const char *async_span = counted_async_span(env);
	int err = object_add_uprobe(object, &flush);

	object->data[RING_BUFFERS] = sites->head_address;
	for (size_t i = 0; !err && i < sites->nr_probes; i++)
		err = add_site(env, object, &sites->probes[i], sites->semaphore_offset, async_span);
	return err;
}

static int on_object(struct collector *self, struct object *object, const struct elf_file *file,
		     struct tracer_error *error)
{
	struct site_table *table = &self->env->coder->sites;
	struct file_sites sites;
	int err = file_sites_read(&sites, file, &table->descriptors);

	if (err == -E2BIG)
		return error_set(error, err, "%s has too many probes: the limit is %d in a file",
				 object->path, FILE_MAX_PROBES);
	err = err ?: site_table_update(table);
	if (!err && sites.flush_offset)
		err = add_sites(self->env, object, &sites);
	if (sites.version > PRODUCER_ABI_VERSION)
		notify_warning(self->env->notifier,
			       "%s was built for a newer tracer, so its probes are left out",
			       object->path);
	file_sites_release(&sites);
	return err ? error_no_memory(error) : 0;
}

static bool peek(int memory_fd, uint64_t address, void *into, size_t size)
{
	return address && pread(memory_fd, into, size, (off_t)address) == (ssize_t)size;
}

/* The list is the target's, and may be a loop. */
static void share_list(struct tracer_bpf *bpf, pid_t pid, int memory_fd, uint64_t address)
{
	struct tbuf_head head;

	for (int i = 0; i < 2 * RING_MAX_THREADS && peek(memory_fd, address, &head, sizeof(head));
	     i++) {
		struct tbuf_owner owner = { (uint32_t)pid, head.tid };

		if (head.tid)
			bpf_map_update_elem(bpf_map__fd(bpf->maps.known_tbufs), &owner, &address,
					    BPF_ANY);
		address = head.next;
	}
	bpf->bss->known_tbufs_generation++;
}

/* Tells BPF of the buffers that the process has already, which it will not announce again. */
static int on_attached(struct collector *self, const struct sighting *sighting)
{
	uint64_t head_address = sighting->object->data[RING_BUFFERS];
	struct process_head process = { 0 };
	struct object_head object;
	bool constructed;
	int fd;

	if (!head_address || !sighting->code_bytes)
		return 0;
	fd = proc_open_memory(sighting->tid, O_RDONLY);
	if (fd < 0)
		return fd;
	/* While the loader is still mapping the object, the head is missing or holds anything. */
	constructed = peek(fd, sighting->bias + head_address, &object, sizeof(object)) &&
		      peek(fd, object.process, &process, sizeof(process));
	if (constructed)
		share_list(self->env->programs->bpf, sighting->pid, fd, process.tbufs);
	close(fd);
	return !constructed && proc_live_thread(sighting->pid) > 0;
}

static int on_arrival(struct collector *self, struct thread_stream *thread,
		      const struct ring_header *record)
{
	return buffer_events_put(self->env->coder, thread, (const struct ring_events *)record);
}

/* What is left of it is the reading of the counted probe that made the copy, if one did. */
static int on_record(struct collector *self, struct thread_stream *thread,
		     const struct ring_header *record)
{
	return counters_put_own(self->env, thread, &((const struct ring_events *)record)->reading);
}

static const size_t record_bytes[] = { [RING_EVENTS] = sizeof(struct ring_events) };

const struct collector_ops buffers_collector = {
	.size = sizeof(struct collector),
	.record_bytes = record_bytes,
	.nr_kinds = ARRAY_SIZE(record_bytes),
	.on_object = on_object,
	.on_attached = on_attached,
	.on_arrival = on_arrival,
	.on_record = on_record,
};
