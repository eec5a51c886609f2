// SPDX-License-Identifier: BSD-2-Clause
/* Setting the board up, and keeping the publisher running. */
#include "telemetry/telemetry.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "export/otlp/requests.h"
#include "telemetry/metrics.h"
#include "telemetry/publisher/publisher.h"
#include "telemetry/queue.h"

#define CHECK_EVERY_NS NS_PER_S
#define RESTART_EVERY_NS (10 * NS_PER_S)
#define WARN_EVERY_NS (60 * NS_PER_S)

struct telemetry {
	struct notifier notifier;
	struct board *board;
	struct receipts *receipts;
	struct metrics *metrics;
	int fds[NR_PUBLISHER_FDS]; /* by the numbers that the publisher gets them as; or 0 */
	int lifeline;		   /* our end */
	pid_t publisher;	   /* or 0 */
	uint64_t check_due_ns;
	uint64_t restart_due_ns;
	uint64_t warning_due_ns;
	uint64_t nr_shut_out; /* that were warned of */
};

/* Takes @fd over. It moves out of the way of the numbers that the publisher's are copied to. */
static int keep_fd(struct telemetry *telemetry, enum publisher_fd number, int fd)
{
	int moved = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, NR_PUBLISHER_FDS), err = errno;

	if (fd >= 0)
		close(fd);
	if (moved < 0)
		return -err;
	telemetry->fds[number] = moved;
	return 0;
}

/* The seals keep the publisher from doing what would make us fault, or count wrongly. */
static void *share(struct telemetry *telemetry, enum publisher_fd number, size_t size, int seals)
{
	void *memory;

	if (keep_fd(telemetry, number, memfd_create("tracer", MFD_CLOEXEC | MFD_ALLOW_SEALING)) ||
	    ftruncate(telemetry->fds[number], (off_t)size))
		return NULL;
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, telemetry->fds[number], 0);
	if (memory == MAP_FAILED)
		return NULL;
	if (!fcntl(telemetry->fds[number], F_ADD_SEALS, seals | F_SEAL_SHRINK))
		return memory;
	munmap(memory, size);
	return NULL;
}

static int make_board(struct telemetry *telemetry, const struct telemetry_opts *opts,
		      struct tracer_error *error)
{
	struct board *board = share(telemetry, BOARD_FD, sizeof(*board), F_SEAL_FUTURE_WRITE);

	telemetry->board = board;
	if (board)
		telemetry->receipts = share(telemetry, RECEIPTS_FD, sizeof(struct receipts), 0);
	if (!board || !telemetry->receipts)
		return error_system(error, errno, "cannot make the memory for metrics and traces");
	if (opts->otlp_url && !memccpy(board->otlp_url, opts->otlp_url, 0, sizeof(board->otlp_url)))
		return error_usage(error, "the URL of --otlp is too long");
	board->listens = opts->listen.any.sa_family;
	if (board->listens)
		telemetry->metrics = metrics_new(&board->metrics);
	return board->listens && !telemetry->metrics ? error_no_memory(error) : 0;
}

/* It is a new program, so it has none of our mappings, and no copy of what the targets hold. */
static int spawn(struct telemetry *telemetry)
{
	char *const argv[] = { PUBLISHER_NAME, NULL };
	posix_spawn_file_actions_t actions;
	int ends[2], err;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	telemetry->lifeline = ends[0];
	err = -keep_fd(telemetry, LIFELINE_FD, ends[1]) ?: posix_spawn_file_actions_init(&actions);
	if (err)
		return -err;
	for (int fd = 0; fd < NR_PUBLISHER_FDS && !err; fd++)
		if (telemetry->fds[fd])
			err = posix_spawn_file_actions_adddup2(&actions, telemetry->fds[fd], fd);
	if (!err)
		err = posix_spawn(&telemetry->publisher, "/proc/self/exe", &actions, NULL, argv,
				  environ);
	posix_spawn_file_actions_destroy(&actions);
	close(telemetry->fds[LIFELINE_FD]);
	telemetry->fds[LIFELINE_FD] = 0;
	return -err;
}

