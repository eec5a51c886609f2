// SPDX-License-Identifier: BSD-2-Clause
/* Running a live trace: attach, poll until something ends it, print the summary, detach. */
#include "cli/live/live.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/live/child.h"
#include "cli/live/feed.h"
#include "cli/live/probeless.h"
#include "cli/live/screen.h"
#include "cli/live/spelling.h"
#include "cli/messages/hints.h"
#include "cli/messages/message.h"
#include "cli/messages/progress.h"
#include "cli/output/output.h"
#include "report/summary.h"

/* How often keys are looked at, while events leave no time to wait for them. */
#define KEYS_NS (50 * NS_PER_MS)
#define FIRST_DRAW_NS (200 * NS_PER_MS)
#define REDRAW_NS NS_PER_S
/* How long a command that was told to stop is still traced. */
#define GRACE_NS NS_PER_S
#define NEVER UINT64_MAX

struct live_trace {
	const struct trace_args *args;
	char **argv;			       /* of the launched command, or NULL */
	const struct recording_reader *reader; /* or NULL */
	struct progress progress;	       /* with a reader, in place of the screen */
	struct pid_list pids;
	struct child child;
	struct output recording;
	struct output results;
	struct feed feed;
	struct screen screen;
	struct tracer_cursor *cursor;
	struct summary *summary;
	uint64_t end_ns; /* when to stop; this and the next two are CLOCK_MONOTONIC, or NEVER */
	uint64_t draw_ns;
	uint64_t keys_ns;
	bool interrupted; /* a signal asked to stop */
	bool probeless;
	bool stopped;
	bool spelling_checked;
};

/* As in "-o app.py -- python3 app.py", where the trace would replace what the command reads. */
static int spare_command(const struct live_trace *live, const struct output *output,
			 struct tracer_error *error)
{
	for (char **word = live->argv; word && *word; word++) {
		if (!output->regular || output->created || !output_is_path(output, *word))
			continue;
		error_usage(error, "will not write to %s: the command uses it", output->name);
		error_remedy(error, "choose another name");
		return -EINVAL;
	}
	return 0;
}

static int open_for_reader(struct live_trace *live, struct tracer_error *error)
{
	int err;

	/* A script reads JSON, and must find nothing else with it. */
	live->child.stdout_taken = live->args->json;
	if (!live->args->output)
		return output_open_scratch(&live->recording, error);
	err = output_open_recording(&live->recording, live->args->output, error);
	if (err)
		return err;
	if (live->recording.regular && !output_is_fd(&live->recording, STDOUT_FILENO))
		return spare_command(live, &live->recording, error);
	error_usage(error, "will not record to %s: it could not be read back",
		    live->recording.name);
	error_remedy(error, "give -o the name of a file");
	return -EINVAL;
}

static int open_outputs(struct live_trace *live, struct tracer_error *error)
{
	const struct trace_args *args = live->args;
	bool stdout_taken = live->argv || args->ndjson;
	int err;

	if (args->output) {
		err = output_open_recording(&live->recording, args->output, error);
		if (!err)
			err = spare_command(live, &live->recording, error);
		if (err)
			return err;
		if (isatty(live->recording.fd) ||
		    (stdout_taken && output_is_fd(&live->recording, STDOUT_FILENO))) {
			error_usage(error, "will not record to %s: it is %s", live->recording.name,
				    isatty(live->recording.fd) ? "a terminal"
				    : args->ndjson	       ? "taken by --ndjson"
							       : "the command's");
			error_remedy(error, "give -o the name of a file");
			return -EINVAL;
		}
		stdout_taken |= output_is_fd(&live->recording, STDOUT_FILENO);
	}
	live->screen.fd = stdout_taken ? STDERR_FILENO : STDOUT_FILENO;
	live->screen.keys = !live->argv;
	live->screen.view.sort = LIVE_TOTAL;
	live->child.stdout_taken = args->ndjson;
	err = output_open(&live->results,
			  args->summary	 ? args->summary
			  : stdout_taken ? "/dev/stderr"
					 : "-",
			  NULL, error);
	if (err)
		return err;
	if (args->output && output_is_fd(&live->recording, live->results.fd)) {
		error_usage(error, "the recording and the summary would both go to %s",
			    live->recording.name);
		error_remedy(error, "give -o and --summary different files");
		return -EINVAL;
	}
	/* A script reads JSON, and must find nothing else with it. */
	if (args->json && !args->summary && !isatty(live->screen.fd))
		live->screen.fd = STDERR_FILENO;
	return spare_command(live, &live->results, error);
}

