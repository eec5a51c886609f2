/* SPDX-License-Identifier: BSD-2-Clause */
/* CPython 3.11 to 3.13. */
#ifndef SYMBOLS_PYTHON_PYTHON_H
#define SYMBOLS_PYTHON_PYTHON_H

#include "symbols/runtime.h"

extern const struct runtime python_runtime;

#endif /* SYMBOLS_PYTHON_PYTHON_H */
