/* SPDX-License-Identifier: BSD-2-Clause */
/* For the collectors of native stacks. */
#ifndef COLLECT_STACKS_PYTHON_H
#define COLLECT_STACKS_PYTHON_H

#include "abi/ring/python.h"
#include "capture/transcode.h"

/* The Python frames that go with the thread's record of @ns, or NULL. Valid until its next. */
const struct python_chain *python_chain_at(const struct thread_stream *thread, uint64_t ns);

#endif /* COLLECT_STACKS_PYTHON_H */