static void on_notice(enum tracer_notice_level level, const char *message, void *ctx)
{
	struct live_trace *live = ctx;

	progress_clear(&live->progress);
	screen_notice(level, message, &live->screen);
}

/* A launched command keeps the terminal for itself, unless the user says otherwise. */
static bool shows_live(const struct live_trace *live)
{
	const struct trace_args *args = live->args;

	if (live->reader)
		return false;
	return args->live ||
	       (!args->no_live && !args->ndjson && !live->argv && screen_possible(STDOUT_FILENO));
}

static int refuse_stacks(struct tracer_error *error)
{
	error_usage(error, "--stacks-above keeps stacks, and a summary of probes shows none");
	error_remedy(error, "add -o FILE, or --ndjson");
	return -EINVAL;
}

static int attach(struct live_trace *live, struct tracer_error *error)
{
	const struct trace_args *args = live->args;
	bool shows_stacks = live->recording.name || args->ndjson;
	struct tracer_attach_opts target = trace_args_attach_opts(args);
	TRACER_OPTS(tracer_cursor_opts, opts, .notice = on_notice, .notice_ctx = live,
		    .unordered = !args->ndjson);

	target.pids = live->pids.items;
	target.nr_pids = live->pids.size;
	target.argv = live->argv;
	target.child_setup = child_setup;
	target.child_ctx = &live->child;
	live->probeless = targets_are_probeless(&target);
	if (!shows_stacks && !live->probeless) {
		if (args->stacks_above_ns && args->stacks_above_ns != TRACER_NO_STACKS)
			return refuse_stacks(error);
		target.stacks_above_ns = TRACER_NO_STACKS;
	}
	live->cursor = tracer_cursor_attach(&target, &opts, error);
	if (!live->cursor)
		return -error->code;
	live->child.pid = tracer_cursor_info(live->cursor)->child;
	live->summary =
		summary_new(live->cursor, &(struct summary_opts){ .group_by = args->group_by,
								  .live = shows_live(live) });
	if (!live->summary)
		return error_no_memory(error);
	if (args->ndjson && feed_start(&live->feed, live->cursor, error))
		return -error->code;
	if (!live->recording.name)
		return 0;
	/* Only now, so that a run which cannot start pushes no recording out. */
	return output_keep_earlier(&live->recording, error)
		       ?: recording_start(&args->keep, live->cursor, &live->recording.sink, error);
}

static void announce(const struct live_trace *live)
{
	const struct trace_args *args = live->args;
	const char *target = live->summary->info->target;

	child_warn_of_priority(&live->child);
	if (live->pids.size > 1)
		cli_say("attached to %zu processes", live->pids.size);
	else if (live->pids.size)
		cli_say("attached to pid %d%s%s%s", live->pids.items[0], *target ? " (" : "",
			target, *target ? ")" : "");
	if (live->reader && args->duration_ns)
		cli_say("tracing for %s; Ctrl-C ends it sooner",
			text_duration(args->duration_ns).s);
}

static void handle_signals(struct live_trace *live, uint64_t now_ns)
{
	struct signal_notes notes = signals_take();

	if (notes.stop) {
		child_forward(&live->child, &notes);
		live->end_ns = min_u64(live->end_ns,
				       now_ns + (child_running(&live->child) ? GRACE_NS : 0));
		live->interrupted = true;
	}
	if (notes.user)
		tracer_cursor_record_keep(live->cursor);
	if (notes.suspend) {
		screen_leave(&live->screen);
		signals_suspend();
	}
	/* The shell has had the terminal since a SIGSTOP, so it has to be taken anew. */
	if (notes.resumed)
		screen_leave(&live->screen);
	if ((notes.resized || notes.suspend || notes.resumed) && live->draw_ns != NEVER &&
	    screen_possible(live->screen.fd))
		live->draw_ns = now_ns;
}

