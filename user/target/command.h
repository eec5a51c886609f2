/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The files that a command is going to run. Foreign probes do not wait for the tracer as ours do,
 * so they are attached beforehand. This is a forecast: a file that it misses is found once it is
 * mapped.
 */
#ifndef TARGET_COMMAND_H
#define TARGET_COMMAND_H

#include <limits.h>
#include <stdbool.h>

/*
 * Calls @fn for the executable, or a script's interpreter, or what a wrapper such as env(1) runs,
 * and for the libraries that it is linked with, until it returns nonzero, and returns that. @fn
 * takes over the descriptor.
 */
int command_each_file(char *const *argv, int (*fn)(int fd, const char *path, void *ctx), void *ctx);
/* Gives the real path of the executable file that @name stands for, looking in PATH. */
bool command_find(const char *name, char found[PATH_MAX]);

#endif /* TARGET_COMMAND_H */
