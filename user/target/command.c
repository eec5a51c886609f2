// SPDX-License-Identifier: BSD-2-Clause
/* Following a command to its files as execvp(), the kernel and the loader will, running nothing. */
#include "target/command.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "target/elf.h"
#include "target/maps.h"

#define MAX_FILES 256
#define MAX_INTERPRETERS 4
#define USUAL_PATH "/bin:/usr/bin"
#ifdef __x86_64__
#define MULTIARCH "x86_64-linux-gnu"
#else
#define MULTIARCH "aarch64-linux-gnu"
#endif
#define USUAL_LIBRARY_PATH "/usr/local/lib:/usr/lib/" MULTIARCH ":/usr/lib64:/usr/lib"

struct search {
	struct intern_set *paths; /* those that were found, in order */
	char origin[PATH_MAX];
	char run_path[PATH_MAX];
};

/* Gives the real path of @name in the first of @folders that has it. */
static bool find_in(const char *folders, const char *origin, const char *name, int mode,
		    char found[PATH_MAX])
{
	for (const char *end; folders && *folders; folders = *end ? end + 1 : end) {
		size_t skip = !strncmp(folders, "$ORIGIN", 7)	  ? 7
			      : !strncmp(folders, "${ORIGIN}", 9) ? 9
								  : 0;
		char path[PATH_MAX];
		struct stat status;

		end = strchrnul(folders, ':');
		if (snprintf(path, sizeof(path), "%s%.*s/%s", skip ? origin : "",
			     (int)(end - folders - skip), folders + skip, name) < PATH_MAX &&
		    !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, mode))
			return realpath(path, found);
	}
	return false;
}

bool command_find(const char *name, char found[PATH_MAX])
{
	if (strchr(name, '/'))
		return find_in(*name == '/' ? "/" : ".", "", name, X_OK, found);
	return find_in(getenv("PATH") ?: USUAL_PATH, "", name, X_OK, found);
}

/* What a script's first line runs, looking through env(1); or NULL. It points into @line. */
static const char *interpreter_of(const char *path, char *line, size_t size)
{
	int fd = open_regular(path, 0);
	ssize_t got = fd < 0 ? 0 : read(fd, line, size - 1);
	char *word, *rest;

	if (fd >= 0)
		close(fd);
	if (got < 2 || memcmp(line, "#!", 2) != 0)
		return NULL;
	line[got] = '\0';
	line[strcspn(line, "\n")] = '\0';
	word = strtok_r(line + 2, " \t", &rest);
	if (!word || strcmp(basename(word), "env") != 0)
		return word;
	do
		word = strtok_r(NULL, " \t", &rest);
	while (word && (*word == '-' || strchr(word, '=')));
	return word;
}

static void note_run_path(int64_t tag, const char *text, void *ctx)
{
	struct search *search = ctx;

	if (tag != DT_NEEDED)
		snprintf(search->run_path, sizeof(search->run_path), "%s", text);
}

static void add_library(int64_t tag, const char *name, void *ctx)
{
	struct search *search = ctx;
	char path[PATH_MAX];

	if (tag != DT_NEEDED || search->paths->size == MAX_FILES)
		return;
	if (strchr(name, '/')
		    ? realpath(name, path) != NULL
		    : find_in(getenv("LD_LIBRARY_PATH"), search->origin, name, R_OK, path) ||
			      find_in(search->run_path, search->origin, name, R_OK, path) ||
			      find_in(USUAL_LIBRARY_PATH, "", name, R_OK, path))
		intern_add(search->paths, path, strlen(path));
}

static void add_libraries(struct intern_set *paths, const char *path)
{
	struct search search = { .paths = paths };
	struct elf_file file;
	int fd = open_regular(path, 0);
	char jvm[PATH_MAX];

	if (fd < 0)
		return;
	snprintf(search.origin, sizeof(search.origin), "%.*s", (int)(strrchr(path, '/') - path),
		 path);
	if (!elf_open(&file, fd)) {
		elf_each_dependency(&file, note_run_path, &search);
		elf_each_dependency(&file, add_library, &search);
		elf_close(&file);
	}
	close(fd);
	/* Java's launcher opens the JVM itself. */
	if (!strcmp(basename(path), "libjli.so") &&
	    find_in(search.origin, "", "server/libjvm.so", R_OK, jvm))
		intern_add(paths, jvm, strlen(jvm));
}

/* Whether it runs a command that is among its arguments. */
static bool is_wrapper(const char *command)
{
	static const char *const wrappers[] = {
		"bash",	 "chrt",    "dash",    "env",	  "ionice",  "nice",
		"nohup", "numactl", "prlimit", "runuser", "setpriv", "setsid",
		"sh",	 "stdbuf",  "sudo",    "taskset", "timeout", "unshare",
	};

	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++)
		if (!strcmp(basename(command), wrappers[i]))
			return true;
	return false;
}

static bool add_program(struct intern_set *paths, const char *command)
{
	char program[PATH_MAX], line[256];

	for (int i = 0; command && i <= MAX_INTERPRETERS; i++) {
		if (!command_find(command, program))
			return false;
		command = interpreter_of(program, line, sizeof(line));
	}
	return intern_add(paths, program, strlen(program));
}

/* A shell's command is the first word of one argument. */
static void add_programs(struct intern_set *paths, char *const *argv)
{
	bool wrapped = add_program(paths, argv[0]) && is_wrapper(argv[0]);
	char word[PATH_MAX];

	while (wrapped && *++argv) {
		const char *text = *argv + (strncmp(*argv, "exec ", 5) ? 0 : 5);

		snprintf(word, sizeof(word), "%.*s", (int)strcspn(text, " \t\n;"), text);
		if (add_program(paths, word))
			wrapped = is_wrapper(word);
	}
}

int command_each_file(char *const *argv, int (*fn)(int fd, const char *path, void *ctx), void *ctx)
{
	struct intern_set paths = { 0 };
	int result = 0;

	add_programs(&paths, argv);
	for (size_t i = 0; i < paths.size; i++)
		add_libraries(&paths, paths.by_id[i]->text);
	for (int late = 0; late <= 1; late++) {
		for (size_t i = 0; !result && i < paths.size; i++) {
			const char *path = paths.by_id[i]->text;
			int fd = is_system_library(path) == late ? open_regular(path, 0) : -1;

			result = fd < 0 ? 0 : fn(fd, path, ctx);
		}
	}
	intern_release(&paths);
	return result;
}
