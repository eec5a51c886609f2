// SPDX-License-Identifier: BSD-2-Clause
/* Giving up every right, starting the server and the sender, and going when watch goes. */
#include "telemetry/publisher/publisher.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"
#include "telemetry/publisher/sender.h"
#include "telemetry/publisher/server.h"

#define NOBODY 65534

struct publisher {
	const struct board *board;
	struct receipts *receipts;
	struct sender *sender;
	pthread_t sender_thread;
};

static int drop_rights(struct tracer_error *error)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if ((!getuid() || !geteuid()) && (setgroups(0, NULL) || setresgid(NOBODY, NOBODY, NOBODY) ||
					  setresuid(NOBODY, NOBODY, NOBODY))) {
		int err = error_system(error, errno, PUBLISHER_NAME " cannot give up root");

		error_remedy(error, "allow CAP_SETUID and CAP_SETGID, or run as another user");
		return err;
	}
	/* Not dumpable, it cannot be read by others who run as the same user. */
	if (syscall(SYS_capset, &header, none) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) || chdir("/"))
		return error_system(error, errno, PUBLISHER_NAME " cannot give up its rights");
	/* Watch runs ahead of everything, and a flood of scrapes must not. */
	if (getpriority(PRIO_PROCESS, 0) < 0)
		setpriority(PRIO_PROCESS, 0, 0);
	return 0;
}

static int map_board(struct publisher *publisher, struct tracer_error *error)
{
	publisher->board = mmap(NULL, sizeof(struct board), PROT_READ, MAP_SHARED, BOARD_FD, 0);
	publisher->receipts = mmap(NULL, sizeof(struct receipts), PROT_READ | PROT_WRITE,
				   MAP_SHARED, RECEIPTS_FD, 0);
	if (publisher->board == MAP_FAILED || publisher->receipts == MAP_FAILED)
		return error_system(error, errno, PUBLISHER_NAME " is only for watch to start");
	close(BOARD_FD);
	close(RECEIPTS_FD);
	/* Whatever else watch itself was started with. */
	closefrom(publisher->board->listens ? NR_PUBLISHER_FDS : LISTENER_FD);
	return 0;
}

static int start(struct publisher *publisher, const struct notifier *notifier,
		 struct tracer_error *error)
{
	int err = drop_rights(error) ?: map_board(publisher, error);

	if (!err && publisher->board->otlp_url[0]) {
		publisher->sender = sender_new(publisher->board, publisher->receipts, LIFELINE_FD,
					       notifier, error);
		if (!publisher->sender)
			return -error->code;
		err = thread_create(&publisher->sender_thread, sender_run, publisher->sender);
		if (err)
			return error_system(error, err, "cannot start a thread for --otlp");
	}
	if (!err && publisher->board->listens)
		err = server_start(publisher->board, publisher->receipts, LISTENER_FD, error);
	return err;
}

_Noreturn void publisher_main(const struct notifier *notifier)
{
	struct publisher publisher = { 0 };
	struct tracer_error error = { 0 };
	struct timespec deadline;
	sigset_t all;
	char nothing;
	int err;

	/* Ctrl-C and systemd signal the whole group, and the last traces have yet to go out. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, PUBLISHER_NAME, 0, 0, 0);
	err = start(&publisher, notifier, &error);
	if (send(LIFELINE_FD, &error, sizeof(error), 0) < 0 && err)
		notify_warning(notifier, "%s", error.cause);
	if (err)
		_exit(1);

	TEMP_FAILURE_RETRY(recv(LIFELINE_FD, &nothing, sizeof(nothing), 0));
	/* The next watch may want the port at once. */
	if (publisher.board->listens)
		shutdown(LISTENER_FD, SHUT_RDWR);
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += PUBLISHER_GRACE_MS / 1000;
	if (publisher.sender)
		pthread_timedjoin_np(publisher.sender_thread, NULL, &deadline);
	_exit(0);
}
