// SPDX-License-Identifier: BSD-2-Clause
/* dlopen() and dlsym(), with an error that names the package. */
#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

int library_load(const struct library *library, void *pointers, struct tracer_error *error)
{
	void *handle = dlopen(library->file, RTLD_NOW), *function = handle;

	for (size_t i = 0; function && library->names[i]; i++) {
		function = dlsym(handle, library->names[i]);
		memcpy((void **)pointers + i, &function, sizeof(function));
	}
	if (function)
		return 0;
	error_set(error, ELIBACC, "cannot use %s: %s", library->purpose, dlerror());
	error_remedy(error, "install %s", library->package);
	return -ELIBACC;
}
