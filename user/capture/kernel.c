// SPDX-License-Identifier: BSD-2-Clause
/* Features are found by trying them: distributions backport too much for a version to tell. */
#include "capture/kernel.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "abi/ring.h"
#include "capture/uprobe.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

/* Of the kernel's preempt count. Where it also counts who disabled interrupts, two move up. */
#define HARDIRQ_OR_NMI 0x00ff0000U
#define HARDIRQ_OR_NMI_MOVED 0x7f000000U

libbpf_print_fn_t quiet_libbpf(void)
{
	libbpf_print_fn_t usual = libbpf_set_print(NULL);

	if (secure_getenv("TRACER_DEBUG"))
		libbpf_set_print(usual);
	return usual;
}

static int load_empty_program(enum bpf_prog_type type, int attach_type, int btf_id)
{
	const struct bpf_insn return_0[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					     { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, opts, .expected_attach_type = attach_type,
		    .attach_btf_id = (uint32_t)btf_id);

	return bpf_prog_load(type, NULL, "Dual BSD/GPL", return_0, ARRAY_SIZE(return_0), &opts);
}

/* Whether a program may call @helper, one of the bpf_probe_read_*(). */
static bool may_read_with(enum bpf_func_id helper)
{
	const struct bpf_insn read_nothing[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X,
		  .dst_reg = BPF_REG_1,
		  .src_reg = BPF_REG_10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2 },
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = helper },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", read_nothing,
			       ARRAY_SIZE(read_nothing), NULL);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

/* The two helpers are of one age, and lockdown hides one. Its file in /sys may not be mounted. */
static int check_lockdown(struct tracer_error *error)
{
	if (may_read_with(BPF_FUNC_probe_read_kernel) || !may_read_with(BPF_FUNC_probe_read_user))
		return 0;
	error_set(
		error, EPERM,
		"the kernel is locked down in confidentiality mode, so BPF may not read its memory, even for root");
	error_remedy(
		error,
		"boot with lockdown=integrity, under which tracing works; a program can also record itself with TRACER_OUTPUT=FILE");
	return -EPERM;
}

int kernel_check_rights(struct tracer_error *error)
{
	int fd = load_empty_program(BPF_PROG_TYPE_KPROBE, 0, 0);

	if (fd >= 0) {
		close(fd);
		return check_lockdown(error);
	}
	if (fd != -EPERM && fd != -EACCES) {
		error_system(error, fd, "this kernel cannot load BPF tracing programs");
		error_remedy(
			error,
			"use Linux 6.1 or later built with CONFIG_BPF_EVENTS and CONFIG_UPROBE_EVENTS");
	} else if (geteuid()) {
		error_set(
			error, fd,
			"no permission to load BPF programs, which takes CAP_BPF and CAP_PERFMON");
		error_remedy(
			error,
			"run it with sudo, or with those and CAP_SYS_PTRACE; a program can also record itself with TRACER_OUTPUT=FILE");
	} else {
		error_set(error, fd, "no permission to load BPF programs, even as root");
		error_remedy(
			error,
			"in a container, add CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE and let seccomp pass bpf() and perf_event_open(); elsewhere, look for a denial by SELinux or AppArmor");
	}
	return fd;
}

int kernel_check_btf(struct tracer_error *error)
{
	if (!access(BTF_PATH, R_OK))
		return 0;
	error_system(error, errno, "the kernel has no BTF type information: " BTF_PATH);
	error_remedy(
		error,
		"mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF=y, as those of Debian, Ubuntu and Fedora are");
	return -ENOENT;
}

static bool has_uprobe_multi(void)
{
	int fd = load_empty_program(BPF_PROG_TYPE_KPROBE, UPROBE_MULTI_ATTACH_TYPE, 0);
	bool works = fd >= 0 && uprobe_multi_works(fd);

	if (fd >= 0)
		close(fd);
	return works;
}

/* How many arguments a tracepoint has, or 0 if there is none of that name. */
static int tracepoint_args(const struct btf *btf, const char *name)
{
	const struct btf_type *type;
	char type_name[64];
	int id;

	snprintf(type_name, sizeof(type_name), "btf_trace_%s", name);
	id = btf__find_by_name_kind(btf, type_name, BTF_KIND_TYPEDEF);
	if (id <= 0)
		return 0;
	/* It names a pointer to a function, whose first parameter is not the tracepoint's. */
	type = btf__type_by_id(btf, btf__type_by_id(btf, (uint32_t)id)->type);
	return btf_vlen(btf__type_by_id(btf, type->type)) - 1;
}

