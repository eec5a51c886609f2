// SPDX-License-Identifier: BSD-2-Clause
/* Running a live trace: attach, poll until something ends it, print the summary, detach. */
#include "cli/session.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/feed.h"
#include "cli/hints.h"
#include "cli/launch.h"
#include "cli/output.h"
#include "cli/screen.h"
#include "cli/spelling.h"
#include "report/report.h"

/* How often keys are looked at; a signal that just misses a wait is also seen by then. */
#define TICK_NS (50 * NS_PER_MS)
#define FIRST_FRAME_NS (200 * NS_PER_MS)
#define FRAME_NS NS_PER_S
/* How long a command that was told to stop is still traced. */
#define GRACE_NS NS_PER_S
#define NEVER UINT64_MAX

struct session {
	const struct trace_args *args;
	char **argv; /* of the launched command, or NULL */
	struct launch launch;
	struct output recording;
	struct output results;
	struct feed feed;
	struct screen screen;
	struct tracer_cursor *cursor;
	struct summary *summary;
	uint64_t end_ns; /* when to stop; this and the next two are CLOCK_MONOTONIC, or NEVER */
	uint64_t frame_ns;
	uint64_t tick_ns;
	bool interrupted; /* a signal asked to stop */
	bool stopped;
	bool spelling_checked;
};

/* As in "-o app.py -- python3 app.py", where the trace would replace what the command reads. */
static int spare_command(const struct session *session, const struct output *output,
			 struct tracer_error *error)
{
	for (char **word = session->argv; word && *word; word++) {
		if (!output->regular || output->created || !output_is_path(output, *word))
			continue;
		error_usage(error, "will not write to %s: the command uses it", output->name);
		error_remedy(error, "choose another name");
		return -EINVAL;
	}
	return 0;
}

/* Files are opened first, so that a bad name is refused before anything is probed or launched. */
static int open_outputs(struct session *session, struct tracer_error *error)
{
	const struct trace_args *args = session->args;
	bool stdout_taken = session->argv || args->ndjson;
	int err;

	if (args->output) {
		err = output_open_recording(&session->recording, args->output, error);
		if (!err)
			err = spare_command(session, &session->recording, error);
		if (err)
			return err;
		if (isatty(session->recording.fd) ||
		    (stdout_taken && output_is_fd(&session->recording, STDOUT_FILENO))) {
			error_usage(error, "will not record to %s: it is %s",
				    session->recording.name,
				    isatty(session->recording.fd) ? "a terminal"
				    : args->ndjson		  ? "taken by --ndjson"
								  : "the command's");
			error_remedy(error, "give -o the name of a file");
			return -EINVAL;
		}
		stdout_taken |= output_is_fd(&session->recording, STDOUT_FILENO);
	}
	session->screen.fd = stdout_taken ? STDERR_FILENO : STDOUT_FILENO;
	session->screen.keys = !session->argv;
	session->launch.stdout_taken = args->ndjson;
	err = output_open(&session->results,
			  args->summary	 ? args->summary
			  : stdout_taken ? "/dev/stderr"
					 : "-",
			  NULL, error);
	if (err)
		return err;
	if (args->output && output_is_fd(&session->recording, session->results.fd)) {
		error_usage(error, "the recording and the summary would both go to %s",
			    session->recording.name);
		error_remedy(error, "give -o and --summary different files");
		return -EINVAL;
	}
	/* A script reads JSON, and must find nothing else with it. */
	if (args->json && !args->summary && !isatty(session->screen.fd))
		session->screen.fd = STDERR_FILENO;
	return spare_command(session, &session->results, error);
}

