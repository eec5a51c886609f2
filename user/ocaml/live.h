/* SPDX-License-Identifier: BSD-2-Clause */
/* The rings of running OCaml programs, as a source that goes beside the one that traces them. */
#ifndef OCAML_LIVE_H
#define OCAML_LIVE_H

#include "format/source.h"

/* Of @opts it heeds no_follow and no_fields. Returns NULL on failure. */
struct source *ocaml_live_new(const struct tracer_attach_opts *opts, struct record_sink *sink,
			      struct tracer_error *error);

/* Opens the rings of a running process and its descendants. Returns how many, or -errno. */
int ocaml_live_attach(struct source *source, pid_t pid, struct tracer_error *error);
/* Gets ready to launch the command @argv. Returns whether there may be events of it to read. */
bool ocaml_live_prepare(struct source *source, char *const *argv);
/* For the process that is about to run it, once that has its user. Returns 0 or -errno. */
int ocaml_live_set_child_up(const struct source *source);

/*
 * Takes the events from @start_ns on, until it is stopped or @tracer is done. @child is the command
 * that was launched, or 0.
 */
void ocaml_live_start(struct source *source, const struct source *tracer, uint64_t start_ns,
		      pid_t child);

#endif /* OCAML_LIVE_H */
