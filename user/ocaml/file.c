// SPDX-License-Identifier: BSD-2-Clause
/* Reading a preserved PID.events. Of one that is still being written, what it held when opened. */
#include "ocaml/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/batch.h"
#include "ocaml/find.h"
#include "ocaml/prescan.h"
#include "ocaml/runtime.h"

struct ocaml_file {
	struct source source;
	struct ocaml_shared shared;
	struct runtime runtime;
};

/* Anything else may be a pipe, which opening would disturb. */
static int open_regular(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return -1;
	errno = EINVAL;
	if (!S_ISREG(status.st_mode))
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

bool ocaml_file_detect(const char *path)
{
	int fd = open_regular(path);
	struct ring_file file;
	bool is_one;

	if (fd < 0)
		return false;
	is_one = ring_file_init(&file, fd) != -ENOEXEC;
	close(fd);
	return is_one;
}

static int file_fill(struct source *source, struct tracer_error *error)
{
	struct runtime *runtime = &container_of(source, struct ocaml_file, source)->runtime;

	if (runtime_read(runtime, 1))
		return error_no_memory(error);
	source->watermark_ns = runtime->next_ns;
	source->done = !runtime->next_ns;
	source->progress = source->done ? 1 : runtime_progress(runtime);
	return 0;
}

static void file_free(struct source *source)
{
	struct ocaml_file *file = container_of(source, struct ocaml_file, source);

	runtime_release(&file->runtime);
	ocaml_shared_release(&file->shared);
	free(file);
}

static int check_layout(struct ring_file *ring, int fd, const char *path,
			struct tracer_error *error)
{
	int err = ring_file_init(ring, fd);

	if (err == -EPROTONOSUPPORT) {
		error_set(error, err, "%s holds version %lu of OCaml's runtime events", path,
			  ring->metadata.version);
		error_remedy(error, "this tracer reads version 1, which OCaml 5.0 to 5.4 write");
	} else if (err) {
		error_set(error, err, "%s holds OCaml's runtime events, but its header is damaged",
			  path);
		error_remedy(error, "run the program again with OCAML_RUNTIME_EVENTS_PRESERVE=1");
	}
	return err;
}

static int start(struct ocaml_file *file, const char *path)
{
	struct runtime *runtime = &file->runtime;
	struct ring_header *headers = calloc(runtime->file.metadata.max_domains, sizeof(*headers));
	struct tracer_info info = { .origin = TRACER_ORIGIN_SELF,
				    .target = basename(path),
				    .probe_cost_ns = TRACER_UNKNOWN,
				    .empty_span_ns = TRACER_UNKNOWN };
	struct prescan prescan = { 0 };

	if (!headers)
		return -ENOMEM;
	if (ring_read_headers(&runtime->file, headers))
		prescan = ocaml_prescan(&runtime->file, headers);
	free(headers);
	runtime->numbering = prescan.numbering;
	runtime->pid = prescan.pid ? prescan.pid : ocaml_name_pid(info.target);
	runtime->from_ns = info.start_ns = min_u64(prescan.first_ns, INT64_MAX);
	if (record_put_info(file->source.sink, &info))
		return -ENOMEM;
	return runtime_look(runtime, INT64_MAX);
}

struct source *ocaml_file_open(const char *path, struct record_sink *sink,
			       struct tracer_error *error)
{
	struct ocaml_file *file = calloc(1, sizeof(*file));
	int fd, err;

	if (!file) {
		error_no_memory(error);
		return NULL;
	}
	fd = open_regular(path);
	if (fd < 0) {
		error_system(error, errno, "cannot open %s", path);
		free(file);
		return NULL;
	}
	file->source =
		(struct source){ .fill = file_fill, .free = file_free, .sink = sink, .fd = -1 };
	file->shared.sites.sink = sink;
	file->runtime.shared = &file->shared;
	err = check_layout(&file->runtime.file, fd, path, error);
	if (!err && start(file, path))
		err = error_no_memory(error);
	if (!err)
		return &file->source;
	file_free(&file->source);
	errno = -err;
	return NULL;
}
