// SPDX-License-Identifier: BSD-2-Clause
/* Whether tracer_cursor_attach() would work: the machine's findings, then those of a target. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "capture/check.h"
#include "ocaml/find.h"
#include "rules/profile.h"
#include "rules/rules.h"
#include "symbols/unwind.h"
#include "target/proc.h"

struct census {
	struct rules rules;
	size_t nr_own;
	size_t nr_foreign;
	char left_out[256]; /* about the first object that could not be read */
};

static int count_probe(const struct tracer_probe *probe, void *ctx)
{
	struct census *census = ctx;
	char label[512];

	if (probe->kind != TRACER_PROBE_USDT) {
		census->nr_own++;
		return 0;
	}
	census->nr_foreign++;
	snprintf(label, sizeof(label), "%s:%s", probe->provider, probe->name);
	rules_detect(&census->rules, label);
	return 0;
}

static void note_left_out(enum tracer_notice_level level, const char *message, void *ctx)
{
	struct census *census = ctx;

	if (level == TRACER_NOTICE_WARNING && !census->left_out[0])
		snprintf(census->left_out, sizeof(census->left_out), "%s", message);
}

static void report_probes(struct checker *checker, const struct census *census, pid_t pid)
{
	bool ocaml = ocaml_has_events(pid);
	const char *profile = NULL;
	char detail[256], remedy[128];

	for (size_t i = 0; i < census->rules.nr_profiles; i++)
		if (census->rules.profiles[i].active)
			profile = census->rules.profiles[i].name;
	snprintf(detail, sizeof(detail), "%zu of <tracer/probe.h> and %zu other USDTs%s%s%s",
		 census->nr_own, census->nr_foreign, profile ? "; the profile is " : "",
		 profile ?: "", ocaml ? "; OCaml's runtime events are on" : "");
	snprintf(
		remedy, sizeof(remedy),
		"no profile fits, so choose from `tracer list %d` with --usdt, or functions with --func",
		pid);
	if (census->nr_own || profile || ocaml)
		check_found(checker, "probes", TRACER_FINDING_OK, detail, "");
	else if (census->nr_foreign)
		check_found(checker, "probes", TRACER_FINDING_LIMITED, detail, remedy);
	else
		check_found(
			checker, "probes", TRACER_FINDING_LIMITED,
			"the process has no probes; its requests on sockets, its threads and its stacks can be traced",
			"for more spans, choose functions with --func, or add probes with <tracer/probe.h>; start an OCaml 5 program with OCAML_RUNTIME_EVENTS_START=1");
}

static void report_access(struct checker *checker, const struct census *census, pid_t pid)
{
	int memory = census->nr_own ? proc_open_memory(proc_live_thread(pid), O_RDONLY) : -1;

	if (memory >= 0)
		close(memory);
	if (census->nr_own && memory < 0)
		check_found(checker, "target", TRACER_FINDING_FAILED,
			    "the memory of the process cannot be read",
			    "run it with sudo, or add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
	else if (census->left_out[0])
		check_found(
			checker, "target", TRACER_FINDING_LIMITED, census->left_out,
			"sudo, or CAP_DAC_READ_SEARCH and CAP_CHECKPOINT_RESTORE, opens every mapped file");
	else
		check_found(checker, "target", TRACER_FINDING_OK,
			    "the process and its files can be read", "");
}

static void report_advice(const struct advice *advice, void *checker)
{
	if (advice->lack)
		check_found(checker, "stacks", TRACER_FINDING_LIMITED, advice->lack,
			    advice->remedy ?: "");
	else if (advice->works)
		check_found(checker, "stacks", TRACER_FINDING_OK, advice->works, "");
}

static void report_runtimes(struct checker *checker, pid_t pid)
{
	struct unwinder unwinder;

	unwinder_init(&unwinder, known_runtimes);
	unwinder_advise(&unwinder, pid, report_advice, checker);
	unwinder_release(&unwinder);
}

static int check_target(struct checker *checker, pid_t pid, struct tracer_error *error)
{
	struct census census = { 0 };
	TRACER_OPTS(tracer_list_opts, list, .pid = pid, .notice = note_left_out,
		    .notice_ctx = &census);
	TRACER_OPTS(tracer_attach_opts, defaults);
	int err = rules_read(&census.rules, &defaults, error);
	struct tracer_error problem;

	if (!err && tracer_list(&list, count_probe, &census, &problem)) {
		check_found(checker, "target", TRACER_FINDING_FAILED, problem.cause,
			    problem.remedy);
		check_found(checker, "probes", TRACER_FINDING_UNKNOWN,
			    "not tried, because of the above", "");
	} else if (!err) {
		report_access(checker, &census, pid);
		report_probes(checker, &census, pid);
		report_runtimes(checker, proc_find(pid, NULL));
	}
	rules_release(&census.rules);
	return err;
}

int tracer_check(const struct tracer_check_opts *opts, tracer_finding_fn fn, void *ctx,
		 struct tracer_error *error)
{
	struct checker checker = { .fn = fn, .ctx = ctx };
	struct tracer_check_opts ours;
	int err = opts_copy(&ours, sizeof(ours), opts, error);

	if (err)
		return err;
	if (!fn)
		return error_usage(error, "a check takes a callback");
	check_machine(&checker);
	if (ours.pid && !checker.result)
		err = check_target(&checker, ours.pid, error);
	return err ?: checker.result;
}
