// SPDX-License-Identifier: BSD-2-Clause
/* httpd.c, with a parent scope for each request. */
#include <tracer/probe.h>

#define AT_EACH_REQUEST() TRACER_PARENT_SCOPE("answer")
#include "httpd.c" /* NOLINT(bugprone-suspicious-include) */
