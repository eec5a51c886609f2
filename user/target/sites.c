// SPDX-License-Identifier: BSD-2-Clause
/* Reading the producer's notes and the descriptors that they point to. */
#include "target/sites.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "abi/object.h"
#include "abi/stream.h"
#include "abi/thread_buffer.h"
#include "base/array.h"
#include "base/util.h"
#include "format/descriptor.h"

#define USUAL_TEXT_BYTES 256
/* Beyond the usual size, all descriptors of a file together may have this much. */
#define MAX_LONG_TEXT_BYTES (8 * MIB)

struct reading {
	struct file_sites *sites;
	const struct elf_file *file;
	struct intern_set *descriptors;
	size_t long_text_bytes;
};

static int read_object_note(const struct elf_note *note, void *ctx)
{
	struct reading *reading = ctx;
	struct file_sites *sites = reading->sites;
	struct object_note object;

	if (note->type != NOTE_OBJECT || note->size < sizeof(object))
		return 0;
	memcpy(&object, note->data, sizeof(object));
	sites->version = object.version;
	sites->head_address = note->address + offsetof(struct object_note, head_offset) +
			      (uint64_t)(int64_t)object.head_offset;
	sites->semaphore_offset = elf_offset_of(reading->file, sites->head_address, PF_W);
	return 1;
}

/* The offset of the probe at @address, or 0 if the linker dropped it and left something else. */
static uint64_t probe_offset(const struct elf_file *file, uint64_t address)
{
	static const uint8_t x86_64[] = { 0x90, 0x66, 0x2e, 0x0f },
			     arm64[] = { 0x1f, 0x20, 0x03, 0xd5 };
	uint64_t offset = elf_offset_of(file, address, PF_X);
	uint8_t code[4];

	if (!offset || pread(file->fd, code, sizeof(code), (off_t)offset) != sizeof(code))
		return 0;
	return !memcmp(code, x86_64, sizeof(code)) || !memcmp(code, arm64, sizeof(code)) ? offset
											 : 0;
}

static size_t read_descriptor(const struct elf_file *file, uint64_t offset, char *text,
			      size_t limit)
{
	ssize_t got = offset ? pread(file->fd, text, limit, (off_t)offset) : 0;
	struct descriptor descriptor;

	return got > 0 ? descriptor_parse(&descriptor, text, (size_t)got) : 0;
}

static int add_probe(struct reading *reading, uint64_t offset, uint64_t text_offset)
{
	struct file_sites *sites = reading->sites;
	char text[SITE_MAX_TEXT_BYTES];
	size_t size = read_descriptor(reading->file, text_offset, text, USUAL_TEXT_BYTES);
	const struct interned *descriptor;

	if (!size) {
		size = read_descriptor(reading->file, text_offset, text, sizeof(text));
		reading->long_text_bytes += size;
	}
	if (!size)
		return 0;
	if (sites->nr_probes == FILE_MAX_PROBES || reading->long_text_bytes > MAX_LONG_TEXT_BYTES ||
	    reading->descriptors->size >= STREAM_MAX_SITES - EVENT_FIRST_SITE)
		return -E2BIG;
	descriptor = intern_add(reading->descriptors, text, size);
	if (!descriptor || array_reserve(sites->probes, sites->capacity, sites->nr_probes + 1))
		return -ENOMEM;
	sites->probes[sites->nr_probes++] = (struct site_probe){ offset, descriptor };
	return 0;
}

static int read_site_note(const struct elf_note *note, void *ctx)
{
	struct reading *reading = ctx;
	struct site_note site;
	uint64_t offset;

	if ((note->type != NOTE_SITE && note->type != NOTE_FLUSH) || note->size < sizeof(site))
		return 0;
	memcpy(&site, note->data, sizeof(site));
	offset = probe_offset(reading->file, site.probe);
	if (!offset)
		return 0;
	if (note->type == NOTE_SITE)
		return add_probe(reading, offset, elf_offset_of(reading->file, site.descriptor, 0));
	reading->sites->flush_offset = offset;
	return 0;
}

static int by_offset(const void *left, const void *right)
{
	const struct site_probe *a = left, *b = right;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

/* A linker may point the notes of a discarded copy of a function at the copy that it kept. */
static void drop_repeats(struct file_sites *sites)
{
	size_t kept = 1;

	if (!sites->nr_probes)
		return;
	qsort(sites->probes, sites->nr_probes, sizeof(*sites->probes), by_offset);
	for (size_t i = 1; i < sites->nr_probes; i++)
		if (sites->probes[i].offset != sites->probes[kept - 1].offset)
			sites->probes[kept++] = sites->probes[i];
	sites->nr_probes = kept;
}

int file_sites_read(struct file_sites *sites, const struct elf_file *file,
		    struct intern_set *descriptors)
{
	struct reading reading = { sites, file, descriptors, 0 };
	uint32_t version;
	int err = 0;

	*sites = (struct file_sites){ 0 };
	elf_each_note(file, NOTE_OWNER, read_object_note, &reading);
	version = sites->version;
	if (version == PRODUCER_ABI_VERSION && sites->semaphore_offset)
		err = elf_each_note(file, NOTE_OWNER, read_site_note, &reading);
	if (err || !sites->flush_offset) {
		file_sites_release(sites);
		sites->version = version;
	}
	drop_repeats(sites);
	return err;
}

void file_sites_release(struct file_sites *sites)
{
	free(sites->probes);
	*sites = (struct file_sites){ 0 };
}
