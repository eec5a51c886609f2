// SPDX-License-Identifier: BSD-2-Clause
/*
 * CPython's frames. They are on the heap and last for microseconds, so their chain is followed at
 * the moment of a sample or a block. The consumer reads names and lines from the code objects
 * later.
 */
#include "abi/ring/python.h"
#include "common.h"

#define FRAME_BYTES 72 /* of a _PyInterpreterFrame, before its locals */
#define FRAME_OWNED_BY_CSTACK 3
#define CODE_UNIT_BYTES 2

/* New states go to the head of their list, as when a thread that C started calls into Python. */
#define QUICK_SEARCH_STEPS 8
#define FULL_SEARCH_STEPS RING_MAX_THREADS
/* After a full search in vain. It keeps their cost to about a thousandth of a thread's time. */
#define REST_NS_PER_STEP 50000

#define NR_PREVIEWED 4096
#define PREVIEW_INTERVAL_NS 1000000ULL /* on average */
#define PREVIEW_BURST 200

/* The loops' state is here and not on the stack, where the verifier would follow each value. */
struct python_thread {
	__u64 state; /* its PyThreadState when last seen, or 0 */
	__u64 full_search_ns;
	__u64 id;

	__u64 interpreter; /* the next of each to look at */
	__u64 candidate;

	__u64 frame;
	__u64 cframe;
	__u64 outer_cframe;
	__u64 outer_frame; /* the innermost of that one's */
	__u64 digest;	   /* of the process and the functions */
	__u64 words[PYTHON_CODE_WORDS];
	__u64 text[PYTHON_TEXT_WORDS];
	struct python_chain chain;
};

_Static_assert(sizeof(struct python_thread) <= 4096 - 64, "the kernel's allocator stops at 4 KiB");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, RING_MAX_PROCESSES);
	__type(key, __u64);
	__type(value, struct python_image);
} python_images SEC(".maps");

/* By the kernel's own tid. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, RING_MAX_THREADS);
	__type(key, __u32);
	__type(value, struct python_thread);
} python_threads SEC(".maps");

static const struct python_thread blank_python_thread;

/* Set once "python_images" has an entry, to spare other traces the lookups. */
bool python_seen;

/* The digests of recent previews, each at its hash. A race costs one more preview, or one less. */
static __u32 python_previewed[NR_PREVIEWED];
static __u64 python_preview_due_ns;

