// SPDX-License-Identifier: BSD-2-Clause
/* The unwinder on this process, with a runtime whose code is in no file. */
#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/ring/stacks.h"
#include "collect/stacks/job.h"
#include "lib/test.h"
#include "symbols/unwind.h"
#include "symbols/unwind_check.h"
#include "target/proc.h"

/* Each of the toy's frames is one word, which is its return address. */
#define TOY_CODE 0x1000
#define TOY_ENTRY 0x2000
#define TOY_STACK 0x8000

static int nr_attached;

static int is_this_program(const struct loaded_binary *loaded, void *ctx)
{
	return elf_offset_of(loaded->file, (uintptr_t)is_this_program - loaded->bias, PF_X) != 0;
}

static void *toy_attach(struct address_spaces *spaces, const struct moment *moment)
{
	if (!address_spaces_each_binary(spaces, moment, is_this_program, NULL))
		return NULL;
	nr_attached++;
	return &nr_attached;
}

static void toy_detach(void *state)
{
	--*(int *)state;
}

static bool toy_name(void *state, const struct thread_snapshot *thread, uint64_t address,
		     struct call_stack *stack, struct tracer_frame *frame)
{
	if (address != TOY_CODE)
		return false;
	*frame = (struct tracer_frame){ .kind = TRACER_FRAME_JIT,
					.name = call_stack_keep(stack, "interpret") };
	return true;
}

static enum step_result toy_step(void *state, const struct thread_snapshot *thread,
				 const struct call_frame *frame, struct registers *caller)
{
	if (frame->registers.ip == TOY_ENTRY)
		return STEP_OUTERMOST;
	if (frame->frame.kind != TRACER_FRAME_JIT)
		return STEP_UNKNOWN;
	caller->ip = memory_word(thread->memory, frame->registers.sp);
	caller->sp = frame->registers.sp + 8;
	return STEP_CALLER;
}

static void toy_rewrite(void *state, const struct thread_snapshot *thread, struct call_stack *stack)
{
	const struct call_frame own[] = { { .frame.name = "inner" }, { .frame.name = "outer" } };

	if (stack->size && stack->frames[0].frame.kind == TRACER_FRAME_JIT)
		call_stack_splice(stack, 0, 1, own, ARRAY_SIZE(own));
}

static struct advice toy_advise(void *state, const struct call_stack *stack)
{
	return (struct advice){ .lack = stack && stack->whole ? NULL : "the toy is shy",
				.remedy = "ask nicely" };
}

static const struct runtime toy = { .attach = toy_attach,
				    .detach = toy_detach,
				    .name = toy_name,
				    .step = toy_step,
				    .rewrite = toy_rewrite,
				    .advise = toy_advise };
static const struct runtime *const with_toy[MAX_RUNTIMES] = { &toy }, *const none[MAX_RUNTIMES];

static void free_unwinder(void *unwinder)
{
	unwinder_release(unwinder);
	free(unwinder);
}

static const struct tracer_stack *stack_of(const struct runtime *const *runtimes, uint64_t ip,
					   const uint64_t *words, size_t count)
{
	struct unwinder *unwinder = test_defer(free_unwinder, malloc(sizeof(*unwinder)));
	struct call_stack *stack = test_defer(free, malloc(sizeof(*stack)));
	struct stack_copy copy = { .memory = &(struct memory_copy){ TOY_STACK, words, 8 * count },
				   .nr_memory = 1 };
	uint64_t start_code, start_stack;
	struct stack_job *job;

	unwinder_init(unwinder, runtimes);
	assert_true(proc_layout(getpid(), &start_code, &start_stack));
	copy.thread.moment =
		(struct moment){ getpid(), ring_image(start_code, start_stack), monotonic_ns() };
	copy.thread.registers = (struct registers){ .ip = ip, .sp = TOY_STACK };
	job = test_defer(free, stack_job_new(&copy, SIZE_MAX));
	unwind(unwinder, &job->copy.thread, stack);
	return call_stack_finish(stack);
}

static void a_native_frame_has_its_binary_and_build_id(void **state)
{
	const struct tracer_stack *stack = stack_of(none, (uintptr_t)toy_name, &(uint64_t){ 0 }, 1);
	const struct tracer_frame *frame = stack->frames[0];
	size_t size;
	const char *file = read_file(program_invocation_name, &size);

	assert_int_equal(stack->nr_frames, 1);
	assert_int_equal(stack->flags, TRACER_STACK_CUT);
	assert_int_equal(frame->kind, TRACER_FRAME_NATIVE);
	assert_string_equal(frame->name, "toy_name");
	assert_contains(frame->binary->path, "/unwind_test");
	assert_int_equal(frame->binary->build_id_bytes, 20);
	assert_memory_equal((char *)memmem(file, size, frame->binary->build_id, 20) - 4, "GNU", 4);
}

static void a_runtime_names_steps_and_replaces_its_frames(void **state)
{
	const uint64_t words[] = { TOY_CODE + 1, TOY_ENTRY };
	const struct tracer_stack *stack = stack_of(with_toy, TOY_CODE, words, ARRAY_SIZE(words));

	assert_int_equal(stack->flags, 0);
	assert_null(stack->advice);
	assert_int_equal(stack->nr_frames, 4);
	assert_string_equal(stack->frames[0]->name, "inner");
	assert_string_equal(stack->frames[1]->name, "outer");
	assert_string_equal(stack->frames[2]->name, "interpret");
	assert_int_equal(stack->frames[3]->kind, TRACER_FRAME_UNKNOWN);
	assert_int_equal(nr_attached, 1);
	assert_int_equal(stack_of(none, TOY_CODE, words, ARRAY_SIZE(words))->nr_frames, 0);
	test_cleanup(NULL);
	assert_int_equal(nr_attached, 0);
}

