// SPDX-License-Identifier: BSD-2-Clause
/* One cursor, and what takes turns with polling it: targets, incidents, --exec and signals. */
#include "cli/watch/loop.h"

#include <malloc.h>
#include <string.h>
#include <unistd.h>

#include "cli/live/spelling.h"
#include "cli/messages/message.h"
#include "cli/watch/finder.h"
#include "cli/watch/hook.h"
#include "cli/watch/settings.h"
#include "cursor/catalog.h"
#include "cursor/cursor.h"
#include "incident/incidents.h"
#include "target/proc.h"
#include "telemetry/telemetry.h"

#define MAX_WAIT_NS (50 * NS_PER_MS)
#define CHORES_NS (2 * NS_PER_S)
/* The targets that there are now may have all those sites, and a new cursor would not help. */
#define MIN_CURSOR_LIFE_NS (3600 * NS_PER_S)

struct watch {
	const struct invocation *call;
	struct settings initial;
	struct settings reread; /* zeroed until a SIGHUP */
	struct pid_list pids;	/* those of -p that still run; @initial owns the items */
	struct child child;
	struct folder folder;
	struct hook hook;
	struct tracer_cursor *cursor;
	struct incidents *incidents;
	struct finder finder;
	struct telemetry *telemetry; /* or NULL */
	uint64_t end_ns;
	uint64_t chores_ns;
	bool on_terminal;
	bool stopped;  /* the cursor was told to */
	bool renewing; /* and another is to follow it */
	bool spelling_checked;
};

/* For what a SIGHUP can change. The rest is in @initial. */
static const struct watch_args *current_args(const struct watch *watch)
{
	return watch->reread.args ?: watch->initial.args;
}

static int check_args(const struct watch_args *args, struct tracer_error *error)
{
	if (!trace_args_have_targets(&args->trace))
		error_usage(error, "nothing to watch");
	else if (!args->dir)
		error_usage(error, "watch needs a folder for its incidents");
	else
		return recording_check(&args->trace.keep, true, error)
			       ?: hook_check(args->exec, error);
	error_remedy(error,
		     "give --dir DIR, and --process NAME, --unit NAME, --cgroup PATH or -p PID");
	return -EINVAL;
}

static int configure_incidents(struct watch *watch, const struct watch_args *args,
			       struct tracer_error *error)
{
	struct tracer_trigger triggers[MAX_TRIGGERS];
	const struct incident_settings settings = { triggers,
						    recording_triggers(&args->trace.keep, triggers),
						    args->trace.keep.max_bytes };

	return incidents_configure(watch->incidents, &settings, error);
}

static bool is_among(const char *word, const char *const *list)
{
	while (*list && strcmp(*list, word) != 0)
		list++;
	return *list;
}

static void warn_if_fixed(const char *option, void *ctx)
{
	static const char *const rereadable[] = { "process",  "cgroup", "unit", "trigger",
						  "max-size", "exec",	NULL };

	(void)ctx;
	if (!is_among(option, rereadable))
		cli_say("warning: the change to \"%s\" takes effect only when the watch is restarted",
			option);
}

static void reread_settings(struct watch *watch)
{
	const char *path = watch->initial.args->config;
	struct tracer_error error;
	struct settings fresh;
	struct selector selector;

	if (!path) {
		cli_say("SIGHUP rereads the settings file, and there is none: see --config");
		return;
	}
	if (settings_load(&fresh, watch->initial.command, watch->call, &error) ||
	    check_args(fresh.args, &error) || configure_incidents(watch, fresh.args, &error)) {
		cli_say("warning: the settings stay as they were: %s%s%s", error.cause,
			*error.remedy ? "; " : "", error.remedy);
		settings_release(&fresh);
		return;
	}
	settings_release(&watch->reread);
	watch->reread = fresh;
	selector = trace_args_selector(&fresh.args->trace);
	finder_set_selector(&watch->finder, &selector);
	watch->hook.program = fresh.args->exec;
	watch->spelling_checked = false;
	settings_each_change(&watch->initial, &fresh, warn_if_fixed, NULL);
	cli_say("reread %s", path);
}

