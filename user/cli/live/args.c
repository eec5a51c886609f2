// SPDX-License-Identifier: BSD-2-Clause
/* The options of every command that traces. */
#include "cli/live/args.h"

#include <stdlib.h>
#include <strings.h>

#include "target/proc.h"

#define AT(member) offsetof(struct trace_args, member)

static int parse_overhead(const char *text, void *dest, struct tracer_error *error)
{
	double *share = dest;

	*share = TRACER_NO_BUDGET;
	if (!strcasecmp(text, "none"))
		return 0;
	if (!parse_percent(text, share, error) && *share > 0 && *share <= 1)
		return 0;
	error_usage(error, "\"%s\" is not a budget", text);
	error_remedy(error, "give a percentage above 0 and up to 100, such as 5%% or 0.5, or none");
	return -EINVAL;
}

static int parse_sockets(const char *text, void *dest, struct tracer_error *error)
{
	static const char *const words[] = { [TRACER_SOCKETS_AUTO] = "auto",
					     [TRACER_SOCKETS_ALL] = "all",
					     [TRACER_SOCKETS_NONE] = "none" };
	enum tracer_sockets *sockets = dest;

	for (*sockets = 0; *sockets < ARRAY_SIZE(words); ++*sockets)
		if (!strcasecmp(text, words[*sockets]))
			return 0;
	return error_usage(error, "\"%s\" is not auto, all or none", text);
}

/* clang-format off */
const struct cli_option tracing_options[] = {
	{ "pid", 'p', "PID", parse_pids, AT(pids), "the process to attach to; may repeat" },
	{ "process", 0, "NAME", parse_list, AT(processes), "or every process of that name" },
	{ "cgroup", 0, "PATH", parse_list, AT(cgroups), "or those in a cgroup and below it" },
	{ "unit", 0, "UNIT", parse_list, AT(units), "or those of a systemd unit" },
	{ "duration", 'd', "TIME", parse_duration, AT(duration_ns),
	  "stop after TIME: 10, 10s, 500ms, 2m" },
	{ "output", 'o', "FILE", parse_string, AT(output), "also record to FILE" },
	{ "trigger", 0, "SPAN=TIME", parse_trigger, AT(keep.triggers),
	  "record only around slower spans; may repeat" },
	{ "max-size", 0, "SIZE", parse_size, AT(keep.max_bytes),
	  "of the recording; 1G by default with --trigger" },
	{ "counters", 'e', "LIST|none", parse_comma_list, AT(counters),
	  "by perf's names: cycles,instructions:u,r01c2" },
	{ "count", 0, "GLOB", parse_list, AT(count),
	  "read counters at these spans too; may repeat" },
	{ "func", 0, "[OBJECT:]GLOB", parse_list, AT(funcs),
	  "a span for each call of these functions" },
	{ "sockets", 0, "auto|all|none", parse_sockets, AT(sockets),
	  "time requests on sockets; auto: if no probes do" },
	{ "tls", 0, NULL, parse_flag, AT(tls), "probe OpenSSL, to name the requests inside TLS" },
	{ "traceparent", 0, NULL, parse_flag, AT(traceparent),
	  "keep that header of HTTP requests, for OTLP" },
	{ "usdt", 0, "PROVIDER:GLOB", parse_list, AT(usdts),
	  "trace other projects' USDTs, paired by suffix" },
	{ "span", 0, "NAME=BEGIN,END", parse_list, AT(spans),
	  "a span from one USDT to the first of others" },
	{ "arg", 0, "PROBE:NAME=ARG", parse_list, AT(args),
	  "name an argument: arg0, str(arg0), i32(ret)..." },
	{ "key", 0, "SPAN=ARG", parse_list, AT(keys),
	  "pair its USDTs by an argument, not by thread" },
	{ "profile", 0, "NAME|none", parse_list, AT(profiles),
	  "postgresql, python, openjdk...; else detected" },
	{ "max-overhead", 0, "PCT|none", parse_overhead, AT(max_overhead),
	  "trace in turns what costs more; 5% with -p" },
	{ "stacks-above", 0, "TIME|none", parse_stack_threshold, AT(stacks_above_ns),
	  "record stacks for longer blocks; 1ms by default" },
	{ "sample", 0, "HZ|none", parse_sample_rate, AT(sample_hz),
	  "CPU samples a second; 499 where stacks are kept" },
	{ "buffer-size", 0, "SIZE", parse_size, AT(buffer_bytes),
	  "of the kernel's ring buffer: 16M, 256M" },
	{ "no-follow", 0, NULL, parse_flag, AT(no_follow), "leave child processes alone" },
	{ "no-fields", 0, NULL, parse_flag, AT(no_fields),
	  "capture no payloads: they may hold customer data" },
	{ "no-ocaml", 0, NULL, parse_flag, AT(no_ocaml), "leave OCaml's runtime events alone" },
	{ 0 },
};
/* clang-format on */

