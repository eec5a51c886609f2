// SPDX-License-Identifier: BSD-2-Clause
/*
 * The stacks of long blocks. A thread's memory can be read only as it leaves the CPU, before the
 * length of the block is known, so each block saves a little of it and only a long one sends that.
 *
 * Nothing here decides what a frame is. These are copies of memory, chosen to hold what the
 * consumer's unwinder will ask for; a poor choice cuts a stack short, and cannot falsify it.
 */
#include "common.h"

#define MAX_STACK_BYTES (64 << 20)
#define MAX_STEPS 256
#define MAX_JVMS 1024
/* A chain of frame pointers this long is no accident. */
#define SURE_LINKS 3
#define LOWEST_STACK 0x10000
#define GO_SIGNAL_STACK_BYTES (32 * 1024)
#define GO_MAX_FRAME_BYTES (128 * 1024)
/* What calls a Python evaluator, or is called by one, ends within this of its variables. */
#define AROUND_EVALUATOR_BYTES 2048

#ifdef __TARGET_ARCH_x86
#define FRAME_ALIGN 16
/* libc uses the frame pointer for other things, and has pushed its caller's within these. */
#define SEARCHED_WORDS 64
#else
#define FRAME_ALIGN 8
#define SEARCHED_WORDS 0
#endif

/* The walk's state is here and not on the stack, where the verifier would follow each value. */
struct saved_stack {
	struct ring_user_stack user;
	__u64 next;  /* what may be a frame record */
	__u64 floor; /* it lies between these two */
	__u64 ceiling;
	__u16 links; /* in the chain being followed */
	__u16 most_links;
	__u16 searched;
	bool unaligned; /* the chain has a frame that no C compiler made */
	bool hops;	/* the chain may lead to another stack */
};

_Static_assert(sizeof(struct saved_stack) <= 4096 - 64, "the kernel's allocator stops at 4 KiB");

/* By the kernel's own tid. Only threads that block take memory. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, RING_MAX_THREADS);
	__type(key, __u32);
	__type(value, struct saved_stack);
} saved_stacks SEC(".maps");

/* By piece_key(). */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, RING_MAX_THREADS);
	__type(key, __u64);
	__type(value, struct ring_stack_piece);
} saved_pieces SEC(".maps");

/* The ring_image() of each process that has a JVM. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_JVMS);
	__type(key, __u64);
	__type(value, bool);
} java_images SEC(".maps");

bool java_seen;

static const struct saved_stack blank_stack;
static const struct ring_stack_piece blank_piece;

/* From which a block has stacks; 0 for none. */
const volatile __u64 long_block_ns;

char kernel_name[NR_ASKERS][RING_SYMBOL_BYTES];

/* The stack may end within @size bytes, at a page's end. Returns how many were read. */
static __always_inline __u32 copy_stack(void *to, __u64 size, __u64 from)
{
	__u64 in_page = PAGE_BYTES - from % PAGE_BYTES;

	if (!bpf_probe_read_user(to, size, (void *)from))
		return size;
	barrier_var(in_page);
	return in_page < size && !bpf_probe_read_user(to, in_page, (void *)from) ? in_page : 0;
}

/* Go leaves a goroutine's stack for the thread's own to call C, or to collect garbage. */
static __always_inline bool may_run_go(struct task_struct *task)
{
	return task->sas_ss_size == GO_SIGNAL_STACK_BYTES;
}

static __always_inline bool may_be_frame(__u64 address, __u64 floor, __u64 ceiling, __u64 align)
{
	return address > floor && address < ceiling && !(address & (align - 1));
}

