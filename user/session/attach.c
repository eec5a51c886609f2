// SPDX-License-Identifier: BSD-2-Clause
/* A cursor on other processes: their probes, and beside those the runtime events of OCaml. */
#include <stdlib.h>

#include "capture/capture.h"
#include "collect/collectors.h"
#include "cursor/cursor.h"
#include "cursor/decode.h"
#include "ocaml/live.h"
#include "target/proc.h"

/* The caller's preparation of a launched command, and then ours. */
struct child_setup {
	int (*fn)(void *ctx);
	void *ctx;
	const struct source *ocaml;
};

static int set_child_up(void *ctx)
{
	const struct child_setup *setup = ctx;
	int err = setup->fn ? setup->fn(setup->ctx) : 0;

	return err ?: ocaml_live_set_child_up(setup->ocaml);
}

/* Returns 1 if there may be events for @ocaml to read, 0 if not, or -errno. */
static int look_for_ocaml(struct source *ocaml, struct tracer_attach_opts *attach,
			  struct child_setup *setup, struct tracer_error *error)
{
	int found = attach->endless;

	if (attach_launches(attach)) {
		*setup = (struct child_setup){ attach->child_setup, attach->child_ctx, ocaml };
		attach->child_setup = set_child_up;
		attach->child_ctx = setup;
		return attach->argv && ocaml_live_prepare(ocaml, attach->argv);
	}
	for (size_t i = 0; i < attach->nr_pids; i++) {
		pid_t pid = proc_find(attach->pids[i], NULL);
		int nr_rings = pid < 0 ? 0 : ocaml_live_attach(ocaml, pid, error);

		if (nr_rings < 0)
			return nr_rings;
		found |= nr_rings > 0;
	}
	return found;
}

static int add_sources(struct tracer_cursor *cursor, struct tracer_attach_opts *attach,
		       struct child_setup *setup, struct tracer_error *error)
{
	struct source *ocaml = ocaml_live_new(attach, cursor_sink(cursor), error);
	struct capture_opts opts = { attach, all_collectors, false,
				     cursor_decoder(cursor)->merge.unordered };
	struct source *capture;
	pid_t child;
	int found, err;

	if (!ocaml)
		return -errno;
	found = attach->no_ocaml ? 0 : look_for_ocaml(ocaml, attach, setup, error);
	opts.other_events = found > 0;
	capture = found < 0 ? NULL : capture_open(&opts, cursor_sink(cursor), &child, error);
	if (!capture) {
		err = -errno;
		goto no_ocaml;
	}
	cursor_set_child(cursor, child);
	err = cursor_add_source(cursor, capture, error);
	if (err || !found)
		goto no_ocaml;
	ocaml_live_start(ocaml, capture, tracer_cursor_info(cursor)->start_ns, child);
	return cursor_add_source(cursor, ocaml, error);

no_ocaml:
	ocaml->free(ocaml);
	return err;
}

struct tracer_cursor *tracer_cursor_attach(const struct tracer_attach_opts *given,
					   const struct tracer_cursor_opts *opts,
					   struct tracer_error *error)
{
	struct tracer_attach_opts attach;
	struct child_setup setup;
	struct tracer_cursor *cursor;
	int err;

	if (opts_copy(&attach, sizeof(attach), given, error))
		return NULL;
	cursor = cursor_new(opts, error);
	if (!cursor)
		return NULL;
	err = add_sources(cursor, &attach, &setup, error);
	if (!err)
		return cursor;
	tracer_cursor_free(cursor);
	errno = -err;
	return NULL;
}

int tracer_cursor_add_target(struct tracer_cursor *cursor, pid_t pid, struct tracer_error *error)
{
	const struct sources *sources = cursor_decoder(cursor)->sources;
	struct tracer_error own;
	int err = sources_add_target(sources, pid, error ?: &own);

	if (!err)
		sources_saw_process(sources, pid);
	return err;
}