static void handle_signals(struct watch *watch, uint64_t now_ns)
{
	struct signal_notes notes = signals_take();

	/* A terminal that has been hung up is one no longer. */
	if (notes.stop || (notes.hangup && watch->on_terminal && !isatty(STDERR_FILENO)))
		watch->end_ns = now_ns;
	else if (notes.hangup)
		reread_settings(watch);
	if (notes.user)
		incidents_keep_now(watch->incidents);
	if (notes.suspend)
		signals_suspend();
}

/* A span that has not ended is in no bucket of the histogram. */
static void count_incident(struct watch *watch, const struct incident *incident)
{
	const struct slowest *slowest = &incident->slowest;

	telemetry_add_incident(watch->telemetry, incident->name,
			       slowest->open || slowest->given_up ? NULL : slowest->span,
			       incident_field(incident, "op"), slowest->dur_ns);
}

static void announce_incidents(struct watch *watch)
{
	struct incident *incident;

	while ((incident = incidents_take(watch->incidents))) {
		cli_say("%s%s", incident->err ? "warning: " : "",
			incident->line.size ? (const char *)incident->line.data : incident->name);
		count_incident(watch, incident);
		hook_add(&watch->hook, incident);
	}
}

static void do_chores(struct watch *watch, uint64_t now_ns)
{
	const struct tracer_info *info = tracer_cursor_info(watch->cursor);

	watch->chores_ns = now_ns + CHORES_NS;
	cursor_free_idle_names(watch->cursor);
	if (!watch->spelling_checked && info->events) {
		watch->spelling_checked = true;
		spelling_check_triggers(&current_args(watch)->trace, NULL, watch->cursor,
					&(struct notifier){ .fn = cli_notice });
	}
	if (now_ns < info->start_ns + MIN_CURSOR_LIFE_NS || !cursor_sites_run_low(watch->cursor))
		return;
	cli_say("attaching anew, to make room for the probes of more builds");
	watch->renewing = true;
}

static void take_turn(struct watch *watch, uint64_t now_ns)
{
	struct finder *finder = &watch->finder;

	handle_signals(watch, now_ns);
	announce_incidents(watch);
	hook_tick(&watch->hook, now_ns);
	telemetry_tick(watch->telemetry, finder->nr_targets);
	if (watch->stopped)
		return;
	finder_tick(finder, now_ns);
	if (now_ns >= watch->chores_ns)
		do_chores(watch, now_ns);
	/* A pid does not come back. */
	if (!finder->nr_targets && selector_is_empty(&finder->selector))
		watch->end_ns = now_ns;
	if (now_ns >= watch->end_ns || watch->renewing) {
		tracer_cursor_stop(watch->cursor);
		watch->stopped = true;
	}
}

static int poll_until_done(struct watch *watch, struct tracer_error *error)
{
	while (!tracer_cursor_done(watch->cursor)) {
		ssize_t count = tracer_cursor_poll(watch->cursor, NULL, 0);
		uint64_t now_ns = monotonic_ns(), wait_ns;

		if (count < 0) {
			*error = *tracer_cursor_error(watch->cursor);
			return (int)count;
		}
		if (incidents_status(watch->incidents))
			return error_system(error, incidents_status(watch->incidents),
					    "cannot record incidents");
		take_turn(watch, now_ns);
		wait_ns = min_u64(sub_or_zero(watch->finder.due_ns, now_ns), MAX_WAIT_NS);
		if (!count && !tracer_cursor_done(watch->cursor))
			tracer_cursor_wait(watch->cursor, (int)(wait_ns / NS_PER_MS) + 1);
	}
	return watch->stopped
		       ? 0
		       : error_set(error, ECANCELED, "the watch has ended, for the reason above");
}

static uint64_t threshold_ns(void *incidents, uint32_t name_id)
{
	return incidents_threshold_ns(incidents, name_id);
}

