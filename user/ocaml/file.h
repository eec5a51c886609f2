/* SPDX-License-Identifier: BSD-2-Clause */
/* A file of rings that an OCaml program left behind, as a source of records. */
#ifndef OCAML_FILE_H
#define OCAML_FILE_H

#include "format/source.h"

/* Whether @path is a regular file that starts like one. */
bool ocaml_file_detect(const char *path);
/* Opens the file, and puts its info into @sink. Returns NULL on failure. */
struct source *ocaml_file_open(const char *path, struct record_sink *sink,
			       struct tracer_error *error);

#endif /* OCAML_FILE_H */
