/* SPDX-License-Identifier: BSD-2-Clause */
/* The metadata of a CTF trace, which declares the layout that ctf.c writes. */
#ifndef EXPORT_CTF_METADATA_H
#define EXPORT_CTF_METADATA_H

#include "export/details.h"

#define CTF_MAGIC 0xc1fc1fc1
/* The class for events that get none of their own: kind, name, and the details as JSON. */
#define CTF_CLASS_OTHER 0

/* These append text, and return 0 or -ENOMEM. */
int ctf_declare_trace(struct buffer *out, const struct tracer_info *info);
int ctf_declare_class(struct buffer *out, uint32_t id, const struct tracer_event *event,
		      const struct details *details);

#endif /* EXPORT_CTF_METADATA_H */