static int attach(struct watch *watch, struct tracer_error *error)
{
	const struct trace_args *args = &watch->initial.args->trace;
	TRACER_OPTS(tracer_cursor_opts, opts, .notice = cli_notice, .unordered = true);
	struct tracer_attach_opts target = trace_args_attach_opts(args);
	struct slowness slowness = { .threshold_ns = threshold_ns };
	int err;

	target.endless = true;
	target.nr_pids = watch->pids.size;
	target.traceparent |= watch->initial.args->telemetry.otlp_url != NULL;
	watch->stopped = watch->renewing = false;
	watch->cursor = tracer_cursor_attach(&target, &opts, error);
	if (!watch->cursor)
		return -error->code;
	watch->incidents = incidents_new(watch->cursor, &watch->folder, watch->child.nice, error);
	if (!watch->incidents)
		return -error->code;
	slowness.ctx = watch->incidents;
	err = configure_incidents(watch, current_args(watch), error);
	err = err ?: telemetry_follow(watch->telemetry, watch->cursor, &slowness, error);
	if (err)
		return err;
	watch->finder =
		(struct finder){ .cursor = watch->cursor,
				 .selector = trace_args_selector(&current_args(watch)->trace),
				 .follow = !args->no_follow };
	for (size_t i = 0; i < watch->pids.size; i++) {
		pid_t pid = proc_find(watch->pids.items[i], NULL);

		if (pid > 0 && finder_adopt(&watch->finder, pid))
			return error_no_memory(error);
	}
	return 0;
}

/* By the next attach, the pid of one that has exited may be a stranger's. */
static void drop_exited_pids(struct watch *watch)
{
	struct pid_list *pids = &watch->pids;

	for (size_t i = pids->size; i--;)
		if (!finder_has_target(&watch->finder, proc_find(pids->items[i], NULL)))
			pids->items[i] = pids->items[--pids->size];
}

/* The targets need not bear the probes while the last incidents are explained. */
static void detach(struct watch *watch)
{
	if (watch->incidents)
		incidents_stop(watch->incidents);
	tracer_cursor_free(watch->cursor);
	if (watch->incidents) {
		incidents_finish(watch->incidents);
		announce_incidents(watch);
		hook_tick(&watch->hook, monotonic_ns());
	}
	incidents_free(watch->incidents);
	drop_exited_pids(watch);
	finder_release(&watch->finder);
	watch->incidents = NULL;
	watch->cursor = NULL;
}

static int open_folder(void *ctx, struct tracer_error *error)
{
	struct watch *watch = ctx;

	return folder_open(&watch->folder, watch->initial.args->dir, error);
}

static int start_telemetry(struct watch *watch, struct tracer_error *error)
{
	const struct telemetry_opts *opts = &watch->initial.args->telemetry;

	if (!opts->listen.any.sa_family && !opts->otlp_url)
		return 0;
	watch->telemetry = telemetry_new(opts, &(struct notifier){ .fn = cli_notice }, error);
	return watch->telemetry ? 0 : -error->code;
}

/*
 * An explanation takes much memory for a moment, and the next may be days away. Left to itself,
 * glibc would see that and hold on to as much from then on.
 */
static void keep_heap_small(void)
{
#ifdef __GLIBC__
	mallopt(M_MMAP_THRESHOLD, MIB / 2);
	mallopt(M_TRIM_THRESHOLD, MIB / 2);
#endif
}

static int prepare(struct watch *watch, struct tracer_error *error)
{
	const struct watch_args *args = watch->initial.args;
	int err = check_args(args, error) ?: invoker_call(open_folder, watch, error);

	err = err ?: start_telemetry(watch, error);
	err = err ?: child_prepare(&watch->child, error);
	if (err)
		return err;
	child_warn_of_priority(&watch->child);
	keep_heap_small();
	watch->pids = args->trace.pids;
	watch->hook.program = args->exec;
	watch->on_terminal = isatty(STDERR_FILENO);
	watch->end_ns =
		args->trace.duration_ns ? monotonic_ns() + args->trace.duration_ns : UINT64_MAX;
	signals_catch();
	signals_catch_hangup();
	return 0;
}

int watch_run(const struct command *command, const struct invocation *call,
	      struct tracer_error *error)
{
	struct watch watch = { .call = call, .folder.fd = -1 };
	int err = settings_load(&watch.initial, command, call, error);

	hook_init(&watch.hook, &watch.child, NULL);
	err = err ?: prepare(&watch, error);
	while (!err && monotonic_ns() < watch.end_ns) {
		err = attach(&watch, error) ?: poll_until_done(&watch, error);
		detach(&watch);
	}
	telemetry_free(watch.telemetry);
	hook_finish(&watch.hook);
	folder_close(&watch.folder);
	child_release(&watch.child);
	settings_release(&watch.reread);
	settings_release(&watch.initial);
	return err;
}