/* The chain counts anew from there, so that pointers around the heap do not pass for one. */
static __always_inline bool may_hop(struct saved_stack *saved, __u64 to)
{
	__u64 next;

	if (!saved->hops || to < LOWEST_STACK || to % 8 ||
	    bpf_probe_read_user(&next, sizeof(next), (void *)to))
		return false;
	/* A goroutine's first record holds 0, but so do many words that a search comes upon. */
	if (next ? next - to - 1 >= GO_MAX_FRAME_BYTES : saved->searched && !saved->links)
		return false;
	saved->links = 0;
	saved->ceiling = to + MAX_STACK_BYTES;
	return true;
}

/*
 * The chain has ended. Unless it was the real one, looks on down the stack for another start. A
 * turn of bpf_loop() for each word would cost several times as much as all the copying.
 */
static __always_inline long start_another_chain(struct saved_stack *saved)
{
	__u64 sp = saved->user.sp, ceiling = saved->hops ? sp + (1ULL << 47) : saved->ceiling;
	__u64 align = saved->hops ? 8 : FRAME_ALIGN;

	if (saved->links >= SURE_LINKS)
		return 1;
#pragma nounroll
	for (__u64 word = saved->searched; word < SEARCHED_WORDS; word++) {
		if (!may_be_frame(saved->user.top[word], saved->hops ? LOWEST_STACK : sp + word * 8,
				  ceiling, align))
			continue;
		saved->next = saved->user.top[word];
		saved->floor = saved->hops ? saved->next : sp + word * 8;
		saved->searched = word + 1;
		saved->links = 0;
		return 0;
	}
	return 1;
}

static long follow_link(__u32 step, struct saved_stack **ctx)
{
	struct saved_stack *saved = *ctx;
	struct ring_user_stack *user = &saved->user;
	__u64 at = saved->next, word = (at - user->sp) / 8, count = user->nr_frames;

	/* Go and V8 align their frames less than C does. */
	if (!may_be_frame(at, saved->floor, saved->ceiling, 8) && !may_hop(saved, at))
		return start_another_chain(saved);
	if (word < RING_STACK_TOP_WORDS - 1 && word * 8 + 16 <= user->top_bytes) {
		saved->next = user->top[word];
	} else if (count < RING_STACK_FRAMES) {
		struct ring_frame *frame = &user->frames[count];
		bool readable =
			!bpf_probe_read_user(frame->words, sizeof(frame->words), (void *)at);

		saved->next = frame->words[0];
		if (!readable)
			return 0;
		frame->address = at;
		user->nr_frames++;
	} else {
		return 1;
	}
	saved->unaligned |= saved->links >= SURE_LINKS && at % FRAME_ALIGN;
	saved->floor = at;
	saved->links++;
	if (saved->links > saved->most_links ||
	    (saved->links == saved->most_links && at > user->base_address)) {
		saved->most_links = saved->links;
		user->base_address = at;
	}
	return 0;
}

/* libc puts a thread's own data right above its stack, and its libraries may come next. */
static __always_inline __u64 stack_ceiling(struct task_struct *task, __u64 sp)
{
	__u64 first_stack = task->mm->start_stack;

#ifdef __TARGET_ARCH_x86
	if (THREAD_POINTER(task) - sp < MAX_STACK_BYTES)
		return THREAD_POINTER(task);
#endif
	return first_stack - sp < MAX_STACK_BYTES ? first_stack : sp + MAX_STACK_BYTES;
}

/* Returns whether there was room. */
static __always_inline bool save(struct task_struct *task)
{
	struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	__u32 key = task->pid;
	struct saved_stack *saved = bpf_map_lookup_elem(&saved_stacks, &key);
	struct ring_user_stack *user;

	if (!saved) {
		bpf_map_update_elem(&saved_stacks, &key, &blank_stack, BPF_NOEXIST);
		saved = bpf_map_lookup_elem(&saved_stacks, &key);
		if (!saved)
			return false;
	}
	user = &saved->user;
	user->image = ring_image(task->mm->start_code, task->mm->start_stack);
	user->ip = REGS_IP(regs);
	user->sp = REGS_SP(regs);
	user->fp = REGS_FP(regs);
	user->lr = REGS_LR(regs);
	user->top_bytes = copy_stack(user->top, sizeof(user->top), user->sp);
	user->base_address = user->base_bytes = user->nr_frames = 0;

	saved->next = user->fp;
	saved->floor = user->sp - 1;
	saved->ceiling = stack_ceiling(task, user->sp);
	saved->hops = may_run_go(task);
	saved->unaligned = false;
	saved->links = saved->most_links = saved->searched = 0;
	bpf_loop(MAX_STEPS, follow_link, &saved, 0);
	if (user->base_address + sizeof(user->base) > user->sp + user->top_bytes)
		user->base_bytes = copy_stack(user->base, sizeof(user->base), user->base_address);
	return true;
}

