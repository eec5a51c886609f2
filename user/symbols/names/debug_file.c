// SPDX-License-Identifier: BSD-2-Clause
/*
 * The places are gdb's. libdwfl knows them too, but opens whatever a path leads to, maps it, has no
 * notion of another root, and asks the servers in DEBUGINFOD_URLS unbidden.
 */
#include "symbols/names/debug_file.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"
#include "target/maps.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define CHUNK_BYTES (32 * KIB)
#define MAX_CHECKSUMMED_BYTES (512 * MIB)
#define MAX_UNPACKED_BYTES (16 * MIB)
/* xz -9 asks for 65 MiB, of which it touches no more than it has unpacked. */
#define MAX_XZ_MEMORY_BYTES (66 * MIB)

enum worth {
	WORTH_NOTHING,
	WORTH_EXPORTS,
	WORTH_SYMBOLS,
	WORTH_SOURCE,
};

struct finder {
	const struct tracer_binary *binary;
	char id[2 * MAX_BUILD_ID_BYTES + 1]; /* in hexadecimal */
	const char *link;		     /* may be NULL */
	uint32_t checksum;
	pid_t tid; /* whose root is being searched; 0 for the tracer's */
	int fd;
	enum worth worth;
};

static int copy_build_id(const struct elf_note *note, void *id)
{
	if (note->type != NT_GNU_BUILD_ID || note->size > MAX_BUILD_ID_BYTES)
		return 0;
	memcpy(id, note->data, note->size);
	return (int)note->size;
}

uint32_t build_id_read(const struct elf_file *file, uint8_t id[MAX_BUILD_ID_BYTES])
{
	return (uint32_t)elf_each_note(file, "GNU", copy_build_id, id);
}

static bool has_checksum(int fd, uint32_t wanted)
{
	uint8_t chunk[CHUNK_BYTES];
	uint32_t checksum = 0;

	for (size_t done = 0; done < MAX_CHECKSUMMED_BYTES;) {
		ssize_t got = pread(fd, chunk, sizeof(chunk), (off_t)done);

		if (got <= 0)
			return !got && checksum == wanted;
		checksum = lzma_crc32(chunk, (size_t)got, checksum);
		done += (size_t)got;
	}
	return false;
}

static bool belongs(const struct finder *finder, const struct elf_file *file)
{
	const struct tracer_binary *binary = finder->binary;
	uint8_t id[MAX_BUILD_ID_BYTES];

	if (!binary->build_id_bytes)
		return finder->link && has_checksum(file->fd, finder->checksum);
	return build_id_read(file, id) == binary->build_id_bytes &&
	       !memcmp(id, binary->build_id, binary->build_id_bytes);
}

static enum worth worth_of(const struct elf_file *file)
{
	GElf_Shdr section;

	if (elf_find_section(file, ".debug_info", &section) ||
	    elf_find_section(file, ".debug_str", &section))
		return WORTH_SOURCE;
	return elf_find_section(file, ".symtab", &section) ? WORTH_SYMBOLS : WORTH_EXPORTS;
}

/* Takes over @fd, which may be negative. */
static void consider(struct finder *finder, int fd)
{
	enum worth worth = WORTH_NOTHING;
	struct elf_file file;

	if (fd < 0)
		return;
	if (!elf_open(&file, fd) && belongs(finder, &file))
		worth = worth_of(&file);
	elf_close(&file);
	if (worth <= finder->worth) {
		close(fd);
		return;
	}
	if (finder->fd >= 0)
		close(finder->fd);
	finder->fd = fd;
	finder->worth = worth;
}

static __attribute__((format(printf, 2, 3))) void try(struct finder *finder, const char *format,
						      ...)
{
	char path[PATH_MAX];
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	if (finder->worth < WORTH_SOURCE && (size_t)length < sizeof(path))
		consider(finder, finder->tid ? proc_open_in_root(finder->tid, path)
					     : open_regular(path, 0));
}

static void try_build_id(struct finder *finder, const char *folder)
{
	if (finder->id[0])
		try(finder, "%s/.build-id/%.2s/%s.debug", folder, finder->id, finder->id + 2);
}

