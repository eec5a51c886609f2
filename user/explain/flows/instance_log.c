// SPDX-License-Identifier: BSD-2-Clause
/*
 * A record is a head of eight bytes, and then what its flags call for, in their order. An end is
 * given as the time since that of the record before.
 */
#include "explain/flows/instance_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "explain/flows/route.h"

/* In the file, each starts with the number of its bytes that are used. */
#define BLOCK_BYTES (512 * KIB)
#define MAX_RECORD_BYTES (ROUTE_MAX_BYTES + 256)
/* Others need the disk too. */
#define MAX_FREE_SHARE 4

enum record_flag {
	IS_WIDE = 1 << 0,    /* the four numbers that did not fit in the head */
	HAS_THREAD = 1 << 1, /* its index and whether it is new, and if so, who it is */
	HAS_CPU_WAIT = 1 << 2,
	HAS_ASYNC = 1 << 3,
	HAS_ROUTE = 1 << 4, /* its size, and then itself */
	IS_SAMPLED = 1 << 5,
	TELLS_OF_THREAD = 1 << 6,
};

/* Where each number starts in the head. */
#define DEPTH_SHIFT 7
#define POPULATION_SHIFT 10
#define END_SHIFT 20
#define DURATION_SHIFT 39

int instance_log_init(struct instance_log *log, struct store *store, struct log_reader *reader)
{
	*log = (struct instance_log){
		.store = store, .reader = reader, .block = calloc(1, BLOCK_BYTES), .fd = -1
	};
	log->end = log->block;
	return log->block ? 0 : -ENOMEM;
}

static void close_file(struct instance_log *log)
{
	if (log->fd >= 0)
		close(log->fd);
	log->fd = -1;
	log->file_bytes = 0;
}

void instance_log_release(struct instance_log *log)
{
	close_file(log);
	free(log->block);
	log->block = NULL;
}

static const uint8_t *get_thread(struct log_reader *reader, const uint8_t *in)
{
	uint64_t head = packed_get(&in);
	struct logged_thread *thread;

	reader->position.thread = (uint32_t)(head >> 1);
	if (!(head & 1))
		return in;
	if (array_reserve(reader->threads, reader->nr_threads, reader->position.thread + 1))
		return NULL;
	thread = &reader->threads[reader->position.thread];
	thread->serial = packed_get(&in);
	thread->pid = (pid_t)packed_get(&in);
	thread->tid = (pid_t)packed_get(&in);
	return in + (stpcpy(thread->name, (const char *)in) + 1 - thread->name);
}

/* NULL when out of memory. */
static const uint8_t *get_details(struct log_reader *reader, const uint8_t *in, uint64_t head,
				  struct logged_instance *instance)
{
	struct log_position *position = &reader->position;
	uint16_t route_bytes;

	if (head & HAS_THREAD && !(in = get_thread(reader, in)))
		return NULL;
	if (head & HAS_CPU_WAIT)
		instance->net_ns = packed_get(&in);
	if (head & HAS_ASYNC) {
		instance->async = position->async += (uint64_t)zigzag_decode(packed_get(&in));
		instance->tells_of_thread = head & TELLS_OF_THREAD;
		instance->heard_ns = position->end_ns + packed_get(&in);
	}
	if (!(head & HAS_ROUTE))
		return in;
	memcpy(&route_bytes, in, sizeof(route_bytes));
	instance->route = in + sizeof(route_bytes);
	return instance->route + route_bytes;
}

