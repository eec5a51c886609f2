// SPDX-License-Identifier: BSD-2-Clause
/* The runtimes whose frames are known. */
#include "symbols/runtime.h"

#include "symbols/python/python.h"

const struct runtime *const known_runtimes[MAX_RUNTIMES] = {
	&python_runtime,
};
