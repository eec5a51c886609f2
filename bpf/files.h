/* SPDX-License-Identifier: BSD-2-Clause */
/* A task's open files, and their names. */
#ifndef BPF_FILES_H
#define BPF_FILES_H

#include "common.h"
#include "kernel_net.h"

#define S_IFREG 0100000
#define S_IFBLK 0060000
#define S_IFDIR 0040000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block {
	char s_id[RING_DEVICE_BYTES];
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct super_block *d_sb;
};

struct path {
	struct dentry *dentry;
};

struct file___path {
	struct path f_path;
};

#pragma clang attribute pop

/* NULL unless it is open, and on a disk or one itself. */
static __always_inline struct dentry *dentry_of_fd(struct task_struct *task, __u64 fd)
{
	struct fdtable *table = BPF_CORE_READ((struct task_struct___files *)task, files, fdt);
	struct inode___mode *inode;
	struct file *file = NULL;
	__u32 type;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
	inode = (void *)BPF_CORE_READ(file, f_inode);
	type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
	if (type != S_IFREG && type != S_IFBLK && type != S_IFDIR)
		return NULL;
	return BPF_CORE_READ((struct file___path *)file, f_path.dentry);
}

static __always_inline void describe_file(struct ring_file_block *record, struct dentry *dentry)
{
	struct super_block *system = BPF_CORE_READ(dentry, d_sb);

	BPF_CORE_READ_STR_INTO(&record->device, system, s_id);
	for (int i = 0; i < RING_PATH_PARTS; i++) {
		struct dentry *parent = BPF_CORE_READ(dentry, d_parent);

		/* A read that fails leaves zeros. */
		bpf_probe_read_kernel_str(record->parts[i], sizeof(record->parts[i]),
					  parent != dentry ? BPF_CORE_READ(dentry, d_name.name)
							   : NULL);
		dentry = parent;
	}
}

#endif /* BPF_FILES_H */
