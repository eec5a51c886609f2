/* SPDX-License-Identifier: BSD-2-Clause */
/* Trying what tracing needs of the machine. */
#ifndef CAPTURE_CHECK_H
#define CAPTURE_CHECK_H

#include <tracer/probes.h>

struct checker {
	tracer_finding_fn fn;
	void *ctx;
	int result; /* of @fn, which is not called again once this is nonzero */
};

void check_found(struct checker *checker, const char *topic, enum tracer_finding_status status,
		 const char *detail, const char *remedy);
void check_machine(struct checker *checker);

#endif /* CAPTURE_CHECK_H */
