// SPDX-License-Identifier: BSD-2-Clause
/* A floor: keeps a program that returns at once on each tracepoint that is named, until killed. */
#include <bpf/bpf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"

int main(int argc, char **argv)
{
	const struct bpf_insn return_0[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					     { .code = BPF_JMP | BPF_EXIT } };

	for (int i = 1; i < argc; i++) {
		int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual BSD/GPL",
					    return_0, ARRAY_SIZE(return_0), NULL);
		int link = program < 0 ? program : bpf_raw_tracepoint_open(argv[i], program);

		if (link < 0) {
			fprintf(stderr, "cannot attach to %s: %s\n", argv[i], strerror(-link));
			return 1;
		}
	}
	puts("attached");
	fflush(stdout);
	return pause();
}
