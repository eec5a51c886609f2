/* SPDX-License-Identifier: BSD-2-Clause */
/* The address that --listen names. */
#ifndef TELEMETRY_ADDRESS_H
#define TELEMETRY_ADDRESS_H

#include <netinet/in.h>

#include "base/error.h"
#include "base/text.h"

/* Zeroed is none. */
union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* PORT, ADDRESS:PORT or [ADDRESS]:PORT. With no address it is loopback. */
int address_parse(const char *text, union address *address, struct tracer_error *error);
struct text_name address_text(const union address *address);
/* Returns a listening socket or -errno. A port of 0 becomes the one that the kernel chose. */
int address_listen(union address *address, struct tracer_error *error);

#endif /* TELEMETRY_ADDRESS_H */
