// SPDX-License-Identifier: BSD-2-Clause
/*
 * example_profile KIND FILE: writes a recording whose every sample is known. A sample is 100 µs.
 *
 *	story	one of each kind of stack; its times are 1 s plus the microseconds given below
 *	many	more functions and stacks than any format keeps a table of, each sampled twice
 */
#include <stdio.h>

#include "format/stack_writer.h"
#include "lib/script.h"
#include "lib/test.h"

#define WORKER 7
#define MANY 70000

static const struct tracer_binary program = { "/bin/shop", (const uint8_t *)"\xab\xcd", 2 };
static const struct tracer_binary libc = { "/lib/libc.so.6", (const uint8_t *)"\x01\x02", 2 };

#define NATIVE(in, at, ...)      \
	(&(struct tracer_frame){ \
		.kind = TRACER_FRAME_NATIVE, .binary = &(in), .address = (at), __VA_ARGS__ })
#define KERNEL(function) (&(struct tracer_frame){ .kind = TRACER_FRAME_KERNEL, .name = (function) })
#define MAIN NATIVE(program, 0x1000, .name = "main", .file = "shop.c", .line = 90)
/* Innermost first. */
#define STACK(flags, ...) put_stack(flags, (const struct tracer_frame *[]){ __VA_ARGS__, NULL })

static struct script *script;
static struct stack_writer stacks;

static uint64_t at(uint64_t us)
{
	return NS_PER_S + us * NS_PER_US;
}

static uint64_t put_stack(uint32_t flags, const struct tracer_frame *const *frames)
{
	struct tracer_stack stack = { .flags = flags, .frames = frames };

	while (frames[stack.nr_frames])
		stack.nr_frames++;
	return stack_writer_put(&stacks, &stack);
}

static void sample(uint64_t us, uint64_t kernel, uint64_t user)
{
	SCRIPT_VARINTS(script, WORKER, at(us), EVENT_CPU_SAMPLE, kernel, user,
		       user == STACK_NONE ? TRACER_SAMPLE_INTERRUPT : 0, 1);
}

/* It then waits 10 µs for a CPU. */
static void block(uint64_t from_us, uint64_t to_us, const char *function)
{
	SCRIPT_VARINTS(script, WORKER, at(from_us), EVENT_SWITCH_OUT, 1, 1 + TRACER_WAIT_FUTEX);
	SCRIPT_VARINTS(script, WORKER, at(to_us + 10), EVENT_BLOCK_STACKS,
		       STACK(0, KERNEL("futex_wait")),
		       STACK(0, NATIVE(program, 0x5000, .name = function), MAIN));
	SCRIPT_VARINTS(script, WORKER, at(to_us + 10), EVENT_SWITCH_IN, 1, 1 + 10 * NS_PER_US, 0, 0,
		       0, 0, 0, 0, 0);
}

static void quick_request(void)
{
	script_begin(script, WORKER, at(100), "request");
	script_begin(script, WORKER, at(120), "parse");
	sample(150, STACK_NONE,
	       STACK(0,
		     NATIVE(program, 0x2000, .name = "decode", .flags = TRACER_FRAME_INLINED,
			    .file = "utf8.h", .line = 7),
		     NATIVE(program, 0x2000, .name = "parse", .file = "parse.c", .line = 30),
		     MAIN));
	script_end(script, WORKER, at(200), "parse");
	sample(250, STACK_NONE,
	       STACK(0, NATIVE(libc, 0x85f16, .name = NULL), NATIVE(libc, 0x400, .name = "qsort"),
		     MAIN));
	block(300, 590, "lock_cart");
	script_end(script, WORKER, at(700), "request");
}

static void slow_request(void)
{
	const struct tracer_frame python = {
		.kind = TRACER_FRAME_PYTHON, .name = "view", .file = "/app/views.py", .line = 3
	};

	script_begin(script, WORKER, at(1000), "request");
	sample(1100, STACK_NONE, STACK(0, NATIVE(program, 0x3000, .name = "scan"), MAIN));
	sample(1200, STACK_NONE, STACK(0, NATIVE(program, 0x3008, .name = "scan"), MAIN));
	sample(1300, STACK(0, KERNEL("do_fault")),
	       STACK(0, NATIVE(program, 0x3000, .name = "scan"), MAIN));
	sample(1400, STACK(0, KERNEL("net_rx")), STACK_NONE);
	sample(1500, STACK_NONE, STACK(TRACER_STACK_CUT, &(struct tracer_frame){ 0 }, &python));
	sample(1600, STACK_LOST, STACK_LOST);
	script_begin(script, WORKER, at(1650), "x;y\n");
	sample(1700, STACK_NONE,
	       STACK(0, NATIVE(program, 0x4000, .name = "a;b 7\nc\033\xff"), MAIN));
	script_end(script, WORKER, at(1750), "x;y\n");
	block(2000, 5000, "lock_stock");
	sample(5500, STACK_NONE, STACK(0, NATIVE(program, 0x3000, .name = "scan"), MAIN));
	script_end(script, WORKER, at(6000), "request");
}

static void story(void)
{
	sample(50, STACK_NONE, STACK(0, NATIVE(program, 0x6000, .name = "idle"), MAIN));
	quick_request();
	slow_request();
	script_begin(script, WORKER, at(8000), "drain");
	sample(8100, STACK_NONE, STACK(0, NATIVE(program, 0x7000, .name = "flush"), MAIN));
	script_event(script, WORKER, at(12000), script_site(script, SITE_MARK, "tick", NULL), NULL,
		     0);
}

static void many(void)
{
	for (uint64_t i = 0; i < (uint64_t)2 * MANY; i++) {
		char name[16];

		snprintf(name, sizeof(name), "f%lu", i % MANY);
		sample(1 + i, STACK_NONE, STACK(0, NATIVE(program, i % MANY, .name = name), MAIN));
	}
}

int main(int argc, char **argv)
{
	const struct tracer_info info = { .start_ns = at(0),
					  .target = "shop",
					  .sample_period_ns = 100 * NS_PER_US };

	if (argc != 3)
		return 2;
	script = script_new(&info);
	stacks.sink = script_sink(script);
	batch_add_lifecycle(script_thread(script, WORKER), script_sink(script), at(0),
			    &(struct tracer_lifecycle){ TRACER_THREAD_START, 0 }, "worker");
	if (!strcmp(argv[1], "story"))
		story();
	else
		many();
	script_save(script, argv[2]);
	stack_writer_release(&stacks);
	script_free(script);
	return 0;
}