static int attach(struct session *session, struct tracer_error *error)
{
	const struct trace_args *args = session->args;
	bool shows_stacks = args->output || args->ndjson;
	TRACER_OPTS(tracer_attach_opts, target, .pids = args->pids.items,
		    .nr_pids = args->pids.size, .argv = session->argv,
		    .child_setup = launch_child_setup, .child_ctx = &session->launch,
		    .counters = args->counters, .count = args->count.items,
		    .buffer_bytes = args->buffer_bytes, .no_follow = args->no_follow,
		    .no_fields = args->no_fields, .usdts = args->usdts.items,
		    .spans = args->spans.items, .args = args->args.items,
		    .profiles = args->profiles.items, .max_overhead = args->max_overhead,
		    .stacks_above_ns = shows_stacks ? args->stacks_above_ns : TRACER_NO_STACKS,
		    .no_ocaml = args->no_ocaml);
	TRACER_OPTS(tracer_cursor_opts, opts, .notice = screen_notice,
		    .notice_ctx = &session->screen, .unordered = !args->ndjson);

	session->cursor = tracer_cursor_attach(&target, &opts, error);
	if (!session->cursor)
		return -error->code;
	session->launch.child = tracer_cursor_info(session->cursor)->child;
	session->summary =
		summary_new(session->cursor, &(struct summary_opts){ .group_by = args->group_by });
	if (!session->summary)
		return error_no_memory(error);
	if (args->ndjson && feed_start(&session->feed, session->cursor, session->summary, error))
		return -error->code;
	if (!args->output)
		return 0;
	/* Only now, so that a run which cannot start pushes no recording out. */
	return output_keep_earlier(&session->recording, error)
		       ?: recording_start(&args->keep, session->cursor, &session->recording.sink,
					  error);
}

static void announce(const struct session *session)
{
	const struct trace_args *args = session->args;
	const char *target = session->summary->info->target;

	if (session->launch.priority_error)
		cli_say("warning: cannot raise the tracer's priority, so a busy target may make it lose events; CAP_SYS_NICE allows it");
	if (args->pids.size > 1)
		cli_say("attached to %zu processes", args->pids.size);
	else if (args->pids.size)
		cli_say("attached to pid %d%s%s%s", args->pids.items[0], *target ? " (" : "",
			target, *target ? ")" : "");
}

/* A launched command keeps the terminal for itself, unless the user says otherwise. */
static bool shows_live(const struct session *session)
{
	const struct trace_args *args = session->args;

	return args->live || (!args->no_live && !args->ndjson && !session->argv &&
			      screen_possible(STDOUT_FILENO));
}

static void handle_signals(struct session *session, uint64_t now_ns)
{
	struct signal_notes notes = signals_take();

	if (notes.stop) {
		launch_forward(&session->launch, &notes);
		session->end_ns =
			min_u64(session->end_ns,
				now_ns + (launch_running(&session->launch) ? GRACE_NS : 0));
		session->interrupted = true;
	}
	if (notes.user)
		tracer_cursor_record_keep(session->cursor);
	if (notes.suspend) {
		screen_leave(&session->screen);
		signals_suspend();
	}
	/* The shell has had the terminal since a SIGSTOP, so it has to be taken anew. */
	if (notes.resumed)
		screen_leave(&session->screen);
	if ((notes.resized || notes.suspend || notes.resumed) && session->frame_ns != NEVER &&
	    screen_possible(session->screen.fd))
		session->frame_ns = now_ns;
}

static void check_spelling(struct session *session, bool at_end)
{
	const struct notifier notifier = { screen_notice, &session->screen };

	if (session->spelling_checked ||
	    (!at_end && (!spelling_can_tell(session->args, session->cursor) ||
			 summary_update(session->summary))))
		return;
	session->spelling_checked = true;
	spelling_check(session->args, session->summary, session->cursor, at_end, &notifier);
}

static void tick(struct session *session, uint64_t now_ns)
{
	session->tick_ns = now_ns + TICK_NS;
	check_spelling(session, false);
	if (screen_quit_requested(&session->screen))
		session->end_ns = now_ns;
}

static int draw(struct session *session, uint64_t now_ns, struct tracer_error *error)
{
	session->frame_ns = now_ns + FRAME_NS;
	if (summary_update(session->summary))
		return error_no_memory(error);
	screen_draw(&session->screen, session->summary);
	return 0;
}

static int wait_ms(const struct session *session, uint64_t now_ns)
{
	uint64_t due_ns = min_u64(min_u64(session->end_ns, session->frame_ns), session->tick_ns);

	return (int)((due_ns - min_u64(due_ns, now_ns) + NS_PER_MS - 1) / NS_PER_MS);
}

