/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding the producer in an object of the calling process, from a dl_iterate_phdr() callback. */
#ifndef ABI_LOADED_H
#define ABI_LOADED_H

#include <link.h>
#include <string.h>

#include "abi/object.h"
#include "abi/thread_buffer.h"

/* NULL if the object has no producer, or one of another ABI version. */
static inline struct object_head *object_head_of(const struct dl_phdr_info *info)
{
	for (const Elf64_Phdr *phdr = info->dlpi_phdr; phdr < info->dlpi_phdr + info->dlpi_phnum;
	     phdr++) {
		char *notes = (char *)(info->dlpi_addr + phdr->p_vaddr);
		size_t pad = phdr->p_align == 8 ? 7 : 3;

		if (phdr->p_type != PT_NOTE)
			continue;
		for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= phdr->p_memsz;) {
			const Elf64_Nhdr *header = (void *)(notes + at);
			size_t body = (at + sizeof(*header) + header->n_namesz + pad) & ~pad;
			struct object_note *note = (void *)(notes + body);

			at = (body + header->n_descsz + pad) & ~pad;
			if (at <= phdr->p_memsz && header->n_type == NOTE_OBJECT &&
			    header->n_namesz == sizeof(NOTE_OWNER) &&
			    !memcmp(header + 1, NOTE_OWNER, sizeof(NOTE_OWNER)) &&
			    note->version == PRODUCER_ABI_VERSION)
				return (void *)((char *)&note->head_offset + note->head_offset);
		}
	}
	return NULL;
}

#endif /* ABI_LOADED_H */
