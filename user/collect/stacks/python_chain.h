/* SPDX-License-Identifier: BSD-2-Clause */
/* What the collector of CPython's frames keeps for those of native stacks. */
#ifndef COLLECT_STACKS_PYTHON_CHAIN_H
#define COLLECT_STACKS_PYTHON_CHAIN_H

#include "abi/ring/python.h"
#include "capture/transcode.h"

/* The Python frames that go with the thread's record of @ns, or NULL. Valid until its next. */
static inline const struct python_chain *python_chain_at(const struct thread_stream *thread,
							 uint64_t ns)
{
	const struct ring_python *latest = thread->data[RING_PYTHON];

	return latest && latest->header.ns == ns ? &latest->chain : NULL;
}

#endif /* COLLECT_STACKS_PYTHON_CHAIN_H */
