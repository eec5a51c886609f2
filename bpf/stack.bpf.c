// SPDX-License-Identifier: BSD-2-Clause
/*
 * The stacks of long blocks. A thread's memory can be read only while it is the current task. Where
 * the kernel has a tracepoint just after it gets the CPU back, that is when. Elsewhere each block
 * saves its stack as it begins, and only a long one sends that. Where the stack is too large or its
 * end is not known, frame pointers pick out what to save.
 *
 * Nothing here decides what a frame is. These are copies of memory, chosen to hold what the
 * consumer's unwinder will ask for; a poor choice cuts a stack short, and cannot falsify it.
 */
#include "stack.h"

#define MAX_STEPS 256
/* A chain of frame pointers this long is no accident. */
#define SURE_LINKS 3
#define LOWEST_STACK 0x10000
#define GO_MAX_FRAME_BYTES (128 * 1024)
/* Beyond these, a thread gets a page copied for each PAGE_INTERVAL_NS: some 2% of its time. */
#define FREE_PAGES 4
#define PAGE_INTERVAL_NS 10000ULL
#define PAGE_BURST_NS 1000000000ULL

#ifdef __TARGET_ARCH_x86
#define FRAME_ALIGN 16
/* libc uses the frame pointer for other things, and has pushed its caller's within these. */
#define SEARCHED_WORDS 64
#else
#define FRAME_ALIGN 8
#define SEARCHED_WORDS 0
#endif
#define WORDS_PER_TURN 8
/* By then on_resume() will not come, even on a virtual CPU that its host has held up. */
#define RESUME_PATIENCE_NS 500000000

/* The walk's state is here and not on the stack, where the verifier would follow each value. */
struct saved_stack {
	struct ring_user_stack user;
	__u64 next;  /* what may be a frame record */
	__u64 floor; /* it lies between these two */
	__u64 ceiling;
	__u64 pages_due_ns;
	__u16 most_pages; /* that it has in "saved_pages" */
	__u16 links;	  /* in the chain being followed */
	__u16 most_links;
	__u16 searched;
	bool hops; /* the chain may lead to another stack */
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

/* By page_key(). Allocated beforehand, since the kernel gives only a few at a time in a switch. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, __u8[PAGE_BYTES]);
} saved_pages SEC(".maps");

/* The long block that has just ended on a CPU. */
struct ended_block {
	__u64 ns; /* 0 once it has been sent */
	__u32 key;
	__u32 nr_kernel;
	__u64 kernel[RING_KERNEL_FRAMES];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct ended_block);
} ended_blocks SEC(".maps");

static const struct saved_stack blank_stack;
static const __u8 blank_page[PAGE_BYTES];

/* From which a block has stacks; 0 for none. */
const volatile __u64 long_block_ns;
const volatile bool saves_on_resume;
/* By the overhead budget. */
bool stacks_off;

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
 * turn of bpf_loop() for each word would cost several times as much as all the copying, and one for
 * them all would keep the verifier long. Returns whether the search is over.
 */
__verified_once int start_another_chain(struct saved_stack *saved)
{
	__u64 sp, ceiling, align, first;

	if (!saved || saved->links >= SURE_LINKS)
		return 1;
	sp = saved->user.sp;
	ceiling = saved->hops ? sp + (1ULL << 47) : saved->ceiling;
	align = saved->hops ? 8 : FRAME_ALIGN;
	first = saved->searched;
	/* Or clang compares one register and uses another, which 6.1 cannot follow. */
	barrier_var(first);
	if (first >= SEARCHED_WORDS)
		return 1;
	saved->next = 0;
#pragma nounroll
	for (__u64 i = 0; i < WORDS_PER_TURN && saved->searched < SEARCHED_WORDS; i++) {
		__u64 word = saved->user.top[first + i], floor = sp + saved->searched++ * 8;

		if (!may_be_frame(word, saved->hops ? LOWEST_STACK : floor, ceiling, align))
			continue;
		saved->next = word;
		saved->floor = saved->hops ? word : floor;
		saved->links = 0;
		break;
	}
	return 0;
}

static long follow_link(__u32 step, struct saved_stack **ctx)
{
	struct saved_stack *saved = *ctx;
	struct ring_user_stack *user = &saved->user;
	__u64 at = saved->next, word = (at - user->sp) / 8, count = user->nr_frames;

	/* Go and V8 align their frames less than C does. */
	if (!may_be_frame(at, saved->floor, saved->ceiling, 8) && !may_hop(saved, at))
		return start_another_chain(saved) != 0;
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
	saved->floor = at;
	saved->links++;
	if (saved->links > saved->most_links ||
	    (saved->links == saved->most_links && at > user->base_address)) {
		saved->most_links = saved->links;
		user->base_address = at;
	}
	return 0;
}

