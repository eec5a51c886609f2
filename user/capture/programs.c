// SPDX-License-Identifier: BSD-2-Clause
/* Opening, loading and attaching the skeleton. */
#include "capture/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "capture/kernel_types.h"
#include "target/proc.h"
#include "tracer.skel.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define MAX_WAKEUP_BYTES MIB

/* Whether the program is called "@event_@hook", or is the twin of that one. */
static bool is_hook(const struct bpf_program *program, const char *event, enum kernel_hook hook)
{
	static const char *const names[] = { "none", "tracepoint", "fentry", "kprobe" };
	char prefix[32];
	int size = snprintf(prefix, sizeof(prefix), "%s_%s", event, names[hook]);

	return !strncmp(bpf_program__name(program), prefix, (size_t)size);
}

static bool can_be_preempted(const struct kernel_features *features, enum kernel_hook hook)
{
	return hook == HOOK_FENTRY ||
	       (hook == HOOK_TRACEPOINT && features->preemptible_tracepoints);
}

static void back_up(const struct kernel_features *features, enum kernel_hook hook,
		    struct bpf_program *kprobe)
{
	if (!features->kprobes || !can_be_preempted(features, hook))
		return;
	bpf_program__set_autoload(kprobe, true);
	bpf_program__set_autoattach(kprobe, false);
}

static void choose_programs(struct tracer_bpf *bpf, const struct kernel_features *features)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, bpf->obj) {
		if (is_hook(program, "exec", features->exec_hook) ||
		    is_hook(program, "exit", features->exit_hook))
			bpf_program__set_autoload(program, true);
		if (features->uprobe_multi &&
		    !strncmp(bpf_program__section_name(program), "uprobe", strlen("uprobe")))
			bpf_program__set_expected_attach_type(program, UPROBE_MULTI_ATTACH_TYPE);
	}
	back_up(features, features->exec_hook, bpf->progs.exec_kprobe);
	back_up(features, features->exit_hook, bpf->progs.exit_kprobe);
}

/*
 * For a weak function that the kernel lacks, libbpf searches the modules, which takes
 * CAP_SYS_ADMIN, and in 1.1 a refusal fails the load. It tries only once, so let that be here.
 */
static void search_modules_early(struct tracer_bpf *bpf)
{
	bpf_program__set_attach_target(bpf->progs.exit_fentry, 0, "bpf_preempt_disable");
}

static uint32_t pid_namespace(void)
{
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace) || namespace.st_ino == INITIAL_PID_NAMESPACE)
		return 0;
	return (uint32_t) namespace.st_ino;
}

static int explain_failure(struct tracer_error *error, int err, const char *what)
{
	error_system(error, err, "cannot %s the BPF programs", what);
	if (err == -ENOMEM)
		error_remedy(error, "try a smaller --buffer-size");
	else if (err == -EPERM)
		error_remedy(error, "run it with sudo; `tracer check` says what is missing");
	else
		error_remedy(
			error,
			"tracer needs Linux 6.1 or later; TRACER_DEBUG=1 shows the kernel's reasons");
	return err;
}

int programs_probe(struct programs *programs, struct tracer_error *error)
{
	return kernel_probe_with_btf(&programs->features, &programs->kernel_btf, error);
}

/* A limit on the size of files holds for one in memory too. Then libbpf gets all the types. */
static FILE *open_types_file(void)
{
	struct rlimit limit;
	FILE *file;
	int fd;

	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur != RLIM_INFINITY ||
	    (fd = memfd_create("btf", MFD_CLOEXEC)) < 0)
		return NULL;
	file = fdopen(fd, "w");
	if (!file)
		close(fd);
	return file;
}

static int open_skeleton(struct programs *programs)
{
	FILE *types = programs->kernel_types = open_types_file();
	char path[32];
	LIBBPF_OPTS(bpf_object_open_opts, opts, .btf_custom_path = types ? path : NULL);
	libbpf_print_fn_t usual = quiet_libbpf();
	int err;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", types ? fileno(types) : -1);
	programs->bpf = tracer_bpf__open_opts(&opts);
	err = programs->bpf ? 0 : -errno;
	if (programs->bpf && types)
		err = kernel_types_write(fileno(types), programs->kernel_btf,
					 bpf_object__btf(programs->bpf->obj));
	libbpf_set_print(usual);
	btf__free(programs->kernel_btf);
	programs->kernel_btf = NULL;
	return err;
}

static void close_types_file(struct programs *programs)
{
	if (programs->kernel_types)
		fclose(programs->kernel_types);
	programs->kernel_types = NULL;
}

int programs_open(struct programs *programs, size_t ring_bytes, bool follow,
		  struct tracer_error *error)
{
	const struct kernel_features *features = &programs->features;
	int nr_cpus = libbpf_num_possible_cpus(), err;
	int64_t offset_ns;

