/* SPDX-License-Identifier: BSD-2-Clause */
/* Flow ids. */
#ifndef PROBE_FLOW_H
#define PROBE_FLOW_H

void flows_after_fork(void);

#endif /* PROBE_FLOW_H */