static void check_spelling(struct live_trace *live, bool at_end)
{
	const struct notifier notifier = { on_notice, live };

	if (live->spelling_checked || (!at_end && (!spelling_can_tell(live->args, live->cursor) ||
						   summary_update(live->summary))))
		return;
	live->spelling_checked = true;
	spelling_check(live->args, live->summary, live->cursor, at_end, &notifier);
}

static void check_keys_and_spelling(struct live_trace *live, uint64_t now_ns)
{
	enum screen_request request;

	live->keys_ns = now_ns + KEYS_NS;
	check_spelling(live, false);
	request = screen_read_keys(&live->screen, live->summary);
	if (request == SCREEN_QUIT)
		live->end_ns = now_ns;
	else if (request == SCREEN_REDRAW && live->draw_ns != NEVER)
		live->draw_ns = now_ns;
}

static int draw(struct live_trace *live, uint64_t now_ns, struct tracer_error *error)
{
	live->draw_ns = now_ns + REDRAW_NS;
	if (summary_update(live->summary))
		return error_no_memory(error);
	screen_draw(&live->screen, live->summary);
	return 0;
}

static void show_progress(struct live_trace *live, uint64_t now_ns)
{
	uint64_t duration_ns = live->args->duration_ns;

	if (live->reader && !live->argv && duration_ns && !live->stopped)
		progress_update(&live->progress, 1 - (double)sub_or_zero(live->end_ns, now_ns) /
								 (double)duration_ns);
}

static int wait_ms(const struct live_trace *live, uint64_t now_ns)
{
	uint64_t due_ns = min_u64(live->end_ns, now_ns + NS_PER_S);

	/* The cursor's own timer will do for a signal that just misses the wait. */
	due_ns = min_u64(due_ns, live->draw_ns);
	return (int)((due_ns - min_u64(due_ns, now_ns) + NS_PER_MS - 1) / NS_PER_MS);
}

/* Each wake-up finds the caches cold, so the keys get none until one is typed. */
static void await_events_or_keys(struct live_trace *live, uint64_t now_ns)
{
	struct pollfd fds[] = { { .fd = tracer_cursor_fd(live->cursor), .events = POLLIN },
				{ .fd = screen_keys_fd(&live->screen), .events = POLLIN } };

	poll(fds, ARRAY_SIZE(fds), wait_ms(live, now_ns));
	if (fds[1].revents == POLLIN)
		live->keys_ns = 0;
	/* A terminal that has hung up is always ready. */
	else if (fds[1].revents)
		tracer_cursor_wait(live->cursor, wait_ms(live, now_ns));
}

static int poll_until_done(struct live_trace *live, struct tracer_error *error)
{
	uint64_t now_ns = monotonic_ns();

	live->end_ns = live->args->duration_ns ? now_ns + live->args->duration_ns : NEVER;
	live->draw_ns = shows_live(live) ? now_ns + FIRST_DRAW_NS : NEVER;
	while (!tracer_cursor_done(live->cursor)) {
		ssize_t count = tracer_cursor_poll(live->cursor, NULL, 0);

		if (count < 0) {
			*error = *tracer_cursor_error(live->cursor);
			return (int)count;
		}
		if (live->summary->out_of_memory)
			return error_no_memory(error);
		now_ns = monotonic_ns();
		if (!feed_flush(&live->feed) && !live->stopped)
			live->end_ns = now_ns;
		handle_signals(live, now_ns);
		if (now_ns >= live->keys_ns)
			check_keys_and_spelling(live, now_ns);
		if (now_ns >= live->end_ns && !live->stopped) {
			tracer_cursor_stop(live->cursor);
			live->stopped = true;
			live->end_ns = live->draw_ns = NEVER;
			continue;
		}
		show_progress(live, now_ns);
		if (now_ns >= live->draw_ns && draw(live, now_ns, error))
			return -error->code;
		if (!count && !tracer_cursor_done(live->cursor))
			await_events_or_keys(live, now_ns);
	}
	return 0;
}