bool trace_args_have_targets(const struct trace_args *args)
{
	return args->pids.size || args->processes.size || args->cgroups.size || args->units.size;
}

int trace_args_check_targets(const struct trace_args *args, char *const *launch,
			     struct tracer_error *error)
{
	if (trace_args_have_targets(args) && launch)
		return error_usage(error, "both %s and a command were given",
				   args->pids.size ? "-p" : "running processes");
	if (!trace_args_have_targets(args) && (!launch || !launch[0]))
		return error_usage(error, "nothing to trace");
	return 0;
}

struct selector trace_args_selector(const struct trace_args *args)
{
	return (struct selector){ args->processes.items, args->cgroups.items, args->units.items };
}

static int add_pid(pid_t pid, void *pids)
{
	return pid_list_add(pids, pid, NULL);
}

static bool has_parent_in(const struct pid_list *pids, pid_t pid)
{
	pid_t parent = proc_parent(pid);

	for (size_t i = 0; i < pids->size; i++)
		if (pids->items[i] == parent)
			return true;
	return false;
}

/* Each name has to stand for some process, as each pid has. */
static int add_selected(const struct selector *selector, bool follow, struct pid_list *pids,
			struct tracer_error *error)
{
	struct pid_list all = { 0 };
	int err = selector_each(selector, add_pid, &all);

	for (size_t i = 0; !err && i < all.size; i++)
		if (!follow || !has_parent_in(&all, all.items[i]))
			err = add_pid(all.items[i], pids);
	free(all.items);
	if (err)
		return error_system(error, err, "cannot list the processes");
	if (all.size)
		return 0;
	error_set(error, ESRCH, "cannot find %s", selector_describe(selector).s);
	error_remedy(error, "%s; `tracer watch` waits for one",
		     selector->names   ? "`ps -e` lists their names"
		     : selector->units ? "`systemctl status` lists the units that run"
				       : "/proc/PID/cgroup gives the path of a process's cgroup");
	return -ESRCH;
}

int trace_args_find_targets(const struct trace_args *args, struct pid_list *pids,
			    struct tracer_error *error)
{
	const struct string_list *lists[] = { &args->processes, &args->cgroups, &args->units };
	int err = 0;

	for (size_t i = 0; !err && i < args->pids.size; i++)
		err = pid_list_add(pids, args->pids.items[i], error);
	for (size_t kind = 0; kind < ARRAY_SIZE(lists); kind++) {
		for (size_t i = 0; !err && i < lists[kind]->size; i++) {
			const char *const one[] = { lists[kind]->items[i], NULL };
			const struct selector selector = { kind == 0 ? one : NULL,
							   kind == 1 ? one : NULL,
							   kind == 2 ? one : NULL };

			err = add_selected(&selector, !args->no_follow, pids, error);
		}
	}
	return err;
}

struct tracer_attach_opts trace_args_attach_opts(const struct trace_args *args)
{
	TRACER_OPTS(tracer_attach_opts, opts, .pids = args->pids.items, .nr_pids = args->pids.size,
		    .counters = args->counters, .count = args->count.items,
		    .buffer_bytes = args->buffer_bytes, .no_follow = args->no_follow,
		    .no_fields = args->no_fields, .funcs = args->funcs.items,
		    .usdts = args->usdts.items, .spans = args->spans.items,
		    .args = args->args.items, .keys = args->keys.items,
		    .profiles = args->profiles.items, .max_overhead = args->max_overhead,
		    .stacks_above_ns = args->stacks_above_ns, .sample_hz = args->sample_hz,
		    .no_ocaml = args->no_ocaml, .sockets = args->sockets,
		    .traceparent = args->traceparent, .tls = args->tls);

	return opts;
}
