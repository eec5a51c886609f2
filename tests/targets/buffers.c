// SPDX-License-Identifier: BSD-2-Clause
/* Scenarios that are hard on the path from a thread buffer to the consumer. */
#include <sys/mman.h>

#include <tracer/probe.h>

#include "abi/loaded.h"
#include "target.h"

#define SECRET_ADDRESS 0x1000000000
#define KERNEL_ADDRESS 0xffffffff81000000
#define TEXT_BYTES 1000

/* pairs COUNT: at each step, COUNT spans whose two ends carry the same number. */
static void pairs(char **args)
{
	unsigned long count = number(args[0]), serial = 0;

	for (bool more = ready(); more; more = done()) {
		for (unsigned long i = 0; i < count; i++) {
			serial++;
			TRACER_BEGIN("pair", TRACER_U64("begin", serial));
			TRACER_END("pair", TRACER_U64("end", serial));
		}
	}
}

static int find_process(struct dl_phdr_info *info, size_t size, void *process)
{
	const struct object_head *object = object_head_of(info);

	if (object)
		*(uint64_t *)process = object->process;
	return object != NULL;
}

static struct tbuf_head *own_tbuf(void)
{
	struct process_head *process = NULL;
	struct tbuf_head *tbuf;

	must(dl_iterate_phdr(find_process, &process));
	for (tbuf = (void *)process->tbufs; tbuf && tbuf->tid != (__u32)gettid();)
		tbuf = (void *)tbuf->next;
	must(tbuf);
	return tbuf;
}

static uint64_t next_random(uint64_t *state)
{
	*state ^= *state << 13;
	*state ^= *state >> 7;
	return *state ^= *state << 17;
}

/*
 * Overwrites its events or the head of its buffer, as a stray pointer would, and sleeps to be
 * drained.
 */
static void *scribble(void *rounds)
{
	uint64_t state = 0x9e3779b97f4a7c15;

	for (unsigned long round = 0; round < *(unsigned long *)rounds; round++) {
		struct tbuf_head *tbuf, good;
		uint64_t *words;

		for (int i = 0; i < 20; i++)
			TRACER_EVENT("spoilt", TRACER_STR("text", "some text"));
		tbuf = own_tbuf();
		good = *tbuf;
		words = (uint64_t *)tbuf->data;
		if (round % 4 == 0)
			tbuf->cursor = next_random(&state);
		else if (round % 4 == 1)
			tbuf->data = next_random(&state) >> next_random(&state) % 64;
		else
			for (size_t i = 0; i < (good.cursor & TBUF_OFFSET_MASK) / 8; i++)
				words[i] ^= next_random(&state) >> (round % 4 == 2 ? 0 : 56);
		usleep(100);
		*tbuf = good;
	}
	return NULL;
}

/* scribbles ROUNDS: while one thread does that, another runs 100 times as many "sound" spans. */
static void scribbles(char **args)
{
	unsigned long rounds = number(args[0]);
	pthread_t thread;

	ready();
	thread = thread_start(scribble, &rounds);
	for (unsigned long i = 0; i < 100 * rounds; i++) {
		TRACER_SCOPE("sound");

		if (i % 100 == 0)
			usleep(100);
	}
	thread_join(thread);
}

/* At the first step, it bends its list of thread buffers into a loop. One mark at each step. */
static void loops_list(char **args)
{
	struct tbuf_head *tbuf;

	ready();
	TRACER_MARK("step");
	tbuf = own_tbuf();
	tbuf->next = (uintptr_t)tbuf;
	while (done())
		TRACER_MARK("step");
	_exit(0);
}

static void tell(char letter)
{
	char text[TEXT_BYTES];

	memset(text, letter, sizeof(text));
	TRACER_EVENT("told", TRACER_STRN("text", text, sizeof(text)));
}

/* At each step, 50 events full of 'S'. It keeps a copy of its buffer at a known address. */
static void has_secret(char **args)
{
	void *copy = mmap((void *)SECRET_ADDRESS, TBUF_MAX_BYTES, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	must(copy != MAP_FAILED);
	for (bool more = ready(); more; more = done()) {
		for (int i = 0; i < 50; i++)
			tell('S');
		memcpy(copy, (void *)own_tbuf()->data, own_tbuf()->cursor & TBUF_OFFSET_MASK);
	}
}

/*
 * At each step it points its buffer at that address and at the kernel, and then ends it in the
 * midst of an event, which is followed in the ring by whatever was there before.
 */
static void pries(char **args)
{
	for (bool more = ready(); more; more = done()) {
		for (int way = 0; way < 3; way++) {
			struct tbuf_head *tbuf, good;

			tell('x');
			tbuf = own_tbuf();
			good = *tbuf;
			if (way == 2)
				tbuf->cursor -= TEXT_BYTES;
			else
				tbuf->data = way ? KERNEL_ADDRESS : SECRET_ADDRESS;
			usleep(100);
			*tbuf = good;
			usleep(100);
		}
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "pairs", pairs },	      { "scribbles", scribbles },
		{ "loops-list", loops_list }, { "has-secret", has_secret },
		{ "pries", pries },	      { 0 },
	};

	return run_scenario(argv, scenarios);
}