/* Returns whether the publisher has said how its start went. */
static bool take_answer(const struct telemetry *telemetry, struct tracer_error *answer, int flags)
{
	if (TEMP_FAILURE_RETRY(recv(telemetry->lifeline, answer, sizeof(*answer), flags)) !=
	    sizeof(*answer))
		return false;
	answer->cause[sizeof(answer->cause) - 1] = answer->remedy[sizeof(answer->remedy) - 1] = 0;
	return true;
}

static int start_publisher(struct telemetry *telemetry, struct tracer_error *error)
{
	int err = spawn(telemetry);

	if (err)
		return error_system(error, err, "cannot start " PUBLISHER_NAME);
	if (!take_answer(telemetry, error, 0))
		return error_set(error, EPIPE, PUBLISHER_NAME " ended as it started");
	return -error->code;
}

static int check_possible(const struct telemetry_opts *opts, struct tracer_error *error)
{
	struct otel_list resource = { 0 };
	int err = 0;

	if (!getauxval(AT_BASE)) {
		error_set(error, ENOTSUP, "this static binary lacks %s",
			  opts->listen.any.sa_family ? "libmicrohttpd, which --listen needs"
						     : "libcurl, which --otlp needs");
		error_remedy(error, "use the Debian package, or build without STATIC=1");
		return -ENOTSUP;
	}
	/* A mistake is told now, and not when the first target comes. */
	if (opts->otlp_url)
		err = otel_list_from_environment(&resource, OTEL_RESOURCE_VARIABLE, error);
	otel_list_release(&resource);
	return err;
}

static int start(struct telemetry *telemetry, const struct telemetry_opts *opts,
		 struct tracer_error *error)
{
	union address address = opts->listen;
	int err = check_possible(opts, error) ?: make_board(telemetry, opts, error);

	if (!err && telemetry->metrics) {
		int fd = address_listen(&address, error);

		err = fd < 0 ? fd : keep_fd(telemetry, LISTENER_FD, fd);
		if (err && fd >= 0)
			error_system(error, err, "cannot keep the socket");
	}
	if (!err)
		err = start_publisher(telemetry, error);
	if (!err && telemetry->metrics)
		notify_info(&telemetry->notifier, "metrics are at http://%s/metrics",
			    address_text(&address).s);
	return err;
}

struct telemetry *telemetry_new(const struct telemetry_opts *opts, const struct notifier *notifier,
				struct tracer_error *error)
{
	struct telemetry *telemetry = calloc(1, sizeof(*telemetry));

	if (!telemetry) {
		error_no_memory(error);
		return NULL;
	}
	telemetry->notifier = *notifier;
	telemetry->lifeline = -1;
	if (!start(telemetry, opts, error))
		return telemetry;
	telemetry_free(telemetry);
	return NULL;
}

static void close_lifeline(struct telemetry *telemetry)
{
	if (telemetry->lifeline >= 0)
		close(telemetry->lifeline);
	telemetry->lifeline = -1;
}

