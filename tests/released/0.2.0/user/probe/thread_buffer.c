// SPDX-License-Identifier: BSD-2-Clause
/* The life of a thread's buffer: finding one, flushing it, growing it and giving it back. */
#include "probe/thread_buffer.h"

#include <errno.h>
#include <sys/mman.h>

#include "probe/object.h"
#include "probe/recorder/hooks.h"
#include "probe/scope.h"
#include "probe/site.h"
#include "probe/thread_exit.h"

#define HEADS_PER_SLAB (4 * KIB / sizeof(struct thread_buffer))
/* A buffer that fills in fewer ticks than this, some tens of milliseconds, is a busy thread's. */
#define BUSY_WRAP_TICKS (1ULL << 27)
#define GROWTH 4

/* Stand-ins, for a thread that has not asked for a buffer yet and for one that gets none. */
static struct thread_buffer unopened = { .busy = 1, .stack_low = UINT64_MAX };
static struct thread_buffer closed = { .busy = 1, .stack_low = UINT64_MAX };

THREAD_LOCAL struct thread_buffer *this_tbuf = &unopened;

/* BPF reads the arguments from the registers in which a function receives them. */
__attribute__((noinline)) static void fire_flush(const struct thread_buffer *tbuf,
						 const struct tbuf_event *event)
{
#ifdef __x86_64__
	register const void *first __asm__("rdi") = tbuf;
	register const void *second __asm__("rsi") = event;
#else
	register const void *first __asm__("x0") = tbuf;
	register const void *second __asm__("x1") = event;
#endif

	__asm__ __volatile__(TRACER__PROBE(".ascii \"flush\"\n", ".ascii \"8@%0 8@%1\"\n", "3", "0")
			     :
			     : "r"(first), "r"(second)
			     : "memory");
}

pid_t thread_id(void)
{
	clockid_t clock = 0;

	/* The kernel's ABI makes a thread's clock from its id, which libc has at hand. */
	pthread_getcpuclockid(pthread_self(), &clock);
	return ~(clock >> 3);
}