static void a_stack_that_outgrows_its_room_is_cut(void **state)
{
	uint64_t words[CALL_STACK_MAX_FRAMES - 1];
	const struct tracer_stack *stack;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = i + 1 < ARRAY_SIZE(words) ? TOY_CODE + 1 : TOY_ENTRY;
	stack = stack_of(with_toy, TOY_CODE, words, ARRAY_SIZE(words));
	assert_int_equal(stack->nr_frames, CALL_STACK_MAX_FRAMES);
	assert_int_equal(stack->flags, TRACER_STACK_CUT);
	assert_string_equal(stack->advice, "the toy is shy; ask nicely");
}

/* An .eh_frame of one function with this @program, and an index that has it at @indexed. */
static bool is_safe(const uint8_t *program, size_t size, int32_t indexed)
{
	/* clang-format off */
	uint8_t entries[256] = {
		16, 0, 0, 0,  0, 0, 0, 0,  1, 'z', 'R', 0,  1, 0x78, 16, 1,  0x1b, 0, 0, 0,
		200, 0, 0, 0,  24, 0, 0, 0,  0, 0, 0, 0,  1, 0, 0, 0,  0,
	};
	/* clang-format on */
	const int32_t index[][2] = { { 0, indexed } };
	Elf_Data data = { .d_buf = entries, .d_size = sizeof(entries) };
	int fd = open(program_invocation_name, O_RDONLY | O_CLOEXEC);
	struct elf_file file;
	bool safe;

	memcpy(entries + 37, program, size);
	assert_int_equal(elf_open(&file, fd), 0);
	safe = unwind_table_is_safe(&(struct unwind_table){ .index = index, .nr_functions = 1 },
				    file.elf, &data, 0);
	elf_close(&file);
	close(fd);
	return safe;
}

static void a_table_that_would_take_gigabytes_is_not_used(void **state)
{
	const uint8_t plain[] = { DW_CFA_undefined, 16 };
	const uint8_t far_register[] = { DW_CFA_undefined, 0xff, 0xff, 0xff, 0x3f };
	uint8_t hoard[100];

	memset(hoard, DW_CFA_remember_state, sizeof(hoard));
	assert_true(is_safe(plain, sizeof(plain), 20));
	assert_false(is_safe(plain, sizeof(plain), 40));
	assert_false(is_safe(far_register, sizeof(far_register), 20));
	assert_false(is_safe(hoard, sizeof(hoard), 20));
}

/* A copy of this program with one function's name changed, as if it had been built again. */
static void write_build(const char *path, char initial, time_t modified)
{
	const struct timespec times[] = { { modified, 0 }, { modified, 0 } };
	size_t size;
	char *file = read_file("/proc/self/exe", &size);

	for (char *at = file; (at = memmem(at, size - (size_t)(at - file), "\0toy_step", 10));)
		at[1] = initial;
	write_file(path, file, size);
	assert_int_equal(utimensat(AT_FDCWD, path, times, 0), 0);
}

struct build {
	struct binaries binaries;
	struct binary *held[2];
	size_t nr_held;
	const char *path;
	uint64_t address;
	const char *name;
};

static int name_in_build(const struct proc_mapping *mapping, void *ctx)
{
	struct build *build = ctx;
	struct binary *binary;

	if (strcmp(mapping->path, build->path) != 0)
		return 0;
	binary = build->held[build->nr_held++] = binary_get(&build->binaries, mapping);
	build->name = binary_place(&build->binaries, binary, mapping, build->address)->name;
	return 1;
}

static void a_file_that_was_overwritten_has_its_new_names(void **state)
{
	struct build build = { .path = temp_path("program") };
	uint64_t offset;

	close(proc_open_own_code((uintptr_t)toy_step, &offset));
	for (int initial = 'b'; initial <= 'c'; initial++) {
		size_t size = (size_t)getpagesize();
		char *page;
		int fd;

		write_build(build.path, (char)initial, initial);
		fd = open(build.path, O_RDONLY);
		page = mmap(NULL, size, PROT_EXEC, MAP_PRIVATE, fd,
			    (off_t)(offset - offset % size));
		build.address = (uintptr_t)page + offset % size;
		assert_int_equal(proc_each_mapping(getpid(), name_in_build, &build), 1);
		assert_string_equal(build.name, format("%coy_step", initial));
		munmap(page, size);
		close(fd);
	}
	while (build.nr_held)
		binary_put(&build.binaries, build.held[--build.nr_held]);
	map_release(&build.binaries.by_identity);
}

static void a_sparse_gigabyte_of_strings_is_not_read(void **state)
{
	const char *path = temp_path("sparse");
	size_t size;
	Elf64_Ehdr *header = (void *)read_file("/proc/self/exe", &size);
	Elf64_Shdr *sections = (void *)((char *)header + header->e_shoff), found;
	struct elf_file file;

	sections[header->e_shstrndx].sh_size = 1024 * MIB;
	write_file(path, header, size);
	assert_int_equal(truncate(path, (off_t)(size + 1024 * MIB)), 0);
	assert_int_equal(elf_open(&file, open(path, O_RDONLY)), 0);
	assert_true(file.lacks_tables);
	assert_false(elf_find_section(&file, ".text", &found));
	elf_close(&file);
	close(file.fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_native_frame_has_its_binary_and_build_id),
		TEST(a_runtime_names_steps_and_replaces_its_frames),
		TEST(a_stack_that_outgrows_its_room_is_cut),
		TEST(a_table_that_would_take_gigabytes_is_not_used),
		TEST(a_file_that_was_overwritten_has_its_new_names),
		TEST(a_sparse_gigabyte_of_strings_is_not_read),
	};

	return RUN_TESTS(tests);
}
