/* SPDX-License-Identifier: BSD-2-Clause */
/* Which CPython a file holds, and how that one lays out its structs. */
#ifndef SYMBOLS_PYTHON_BUILD_H
#define SYMBOLS_PYTHON_BUILD_H

#include "abi/ring/python.h"
#include "target/elf.h"

enum python_support {
	PYTHON_ABSENT,
	PYTHON_SUPPORTED,
	PYTHON_OTHER_VERSION,
	PYTHON_FREE_THREADED,
	PYTHON_OTHER_LAYOUT, /* a pre-release, or a build whose structs differ */
};

struct python_build {
	uint32_t version;	   /* as PY_VERSION_HEX; 0 before 3.11, which do not say */
	struct python_image image; /* with a link-time address; only if it is supported */
};

/* 0 in all but CPython 3.10 and later. It is far cheaper than reading the symbols. */
uint64_t python_runtime_address(const struct elf_file *file);
enum python_support python_identify(const struct elf_file *file, struct python_build *build);

#endif /* SYMBOLS_PYTHON_BUILD_H */
