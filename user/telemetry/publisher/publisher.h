/* SPDX-License-Identifier: BSD-2-Clause */
/* The process that talks to the network for watch. It is the tracer itself, run by another name. */
#ifndef TELEMETRY_PUBLISHER_PUBLISHER_H
#define TELEMETRY_PUBLISHER_PUBLISHER_H

#include "base/error.h"

#define PUBLISHER_NAME "tracer-publish"
/* How long it goes on sending once watch has gone. */
#define PUBLISHER_GRACE_MS 2000

/* The descriptors that it starts with. */
enum publisher_fd {
	/* It sends one struct tracer_error, with code 0 if it works. End of file tells it to go. */
	LIFELINE_FD = 3,
	BOARD_FD,
	RECEIPTS_FD,
	LISTENER_FD, /* if the board says that it listens */
	NR_PUBLISHER_FDS,
};

/* For main(), if argv[0] is PUBLISHER_NAME. */
_Noreturn void publisher_main(const struct notifier *notifier);

#endif /* TELEMETRY_PUBLISHER_PUBLISHER_H */