static void search_root(struct finder *finder, pid_t tid, bool wants_binary)
{
	const char *path = finder->binary->path;
	int folder = (int)(basename(path) - path);

	finder->tid = tid;
	try_build_id(finder, DEBUG_FOLDER);
	if (*path != '/')
		return;
	if (finder->link) {
		try(finder, "%.*s%s", folder, path, finder->link);
		try(finder, "%.*s.debug/%s", folder, path, finder->link);
		try(finder, DEBUG_FOLDER "%.*s%s", folder, path, finder->link);
	}
	if (wants_binary)
		try(finder, "%s", path);
}

/* As in /usr/lib/debug, as in debuginfod's cache, or by the binary's name. */
static void search_folder(struct finder *finder, const char *folder)
{
	const char *name = basename(finder->binary->path);
	int length = (int)((strstr(name, " (deleted)") ?: name + strlen(name)) - name);

	try_build_id(finder, folder);
	try(finder, "%s/%s/debuginfo", folder, finder->id);
	if (finder->link)
		try(finder, "%s/%s", folder, finder->link);
	try(finder, "%s/%.*s.debug", folder, length, name);
	try(finder, "%s/%.*s", folder, length, name);
}

/* A name, and no path: it comes from the target. */
static const char *link_of(const struct elf_file *own, uint32_t *checksum)
{
	const char *link;
	GElf_Shdr section;

	if (!own || !elf_find_section(own, ".gnu_debuglink", &section) ||
	    section.sh_size > PATH_MAX)
		return NULL;
	link = dwelf_elf_gnu_debuglink(own->elf, checksum);
	return link && !strchr(link, '/') ? link : NULL;
}

int debug_file_open(const struct debug_search *search, const struct tracer_binary *binary,
		    const struct elf_file *own)
{
	struct finder finder = { .binary = binary, .fd = -ENOENT };

	if (binary->build_id_bytes > MAX_BUILD_ID_BYTES)
		return -ENOENT;
	for (size_t i = 0; i < binary->build_id_bytes; i++)
		sprintf(finder.id + 2 * i, "%02x", binary->build_id[i]);
	finder.link = link_of(own, &finder.checksum);
	for (const char *const *folder = search->folders; folder && *folder; folder++)
		search_folder(&finder, *folder);
	search_root(&finder, 0, !own);
	if (search->tid)
		search_root(&finder, search->tid, !own);
	if (search->fetch && finder.id[0] && finder.worth < WORTH_SOURCE)
		consider(&finder, search->fetch(search, binary));
	return finder.fd;
}

static bool unpack(lzma_stream *stream, int from, const GElf_Shdr *section, int to)
{
	uint8_t in[CHUNK_BYTES], out[CHUNK_BYTES];
	lzma_ret result = LZMA_OK;

	while (result == LZMA_OK && stream->total_out < MAX_UNPACKED_BYTES) {
		if (!stream->avail_in) {
			ssize_t got = pread(
				from, in, min_u64(sizeof(in), section->sh_size - stream->total_in),
				(off_t)(section->sh_offset + stream->total_in));

			stream->next_in = in;
			stream->avail_in = got < 0 ? 0 : (size_t)got;
		}
		stream->next_out = out;
		stream->avail_out = sizeof(out);
		result = lzma_code(stream, LZMA_RUN);
		if (write(to, out, sizeof(out) - stream->avail_out) != stream->next_out - out)
			return false;
	}
	return result == LZMA_STREAM_END;
}

int debug_file_unpack(const struct elf_file *own)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	GElf_Shdr section;
	bool unpacked;
	int fd;

	if (!elf_find_section(own, ".gnu_debugdata", &section) ||
	    section.sh_size > MAX_UNPACKED_BYTES)
		return -ENOENT;
	fd = memfd_create("minidebuginfo", MFD_CLOEXEC);
	if (fd < 0)
		return -ENOENT;
	unpacked = lzma_stream_decoder(&stream, MAX_XZ_MEMORY_BYTES, 0) == LZMA_OK &&
		   unpack(&stream, own->fd, &section, fd);
	lzma_end(&stream);
	if (unpacked)
		return fd;
	close(fd);
	return -ENOENT;
}
