/* SPDX-License-Identifier: BSD-2-Clause */
/* The frames of Node.js, and of any other JIT that writes a perf map. */
#ifndef SYMBOLS_JIT_H
#define SYMBOLS_JIT_H

#include "symbols/runtime.h"

extern const struct runtime jit_runtime;

#endif /* SYMBOLS_JIT_H */
