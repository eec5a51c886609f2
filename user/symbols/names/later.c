// SPDX-License-Identifier: BSD-2-Clause
/* The binaries of a recording by their build ids, and what each of its frames came to. */
#include "symbols/names/later.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/intern.h"
#include "base/util.h"
#include "symbols/names/debuginfod.h"
#include "symbols/names/names.h"

#define MAX_BINARIES 256
#define MAX_SYMBOL_BYTES (256 * MIB)
#define MAX_DEBUG_INFO_BYTES (1024 * MIB)
#define MAX_CACHED_BYTES (16 * MIB)
#define ENTRY_OVERHEAD_BYTES 64
/* A recording numbers its frames from 1, so these bits of an id are free for the inlined ones. */
#define INLINED_ID_SHIFT 56

struct resolved {
	size_t count;
	struct tracer_frame frames[];
};

struct later_names {
	struct debug_search search;
	struct debuginfod debuginfod;
	struct map binaries; /* struct names, by a hash of the build id */
	size_t symbol_bytes;
	size_t room_bytes;
	struct map resolved; /* by the frame's id */
	struct intern_set texts;
	size_t cached_bytes;
	char *folders[];
};

static int fetch(const struct debug_search *search, const struct tracer_binary *binary)
{
	return debuginfod_fetch(&container_of(search, struct later_names, search)->debuginfod,
				binary);
}

static int copy_folder(char **copy, const char *folder, struct tracer_error *error)
{
	struct stat status;

	if (stat(folder, &status))
		return error_system(error, errno, "cannot look for debug files in %s", folder);
	if (!S_ISDIR(status.st_mode)) {
		error_system(error, ENOTDIR, "cannot look for debug files in %s", folder);
		error_remedy(error, "give the folder that it is in");
		return -ENOTDIR;
	}
	*copy = strdup(folder);
	return *copy ? 0 : error_no_memory(error);
}

int later_names_new(struct later_names **made, const struct tracer_debug_files *opts,
		    const struct notifier *notifier, struct tracer_error *error)
{
	struct later_names *later;
	size_t count = 0;
	int err = 0;

	while (opts->folders && opts->folders[count])
		count++;
	*made = later = calloc(1, sizeof(*later) + (count + 1) * sizeof(*later->folders));
	if (!later)
		return error_no_memory(error);
	later->search.folders = (const char *const *)later->folders;
	later->room_bytes = MAX_DEBUG_INFO_BYTES;
	for (size_t i = 0; i < count && !err; i++)
		err = copy_folder(&later->folders[i], opts->folders[i], error);
	if (err || !opts->debuginfod)
		return err;
	later->search.fetch = fetch;
	return debuginfod_open(&later->debuginfod, notifier, error);
}

static void forget_frames(struct later_names *later)
{
	map_for_each(&later->resolved, slot)
		free(slot->value);
	map_release(&later->resolved);
	intern_release(&later->texts);
	later->cached_bytes = 0;
}

void later_names_free(struct later_names *later)
{
	if (!later)
		return;
	forget_frames(later);
	map_for_each(&later->binaries, slot) {
		names_close(slot->value);
		free(slot->value);
	}
	map_release(&later->binaries);
	debuginfod_close(&later->debuginfod);
	for (char **folder = later->folders; *folder; folder++)
		free(*folder);
	free(later);
}

void later_names_trim(struct later_names *later)
{
	if (later->cached_bytes > MAX_CACHED_BYTES)
		forget_frames(later);
}

static struct names *names_of(struct later_names *later, const struct tracer_binary *binary)
{
	uint64_t key = hash_bytes(binary->build_id, binary->build_id_bytes);
	struct names *names = map_get(&later->binaries, key);

	if (names || later->binaries.size >= MAX_BINARIES || later->symbol_bytes > MAX_SYMBOL_BYTES)
		return names;
	names = malloc(sizeof(*names));
	if (!names || map_put(&later->binaries, key, names)) {
		free(names);
		return NULL;
	}
	names_open(names, &later->search, binary, NULL);
	later->symbol_bytes += names->symbol_bytes;
	return names;
}

static const char *keep(struct later_names *later, const char *text)
{
	size_t known = later->texts.size;
	const struct interned *kept = text ? intern_add(&later->texts, text, strlen(text)) : NULL;

	if (kept && later->texts.size > known)
		later->cached_bytes += kept->size + ENTRY_OVERHEAD_BYTES;
	return kept ? kept->text : NULL;
}

static struct resolved *resolve(struct later_names *later, struct tracer_frame frame)
{
	uint64_t address = frame.address + frame.offset;
	struct names *names = names_of(later, frame.binary);
	char name[SYMBOL_MAX_BYTES];
	bool has_symbol = names && names_function(names, address, name);
	/* Debug information is slow to open, and says nothing of stubs and trampolines. */
	const struct sources *sources =
		names && (has_symbol || !names->debug_symbols.is_whole)
			? names_sources(names, &later->search, &later->room_bytes, address)
			: NULL;
	size_t count = sources ? sources->count : 1;
	size_t bytes = sizeof(struct resolved) + count * sizeof(frame);
	struct resolved *resolved = malloc(bytes);

	if (!resolved || map_put(&later->resolved, frame.id, resolved)) {
		free(resolved);
		return NULL;
	}
	if (!frame.name && has_symbol) {
		frame.name = name;
		frame.address = address;
		frame.offset = 0;
	}
	resolved->count = count;
	for (size_t i = 0; i < count; i++) {
		struct tracer_frame *out = &resolved->frames[i];

		*out = sources ? sources_frame(sources, i, &frame) : frame;
		out->id += (uint64_t)(count - 1 - i) << INLINED_ID_SHIFT;
		out->name = keep(later, out->name);
		out->file = keep(later, out->file);
	}
	later->cached_bytes += bytes + ENTRY_OVERHEAD_BYTES;
	return resolved;
}

static bool may_gain(const struct tracer_frame *frame)
{
	return frame->kind == TRACER_FRAME_NATIVE && frame->binary &&
	       frame->binary->build_id_bytes && !frame->file &&
	       !(frame->flags & TRACER_FRAME_INLINED);
}

size_t later_names_resolve(struct later_names *later, struct tracer_frame *frames, size_t room)
{
	const struct tracer_binary *binary = frames->binary;
	const struct resolved *resolved = NULL;
	size_t count;

	if (may_gain(frames))
		resolved = map_get(&later->resolved, frames->id) ?: resolve(later, *frames);
	if (!resolved)
		return 1;
	count = resolved->count <= room ? resolved->count : 1;
	for (size_t i = 0; i < count; i++) {
		frames[i] = resolved->frames[resolved->count - count + i];
		frames[i].binary = binary;
	}
	return count;
}
