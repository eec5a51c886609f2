// SPDX-License-Identifier: BSD-2-Clause
/* Prints where each function of a file would be probed, to compare with a disassembler. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "functions/functions.h"

static int print_function(struct functions *functions, const struct function *function)
{
	static const char *const kinds[] = { "return", "tail", "restart" };
	struct function_probes probes;
	struct tracer_error error;
	int err = functions_probe(functions, function, &probes, &error);

	if (probes.refusal)
		return printf("refused %lx %s %s\n", function->code.start, function->symbol,
			      probes.refusal) < 0;
	if (err)
		return fprintf(stderr, "%s\n", error.cause);
	printf("entry %lx %s\n", probes.entry, function->symbol);
	for (size_t i = 0; i < probes.nr_parts; i++)
		printf("part %lx %lx\n", probes.parts[i].start,
		       probes.parts[i].start + probes.parts[i].size);
	for (size_t i = 0; i < probes.nr_exits; i++)
		printf("%s %lx\n", kinds[probes.exits[i].kind], probes.exits[i].address);
	function_probes_release(&probes);
	return 0;
}

int main(int argc, char **argv)
{
	int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1, err;
	struct functions functions;
	struct elf_file file;

	if (elf_open(&file, fd))
		return fputs("usage: print_exits ELF-FILE\n", stderr), 2;
	err = functions_open(&functions, &file, argv[1], 0);
	for_each_function(&functions, each)
		if (!err && !function_is_cold_part(each))
			err = print_function(&functions, each);
	functions_close(&functions);
	elf_close(&file);
	close(fd);
	return err != 0;
}
