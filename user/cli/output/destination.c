// SPDX-License-Identifier: BSD-2-Clause
/* Opening and closing the files of an export. */
#include "cli/output/destination.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In the metadata of our own CTF traces, and of no other tool's. */
#define CTF_SIGNATURE "tracer_name = \"tracer\";"

/* Returns the file of this name in the directory, opening it if need be, or NULL. */
static struct output *directory_file(struct destination *to, const char *name)
{
	struct output *file = &to->files[to->nr_files];
	char *path;
	int err;

	for (size_t i = 0; i < to->nr_files; i++)
		if (!strcmp(basename(to->files[i].name), name))
			return &to->files[i];
	if (to->nr_files == ARRAY_SIZE(to->files)) {
		error_set(&to->error, EMFILE, "%s holds too many files", to->path);
		return NULL;
	}
	if (asprintf(&path, "%s/%s", to->path, name) < 0) {
		error_no_memory(&to->error);
		return NULL;
	}
	err = output_open(file, path, to->input, &to->error);
	free(path);
	to->nr_files += !err;
	return err ? NULL : file;
}

int destination_sink(const char *name, struct tracer_sink *sink, void *ctx)
{
	struct destination *to = ctx;
	struct output *file = directory_file(to, name);

	if (!file)
		return -to->error.code;
	*sink = file->sink;
	return 0;
}

static bool is_ctf_file(const char *name)
{
	int end = 0;

	sscanf(name, "stream_%*[0-9]%n", &end);
	return !strcmp(name, "metadata") || (end && !name[end]);
}

/* Readers take every file in the directory for a stream, so only an earlier export may be there. */
int destination_open_directory(struct destination *to, struct tracer_error *error)
{
	bool foreign = false, ours = false;
	struct dirent *entry;
	DIR *dir;
	int err;

	if (!to->path || !strcmp(to->path, "-")) {
		error_usage(error, "a CTF trace is a directory");
		error_remedy(error, "name it with -o");
		return -EINVAL;
	}
	err = output_mkdir(to->path, error);
	if (err)
		return err;
	dir = opendir(to->path);
	if (!dir)
		return error_system(error, errno, "cannot read %s", to->path);
	while (!to->error.code && !foreign && (entry = readdir(dir))) {
		const struct output *file;

		if (entry->d_name[0] == '.')
			continue;
		foreign = !is_ctf_file(entry->d_name);
		file = foreign ? NULL : directory_file(to, entry->d_name);
		if (file && !strcmp(entry->d_name, "metadata"))
			ours = strstr(file->head, CTF_SIGNATURE);
	}
	closedir(dir);
	if (to->error.code || (!foreign && (ours || !to->nr_files)))
		return -to->error.code;
	error_set(error, ENOTEMPTY, "will not write to %s: it holds other files", to->path);
	error_remedy(error, "give -o a new or empty directory");
	return -ENOTEMPTY;
}

int destination_open_file(struct destination *to, bool binary, struct tracer_error *error)
{
	int err = output_open(&to->files[0], to->path, to->input, error);

	to->nr_files += !err;
	if (err || !binary || !isatty(to->files[0].fd))
		return err;
	error_usage(error, "will not write a binary format to a terminal");
	error_remedy(error, "name a file with -o");
	return -EINVAL;
}

int destination_close(struct destination *to, int err, struct tracer_error *error)
{
	for (size_t i = 0; i < to->nr_files; i++) {
		int close_err;

		/* A file with no events must still be made, or emptied. */
		if (!err)
			output_write(&to->files[i], "", 0);
		close_err = output_close(&to->files[i], error);
		err = close_err ? close_err : err;
	}
	if (!to->error.code)
		return err;
	*error = to->error;
	return -error->code;
}
