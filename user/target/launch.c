// SPDX-License-Identifier: BSD-2-Clause
/* Forking and holding the command, and the socket on which its objects call. */
#include "target/launch.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi/object.h"

#define EXIT_CANNOT_RUN 127

struct child_failure {
	int code;
	bool in_setup;
};

/* Binding to no name has the kernel pick an abstract one, of hexadecimal digits. */
static int listen_anywhere(struct sockaddr_un *address)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	socklen_t size = sizeof(*address);

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (fd >= 0 &&
	    (bind(fd, (struct sockaddr *)address, sizeof(sa_family_t)) ||
	     getsockname(fd, (struct sockaddr *)address, &size) || listen(fd, SOMAXCONN))) {
		close(fd);
		return -1;
	}
	return fd;
}

static _Noreturn void run_child(int parent_fd, const char *launcher,
				const struct tracer_attach_opts *opts)
{
	struct child_failure failure = { .in_setup = true };
	ssize_t got;
	char go;

	if (opts->child_setup)
		failure.code = -opts->child_setup(opts->child_ctx);
	do
		got = read(parent_fd, &go, 1);
	while (got < 0 && errno == EINTR);
	if (got != 1)
		_exit(EXIT_CANNOT_RUN);
	if (!failure.code) {
		setenv(LAUNCHER_VARIABLE, launcher, 1);
		execvp(opts->argv[0], opts->argv);
		failure = (struct child_failure){ .code = errno };
	}
	send(parent_fd, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(EXIT_CANNOT_RUN);
}

int launch_hold(struct launch *launch, const struct tracer_attach_opts *opts,
		struct tracer_error *error)
{
	struct sockaddr_un address;
	int ends[2], err = 0;
	pid_t pid;

	launch->listen_fd = listen_anywhere(&address);
	if (launch->listen_fd < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_system(error, errno, "cannot make a socket for the command");
	pid = fork();
	if (!pid) {
		close(ends[0]);
		close(launch->listen_fd);
		run_child(ends[1], address.sun_path + 1, opts);
	}
	if (pid < 0)
		err = error_system(error, errno, "cannot start %s", opts->argv[0]);
	close(ends[1]);
	launch->child_fd = ends[0];
	launch->pid = pid < 0 ? 0 : pid;
	return err;
}

int launch_let_go(struct launch *launch, const char *command, struct tracer_error *error)
{
	struct child_failure failure = { 0 };
	ssize_t got = send(launch->child_fd, "", 1, MSG_NOSIGNAL);

	/* A successful exec closes the other end. */
	if (got == 1) {
		do
			got = read(launch->child_fd, &failure, sizeof(failure));
		while (got < 0 && errno == EINTR);
	}
	if (got != sizeof(failure)) {
		close(launch->child_fd);
		launch->child_fd = -1;
		return 0;
	}
	launch_close(launch);
	error_system(error, failure.code,
		     failure.in_setup ? "cannot prepare to run %s" : "cannot run %s", command);
	if (!failure.in_setup)
		error_remedy(
			error,
			"check the command's name and that it is executable; sudo has a PATH of its own");
	return -failure.code;
}

int launch_accept(struct launch *launch, pid_t *pid)
{
	int fd = launch->listen_fd < 0 ? -1 : accept4(launch->listen_fd, NULL, NULL, SOCK_CLOEXEC);
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);

	if (fd >= 0)
		getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	*pid = peer.pid;
	return fd;
}

void launch_close(struct launch *launch)
{
	if (launch->listen_fd >= 0)
		close(launch->listen_fd);
	launch->listen_fd = -1;
	if (launch->child_fd < 0)
		return;
	close(launch->child_fd);
	launch->child_fd = -1;
	if (launch->pid) {
		kill(launch->pid, SIGKILL);
		waitpid(launch->pid, NULL, 0);
		launch->pid = 0;
	}
}
