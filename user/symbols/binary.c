// SPDX-License-Identifier: BSD-2-Clause
/* The files that stacks pass through, with a cache of the places in them. */
#include "symbols/binary.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/instructions.h"
#include "symbols/unwind_table.h"
#include "target/maps.h"

#define MAX_OPEN_FILES 128
#define MAX_LOADED_BYTES (32 * MIB)
#define MAX_PLACE_BYTES (8 * MIB)
#define MAX_DEBUG_INFO_BYTES (56 * MIB)
/* Of those three and the runtimes' caches. Only debug information can take them past it. */
#define MAX_TOTAL_BYTES (64 * MIB)
/* About what the map and malloc() keep for each place, and libdw for a row of its table. */
#define PLACE_OVERHEAD_BYTES 80
#define ROW_BYTES (176 + 24 * NR_GENERAL_REGISTERS)

struct binary {
	uint64_t identity;
	size_t references;
	int fd;
	dev_t device; /* these three as stat() gives them */
	ino_t inode;
	struct timespec modified;
	bool loaded;
	size_t loaded_bytes;
	struct elf_file file;
	struct debug_search search;
	bool has_names;
	struct names names;
	struct unwind_table table;
	struct map places; /* by offset in the file */
	size_t place_bytes;
	struct tracer_binary public;
	uint8_t build_id[MAX_BUILD_ID_BYTES];
	char path[];
};

static void place_free(struct place *place)
{
	if (place)
		frame_rule_release(&place->rule);
	free(place);
}

static void forget_places(struct binaries *all, struct binary *binary)
{
	map_for_each(&binary->places, slot)
		place_free(slot->value);
	map_release(&binary->places);
	all->place_bytes -= binary->place_bytes;
	binary->place_bytes = 0;
}

static void unload(struct binaries *all, struct binary *binary)
{
	forget_places(all, binary);
	unwind_table_release(&binary->table);
	if (binary->has_names)
		names_close(&binary->names);
	binary->has_names = false;
	elf_close(&binary->file);
	all->loaded_bytes -= binary->loaded_bytes;
	binary->loaded_bytes = 0;
	binary->loaded = false;
}

static void shut(struct binaries *all, struct binary *binary)
{
	unload(all, binary);
	if (binary->fd >= 0) {
		close(binary->fd);
		all->nr_open--;
	}
	binary->fd = -1;
}

static bool same_file(const struct binary *binary, const struct stat *status)
{
	return status->st_dev == binary->device && status->st_ino == binary->inode;
}

/* Every 64-bit process has the same, so this one's will do. Its section headers come last. */
static int open_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd < 0 || write(fd, header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)) > 0)
		return fd;
	close(fd);
	return -1;
}

static void open_file(struct binaries *all, struct binary *binary,
		      const struct proc_mapping *mapping)
{
	struct stat status;

	if (mapping->inode)
		binary->fd = proc_open_mapped(mapping);
	else if (!strcmp(mapping->path, PROC_VDSO))
		binary->fd = open_vdso();
	if (binary->fd < 0)
		return;
	/* Opened again, the address may lead to another file. */
	if (fstat(binary->fd, &status) ||
	    (mapping->inode && binary->inode && !same_file(binary, &status))) {
		close(binary->fd);
		binary->fd = -1;
		return;
	}
	binary->device = status.st_dev;
	binary->inode = status.st_ino;
	binary->modified = status.st_mtim;
	all->nr_open++;
}

/* As by cp, between the exit of a program and its next start. */
static bool was_overwritten(const struct binary *binary)
{
	struct stat status;

	return binary->fd >= 0 && !fstat(binary->fd, &status) &&
	       memcmp(&binary->modified, &status.st_mtim, sizeof(status.st_mtim)) != 0;
}

struct binary *binary_get(struct binaries *all, const struct proc_mapping *mapping)
{
	size_t length = strlen(mapping->path);
	const uint64_t parts[] = { mapping->device, mapping->inode,
				   hash_bytes(mapping->path, length) };
	uint64_t identity = hash_bytes(parts, sizeof(parts));
	struct binary *binary = map_get(&all->by_identity, identity);

	if (!binary) {
		binary = calloc(1, sizeof(*binary) + length + 1);
		if (!binary || map_put(&all->by_identity, identity, binary)) {
			free(binary);
			return NULL;
		}
		binary->identity = identity;
		binary->fd = -1;
		binary->public = (struct tracer_binary){ binary->path, binary->build_id, 0 };
		memcpy(binary->path, mapping->path, length);
	}
	if (was_overwritten(binary))
		shut(all, binary);
	if (binary->fd < 0 && all->nr_open < MAX_OPEN_FILES) {
		unload(all, binary);
		open_file(all, binary, mapping);
	}
	return binary_hold(binary);
}

struct binary *binary_hold(struct binary *binary)
{
	binary->references++;
	return binary;
}

void binary_put(struct binaries *all, struct binary *binary)
{
	if (--binary->references)
		return;
	shut(all, binary);
	map_remove(&all->by_identity, binary->identity);
	free(binary);
}

const char *binary_path(const struct binary *binary)
{
	return binary->path;
}

bool binary_is_mapped(const struct binary *binary, const struct proc_mapping *mapping)
{
	int handle = proc_find_mapped(mapping);
	char link[80], path[PATH_MAX];
	struct stat status;
	ssize_t size;

	if (handle >= 0) {
		bool same = !fstat(handle, &status) && same_file(binary, &status);

		close(handle);
		return same;
	}
	/* Following the link takes CAP_CHECKPOINT_RESTORE, and reading it does not. */
	snprintf(link, sizeof(link), "/proc/%d/map_files/%lx-%lx", mapping->tid, mapping->start,
		 mapping->end);
	size = handle == -EPERM ? readlink(link, path, sizeof(path)) : -1;
	return size == (ssize_t)strlen(binary->path) && !memcmp(path, binary->path, (size_t)size);
}

