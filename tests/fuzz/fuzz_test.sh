#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Runs each fuzz target from its seeds. By default that is a fixed number of runs with a fixed
# random seed. With FUZZ_SECONDS it is a new search, whose corpus is kept for the next.
. tests/lib/test.sh

FUZZERS=$BUILD/fuzz

# fuzz TARGET RUNS
fuzz() {
	local corpus=$TMP/corpus limits=(-seed=1 "-runs=$2" -max_total_time=20)
	if [ -n "${FUZZ_SECONDS:-}" ]; then
		corpus=$FUZZERS/corpus/$1 limits=("-max_total_time=$FUZZ_SECONDS")
	fi
	mkdir -p "$corpus" "$FUZZERS/findings"
	BUILD=$BUILD tests/fuzz/seeds "$1" "$TMP/seeds"
	UBSAN_OPTIONS=print_stacktrace=1 "$FUZZERS/tests/fuzz/$1_fuzz" "${limits[@]}" -timeout=20 \
		-rss_limit_mb=2048 -malloc_limit_mb=128 -len_control=0 \
		"-artifact_prefix=$FUZZERS/findings/$1-" "$corpus" "$TMP/seeds" >"$TMP/log" 2>&1 ||
		fail "$(grep -av '^#[0-9]' "$TMP/log" | tail -70)"
	grep -a DONE "$TMP/log"
}

test_buffers() { fuzz buffers 400; }
test_conversation() { fuzz conversation 20000; }
test_elf() { fuzz elf 1000; }
test_exits() { fuzz exits 5000; }
test_go_table() {
	need go
	CGO_ENABLED=0 BUILD=$BUILD tests/targets/go/build "$TMP/program" -ldflags='-s -w'
	GO_PROGRAM=$TMP/program fuzz go_table 300
}
test_hotspot() { fuzz hotspot 300; }
test_ocaml() { fuzz ocaml 80; }
test_options() { fuzz options 1500; }
test_perf_map() { fuzz perf_map 3000; }
test_python() { fuzz python 5000; }
test_recording() { fuzz recording 2000; }
test_records() { fuzz records 100; }
test_usdt_args() { fuzz usdt_args 10000; }

run_tests