	if (nr_cpus < 0)
		return error_system(error, nr_cpus, "cannot count the CPUs");
	programs->nr_cpus = (uint32_t)min_u64((uint64_t)nr_cpus, RING_MAX_CPUS);
	err = open_skeleton(programs);
	if (err || !programs->bpf)
		return explain_failure(error, err, "load");
	programs->bpf->rodata->settings = (struct ring_settings){
		.wakeup_bytes = min_u64(ring_bytes / 8, MAX_WAKEUP_BYTES),
		.clock_offset_ns = proc_clock_offset(0, &offset_ns) ? offset_ns : 0,
		.preempt_count_offset = features->preempt_count_offset,
		.interrupt_mask = features->interrupt_mask,
		.pid_namespace = pid_namespace(),
		.follow = follow,
		.can_hold_cpu = features->can_hold_cpu,
	};
	choose_programs(programs->bpf, features);
	bpf_map__set_max_entries(programs->bpf->maps.ring, (uint32_t)ring_bytes);
	return 0;
}

int programs_load(struct programs *programs, struct tracer_error *error)
{
	libbpf_print_fn_t usual = quiet_libbpf();
	int err;

	if (!programs->features.can_hold_cpu)
		search_modules_early(programs->bpf);
	err = tracer_bpf__load(programs->bpf);
	libbpf_set_print(usual);
	close_types_file(programs);
	if (err)
		return explain_failure(error, err, "load");
	programs->shared = &programs->bpf->bss->shared;
	return 0;
}

/* perf_event_open() may be denied, and the twins then have to do. */
static void attach_backup(struct bpf_program *kprobe, struct bpf_link **link)
{
	if (bpf_program__autoload(kprobe) && !*link)
		*link = bpf_program__attach(kprobe);
}

int programs_attach(struct programs *programs, struct tracer_error *error)
{
	struct tracer_bpf *bpf = programs->bpf;
	libbpf_print_fn_t usual = quiet_libbpf();
	int err = tracer_bpf__attach(bpf);

	if (!err) {
		attach_backup(bpf->progs.exec_kprobe, &bpf->links.exec_kprobe);
		attach_backup(bpf->progs.exit_kprobe, &bpf->links.exit_kprobe);
	}
	libbpf_set_print(usual);
	return err ? explain_failure(error, err, "attach") : 0;
}

/*
 * Taking the first of a tracepoint's two programs away waits for a grace period, under a lock that
 * they all need. In reverse order none waits, so those are closed here, one after another.
 */
void programs_detach(struct programs *programs, struct links *to_close)
{
	const struct bpf_object_skeleton *skeleton = programs->bpf ? programs->bpf->skeleton : NULL;

	for (int i = skeleton ? skeleton->prog_cnt : 0; i--;) {
		struct bpf_link **link = skeleton->progs[i].link;
		int copy = -1;

		if (!*link ||
		    array_reserve(to_close->items, to_close->capacity, to_close->size + 1))
			continue;
		/* Only the last close waits. */
		if (bpf_program__expected_attach_type(*skeleton->progs[i].prog) != BPF_TRACE_RAW_TP)
			copy = fcntl(bpf_link__fd(*link), F_DUPFD_CLOEXEC, 0);
		if (copy >= 0)
			to_close->items[to_close->size++] = (struct link){ .fd = copy };
		bpf_link__destroy(*link);
		*link = NULL;
	}
}

void programs_release(struct programs *programs)
{
	tracer_bpf__destroy(programs->bpf);
	btf__free(programs->kernel_btf);
	close_types_file(programs);
}

int programs_trace(const struct programs *programs, pid_t pid)
{
	const uint32_t flags = 0;

	programs->shared->pid_hints[pid % RING_PID_HINTS] = 1;
	return bpf_map_update_elem(bpf_map__fd(programs->bpf->maps.processes), &pid, &flags,
				   BPF_ANY);
}

void programs_flag(const struct programs *programs, pid_t pid, uint32_t flags)
{
	int fd = bpf_map__fd(programs->bpf->maps.processes);
	uint32_t old;

	if (bpf_map_lookup_elem(fd, &pid, &old) || (old & flags) == flags)
		return;
	flags |= old;
	bpf_map_update_elem(fd, &pid, &flags, BPF_EXIST);
}

void programs_untrace(const struct programs *programs, pid_t pid)
{
	const struct bpf_map *threads = programs->bpf->maps.threads;
	/* The kernel's struct thread starts with its pid. */
	uint32_t thread[bpf_map__value_size(threads) / sizeof(uint32_t)], key, next, slot;
	int fd = bpf_map__fd(threads), slots = bpf_map__fd(programs->bpf->maps.thread_slots);

	bpf_map_delete_elem(bpf_map__fd(programs->bpf->maps.processes), &pid);
	for (int end = bpf_map_get_next_key(slots, NULL, &next); !end;) {
		key = next;
		end = bpf_map_get_next_key(slots, &key, &next);
		if (bpf_map_lookup_elem(slots, &key, &slot) ||
		    bpf_map_lookup_elem(fd, &slot, thread) || thread[0] != (uint32_t)pid)
			continue;
		bpf_map_delete_elem(slots, &key);
		bpf_map_update_elem(fd, &slot, memset(thread, 0, sizeof(thread)), BPF_ANY);
	}
}
