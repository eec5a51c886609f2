// SPDX-License-Identifier: BSD-2-Clause
/* Each finding comes from the call that an attach would make. */
#include "capture/check.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/clock.h"
#include "capture/programs.h"
#include "capture/uprobe.h"
#include "counters/cpus.h"
#include "target/maps.h"
#include "tracer.skel.h"

#define BEST_NICE (-20)

void check_found(struct checker *checker, const char *topic, enum tracer_finding_status status,
		 const char *detail, const char *remedy)
{
	struct tracer_finding finding = { topic, status, detail, remedy };

	if (!checker->result)
		checker->result = checker->fn(&finding, checker->ctx);
}

/* For what tracing cannot do without. Returns whether it is there. */
static bool required(struct checker *checker, const char *topic, int err,
		     const struct tracer_error *error, const char *detail)
{
	check_found(checker, topic, err ? TRACER_FINDING_FAILED : TRACER_FINDING_OK,
		    err ? error->cause : detail, err ? error->remedy : "");
	return !err;
}

static void optional(struct checker *checker, const char *topic, bool works, const char *detail,
		     const char *lack, const char *remedy)
{
	check_found(checker, topic, works ? TRACER_FINDING_OK : TRACER_FINDING_LIMITED,
		    works ? detail : lack, works ? "" : remedy);
}

static void untried(struct checker *checker, const char *topic)
{
	check_found(checker, topic, TRACER_FINDING_UNKNOWN, "not tried, because of the above", "");
}

/* It is probed, and never called. */
static __attribute__((noinline)) void trial_site(void)
{
	__asm__ volatile("nop");
}

static int probe_own_code(struct tracer_bpf *bpf, const struct kernel_features *features)
{
	struct uprobe probe = { 0 };
	struct uprobe_request request = {
		.multi = features->uprobe_multi,
		.program_fd = bpf_program__fd(bpf->progs.on_counted),
		.file_fd = proc_open_own_code((uintptr_t)trial_site, &probe.offset),
		.pid = getpid(),
		.probes = &probe,
		.nr_probes = 1,
	};
	struct links links = { 0 };
	int err;

	if (request.file_fd < 0)
		return request.file_fd;
	probe.offset = uprobe_function_entry(request.file_fd, probe.offset);
	err = uprobes_attach(&links, &request);
	links_close(&links);
	close(request.file_fd);
	return err;
}

static void check_uprobes(struct checker *checker, struct tracer_bpf *bpf,
			  const struct kernel_features *features)
{
	int err = probe_own_code(bpf, features);
	struct tracer_error error;

	error_system(&error, err, "cannot attach a uprobe");
	error_remedy(
		&error, "%s",
		err == -EPERM || err == -EACCES
			? "run it with sudo; without uprobe_multi, some kernels want CAP_SYS_ADMIN"
			: "mount /proc and /sys, and use a kernel built with CONFIG_UPROBE_EVENTS");
	required(checker, "uprobes", err, &error, "one was attached to the tracer itself");
	optional(checker, "uprobe_multi", features->uprobe_multi,
		 "any number of probes attach and detach at once",
		 "missing, so each probe takes a descriptor, and up to 0.1 s to detach",
		 "Linux 6.10 and later have it, and so do later releases of 6.6");
	optional(
		checker, "last_events", features->exit_hook && features->exec_hook,
		"a thread's last events are saved as it exits or execs",
		"there is no hook before exit or exec, so a thread's last events may be reported as lost",
		"use a kernel built with CONFIG_FUNCTION_TRACER or CONFIG_KPROBE_EVENTS");
	optional(checker, "wakers", features->interrupt_mask,
		 "a thread that ends a wait can be told from an interrupt",
		 "a thread that ends a wait cannot be told from an interrupt, so none is named",
		 "use a kernel whose BTF has its per-CPU variables");
}

static int try_programs(struct programs *programs, struct tracer_error *error)
{
	int err =
		programs_probe(programs, error) ?: programs_open(programs, 256 * KIB, true, error);

	if (err)
		return err;
	/* Or the verifier would skip the code that reads them. */
	programs->bpf->rodata->perf_counters = 1;
	programs->bpf->rodata->hooks_faults = true;
	bpf_program__set_autoload(programs->bpf->progs.on_fault, true);
	return programs_load(programs, error) ?: programs_attach(programs, error);
}

static void check_programs(struct checker *checker, bool possible)
{
	struct programs programs = { 0 };
	struct tracer_error error;

	if (!possible)
		untried(checker, "programs");
	if (possible && required(checker, "programs", try_programs(&programs, &error), &error,
				 "the BPF programs load, and attach to the scheduler")) {
		check_uprobes(checker, programs.bpf, &programs.features);
	} else {
		untried(checker, "uprobes");
		untried(checker, "uprobe_multi");
		untried(checker, "last_events");
		untried(checker, "wakers");
	}
	programs_release(&programs);
}

static void check_counters(struct checker *checker)
{
	int nr_cpus = libbpf_num_possible_cpus();
	struct cpu_counters *cpus = NULL;
	struct tracer_error error;
	struct counter_set set;

	if (nr_cpus < 0)
		error_system(&error, nr_cpus, "cannot count the CPUs");
	else if (!counter_set_parse(&set, NULL, &error))
		cpus = cpu_counters_open(&set, (uint32_t)nr_cpus, &error);
	optional(checker, "pmu", cpus && !cpu_counters_check(cpus, &set, &error),
		 "hardware counters work", error.cause, error.remedy);
	cpu_counters_close(cpus);
}

/* A nice value is one thread's, so the caller's does not change. */
static void *try_priority(void *worked)
{
	*(bool *)worked = !setpriority(PRIO_PROCESS, (id_t)gettid(), BEST_NICE);
	return NULL;
}

static void check_priority(struct checker *checker)
{
	bool worked = false;
	pthread_t thread;

	if (pthread_create(&thread, NULL, try_priority, &worked)) {
		check_found(checker, "priority", TRACER_FINDING_UNKNOWN,
			    "cannot start a thread to try it in", "");
		return;
	}
	pthread_join(thread, NULL);
	optional(checker, "priority", worked, "the tracer can raise its own",
		 "the tracer cannot raise its own, so a busy target may make it lose events",
		 "run it with sudo, or add CAP_SYS_NICE");
}

void check_machine(struct checker *checker)
{
	struct tracer_error error;
	bool possible = required(checker, "rights", kernel_check_rights(&error), &error,
				 "BPF programs may be loaded (root, or CAP_BPF and CAP_PERFMON)");

	possible &= required(checker, "btf", kernel_check_btf(&error), &error,
			     "the kernel describes its types");
	check_programs(checker, possible);
	check_counters(checker);
	optional(
		checker, "clock", clock_trusted(), "the kernel trusts the cycle counter",
		"the kernel does not trust the cycle counter, so each CPU's is calibrated and times may be a little off",
		"see /sys/devices/system/clocksource/clocksource0; a virtual machine needs an invariant TSC");
	check_priority(checker);
}
