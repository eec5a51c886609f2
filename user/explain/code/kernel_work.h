/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells from a CPU sample's kernel stack what the kernel was doing, and for whom. */
#ifndef EXPLAIN_CODE_KERNEL_WORK_H
#define EXPLAIN_CODE_KERNEL_WORK_H

#include "explain/tail.h"

/* For TAIL_KERNEL_SYSCALL, @syscall is set to a part of one of the sample's names. */
enum tail_kernel_work kernel_work_of(const struct tracer_sample *sample, const char **syscall);

#endif /* EXPLAIN_CODE_KERNEL_WORK_H */