static void warn_of_end(const struct telemetry *telemetry, int status)
{
	struct tracer_error answer;

	if (take_answer(telemetry, &answer, MSG_DONTWAIT) && answer.code)
		notify_warning(&telemetry->notifier, "%s; %s", answer.cause, answer.remedy);
	notify_warning(&telemetry->notifier,
		       PUBLISHER_NAME " ended with %s %d, and is started again",
		       WIFSIGNALED(status) ? "signal" : "status",
		       WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
}

static void keep_publisher_running(struct telemetry *telemetry, uint64_t now_ns)
{
	int status = 0, err;

	if (telemetry->publisher && waitpid(telemetry->publisher, &status, WNOHANG)) {
		warn_of_end(telemetry, status);
		telemetry->publisher = 0;
	}
	if (telemetry->publisher || now_ns < telemetry->restart_due_ns)
		return;
	telemetry->restart_due_ns = now_ns + RESTART_EVERY_NS;
	close_lifeline(telemetry);
	err = spawn(telemetry);
	if (err)
		notify_warning(&telemetry->notifier, "cannot start " PUBLISHER_NAME ": %s",
			       strerror(-err));
}

static void warn_of_full_queue(struct telemetry *telemetry, uint64_t now_ns)
{
	uint64_t nr_new = telemetry->board->queue.nr_shut_out - telemetry->nr_shut_out;

	if (!nr_new)
		return;
	notify_warning(&telemetry->notifier, "the queue for --otlp was full; spans dropped: %s",
		       text_count(nr_new).s);
	telemetry->nr_shut_out += nr_new;
	telemetry->warning_due_ns = now_ns + WARN_EVERY_NS;
}

void telemetry_tick(struct telemetry *telemetry, size_t nr_targets)
{
	uint64_t now_ns = monotonic_ns();

	if (!telemetry)
		return;
	if (telemetry->metrics)
		metrics_tick(telemetry->metrics, nr_targets, now_ns);
	if (now_ns < telemetry->check_due_ns)
		return;
	telemetry->check_due_ns = now_ns + CHECK_EVERY_NS;
	keep_publisher_running(telemetry, now_ns);
	if (now_ns >= telemetry->warning_due_ns)
		warn_of_full_queue(telemetry, now_ns);
}

int telemetry_follow(struct telemetry *telemetry, struct tracer_cursor *cursor,
		     const struct slowness *slowness, struct tracer_error *error)
{
	if (telemetry && telemetry->metrics && metrics_follow(telemetry->metrics, cursor))
		return error_no_memory(error);
	if (!telemetry || !telemetry->board->otlp_url[0])
		return 0;
	return traces_follow(&telemetry->board->queue, telemetry->receipts, cursor, slowness,
			     error);
}

void telemetry_add_incident(struct telemetry *telemetry, const char *name, const char *span,
			    const char *op, uint64_t dur_ns)
{
	if (telemetry && telemetry->metrics)
		metrics_add_incident(telemetry->metrics, name, span, op, dur_ns);
}

/* Its end of the lifeline closes as it exits, which it does in time unless it has been stopped. */
static void stop_publisher(struct telemetry *telemetry)
{
	struct pollfd hangup = { .fd = telemetry->lifeline };
	bool ended;

	shutdown(telemetry->lifeline, SHUT_WR);
	ended = TEMP_FAILURE_RETRY(poll(&hangup, 1, 2 * PUBLISHER_GRACE_MS)) > 0;
	if (ended || !kill(telemetry->publisher, SIGKILL))
		TEMP_FAILURE_RETRY(waitpid(telemetry->publisher, NULL, 0));
}

static void warn_of_unsent(struct telemetry *telemetry)
{
	uint64_t nr_waiting = queue_nr_waiting(&telemetry->board->queue, telemetry->receipts);

	warn_of_full_queue(telemetry, 0);
	if (nr_waiting)
		notify_warning(
			&telemetry->notifier,
			"the collector had not taken all when watch ended; spans dropped: %s",
			text_count(nr_waiting).s);
}

void telemetry_free(struct telemetry *telemetry)
{
	if (!telemetry)
		return;
	if (telemetry->publisher)
		stop_publisher(telemetry);
	close_lifeline(telemetry);
	metrics_free(telemetry->metrics);
	if (telemetry->receipts) {
		warn_of_unsent(telemetry);
		munmap(telemetry->receipts, sizeof(*telemetry->receipts));
	}
	if (telemetry->board)
		munmap(telemetry->board, sizeof(*telemetry->board));
	for (int i = 0; i < NR_PUBLISHER_FDS; i++)
		if (telemetry->fds[i])
			close(telemetry->fds[i]);
	free(telemetry);
}
