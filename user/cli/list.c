// SPDX-License-Identifier: BSD-2-Clause
/* tracer list: the probes or the functions in a process or a binary. */
#include <string.h>

#include "cli/commands.h"
#include "cli/messages/message.h"
#include "cli/output/output.h"
#include "ocaml/find.h"
#include "report/probes.h"

struct list_args {
	bool json;
	const char *func;
};

/* clang-format off */
static const struct cli_option options[] = {
	{ "func", 0, "[OBJECT:]GLOB", parse_string, offsetof(struct list_args, func),
	  "the same as the second operand: list these functions" },
	{ "json", 0, NULL, parse_flag, offsetof(struct list_args, json), "the probes as JSON" },
	{ 0 },
};
/* clang-format on */

static int run_list(const struct invocation *call, struct tracer_error *error)
{
	TRACER_OPTS(tracer_list_opts, opts, .notice = cli_notice);
	const struct list_args *args = call->args;
	const char *target = call->operands[0];
	struct buffer text = { 0 };
	struct probe_report report;
	int err;

	opts.funcs = call->nr_operands > 1 ? call->operands[1] : args->func;
	if (target[strspn(target, "0123456789")])
		opts.path = target;
	else if (parse_pid(target, &opts.pid, error))
		return -EINVAL;
	probe_report_begin(&report, args->json, &text);
	err = tracer_list(&opts, probe_report_add, &report, error);
	if (probe_report_end(&report))
		err = error_no_memory(error);
	if (!err && opts.funcs && !report.count)
		cli_say("no function of %s%s matches '%s'; '*' lists all that have a symbol, and a stripped program has more with its debug file installed",
			opts.pid ? "process " : "", target, opts.funcs);
	else if (!err && !opts.funcs && opts.pid && ocaml_has_events(opts.pid))
		cli_say("process %d has OCaml's runtime events on: tracer -p %d traces its GC phases, counters and user events",
			opts.pid, opts.pid);
	else if (!err && !report.count)
		cli_say("%s%s has no probes; add some with <tracer/probe.h>, or see its functions for --func with `tracer list %s '*'`",
			opts.pid ? "process " : "", target, target);
	if (!err)
		err = output_print(&text, error);
	buffer_release(&text);
	return err;
}

const struct command list_command = {
	.name = "list",
	.operands = "PID|FILE [GLOB]",
	.summary = "list the probes, or the functions, of a process or a binary",
	.options = options,
	.args_bytes = sizeof(struct list_args),
	.min_operands = 1,
	.max_operands = 2,
	.run = run_list,
};
