/* SPDX-License-Identifier: BSD-2-Clause */
/* The Java frames of OpenJDK's JVM. */
#ifndef SYMBOLS_HOTSPOT_HOTSPOT_H
#define SYMBOLS_HOTSPOT_HOTSPOT_H

#include "symbols/runtime.h"

extern const struct runtime hotspot_runtime;

bool hotspot_is_library(const char *path);

#endif /* SYMBOLS_HOTSPOT_HOTSPOT_H */
