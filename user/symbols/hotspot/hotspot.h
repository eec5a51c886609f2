/* SPDX-License-Identifier: BSD-2-Clause */
/* The Java frames of OpenJDK's JVM. */
#ifndef SYMBOLS_HOTSPOT_HOTSPOT_H
#define SYMBOLS_HOTSPOT_HOTSPOT_H

#include "symbols/runtime.h"

extern const struct runtime hotspot_runtime;

#endif /* SYMBOLS_HOTSPOT_HOTSPOT_H */