static int read_block(struct log_reader *reader, const uint8_t *in, const uint8_t *end)
{
	while (in < end) {
		struct logged_instance instance = { .ordinal = reader->nr_taken++ };
		uint64_t head;

		memcpy(&head, in, sizeof(head));
		in += sizeof(head);
		if (likely(!(head & IS_WIDE))) {
			instance.depth = (head % (1 << POPULATION_SHIFT)) >> DEPTH_SHIFT;
			instance.population = (head % (1 << END_SHIFT)) >> POPULATION_SHIFT;
			reader->position.end_ns += (head % (1ULL << DURATION_SHIFT)) >> END_SHIFT;
			instance.dur_ns = head >> DURATION_SHIFT;
		} else {
			instance.depth = (uint32_t)packed_get(&in);
			instance.population = (uint32_t)packed_get(&in);
			reader->position.end_ns += (uint64_t)zigzag_decode(packed_get(&in));
			instance.dur_ns = packed_get(&in);
		}
		instance.sampled = head & IS_SAMPLED;
		instance.start_ns = reader->position.end_ns - instance.dur_ns;
		instance.net_ns = instance.dur_ns;
		if (head & (HAS_THREAD | HAS_CPU_WAIT | HAS_ASYNC | HAS_ROUTE) &&
		    !(in = get_details(reader, in, head, &instance)))
			return -ENOMEM;
		instance.thread = &reader->threads[reader->position.thread];
		reader->take(reader, &instance);
	}
	return 0;
}

static int read_file(const struct instance_log *log, struct log_reader *reader)
{
	uint8_t *block = calloc(1, BLOCK_BYTES);
	int err = block ? 0 : -ENOMEM;
	uint32_t size;

	for (uint64_t at = 0; !err && at < log->file_bytes; at += sizeof(size) + size) {
		if (pread(log->fd, &size, sizeof(size), (off_t)at) != sizeof(size) ||
		    size > BLOCK_BYTES ||
		    pread(log->fd, block, size, (off_t)(at + sizeof(size))) != size)
			err = -EIO;
		else
			err = read_block(reader, block, block + size);
	}
	free(block);
	return err;
}

int instance_log_read(const struct instance_log *log, struct log_reader *reader)
{
	int err = log->file_bytes ? read_file(log, reader) : 0;

	err = err ?: read_block(reader, log->block, log->end);
	free(reader->threads);
	return err;
}

