// SPDX-License-Identifier: BSD-2-Clause
/* embed LIBPYTHON ARG...: runs Python from its shared library. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
	int (*python_main)(int, char **) = library ? dlsym(library, "Py_BytesMain") : NULL;

	if (python_main)
		return python_main(argc - 1, argv + 1);
	fprintf(stderr, "embed: %s\n", dlerror() ?: "which library?");
	return 1;
}