static enum kernel_hook function_hook(const struct kernel_features *features, const struct btf *btf,
				      const char *function)
{
	int id = btf__find_by_name_kind(btf, function, BTF_KIND_FUNC);
	int program = id > 0 ? load_empty_program(BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, id) : -1;
	int link = program >= 0 ? bpf_raw_tracepoint_open(NULL, program) : -1;

	if (program >= 0)
		close(program);
	if (link >= 0) {
		close(link);
		return HOOK_FENTRY;
	}
	return features->kprobes ? HOOK_KPROBE : HOOK_NONE;
}

/* The offset of a per-CPU variable among the others, or -1. */
static int64_t per_cpu_offset(const struct btf *btf, const char *name)
{
	int section = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_type *type = section > 0 ? btf__type_by_id(btf, (uint32_t)section) : NULL;

	for (int i = 0; type && i < btf_vlen(type); i++) {
		const struct btf_var_secinfo *variable = &btf_var_secinfos(type)[i];

		if (!strcmp(name, btf__name_by_offset(
					  btf, btf__type_by_id(btf, variable->type)->name_off)))
			return variable->offset;
	}
	return -1;
}

static void find_preempt_count(const struct btf *btf, struct kernel_features *features)
{
	int64_t run_queue = per_cpu_offset(btf, "runqueues");
#ifdef __x86_64__
	int64_t count = per_cpu_offset(btf, "__preempt_count"),
		hot = per_cpu_offset(btf, "pcpu_hot");

	/* From 6.2 to 6.14 it is in that struct, after the pointer to the current task. */
	if (count < 0 && hot >= 0)
		count = hot + (int64_t)sizeof(void *);
	if (count < 0)
		return;
	features->preempt_count_offset = count - run_queue;
#endif
	if (run_queue >= 0)
		features->interrupt_mask =
			SERVING_SOFTIRQ | (per_cpu_offset(btf, "local_interrupt_disable_state") < 0
						   ? HARDIRQ_OR_NMI
						   : HARDIRQ_OR_NMI_MOVED);
}

/* Unix sockets may be in a module. */
static void find_socket_types(const struct btf *btf, struct kernel_features *features)
{
	int tcp = btf__find_by_name_kind(btf, "tcp_sock", BTF_KIND_STRUCT);
	int local = btf__find_by_name_kind(btf, "unix_sock", BTF_KIND_STRUCT);

	if (tcp <= 0 || local <= 0 ||
	    btf__find_by_name_kind(btf, "bpf_rdonly_cast", BTF_KIND_FUNC) <= 0)
		return;
	features->tcp_sock_id = (uint32_t)tcp;
	features->unix_sock_id = (uint32_t)local;
}

int kernel_probe_with_btf(struct kernel_features *features, struct btf **kept,
			  struct tracer_error *error)
{
	libbpf_print_fn_t usual;
	struct btf *btf;
	int err = kernel_check_rights(error);

	if (!err)
		err = kernel_check_btf(error);
	if (err)
		return err;
	usual = quiet_libbpf();
	btf = btf__parse_raw(BTF_PATH);
	err = -errno;
	libbpf_set_print(usual);
	if (!btf) {
		error_system(error, err, "cannot read the kernel's BTF, " BTF_PATH);
		error_remedy(error, "build tracer with a newer libbpf");
		return err;
	}
	features->can_hold_cpu =
		btf__find_by_name_kind(btf, "bpf_preempt_disable", BTF_KIND_FUNC) > 0;
	features->kprobes = !access("/sys/bus/event_source/devices/kprobe", F_OK);
	features->socket_tracepoints = tracepoint_args(btf, "sock_recv_length");
	if (features->socket_tracepoints)
		find_socket_types(btf, features);
	features->resume_tracepoint = tracepoint_args(btf, "sched_exit_tp");
	/* That came with the fast kind of SRCU, which then took over guarding them. */
	features->preemptible_tracepoints =
		btf__find_by_name_kind(btf, "srcu_ctr", BTF_KIND_STRUCT) > 0;
	features->uprobe_multi = has_uprobe_multi();
	/* The change that gave this tracepoint a second argument also moved it before exit_mm(). */
	features->exit_hook = tracepoint_args(btf, "sched_process_exit") > 1
				      ? HOOK_TRACEPOINT
				      : function_hook(features, btf, "do_exit");
	features->exec_hook = tracepoint_args(btf, "sched_prepare_exec")
				      ? HOOK_TRACEPOINT
				      : function_hook(features, btf, "begin_new_exec");
	find_preempt_count(btf, features);
	*kept = btf;
	return 0;
}

int kernel_probe(struct kernel_features *features, struct tracer_error *error)
{
	struct btf *btf = NULL;
	int err = kernel_probe_with_btf(features, &btf, error);

	btf__free(btf);
	return err;
}