/* /tmp is often memory. */
static void open_file(struct instance_log *log)
{
	const char *folder = secure_getenv("TMPDIR");
	struct statvfs space;
	struct rlimit limit;

	log->fd = open(folder && *folder ? folder : "/var/tmp",
		       O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
	if (log->fd >= 0 && !fstatvfs(log->fd, &space) && !getrlimit(RLIMIT_FSIZE, &limit))
		log->max_file_bytes =
			min_u64(space.f_bavail * space.f_frsize / MAX_FREE_SHARE, limit.rlim_cur);
}

static bool append_to_file(struct instance_log *log)
{
	uint32_t size = (uint32_t)(log->end - log->block);
	const struct iovec parts[] = { { &size, sizeof(size) }, { log->block, size } };

	if (log->fd < 0)
		open_file(log);
	log->file_bytes += sizeof(size) + size;
	return log->file_bytes <= log->max_file_bytes &&
	       writev(log->fd, parts, ARRAY_SIZE(parts)) == (ssize_t)(sizeof(size) + size);
}

__attribute__((noinline)) static void empty_block(struct instance_log *log)
{
	if (log->reader) {
		log->store->out_of_memory |= read_block(log->reader, log->block, log->end) != 0;
	} else if (!log->lost && !append_to_file(log)) {
		log->lost = true;
		close_file(log);
	}
	log->end = log->block;
}

/* Whether the record before was of the same thread, under the same name. */
static inline bool is_logging(const struct instance_log *log, const struct flow_thread *self)
{
	return self->thread.index + 1 == log->position.thread && self->logged;
}

static uint8_t *put_thread(struct instance_log *log, uint8_t *out, struct flow_thread *self)
{
	const struct pass_thread *thread = &self->thread;

	log->position.thread = thread->index + 1;
	out = packed_put(out, (uint64_t)log->position.thread << 1 | !self->logged);
	if (self->logged)
		return out;
	self->logged = true;
	out = packed_put(out, thread->serial);
	out = packed_put(out, (uint32_t)thread->pid);
	out = packed_put(out, (uint32_t)thread->tid);
	return (uint8_t *)stpcpy((char *)out, thread->name) + 1;
}

static uint8_t *put_route(uint8_t *out, const struct ended_instance *ended, uint64_t *head)
{
	uint8_t *route = out + sizeof(uint16_t), *end;
	bool sampled = false;
	uint16_t size;

	end = route_put(route, ended, &sampled);
	if (end == route)
		return out;
	size = (uint16_t)(end - route);
	memcpy(out, &size, sizeof(size));
	*head |= HAS_ROUTE | (sampled ? IS_SAMPLED : 0);
	return end;
}

static uint8_t *put_details(struct instance_log *log, uint8_t *out,
			    const struct ended_instance *ended, uint64_t *head)
{
	struct flow_thread *self = container_of(ended->thread, struct flow_thread, thread);
	const struct tracked_span *async = ended->async;

	if (!is_logging(log, self)) {
		*head |= HAS_THREAD;
		out = put_thread(log, out, self);
	}
	if (ended->net_ns != ended->dur_ns) {
		*head |= HAS_CPU_WAIT;
		out = packed_put(out, ended->net_ns);
	}
	if (async) {
		*head |= HAS_ASYNC | (async->sampled ? IS_SAMPLED : 0) |
			 (async->tells_of_thread ? TELLS_OF_THREAD : 0);
		out = packed_put(out,
				 zigzag_encode((int64_t)(async->serial - log->position.async)));
		log->position.async = async->serial;
		return packed_put(out, ended->heard_ns - log->position.end_ns);
	}
	return ended->from_flow || self->nr_round_trips ? put_route(out, ended, head) : out;
}

static inline void close_record(struct instance_log *log, uint64_t head, uint8_t *end)
{
	memcpy(log->end, &head, sizeof(head));
	log->end = end;
	if (unlikely(end > log->block + BLOCK_BYTES - MAX_RECORD_BYTES))
		empty_block(log);
}

__attribute__((noinline)) static void add_in_full(struct instance_log *log,
						  const struct ended_instance *ended, uint64_t head,
						  uint64_t since_ns, uint64_t depth,
						  uint64_t population)
{
	uint8_t *out = log->end + sizeof(head);

	if (head & IS_WIDE) {
		out = packed_put(packed_put(out, depth), population);
		out = packed_put(out, zigzag_encode((int64_t)since_ns));
		out = packed_put(out, ended->dur_ns);
	}
	out = put_details(log, out, ended, &head);
	close_record(log, head, out);
}

void instance_log_add(struct instance_log *log, const struct ended_instance *ended)
{
	const struct flow_thread *self = container_of(ended->thread, struct flow_thread, thread);
	bool is_scope = !ended->async && !ended->from_flow;
	uint64_t depth = is_scope ? self->thread.depth - 1 : 0;
	uint64_t population =
		ended->waited_for_work ? 0 : population_number(ended->name, ended->from_flow);
	uint64_t since_ns = ended->start_ns + ended->dur_ns - log->position.end_ns;
	uint64_t head = ended->dur_ns << DURATION_SHIFT | since_ns << END_SHIFT |
			population << POPULATION_SHIFT | depth << DEPTH_SHIFT;

	if (unlikely(depth >> (POPULATION_SHIFT - DEPTH_SHIFT) |
		     population >> (END_SHIFT - POPULATION_SHIFT) |
		     since_ns >> (DURATION_SHIFT - END_SHIFT) |
		     ended->dur_ns >> (64 - DURATION_SHIFT)))
		head = IS_WIDE;
	if (is_scope && self->thread.executor.sampled_ns > ended->start_ns)
		head |= IS_SAMPLED;
	log->position.end_ns += since_ns;
	if (is_scope && !(head & IS_WIDE) && is_logging(log, self) &&
	    ended->net_ns == ended->dur_ns && !self->nr_round_trips)
		close_record(log, head, log->end + sizeof(head));
	else
		add_in_full(log, ended, head, since_ns, depth, population);
}
