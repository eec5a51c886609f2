// SPDX-License-Identifier: BSD-2-Clause
/* The runtimes whose frames are known. */
#include "symbols/runtime.h"

#include "symbols/go.h"
#include "symbols/hotspot/hotspot.h"
#include "symbols/jit.h"
#include "symbols/python/python.h"

const struct runtime *const known_runtimes[MAX_RUNTIMES] = {
	&python_runtime,
	&hotspot_runtime,
	&go_runtime,
	/* Last, since it takes any code that is in no file. */
	&jit_runtime,
};
