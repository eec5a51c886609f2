/* SPDX-License-Identifier: BSD-2-Clause */
/* What one read or write means for the requests on its connection. */
#ifndef COLLECT_SOCKETS_TRANSFER_H
#define COLLECT_SOCKETS_TRANSFER_H

#include "collect/sockets/traffic.h"

/* The context of @transfer_ops. Where a conversation acts by itself, only the first two are set. */
struct transfer {
	struct traffic *traffic;
	struct connection *connection;
	const struct ring_transfer *record;
	struct turn turn;

	/* The requests that began in it, which are written once it is known how many there are. */
	struct request *first_new;
	struct request *last_new;
	uint32_t nr_new;
	bool took_new;
};

extern const struct conversation_ops transfer_ops;

/* Returns 0 or -ENOMEM. */
int transfer_take(struct transfer *transfer);

#endif /* COLLECT_SOCKETS_TRANSFER_H */
