// SPDX-License-Identifier: BSD-2-Clause
/* Parsing an address, and listening at it. No name is looked up. */
#include "telemetry/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool parse_port(const char *text, in_port_t *port)
{
	unsigned long number = strtoul(text, NULL, 10);

	*port = htons((uint16_t)number);
	return *text && !text[strspn(text, "0123456789")] && number <= UINT16_MAX;
}

static bool parse_host(char *host, in_port_t port, union address *address)
{
	size_t size = strlen(host);

	if (host[0] == '[' && host[size - 1] == ']') {
		host[size - 1] = 0;
		address->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = port };
		return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
	}
	address->v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = port };
	address->v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	return !size || !strcasecmp(host, "localhost") ||
	       inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

int address_parse(const char *text, union address *address, struct tracer_error *error)
{
	const char *colon = strrchr(text, ':');
	char host[INET6_ADDRSTRLEN + 8];
	in_port_t port;

	snprintf(host, sizeof(host), "%.*s", colon ? (int)(colon - text) : 0, text);
	if (!parse_port(colon ? colon + 1 : text, &port))
		error_usage(error, "\"%s\" does not end in a port, from 0 to 65535", text);
	else if (!parse_host(host, port, address))
		error_usage(error, "\"%s\" does not start with an IP address", text);
	else
		return 0;
	error_remedy(error, "give 9464 for loopback, or 10.0.0.5:9464, 0.0.0.0:9464 or [::]:9464");
	return -EINVAL;
}

struct text_name address_text(const union address *address)
{
	bool v6 = address->any.sa_family == AF_INET6;
	char host[INET6_ADDRSTRLEN] = "";
	struct text_name text;

	inet_ntop(address->any.sa_family,
		  v6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr, host,
		  sizeof(host));
	snprintf(text.s, sizeof(text.s), v6 ? "[%s]:%u" : "%s:%u", host,
		 ntohs(v6 ? address->v6.sin6_port : address->v4.sin_port));
	return text;
}

int address_listen(union address *address, struct tracer_error *error)
{
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), err;
	socklen_t size = sizeof(*address);

	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) &&
	    !bind(fd, &address->any, size) && !listen(fd, SOMAXCONN) &&
	    !getsockname(fd, &address->any, &size))
		return fd;
	err = errno;
	err = error_system(error, err, "cannot listen at %s", address_text(address).s);
	if (err == -EADDRINUSE)
		error_remedy(error, "give each watch on a host its own port");
	else if (err == -EADDRNOTAVAIL)
		error_remedy(error, "give an address of this host, or 0.0.0.0 for all of them");
	else if (err == -EACCES)
		error_remedy(error, "give a port above 1023");
	if (fd >= 0)
		close(fd);
	return err;
}
