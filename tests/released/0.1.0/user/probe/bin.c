// SPDX-License-Identifier: BSD-2-Clause
/* The life of a thread's bin: finding one, flushing it, growing it and giving it back. */
#include <errno.h>
#include <sys/mman.h>

#include "probe/producer.h"

#define HEADS_PER_SLAB (4 * KIB / sizeof(struct bin))
/* A bin that fills in fewer ticks than this, some tens of milliseconds, is a busy thread's. */
#define BUSY_LAP_TICKS (1ULL << 27)
#define GROWTH 4

/* Stand-ins, for a thread that has not asked for a bin yet and for one that is not to have any. */
static struct bin unopened = { .busy = 1 };
static struct bin closed = { .busy = 1 };

THREAD_LOCAL struct bin *thread_bin = &unopened;

/* BPF reads the arguments from the registers in which a function receives them. */
__attribute__((noinline)) static void fire_flush(const struct bin *bin,
						 const struct bin_event *event)
{
#ifdef __x86_64__
	register const void *first __asm__("rdi") = bin;
	register const void *second __asm__("rsi") = event;
#else
	register const void *first __asm__("x0") = bin;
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

static void *map_anonymous(void *address, size_t bytes, int flags)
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

/* Maps over the bin's own address space, so that growing needs no second kind of system call. */
static void bin_populate(struct bin *bin, uint32_t capacity)
{
	if (map_populated((void *)(uintptr_t)bin->head.data, capacity))
		bin->capacity = capacity;
	else /* The range may be unmapped now, and soon somebody else's. */
		bin->capacity = bin->mapped_bytes = 0;
}

static void bin_map(struct bin *bin, uint32_t capacity)
{
	bin->head.data = (uintptr_t)map_anonymous(NULL, BIN_FULL_BYTES, 0);
	if (bin->head.data) {
		bin->mapped_bytes = BIN_FULL_BYTES;
		bin_populate(bin, capacity);
	}
}

static void bin_rewind(struct bin *bin)
{
	uint64_t cursor = bin->head.cursor;
	uint64_t lap = (cursor + BIN_LAP_ONE) & BIN_LAP_MASK;

	store_release(bin->head.cursor, (cursor & ~(BIN_LAP_MASK | BIN_OFFSET_MASK)) | lap);
}

static void bin_give_back(struct bin *bin)
{
	bin_rewind(bin);
	if (!bin->reserved && bin->mapped_bytes) {
		munmap((void *)(uintptr_t)bin->head.data, bin->mapped_bytes);
		bin->capacity = bin->mapped_bytes = 0;
	}
	bin->users = 0;
	bin->busy = 0;
	store_release(bin->head.tid, 0);
}

static bool bin_claim(struct bin *bin, uint32_t tid)
{
	uint32_t nobody = 0;

	return !load_relaxed(bin->head.tid) &&
	       __atomic_compare_exchange_n(&bin->head.tid, &nobody, tid, false, __ATOMIC_ACQUIRE,
					   __ATOMIC_RELAXED);
}

/* Adds a page of heads to the process's list, and returns the first, owned by @tid. */
static struct bin *slab_add(struct process *process, uint32_t tid)
{
	struct bin *slab = map_populated(NULL, HEADS_PER_SLAB * sizeof(*slab)), *last;

	if (!slab)
		return NULL;
	for (size_t i = 0; i < HEADS_PER_SLAB; i++) {
		slab[i].process = process;
		slab[i].index = __atomic_fetch_add(&process->nr_bins, 1, __ATOMIC_RELAXED);
		slab[i].head.next = (uintptr_t)&slab[i + 1];
	}
	slab->head.tid = tid;
	last = &slab[HEADS_PER_SLAB - 1];
	last->head.next = load_relaxed(process->head.bins);
	while (!__atomic_compare_exchange_n(&process->head.bins, &last->head.next, (uintptr_t)slab,
					    true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		;
	return slab;
}

/* A head for @tid: one that is reserved or one that is not, as asked. */
static struct bin *bin_claim_any(struct process *process, uint32_t tid, bool reserved)
{
	for (struct bin *bin = bin_first(process); bin; bin = bin_next(bin))
		if (load_relaxed(bin->reserved) == reserved && bin_claim(bin, tid))
			return bin;
	return reserved ? NULL : slab_add(process, tid);
}

static struct bin *bin_open(struct process *process)
{
	uint32_t tid = (uint32_t)thread_id();
	bool sealed = load_relaxed(process->sealed);
	struct bin *bin;

	/* Another object may have opened it. */
	for (bin = bin_first(process); bin; bin = bin_next(bin))
		if (load_relaxed(bin->head.tid) == tid)
			return bin;
	bin = bin_claim_any(process, tid, sealed);
	if (!bin)
		return NULL;
	/* Until it has a capacity, a signal handler in another object that finds it bypasses it. */
	if (!bin->capacity && !sealed)
		bin_map(bin, BIN_FIRST_BYTES);
	bin->lap_ticks = ticks_now();
	return bin;
}

struct bin *bin_get(void)
{
	struct process *process = this_process();
	uint64_t bit = load_relaxed(this_object.bit);
	struct bin *bin = thread_bin;

	if (bin != &unopened)
		return bin == &closed ? NULL : bin;
	sites_prepare();
	if (!process || !bit)
		return NULL;
	/* A signal handler that interrupts the rest does without. */
	thread_bin = &closed;
	signal_fence();
	bin = bin_open(process);
	if (!bin)
		return NULL;
	__atomic_or_fetch(&bin->users, bit, __ATOMIC_RELAXED);
	endings_watch(bin);
	/* This tells the tracers where it is. */
	fire_flush(bin, NULL);
	thread_bin = bin;
	return bin;
}

void bin_flush(struct bin *bin, uint64_t ticks)
{
	fire_flush(bin, NULL);
	record_bin_full(bin, ticks);
	bin_rewind(bin);
	if (bin->capacity < bin->mapped_bytes && ticks - bin->lap_ticks < BUSY_LAP_TICKS &&
	    !load_relaxed(bin->process->sealed))
		bin_populate(bin,
			     (uint32_t)min_u64((uint64_t)bin->capacity * GROWTH, BIN_FULL_BYTES));
	bin->lap_ticks = ticks;
}

void bin_bypass(struct bin *bin, const struct bin_event *event)
{
	fire_flush(bin, event);
	record_bypass(bin, event);
}

void bin_thread_ended(void *ended)
{
	struct bin *bin = ended;

	/* Later destructors may have probes too. */
	thread_bin = &closed;
	signal_fence();
	if (!__atomic_and_fetch(&bin->users, ~load_relaxed(this_object.bit), __ATOMIC_RELAXED)) {
		bin->busy = 1;
		fire_flush(bin, NULL);
		record_thread_ended(bin);
		bin_give_back(bin);
	}
}

/* Only the thread that forked lives on, and it was @old_tid in the parent. */
void bins_after_fork(struct process *process, pid_t old_tid)
{
	for (struct bin *bin = bin_first(process); bin; bin = bin_next(bin)) {
		if (bin->head.tid == (uint32_t)old_tid) {
			/* Tracers read a bin with a new owner from its start, so empty it. */
			bin->busy++;
			fire_flush(bin, NULL);
			bin_rewind(bin);
			store_release(bin->head.tid, (uint32_t)thread_id());
			fire_flush(bin, NULL);
			bin->busy--;
		} else if (bin->head.tid) {
			bin_give_back(bin);
		}
	}
}

int bins_reserve(struct process *process, unsigned int threads)
{
	/* No thread has this id, so it holds a head while that is set up. */
	const uint32_t placeholder = UINT32_MAX;

	for (struct bin *bin = bin_first(process); bin && threads; bin = bin_next(bin))
		threads -= load_relaxed(bin->reserved);
	for (; threads; threads--) {
		struct bin *bin = bin_claim_any(process, placeholder, false);
		bool mapped;

		if (!bin)
			return -ENOMEM;
		bin_map(bin, BIN_FULL_BYTES);
		mapped = bin->capacity;
		store_relaxed(bin->reserved, mapped);
		store_release(bin->head.tid, 0);
		if (!mapped)
			return -ENOMEM;
	}
	return 0;
}
