// SPDX-License-Identifier: BSD-2-Clause
/* Attaching and detaching, again and again, leaves nothing in the process or in the kernel. */
#include <bpf/bpf.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/trace.h"

/* Each object and descriptor is accounted for, so a leak shows in the cycle that makes it. */
#define CYCLES 10

static const struct kind {
	const char *key; /* in a descriptor's fdinfo */
	int (*next_id)(__u32 after, __u32 *id);
} kinds[] = {
	{ "\nprog_id:", bpf_prog_get_next_id },
	{ "\nmap_id:", bpf_map_get_next_id },
	{ "\nlink_id:", bpf_link_get_next_id },
};

/* Others may be using BPF too, so only the objects that this process held are looked for. */
struct held {
	struct {
		const struct kind *kind;
		__u32 id;
	} objects[CYCLES * 128];
	size_t count;
};

/* Returns the number of open descriptors. */
static size_t note_objects(struct held *held)
{
	DIR *dir = opendir("/proc/self/fdinfo");
	size_t nr_fds = 0;

	for (struct dirent *entry; (entry = readdir(dir)); nr_fds++) {
		int fd = openat(dirfd(dir), entry->d_name, O_RDONLY | O_CLOEXEC);
		char info[4 * KIB] = "";
		ssize_t size = read(fd, info, sizeof(info) - 1);

		close(fd);
		for (size_t i = 0; size > 0 && i < ARRAY_SIZE(kinds); i++) {
			const char *found = strstr(info, kinds[i].key);

			if (!found)
				continue;
			assert_true(held->count < ARRAY_SIZE(held->objects));
			held->objects[held->count].kind = &kinds[i];
			held->objects[held->count++].id = strtoul(strchr(found, ':') + 1, NULL, 10);
		}
	}
	closedir(dir);
	return nr_fds;
}

static bool is_loaded(const struct kind *kind, __u32 id)
{
	__u32 next = 0;
	int err = kind->next_id(id - 1, &next);

	assert_true(!err || err == -ENOENT);
	return !err && next == id;
}

static void attaching_again_and_again_leaves_nothing_loaded(void **state)
{
	struct process *target = target_start("spans", ARGV("1", "10"));
	static struct held held;
	size_t nr_fds = note_objects(&held);
	uint64_t deadline_ns;

	for (int i = 0; i < CYCLES; i++) {
		struct trace *trace =
			trace_start(target, TRACE_OPTS(.attach.counters = "minor-faults"));
		size_t before = held.count;

		note_objects(&held);
		assert_true(held.count > before);
		assert_true(is_loaded(held.objects[before].kind, held.objects[before].id));
		target_step(target);
		assert_int_equal(trace_count(trace_stop(trace), "end inner"), 10);
	}
	assert_int_equal(note_objects(&held), nr_fds);
	deadline_ns = test_deadline_ns();
	for (size_t i = 0; i < held.count; i++)
		while (is_loaded(held.objects[i].kind, held.objects[i].id))
			test_retry(deadline_ns, "the kernel to free an object");
	target_await_release(target);
	assert_exits(target, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(attaching_again_and_again_leaves_nothing_loaded),
	};

	return RUN_TESTS(tests);
}