static __always_inline __u64 piece_key(__u32 tid, __u32 index)
{
	return (__u64)index << 32 | tid;
}

static __always_inline struct ring_stack_piece *piece_of(__u64 key)
{
	struct ring_stack_piece *piece = bpf_map_lookup_elem(&saved_pieces, &key);

	if (piece)
		return piece;
	bpf_map_update_elem(&saved_pieces, &key, &blank_piece, BPF_NOEXIST);
	return bpf_map_lookup_elem(&saved_pieces, &key);
}

/* Returns the number of pieces. */
__noinline int save_pieces(__u32 tid, __u64 from, __u64 end)
{
	__u32 count;

	for (count = 0; count < RING_STACK_PIECES && from < end; count++) {
		struct ring_stack_piece *piece = piece_of(piece_key(tid, count));

		if (!piece)
			break;
		piece->address = from;
		piece->bytes = copy_stack(piece->words, sizeof(piece->words), from);
		from += sizeof(piece->words);
	}
	return count;
}

static __always_inline __u64 user_sp(struct task_struct *task)
{
	struct pt_regs *regs = (void *)bpf_task_pt_regs(task);

	return REGS_SP(regs);
}

/*
 * CPython has no frame pointers, but its own chain tells which part of the stack it has, even
 * beyond the 48 KiB frame of its select().
 */
__noinline int save_around_evaluators(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 top_end = user_sp(task) + sizeof(blank_stack.user.top), from, end;

	python_evaluators(task->pid, &from, &end);
	if (!from)
		return 0;
	from = from > top_end + AROUND_EVALUATOR_BYTES ? from - AROUND_EVALUATOR_BYTES : top_end;
	return save_pieces(task->pid, from, end + AROUND_EVALUATOR_BYTES);
}

/* Compiled Java has no frame pointers, and no chain but its frames' sizes. */
__noinline int save_java_frames(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 image, sp;

	if (!java_seen)
		return 0;
	image = ring_image(task->mm->start_code, task->mm->start_stack);
	if (!bpf_map_lookup_elem(&java_images, &image))
		return 0;
	sp = user_sp(task);
	return save_pieces(task->pid, sp + sizeof(blank_stack.user.top), stack_ceiling(task, sp));
}

/* A chain through a JIT's frames may end at the event loop that called them. */
__noinline int save_event_loop(__u32 tid)
{
	const struct saved_stack *saved = bpf_map_lookup_elem(&saved_stacks, &tid);
	__u64 top_end, from;

	if (!saved || !saved->unaligned || saved->hops)
		return 0;
	top_end = saved->user.sp + sizeof(saved->user.top);
	from = saved->ceiling - RING_STACK_PIECES * sizeof(blank_piece.words);
	return save_pieces(tid, from > top_end ? from : top_end, saved->ceiling);
}

__hidden int stack_save(struct thread *thread, struct task_struct *task)
{
	thread->stack_saved = long_block_ns && save(task);
	thread->python_saved = thread->stack_saved && python_save();
	if (thread->python_saved)
		thread->nr_stack_pieces = save_around_evaluators();
	else if (thread->stack_saved)
		thread->nr_stack_pieces = save_java_frames() ?: save_event_loop(task->pid);
	else
		thread->nr_stack_pieces = 0;
	return 0;
}

