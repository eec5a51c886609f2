/* SPDX-License-Identifier: BSD-2-Clause */
/* What unwinding starts from: a thread at one moment, by its registers and its memory. */
#ifndef SYMBOLS_SNAPSHOT_H
#define SYMBOLS_SNAPSHOT_H

#include "symbols/address_space.h"

struct python_chain;

struct thread_snapshot {
	struct moment moment;
	pid_t tid;
	struct registers registers;
	const struct memory_reader *memory;
	const struct python_chain *python; /* NULL if it ran no Python code */
};

#endif /* SYMBOLS_SNAPSHOT_H */
