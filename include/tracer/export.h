/* SPDX-License-Identifier: BSD-2-Clause */
/* Writing a cursor's events out. <tracer/consumer.h> includes this. */
#ifndef TRACER_EXPORT_H
#define TRACER_EXPORT_H

#include <tracer/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Where a recording or an export goes. */
struct tracer_sink {
	size_t sz;
	/** Takes all @size bytes. Returns 0 or -errno. */
	int (*write)(const void *data, size_t size, void *ctx);
	void *ctx;
};

#ifdef __cplusplus
}
#endif

#endif /* TRACER_EXPORT_H */