static __always_inline __u64 page_key(__u32 tid, __u64 index)
{
	return index << 32 | tid;
}

/* A page that was never touched cannot be read, and is left as zeros. */
static long save_page(__u64 index, struct saved_stack **ctx)
{
	struct saved_stack *saved = *ctx;
	__u64 key = page_key(bpf_get_current_pid_tgid(), index);
	void *page = bpf_map_lookup_elem(&saved_pages, &key);

	if (!page) {
		bpf_map_update_elem(&saved_pages, &key, blank_page, BPF_NOEXIST);
		page = bpf_map_lookup_elem(&saved_pages, &key);
		if (!page)
			return 1;
	}
	bpf_probe_read_user(page, PAGE_BYTES,
			    (void *)(saved->user.pages_address + index * PAGE_BYTES));
	if (++saved->user.nr_pages > saved->most_pages)
		saved->most_pages = saved->user.nr_pages;
	return 0;
}

static __always_inline __u64 afford_pages(struct saved_stack *saved, __u64 wanted, __u64 now)
{
	__u64 due_ns = saved->pages_due_ns > now ? saved->pages_due_ns : now;

	if (wanted <= FREE_PAGES)
		return wanted;
	if (due_ns > now + PAGE_BURST_NS)
		return FREE_PAGES;
	if (wanted > RING_STACK_PAGES)
		wanted = RING_STACK_PAGES;
	saved->pages_due_ns = due_ns + (wanted - FREE_PAGES) * PAGE_INTERVAL_NS;
	return wanted;
}

/* Copies what lies beyond the top. Returns whether that is all of it. */
static __always_inline bool save_pages(struct saved_stack *saved, __u64 now)
{
	struct ring_user_stack *user = &saved->user;
	__u64 top_end = user->sp + user->top_bytes, wanted;

	if (saved->hops || saved->ceiling - user->sp >= MAX_STACK_BYTES)
		return false;
	if (saved->ceiling <= top_end)
		return true;
	user->pages_address = top_end & ~(PAGE_BYTES - 1ULL);
	wanted = (saved->ceiling - user->pages_address + PAGE_BYTES - 1) / PAGE_BYTES;
	bpf_loop(afford_pages(saved, wanted, now), save_page, &saved, 0);
	return user->nr_pages == wanted;
}

static long forget_page(__u64 index, __u32 *tid)
{
	bpf_map_delete_elem(&saved_pages, &(__u64){ page_key(*tid, index) });
	return 0;
}

__verified_once int forget_pages(__u32 key)
{
	struct saved_stack *saved = bpf_map_lookup_elem(&saved_stacks, &key);

	if (!saved)
		return 0;
	bpf_loop(saved->most_pages, forget_page, &key, 0);
	saved->most_pages = 0;
	return 0;
}

/* Returns whether there was room. */
__verified_once int save_own_stack(__u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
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
	copy_registers(user->registers, task);
	user->sp = REGS_SP(regs);
	user->top_bytes = copy_stack(user->top, sizeof(user->top), user->sp);
	user->base_address = user->base_bytes = user->nr_frames = user->nr_pages = 0;

	saved->next = REGS_FP(regs);
	saved->floor = user->sp - 1;
	saved->ceiling = stack_ceiling(task, user->sp);
	/* Go leaves a goroutine's stack for the thread's own to call C, or to collect garbage. */
	saved->hops = task_may_run_go(task);
	if (save_pages(saved, now))
		return true;
	saved->links = saved->most_links = saved->searched = 0;
	bpf_loop(MAX_STEPS, follow_link, &saved, 0);
	if (user->base_address + sizeof(user->base) > user->sp + user->top_bytes)
		user->base_bytes = copy_stack(user->base, sizeof(user->base), user->base_address);
	return true;
}

__hot int stack_save(struct thread *thread, struct task_struct *task)
{
	thread->stack_saved = long_block_ns && !stacks_off &&
			      (saves_on_resume || save_own_stack(thread->left_ns));
	thread->python_saved = thread->stack_saved && python_save();
	return 0;
}

/* A running thread has no other use for the place where its blocks' stacks are saved. */
__hidden __u32 stack_find_goroutine(struct task_struct *task, struct ring_frame *frames)
{
	__u32 key = task->pid;
	struct saved_stack *saved;

	if (!task_may_run_go(task) || !save_own_stack(0))
		return 0;
	saved = bpf_map_lookup_elem(&saved_stacks, &key);
	if (!saved || bpf_probe_read_kernel(frames, sizeof(saved->user.frames), saved->user.frames))
		return 0;
	return saved->user.nr_frames;
}