void *map_anonymous(void *address, size_t bytes, int flags)
{
	int saved_errno = errno;

	flags |= MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
	address = mmap(address, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
	errno = saved_errno;
	return address == MAP_FAILED ? NULL : address;
}

/* Pages that the kernel populates do not count as faults of the span that is open. */
void *map_populated(void *address, size_t bytes)
{
	return map_anonymous(address, bytes, MAP_POPULATE);
}

/* Maps over the buffer's own address space, so that growing needs no second kind of system call. */
static void tbuf_populate(struct thread_buffer *tbuf, uint32_t capacity)
{
	if (map_populated((void *)(uintptr_t)tbuf->head.data, capacity))
		tbuf->capacity = capacity;
	else /* The range may be unmapped now, and soon somebody else's. */
		tbuf->capacity = tbuf->mapped_bytes = 0;
}

static void tbuf_map(struct thread_buffer *tbuf, uint32_t capacity)
{
	tbuf->head.data = (uintptr_t)map_anonymous(NULL, TBUF_FULL_BYTES, 0);
	if (tbuf->head.data) {
		tbuf->mapped_bytes = TBUF_FULL_BYTES;
		tbuf_populate(tbuf, capacity);
	}
}

static void tbuf_rewind(struct thread_buffer *tbuf)
{
	uint64_t cursor = tbuf->head.cursor;
	uint64_t wraps = (cursor + TBUF_WRAP_ONE) & TBUF_WRAP_MASK;

	store_release(tbuf->head.cursor, (cursor & ~(TBUF_WRAP_MASK | TBUF_OFFSET_MASK)) | wraps);
}

static void tbuf_release(struct thread_buffer *tbuf)
{
	tbuf_rewind(tbuf);
	if (!tbuf->reserved && tbuf->mapped_bytes) {
		munmap((void *)(uintptr_t)tbuf->head.data, tbuf->mapped_bytes);
		tbuf->capacity = tbuf->mapped_bytes = 0;
	}
	scopes_release(tbuf);
	tbuf->users = 0;
	tbuf->busy = 0;
	store_release(tbuf->head.tid, 0);
}

static bool tbuf_claim(struct thread_buffer *tbuf, uint32_t tid)
{
	uint32_t nobody = 0;

	return !load_relaxed(tbuf->head.tid) &&
	       __atomic_compare_exchange_n(&tbuf->head.tid, &nobody, tid, false, __ATOMIC_ACQUIRE,
					   __ATOMIC_RELAXED);
}

/* Adds a page of heads to the process's list, and returns the first, owned by @tid. */
static struct thread_buffer *slab_add(struct process *process, uint32_t tid)
{
	struct thread_buffer *slab = map_populated(NULL, HEADS_PER_SLAB * sizeof(*slab)), *last;

	if (!slab)
		return NULL;
	for (size_t i = 0; i < HEADS_PER_SLAB; i++) {
		slab[i].process = process;
		slab[i].index = __atomic_fetch_add(&process->nr_tbufs, 1, __ATOMIC_RELAXED);
		slab[i].head.next = (uintptr_t)&slab[i + 1];
	}
	slab->head.tid = tid;
	last = &slab[HEADS_PER_SLAB - 1];
	last->head.next = load_relaxed(process->head.tbufs);
	while (!__atomic_compare_exchange_n(&process->head.tbufs, &last->head.next, (uintptr_t)slab,
					    true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		;
	return slab;
}

/* A head for @tid: one that is reserved or one that is not, as asked. */
static struct thread_buffer *tbuf_claim_any(struct process *process, uint32_t tid, bool reserved)
{
	for (struct thread_buffer *tbuf = tbuf_first(process); tbuf; tbuf = tbuf_next(tbuf))
		if (load_relaxed(tbuf->reserved) == reserved && tbuf_claim(tbuf, tid))
			return tbuf;
	return reserved ? NULL : slab_add(process, tid);
}

static struct thread_buffer *tbuf_open(struct process *process)
{
	uint32_t tid = (uint32_t)thread_id();
	bool sealed = load_relaxed(process->sealed);
	struct thread_buffer *tbuf;

	/* Another object may have opened it. */
	for (tbuf = tbuf_first(process); tbuf; tbuf = tbuf_next(tbuf))
		if (load_relaxed(tbuf->head.tid) == tid)
			return tbuf;
	tbuf = tbuf_claim_any(process, tid, sealed);
	if (!tbuf)
		return NULL;
	/* Until it has a capacity, a signal handler in another object that finds it bypasses it. */
	if (!tbuf->capacity && !sealed)
		tbuf_map(tbuf, TBUF_FIRST_BYTES);
	tbuf->wrap_ticks = ticks_now();
	return tbuf;
}

struct thread_buffer *tbuf_get(void)
{
	struct process *process = this_process();
	uint64_t bit = load_relaxed(this_object.bit);
	struct thread_buffer *tbuf = this_tbuf;

	if (tbuf != &unopened)
		return tbuf == &closed ? NULL : tbuf;
	sites_prepare();
	if (!process || !bit)
		return NULL;
	/* A signal handler that interrupts the rest does without. */
	this_tbuf = &closed;
	signal_fence();
	tbuf = tbuf_open(process);
	if (!tbuf)
		return NULL;
	__atomic_or_fetch(&tbuf->users, bit, __ATOMIC_RELAXED);
	scopes_adopt(tbuf);
	thread_exit_watch(tbuf);
	/* This tells the tracers where it is. */
	fire_flush(tbuf, NULL);
	this_tbuf = tbuf;
	return tbuf;
}

void tbuf_flush(struct thread_buffer *tbuf, uint64_t ticks)
{
	fire_flush(tbuf, NULL);
	record_tbuf_full(tbuf, ticks);
	tbuf_rewind(tbuf);
	if (tbuf->capacity < tbuf->mapped_bytes && ticks - tbuf->wrap_ticks < BUSY_WRAP_TICKS &&
	    !load_relaxed(tbuf->process->sealed))
		tbuf_populate(tbuf, (uint32_t)min_u64((uint64_t)tbuf->capacity * GROWTH,
						      TBUF_FULL_BYTES));
	tbuf->wrap_ticks = ticks;
}

void tbuf_bypass(struct thread_buffer *tbuf, const struct tbuf_event *event)
{
	fire_flush(tbuf, event);
	record_bypass(tbuf, event);
}

void tbuf_thread_exit(void *ended)
{
	struct thread_buffer *tbuf = ended;

	/* Later destructors may have probes too. */
	this_tbuf = &closed;
	signal_fence();
	if (!__atomic_and_fetch(&tbuf->users, ~load_relaxed(this_object.bit), __ATOMIC_RELAXED)) {
		tbuf->busy = 1;
		fire_flush(tbuf, NULL);
		record_thread_exit(tbuf);
		tbuf_release(tbuf);
		/* Now a tracer sees that there is no more to come, even if it misses the exit. */
		fire_flush(NULL, NULL);
	}
}

/* Only the thread that forked lives on, and it was @old_tid in the parent. */
void tbufs_after_fork(struct process *process, pid_t old_tid)
{
	for (struct thread_buffer *tbuf = tbuf_first(process); tbuf; tbuf = tbuf_next(tbuf)) {
		if (tbuf->head.tid == (uint32_t)old_tid) {
			/* Tracers read a buffer with a new owner from its start, so empty it. */
			tbuf->busy++;
			fire_flush(tbuf, NULL);
			tbuf_rewind(tbuf);
			store_release(tbuf->head.tid, (uint32_t)thread_id());
			fire_flush(tbuf, NULL);
			tbuf->busy--;
		} else if (tbuf->head.tid) {
			tbuf_release(tbuf);
		}
	}
}

int tbufs_reserve(struct process *process, unsigned int threads)
{
	/* No thread has this id, so it holds a head while that is set up. */
	const uint32_t placeholder = UINT32_MAX;

	for (struct thread_buffer *tbuf = tbuf_first(process); tbuf && threads;
	     tbuf = tbuf_next(tbuf))
		threads -= load_relaxed(tbuf->reserved);
	for (; threads; threads--) {
		struct thread_buffer *tbuf = tbuf_claim_any(process, placeholder, false);
		bool mapped;

		if (!tbuf)
			return -ENOMEM;
		tbuf_map(tbuf, TBUF_FULL_BYTES);
		scopes_map(tbuf);
		mapped = tbuf->capacity;
		store_relaxed(tbuf->reserved, mapped);
		store_release(tbuf->head.tid, 0);
		if (!mapped)
			return -ENOMEM;
	}
	return 0;
}