/* Closes a file, if possible one that no stack has passed through. */
static void shut_one(struct binaries *all)
{
	struct binary *victim = NULL;

	map_for_each(&all->by_identity, slot) {
		struct binary *binary = slot->value;

		if (binary->fd >= 0 && (!victim || binary->places.size < victim->places.size))
			victim = binary;
	}
	if (victim)
		shut(all, victim);
}

static bool open_elf(struct binaries *all, struct binary *binary,
		     const struct proc_mapping *mapping)
{
	if (binary->file.elf)
		return true;
	if (binary->fd < 0) {
		if (all->nr_open >= MAX_OPEN_FILES)
			shut_one(all);
		open_file(all, binary, mapping);
	}
	return binary->fd >= 0 && !elf_open(&binary->file, binary->fd);
}

static bool find_bias(const struct elf_file *file, const struct proc_mapping *mapping,
		      uint64_t *bias)
{
	return file->elf && elf_load_bias(file->segments, file->nr_segments, mapping->start,
					  mapping->offset, bias);
}

bool binary_open_elf(struct binaries *all, struct binary *binary,
		     const struct proc_mapping *mapping, struct loaded_binary *loaded)
{
	*loaded = (struct loaded_binary){ .mapping = mapping, .file = &binary->file };
	return open_elf(all, binary, mapping) && find_bias(&binary->file, mapping, &loaded->bias);
}

static void load(struct binaries *all, struct binary *binary, const struct proc_mapping *mapping)
{
	binary->loaded = true;
	if (!open_elf(all, binary, mapping))
		return;
	binary->public.build_id_bytes = build_id_read(&binary->file, binary->build_id);
	binary->search.tid = mapping->tid;
	names_open(&binary->names, &binary->search, &binary->public, &binary->file);
	binary->has_names = true;
	unwind_table_read(&binary->table, &binary->file);
	binary->loaded_bytes = binary->names.symbol_bytes + binary->table.bytes;
	all->loaded_bytes += binary->loaded_bytes;
}

static size_t total_bytes(const struct binaries *all)
{
	return all->loaded_bytes + all->place_bytes + all->runtime_bytes +
	       all->debug_granted_bytes - all->debug_room_bytes;
}

static void make_room(struct binaries *all)
{
	if (all->place_bytes > MAX_PLACE_BYTES)
		map_for_each(&all->by_identity, slot)
			forget_places(all, slot->value);
	if (all->loaded_bytes <= MAX_LOADED_BYTES &&
	    (total_bytes(all) <= MAX_TOTAL_BYTES ||
	     all->debug_room_bytes == all->debug_granted_bytes))
		return;
	map_for_each(&all->by_identity, slot)
		unload(all, slot->value);
	all->nr_overflows++;
	all->debug_granted_bytes = all->debug_room_bytes = 0;
}

static struct place *read_place(struct binary *binary, const struct proc_mapping *mapping,
				uint64_t address)
{
	struct frame_rule rule = { .kind = RULE_UNKNOWN };
	char name[SYMBOL_MAX_BYTES] = "";
	uint64_t bias, function = 0;
	struct place *place;
	size_t size;

	if (binary->has_names && find_bias(&binary->file, mapping, &bias)) {
		address -= bias;
		function = names_function(&binary->names, address, name);
		rule = frame_rule_from_table(binary->table.cfi, address);
		if (!function && rule.kind != RULE_UNKNOWN)
			function = unwind_table_function(&binary->table, address);
		instructions_amend_rule(&rule, &binary->file, function, address);
	} else {
		address += mapping->offset - mapping->start;
		if (!strcmp(binary->path, PROC_UPROBE_TRAMPOLINE))
			rule = uprobe_trampoline_rule(address);
	}
	size = strcspn(name, "\n");
	place = calloc(1, sizeof(*place) + size + 1);
	if (place) {
		*place = (struct place){ 0, &binary->public, address, function, rule };
		memcpy(place->name, name, size);
	} else {
		frame_rule_release(&rule);
	}
	return place;
}

const struct place *binary_place(struct binaries *all, struct binary *binary,
				 const struct proc_mapping *mapping, uint64_t address)
{
	uint64_t offset = address - mapping->start + mapping->offset;
	struct place *place = map_get(&binary->places, offset);
	size_t bytes;

	if (place)
		return place;
	make_room(all);
	if (!binary->loaded)
		load(all, binary, mapping);
	place = read_place(binary, mapping, address);
	if (!place || map_put(&binary->places, offset, place)) {
		place_free(place);
		return NULL;
	}
	place->id = ++all->nr_places_read;
	bytes = sizeof(*place) + strlen(place->name) + PLACE_OVERHEAD_BYTES +
		(place->rule.row ? ROW_BYTES : 0);
	binary->place_bytes += bytes;
	all->place_bytes += bytes;
	return place;
}

const struct sources *binary_sources(struct binaries *all, const struct tracer_binary *public,
				     uint64_t address)
{
	struct binary *binary = container_of(public, struct binary, public);

	/* It is slow to read, so it gives way where the files are being read again and again. */
	if (!all->debug_granted_bytes)
		all->debug_granted_bytes = all->debug_room_bytes =
			MAX_DEBUG_INFO_BYTES >> min_u64(all->nr_overflows, 24);
	return binary->has_names ? names_sources(&binary->names, &binary->search,
						 &all->debug_room_bytes, address)
				 : NULL;
}
