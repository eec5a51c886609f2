/* SPDX-License-Identifier: BSD-2-Clause */
/* The uprobes on OpenSSL's functions that read and write plain text. */
#ifndef COLLECT_SOCKETS_TLS_PROBES_H
#define COLLECT_SOCKETS_TLS_PROBES_H

#include "capture/collector.h"

/* Their name in the overhead budget. */
#define TLS_PROBES "the probes of --tls"

/* Returns how many of those functions @object has, or -errno. It warns of any that it cannot probe.
 */
int tls_probes_add(const struct collector_env *env, struct object *object,
		   const struct elf_file *file, struct tracer_error *error);

#endif /* COLLECT_SOCKETS_TLS_PROBES_H */
