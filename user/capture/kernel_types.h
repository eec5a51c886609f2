/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The kernel's BTF, cut down to what CO-RE needs. For each type that the programs read, libbpf goes
 * through all of the kernel's, which takes as long as the verifier does.
 */
#ifndef CAPTURE_KERNEL_TYPES_H
#define CAPTURE_KERNEL_TYPES_H

struct btf;

/* Writes the types of @kernel that have a namesake in @ours, as raw BTF. Returns 0 or -errno. */
int kernel_types_write(int fd, const struct btf *kernel, const struct btf *ours);

#endif /* CAPTURE_KERNEL_TYPES_H */
