// SPDX-License-Identifier: BSD-2-Clause
/*
 * Waiting, as an object loads, for the tracer that launched the process to attach to it. That
 * tracer cannot know ahead which programs a script will run or which libraries they will open.
 */
#include "probe/launcher.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "abi/object.h"

/* A tracer that is gone refuses at once. This is for one that is stopped. */
#define TIMEOUT_MS 20000

void launcher_wait(void)
{
	const char *name = secure_getenv(LAUNCHER_VARIABLE);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct pollfd peer = { .events = POLLIN };
	size_t size = name ? strlen(name) : 0;

	if (!size || size >= sizeof(address.sun_path))
		return;
	memcpy(address.sun_path + 1, name, size);
	size += offsetof(struct sockaddr_un, sun_path) + 1;
	peer.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (peer.fd < 0)
		return;
	if (!connect(peer.fd, (struct sockaddr *)&address, (socklen_t)size))
		while (poll(&peer, 1, TIMEOUT_MS) < 0 && errno == EINTR)
			;
	close(peer.fd);
}
