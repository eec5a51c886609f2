/* SPDX-License-Identifier: BSD-2-Clause */
/* What the instructions at a place say of its frame, beyond what a table does. */
#ifndef SYMBOLS_INSTRUCTIONS_H
#define SYMBOLS_INSTRUCTIONS_H

#include "symbols/frame_rule.h"

/* Addresses are those at link time. @function is its start, or 0 if that is not known. */
void instructions_amend_rule(struct frame_rule *rule, const struct elf_file *file,
			     uint64_t function, uint64_t address);
/* For the kernel's [uprobes-trampoline], which is in no file. */
struct frame_rule uprobe_trampoline_rule(uint64_t offset);

#endif /* SYMBOLS_INSTRUCTIONS_H */