static int poll_until_done(struct session *session, struct tracer_error *error)
{
	void *ctx = session->args->ndjson ? (void *)&session->feed : session->summary;
	uint64_t now_ns = monotonic_ns();

	session->end_ns = session->args->duration_ns ? now_ns + session->args->duration_ns : NEVER;
	session->frame_ns = shows_live(session) ? now_ns + FIRST_FRAME_NS : NEVER;
	while (!tracer_cursor_done(session->cursor)) {
		ssize_t count = tracer_cursor_poll(session->cursor, ctx, 0);

		if (count < 0) {
			*error = *tracer_cursor_error(session->cursor);
			return (int)count;
		}
		if (session->summary->out_of_memory)
			return error_no_memory(error);
		now_ns = monotonic_ns();
		if (!feed_flush(&session->feed) && !session->stopped)
			session->end_ns = now_ns;
		handle_signals(session, now_ns);
		if (now_ns >= session->tick_ns)
			tick(session, now_ns);
		if (now_ns >= session->end_ns && !session->stopped) {
			tracer_cursor_stop(session->cursor);
			session->stopped = true;
			session->end_ns = session->frame_ns = NEVER;
			continue;
		}
		if (now_ns >= session->frame_ns && draw(session, now_ns, error))
			return -error->code;
		if (!count && !tracer_cursor_done(session->cursor))
			tracer_cursor_wait(session->cursor, wait_ms(session, now_ns));
	}
	return 0;
}

static void print_hints(const struct session *session)
{
	const struct summary *summary = session->summary;

	if (summary->info->events || summary_lost_events(summary))
		hint_group_by(summary);
	else
		hint_no_events(summary, session->argv ? session->argv[0] : NULL,
			       !session->args->no_follow);
}

static int print_summary(struct session *session, struct tracer_error *error)
{
	struct buffer text = { 0 };
	int err = summary_update(session->summary);

	if (!err) {
		check_spelling(session, true);
		print_hints(session);
		recording_conclude(&session->args->keep, session->cursor, session->summary);
		err = session->args->json
			      ? report_json(session->summary, &text)
			      : report_text(session->summary,
					    terminal_size(session->results.fd, NULL), &text);
	}
	if (err) {
		err = error_no_memory(error);
	} else {
		output_write(&session->results, text.data, text.size);
		err = output_close(&session->results, error);
	}
	buffer_release(&text);
	return err;
}

/* Prints the failure, if @err is one, and tells whether it is. */
static bool report_failure(int err, const struct tracer_error *error)
{
	if (err)
		cli_print_error(error);
	return err;
}

/* From here on each failure is printed as it comes, and the rest is still done. */
static int trace(struct session *session, struct tracer_error *error)
{
	int err, status;
	bool failed;

	announce(session);
	err = poll_until_done(session, error);
	screen_leave(&session->screen);
	failed = report_failure(err, error);
	failed |= report_failure(feed_finish(&session->feed, error), error);
	if (!session->summary->out_of_memory)
		failed |= report_failure(print_summary(session, error), error);
	if (session->stopped && !session->interrupted)
		launch_terminate(&session->launch);
	/* Detaching can take seconds, which is why the summary came first. */
	err = session->args->output ? tracer_cursor_record_status(session->cursor) : 0;
	summary_free(session->summary);
	session->summary = NULL;
	tracer_cursor_free(session->cursor);
	session->cursor = NULL;
	if (!session->recording.err)
		session->recording.err = err;
	failed |= report_failure(output_close(&session->recording, error), error);
	status = launch_finish(&session->launch);
	return status == STATUS_OK && failed ? STATUS_FAILURE : status;
}

int session_run(const struct trace_args *args, char **argv, struct tracer_error *error)
{
	struct session session = { .args = args, .argv = argv };
	int status = open_outputs(&session, error);

	if (status)
		goto out;
	status = launch_prepare(&session.launch, error);
	if (status)
		goto out;
	signals_catch();
	status = attach(&session, error);
	if (!status)
		status = trace(&session, error);
out:
	feed_finish(&session.feed, NULL);
	summary_free(session.summary);
	tracer_cursor_free(session.cursor);
	launch_terminate(&session.launch);
	launch_finish(&session.launch);
	launch_release(&session.launch);
	output_close(&session.recording, NULL);
	output_close(&session.results, NULL);
	return status;
}
