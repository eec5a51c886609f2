// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage: mover HOW
 *
 * Maps its own code anew, as loaders of huge-page text do, and then at each step runs 100 spans.
 *
 * none		leaves it where it is
 * all		moves all of it to anonymous memory
 * part		moves a page that has no probes
 * shared	maps it from the file again, but shared
 */
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#include <tracer/probe.h>

#include "targets/target.h"

#define PAGE 4096UL

extern const char spare_page[];
__asm__(".pushsection .text\n"
	".balign 4096\n"
	"spare_page: .space 4096\n"
	".popsection\n");

struct code {
	char *start;
	size_t bytes;
	off_t offset;
};

static int find_code(struct dl_phdr_info *info, size_t size, void *ctx)
{
	for (const ElfW(Phdr) *segment = info->dlpi_phdr;
	     segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
		size_t skew = segment->p_vaddr % PAGE;

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			*(struct code *)ctx =
				(struct code){ (char *)(info->dlpi_addr + segment->p_vaddr - skew),
					       segment->p_memsz + skew,
					       (off_t)(segment->p_offset - skew) };
	}
	return 1;
}

/* A sanitizer would object to the padding between constants. */
__attribute__((no_sanitize("address"))) static void move(char *start, size_t bytes)
{
	volatile char *copy =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(copy != MAP_FAILED);
	for (size_t i = 0; i < bytes; i++)
		copy[i] = start[i];
	must(!mprotect((void *)copy, bytes, PROT_READ | PROT_EXEC));
	must(mremap((void *)copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
}

int main(int argc, char **argv)
{
	struct code code = { 0 };

	/* Never so, but it makes this a program that may fork. */
	if (argc > 2)
		return fork();
	dl_iterate_phdr(find_code, &code);
	if (!strcmp(argv[1], "all"))
		move(code.start, code.bytes);
	else if (!strcmp(argv[1], "part"))
		move((char *)spare_page, PAGE);
	else if (!strcmp(argv[1], "shared"))
		must(mmap(code.start, code.bytes, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED,
			  open(argv[0], O_RDONLY | O_CLOEXEC), code.offset) == code.start);
	ready();
	do {
		for (int i = 0; i < 100; i++) {
			TRACER_PARENT_SCOPE("request");
		}
	} while (done());
	return 0;
}
