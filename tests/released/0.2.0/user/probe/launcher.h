/* SPDX-License-Identifier: BSD-2-Clause */
/* Waiting for the tracer that launched the process. */
#ifndef PROBE_LAUNCHER_H
#define PROBE_LAUNCHER_H

void launcher_wait(void);

#endif /* PROBE_LAUNCHER_H */