/* After a missed switch, there is no telling. */
static __always_inline bool was_long_block(const struct thread *thread)
{
	return long_block_ns && !stacks_off &&
	       thread->woken_ns >= thread->left_ns + long_block_ns &&
	       !(thread->flags & RING_SCHED_GAP);
}

struct page_sending {
	struct bpf_dynptr *record;
	__u32 tid;
};

static long send_page(__u64 index, struct page_sending *sending)
{
	void *page = bpf_map_lookup_elem(&saved_pages, &(__u64){ page_key(sending->tid, index) });

	bpf_dynptr_write(sending->record, sizeof(struct ring_block_stacks) + index * PAGE_BYTES,
			 page ?: (void *)blank_page, PAGE_BYTES, 0);
	return 0;
}

/* @saved may be NULL. Returns whether there was room. */
static __always_inline bool send(struct thread *thread, const struct ended_block *block,
				 const struct saved_stack *saved)
{
	__u32 nr_pages = saved ? saved->user.nr_pages : 0;
	struct bpf_dynptr record;
	struct page_sending sending = { &record, block->key };
	struct ring_block_stacks *head;

	bpf_ringbuf_reserve_dynptr(&ring, sizeof(*head) + nr_pages * PAGE_BYTES, 0, &record);
	bpf_loop(nr_pages, send_page, &sending, 0);
	head = bpf_dynptr_data(&record, 0, sizeof(*head));
	if (!head) {
		bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
		return false;
	}
	ring_describe(&head->header, thread, RING_STACKS, RING_BLOCK_STACKS, block->ns);
	head->nr_kernel = block->nr_kernel;
	__builtin_memcpy(head->kernel, block->kernel, sizeof(head->kernel));
	head->has_user =
		saved && !bpf_probe_read_kernel(&head->user, sizeof(head->user), &saved->user);
	bpf_ringbuf_submit_dynptr(&record, ring_wakeup(false));
	return true;
}

static __always_inline struct ended_block *this_ended_block(void)
{
	return bpf_map_lookup_elem(&ended_blocks, &(__u32){ 0 });
}

static __always_inline void send_ended(struct thread *thread, struct ended_block *block)
{
	__u32 key = block->key;
	struct saved_stack *saved =
		thread->stack_saved ? bpf_map_lookup_elem(&saved_stacks, &key) : NULL;

	if (!send(thread, block, saved))
		__sync_fetch_and_add(&shared.lost_own[RING_STACKS], 1);
	block->ns = 0;
	/* Beside a long block it costs little to take them anew, and others may need them. */
	forget_pages(key);
}

static __noinline bool end_long_block(struct thread *thread, struct task_struct *task, __u64 now)
{
	struct ended_block *block = this_ended_block();
	long size;

	if (!block || must_give_way(thread)) {
		__sync_fetch_and_add(&shared.lost_own[RING_STACKS], 1);
		return false;
	}
	if (thread->python_saved)
		python_send(thread, task, now);
	size = bpf_get_task_stack(task, block->kernel, sizeof(block->kernel), 0);
	block->nr_kernel = size > 0 ? (__u64)size / 8 : 0;
	block->key = task->pid;
	block->ns = now;
	if (!saves_on_resume)
		send_ended(thread, block);
	return saves_on_resume;
}

__hot bool stack_send(struct thread *thread, struct task_struct *task, __u64 now)
{
	return was_long_block(thread) && end_long_block(thread, task, now);
}

__hot bool stack_is_due(void)
{
	const struct ended_block *block = saves_on_resume ? this_ended_block() : NULL;

	return block && block->ns && clock_now() - block->ns < RESUME_PATIENCE_NS;
}

/* The scheduler is done, and has not let the CPU go since sched_switch. */
SEC("?tp_btf/sched_exit_tp")
int on_resume(void *ctx)
{
	struct ended_block *block = this_ended_block();
	struct task_struct *task;
	struct thread *thread;

	if (!block || !block->ns)
		return 0;
	task = bpf_get_current_task_btf();
	thread = task->pid == block->key ? thread_find(block->key) : NULL;
	if (!thread || shared.stopped) {
		block->ns = 0;
		return 0;
	}
	thread->stack_saved = thread->stack_saved && save_own_stack(block->ns);
	send_ended(thread, block);
	return 0;
}

__hidden int stack_forget(__u32 key)
{
	forget_pages(key);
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
