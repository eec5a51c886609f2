/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading ahead in a file of rings, for what has to be known before its first event is named. */
#ifndef OCAML_PRESCAN_H
#define OCAML_PRESCAN_H

#include <sys/types.h>

#include "ocaml/names.h"

struct prescan {
	enum ocaml_numbering numbering;
	pid_t pid;	   /* 0 if no event that was looked at names it */
	uint64_t first_ns; /* 0 if there are no events */
};

/* Looks at the first event of each ring, and at more until it knows the numbering, or gives up. */
struct prescan ocaml_prescan(const struct ring_file *file, const struct ring_header *headers);

#endif /* OCAML_PRESCAN_H */