/* A running thread has no other use for the place where its blocks' stacks are saved. */
__hidden __u32 stack_find_goroutine(struct task_struct *task, struct ring_frame *frames)
{
	__u32 key = task->pid;
	struct saved_stack *saved;

	if (!may_run_go(task) || !save(task))
		return 0;
	saved = bpf_map_lookup_elem(&saved_stacks, &key);
	if (!saved || bpf_probe_read_kernel(frames, sizeof(saved->user.frames), saved->user.frames))
		return 0;
	return saved->user.nr_frames;
}

/* After a missed switch, there is no telling. */
static __always_inline bool was_long_block(const struct thread *thread)
{
	return long_block_ns && thread->woken_ns >= thread->left_ns + long_block_ns &&
	       !(thread->flags & RING_SCHED_GAP);
}

/* Stacks are large, and give way to events: a consumer that is falling behind gets none. */
static __always_inline bool must_give_way(const struct thread *thread)
{
	return thread->behind || thread->lost_switches ||
	       bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >=
		       bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 4;
}

static __always_inline struct ring_block_stacks *begin_stacks(struct thread *thread, __u32 tid,
							      __u64 now)
{
	struct ring_block_stacks *record;

	if (!thread->nr_stack_pieces)
		return ring_begin(thread, RING_STACKS, RING_BLOCK_STACKS, sizeof(*record), now);
	record = ring_begin(thread, RING_STACKS, RING_DEEP_BLOCK_STACKS,
			    RING_BLOCK_STACKS_BYTES(RING_STACK_PIECES), now);
	for (__u32 i = 0; record && i < RING_STACK_PIECES; i++) {
		__u64 key = piece_key(tid, i);
		const struct ring_stack_piece *piece =
			i < thread->nr_stack_pieces ? bpf_map_lookup_elem(&saved_pieces, &key)
						    : NULL;

		record->pieces[i].bytes = 0;
		if (piece)
			bpf_probe_read_kernel(&record->pieces[i], sizeof(*piece), piece);
	}
	return record;
}

__hidden int stack_send(struct thread *thread, struct task_struct *task, __u64 now)
{
	struct ring_block_stacks *record;
	struct saved_stack *saved;
	__u32 key = task->pid;
	long size;

	if (!was_long_block(thread))
		return 0;
	if (must_give_way(thread)) {
		__sync_fetch_and_add(&shared.lost_own[RING_STACKS], 1);
		return 0;
	}
	if (thread->python_saved)
		python_send(thread, task, now);
	record = begin_stacks(thread, key, now);
	if (!record)
		return 0;
	size = bpf_get_task_stack(task, record->kernel, sizeof(record->kernel), 0);
	record->nr_kernel = size > 0 ? (__u64)size / 8 : 0;
	saved = bpf_map_lookup_elem(&saved_stacks, &key);
	record->has_user =
		thread->stack_saved && saved &&
		!bpf_probe_read_kernel(&record->user, sizeof(record->user), &saved->user);
	return ring_submit(record, false);
}

__hidden int stack_forget(__u32 key)
{
	for (__u32 i = 0; i < RING_STACK_PIECES; i++)
		bpf_map_delete_elem(&saved_pieces, &(__u64){ piece_key(key, i) });
	python_forget(key);
	return bpf_map_delete_elem(&saved_stacks, &key);
}

/* The consumer runs this. /proc/kallsyms would stall it for 0.1 s, and may hide the addresses. */
SEC("raw_tp")
int name_kernel_address(__u64 *ctx)
{
	static const char format[] = "%ps";
	__u64 address = ctx[0], asker = ctx[1];

	if (asker < NR_ASKERS)
		bpf_snprintf(kernel_name[asker], RING_SYMBOL_BYTES, format, &address,
			     sizeof(address));
	return 0;
}