/* 0 if it cannot be read. */
static __always_inline __u64 python_read(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* Returns whether the thread is running Python code in @state. */
static __always_inline bool python_try_state(struct python_thread *python, __u64 state)
{
	const struct python_layout *layout = &python->chain.layout;

	if (python_read(state + layout->thread_native_id) != python->id)
		return false;
	python->state = state;
	python->frame = python_read(state + layout->thread_frame);
	if (layout->has_cframes) {
		python->cframe = python->frame;
		python->frame = python_read(python->cframe + layout->cframe_frame);
	}
	return python->frame;
}

static long python_search_step(__u32 step, struct python_thread **ctx)
{
	struct python_thread *python = *ctx;
	const struct python_layout *layout = &python->chain.layout;
	__u64 interpreter = python->interpreter;

	if (python->candidate) {
		if (python_try_state(python, python->candidate))
			return 1;
		python->candidate = python_read(python->candidate + layout->thread_next);
	} else if (interpreter) {
		python->candidate = python_read(interpreter + layout->interpreter_threads);
		python->interpreter = python_read(interpreter + layout->interpreter_next);
	}
	return !python->candidate && !python->interpreter;
}

/* Goes by the interpreters' lists of threads: thread-local storage differs with each libc. */
static __always_inline void python_find_frame(struct python_thread *python, __u64 runtime)
{
	__u64 now;
	bool full;
	long steps;

	python->frame = 0;
	if (python->state && python_try_state(python, python->state))
		return;
	now = bpf_ktime_get_ns();
	full = now >= python->full_search_ns;
	python->candidate = 0;
	python->interpreter = python_read(runtime + python->chain.layout.runtime_interpreters);
	steps = bpf_loop(full ? FULL_SEARCH_STEPS : QUICK_SEARCH_STEPS, python_search_step, &python,
			 0);
	if (full && !python->frame)
		python->full_search_ns = now + steps * REST_NS_PER_STEP;
}

static __always_inline bool python_push(struct python_chain *chain, __u64 address,
					__u32 fingerprint, __u32 instruction)
{
	__u64 count = chain->nr_frames;

	if (count >= PYTHON_MAX_FRAMES) {
		chain->too_deep = true;
		return false;
	}
	chain->frames[count] = (struct python_frame){ address, fingerprint, instruction };
	chain->nr_frames++;
	return true;
}

static __always_inline bool python_push_evaluator(struct python_thread *python, __u64 variable)
{
	return python_push(&python->chain, variable, 0, PYTHON_EVALUATOR);
}

static __always_inline __u64 python_mix_string(struct python_thread *python, __u64 hash,
					       __u8 member)
{
	__u64 text = python_word(python->words, member) + python->chain.layout.ascii_text;

	__builtin_memset(python->text, 0, sizeof(python->text));
	bpf_probe_read_user_str(python->text, sizeof(python->text), (void *)text);
	return python_mix_text(hash, python->text);
}

static __always_inline __u32 python_fingerprint(struct python_thread *python)
{
	const struct python_layout *layout = &python->chain.layout;
	__u32 version = python_code_version(layout, python->words);
	__u64 hash = python_mix_code(layout, python->words);

	if (version)
		return python_mix(hash, version);
	hash = python_mix_string(python, hash, layout->code_name);
	return python_mix_string(python, hash, layout->code_file);
}

/* Takes the frame that is in @python->words. Returns false if it is none, or there is no room. */
static __always_inline bool python_take_frame(struct python_thread *python)
{
	const struct python_layout *layout = &python->chain.layout;
	__u64 code = python_word(python->words, layout->frame_code);
	__u64 at = python_word(python->words, layout->frame_instruction);
	/* Before its first instruction, a frame may point just before its bytecode. */
	__u64 passed = (at + CODE_UNIT_BYTES - code - layout->code_bytecode) / CODE_UNIT_BYTES;
	__u32 fingerprint;

	if (bpf_probe_read_user(python->words, layout->code_bytecode, (void *)code) ||
	    passed > python_int(python->words, PYTHON_OB_SIZE))
		return false;
	/* As in a traceback, one that is still being set up does not count. */
	if (passed <= python_int(python->words, layout->code_first_traceable))
		return true;
	fingerprint = python_fingerprint(python);
	python->digest = python_mix(python->digest, fingerprint);
	return python_push(&python->chain, code, fingerprint, passed - 1);
}

static __always_inline void python_enter_cframe(struct python_thread *python, __u64 cframe)
{
	const struct python_layout *layout = &python->chain.layout;

	python->cframe = cframe;
	python->outer_cframe = python_read(cframe + layout->cframe_previous);
	python->outer_frame = python_read(python->outer_cframe + layout->cframe_frame);
}

static long python_walk_step(__u32 step, struct python_thread **ctx)
{
	struct python_thread *python = *ctx;
	const struct python_layout *layout = &python->chain.layout;
	__u64 frame = python->frame;

	if (bpf_probe_read_user(python->words, FRAME_BYTES, (void *)frame))
		return 1;
	python->frame = python_word(python->words, layout->frame_previous);
	if (layout->has_entry_frames &&
	    (__u8)python_int(python->words, layout->frame_owner) == FRAME_OWNED_BY_CSTACK)
		return !python_push_evaluator(python, frame) || !python->frame;
	if (!python_take_frame(python))
		return 1;
	/* Not by is_entry, which stays set in the generators that a throw() passes through. */
	if (!layout->has_entry_frames && python->frame == python->outer_frame) {
		if (!python_push_evaluator(python, python->cframe))
			return 1;
		python_enter_cframe(python, python->outer_cframe);
	}
	return !python->frame;
}

static __always_inline struct python_thread *python_thread_of(__u32 key)
{
	struct python_thread *python = bpf_map_lookup_elem(&python_threads, &key);

	if (python)
		return python;
	bpf_map_update_elem(&python_threads, &key, &blank_python_thread, BPF_NOEXIST);
	return bpf_map_lookup_elem(&python_threads, &key);
}

__verified_once int python_walk(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 key = ring_image(task->mm->start_code, task->mm->start_stack);
	const struct python_image *image = bpf_map_lookup_elem(&python_images, &key);
	struct python_thread *python = image ? python_thread_of(task->pid) : NULL;

	if (!python)
		return 0;
	python->chain.layout = image->layout;
	python->chain.nr_frames = python->chain.too_deep = 0;
	python->digest = python_mix(0, task->tgid);
	python->id = task_inner_tid(task);
	python_find_frame(python, image->runtime);
	if (!python->frame)
		return 0;
	if (!image->layout.has_entry_frames)
		python_enter_cframe(python, python->cframe);
	bpf_loop(2 * PYTHON_MAX_FRAMES, python_walk_step, &python, 0);
	/* The state may have been freed, with the thread's id still in it. */
	if (!python->chain.nr_frames)
		python->state = 0;
	return python->chain.nr_frames;
}

__hot bool python_save(void)
{
	return python_seen && python_walk();
}

static __always_inline void python_send_as(struct thread *thread, const struct python_chain *chain,
					   enum ring_python_kind kind, __u32 room, __u64 ns)
{
	struct ring_python *record =
		ring_begin(thread, RING_PYTHON, kind, RING_PYTHON_BYTES(room), ns);

	if (!record)
		return;
	bpf_probe_read_kernel(&record->chain, PYTHON_CHAIN_BYTES(room), chain);
	ring_submit(record, false);
}

__verified_once int python_send_of(struct thread *thread, __u32 key, __u64 ns)
{
	const struct python_thread *python = bpf_map_lookup_elem(&python_threads, &key);

	if (!python || !thread)
		return 0;
	if (python->chain.nr_frames <= PYTHON_FEW_FRAMES)
		python_send_as(thread, &python->chain, RING_PYTHON_FEW, PYTHON_FEW_FRAMES, ns);
	else
		python_send_as(thread, &python->chain, RING_PYTHON_MANY, PYTHON_MAX_FRAMES, ns);
	return 0;
}

__hot int python_send(struct thread *thread, struct task_struct *task, __u64 ns)
{
	return python_send_of(thread, task->pid, ns);
}

static __always_inline bool python_wants_preview(__u64 digest, __u64 ns)
{
	__u32 *previewed = &python_previewed[(digest >> 32) % NR_PREVIEWED];
	__u64 due_ns = python_preview_due_ns;

	if (*previewed == (__u32)digest || due_ns > ns + PREVIEW_BURST * PREVIEW_INTERVAL_NS)
		return false;
	/* They give way even before stacks do. */
	if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >=
	    bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 8)
		return false;
	*previewed = digest;
	python_preview_due_ns = (due_ns > ns ? due_ns : ns) + PREVIEW_INTERVAL_NS;
	return true;
}

__hidden int python_preview(struct thread *thread, struct task_struct *task, __u64 ns)
{
	struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	__u32 key = task->pid;
	const struct python_thread *python = bpf_map_lookup_elem(&python_threads, &key);
	struct ring_python_preview *record;

	if (!python || thread->behind || !python_wants_preview(python->digest, ns))
		return 0;
	record = ring_begin(thread, RING_PYTHON, RING_PYTHON_PREVIEW, sizeof(*record), ns);
	if (!record)
		return 0;
	record->image = ring_image(task->mm->start_code, task->mm->start_stack);
	record->ip = REGS_IP(regs);
	bpf_probe_read_kernel(&record->chain, sizeof(record->chain), &python->chain);
	return ring_submit(record, false);
}

__hot bool python_copy_saved(struct python_chain *chain, __u32 key)
{
	const struct python_thread *python = bpf_map_lookup_elem(&python_threads, &key);

	return python && !bpf_probe_read_kernel(chain, sizeof(*chain), &python->chain);
}

__hidden int python_forget(__u32 key)
{
	return python_seen ? bpf_map_delete_elem(&python_threads, &key) : 0;
}
