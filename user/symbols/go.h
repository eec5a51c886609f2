/* SPDX-License-Identifier: BSD-2-Clause */
/* The frames of Go 1.18 and later. */
#ifndef SYMBOLS_GO_H
#define SYMBOLS_GO_H

#include "symbols/runtime.h"

extern const struct runtime go_runtime;

#endif /* SYMBOLS_GO_H */
