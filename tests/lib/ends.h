/* SPDX-License-Identifier: BSD-2-Clause */
/* How the spans of a recording ended, for tests of spans that do not nest. */
#ifndef LIB_ENDS_H
#define LIB_ENDS_H

#include "lib/recorded.h"

/* Runs @argv with TRACER_OUTPUT, and reads what it recorded. */
struct recorded *record_itself(const char *const *argv);
/* Each end as lib/trace.h spells it, with a '>' for each span around it. Repeats are left out. */
const char *ends_text(const struct recorded *recorded);

#endif /* LIB_ENDS_H */