static void print_hints(const struct live_trace *live)
{
	const struct summary *summary = live->summary;
	bool samples_will_do = (live->args->sample_hz && summary->info->sample_period_ns) ||
			       (live->probeless && summary->overview.known);

	if (summary->info->events || summary_lost_events(summary))
		hint_group_by(summary);
	else if (!samples_will_do)
		hint_no_events(summary, live->argv ? live->argv[0] : NULL, !live->args->no_follow);
}

static int print_summary(struct live_trace *live, struct tracer_error *error)
{
	struct buffer text = { 0 };
	int err = live->args->json ? report_json(live->summary, &text)
				   : report_text(live->summary,
						 terminal_size(live->results.fd, NULL), &text);

	if (err) {
		err = error_no_memory(error);
	} else {
		output_write(&live->results, text.data, text.size);
		err = output_close(&live->results, error);
	}
	buffer_release(&text);
	return err;
}

static int conclude(struct live_trace *live, struct tracer_error *error)
{
	if (summary_update(live->summary))
		return error_no_memory(error);
	check_spelling(live, true);
	print_hints(live);
	recording_conclude(&live->args->keep, live->cursor, live->summary);
	return live->reader ? 0 : print_summary(live, error);
}

/* While the recording is open, since a temporary one has no other name. */
static int read_recording(struct live_trace *live, struct tracer_error *error)
{
	char path[64];

	/* With the probes gone there is no hurry, and no reason to crowd the target out. */
	setpriority(PRIO_PROCESS, 0, live->child.nice);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", live->recording.fd);
	return live->reader->read(live->args->output ?: path, live->reader->ctx, error);
}

/* Prints the failure, if @err is one, and tells whether it is. */
static bool report_failure(int err, const struct tracer_error *error)
{
	if (err)
		cli_print_error(error);
	return err;
}

/* From here on each failure is printed as it comes, and the rest is still done. */
static int trace(struct live_trace *live, struct tracer_error *error)
{
	int err, status;
	bool failed;

	announce(live);
	err = poll_until_done(live, error);
	screen_leave(&live->screen);
	progress_clear(&live->progress);
	failed = report_failure(err, error);
	failed |= report_failure(feed_finish(&live->feed, error), error);
	if (!live->summary->out_of_memory)
		failed |= report_failure(conclude(live, error), error);
	if (live->stopped && !live->interrupted)
		child_terminate(&live->child);
	/* Detaching can take seconds, which is why the summary came first. */
	err = live->recording.name ? tracer_cursor_record_status(live->cursor) : 0;
	summary_free(live->summary);
	live->summary = NULL;
	tracer_cursor_free(live->cursor);
	live->cursor = NULL;
	if (!live->recording.err)
		live->recording.err = err;
	if (live->reader && live->recording.written)
		failed |= report_failure(read_recording(live, error), error);
	failed |= report_failure(output_close(&live->recording, error), error);
	status = child_finish(&live->child);
	return status == STATUS_OK && failed ? STATUS_FAILURE : status;
}

static int run(struct live_trace *live, struct tracer_error *error)
{
	/* Files come first, so that a bad name is refused before anything is probed or launched. */
	int status = (live->reader ? open_for_reader : open_outputs)(live, error);

	if (status)
		goto out;
	status = trace_args_find_targets(live->args, &live->pids, error)
			 ?: child_prepare(&live->child, error);
	if (status)
		goto out;
	signals_catch();
	status = attach(live, error);
	if (!status)
		status = trace(live, error);
out:
	feed_finish(&live->feed, NULL);
	summary_free(live->summary);
	tracer_cursor_free(live->cursor);
	child_terminate(&live->child);
	child_finish(&live->child);
	child_release(&live->child);
	live_view_release(&live->screen.view);
	free(live->pids.items);
	output_close(&live->recording, NULL);
	output_close(&live->results, NULL);
	return status;
}

int live_run(const struct trace_args *args, char **argv, struct tracer_error *error)
{
	struct live_trace live = { .args = args, .argv = argv };

	return run(&live, error);
}

int live_record(const struct trace_args *args, char **argv, const struct recording_reader *reader,
		struct tracer_error *error)
{
	struct live_trace live = {
		.args = args, .argv = argv, .reader = reader, .progress.label = "tracing"
	};

	return run(&live, error);
}
