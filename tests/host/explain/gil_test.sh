#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The GIL in the distribution's CPython, which is stripped: take_gil() has no name there.
. tests/lib/test.sh
. tests/host/usdt/attach.sh

test_the_holder_of_the_gil_is_named_with_its_function() {
	local port urls=()
	need_root
	need jq curl /usr/bin/python3
	cp -L /usr/bin/python3 "$TMP"
	start "$TMP/python3" tests/host/explain/gil.py
	read -r _ port <"$TMP/out"
	for _ in {1..6}; do
		urls+=("http://127.0.0.1:$port/"{a,b,c,d,slow})
	done
	attach "$workload"
	curl -sf --noproxy '*' "${urls[@]}"
	detach
	finish
	"$TRACER" explain "$TMP/trace" --slower-than 90ms
	assert_contains "$("$TRACER" explain --json "$TMP/trace" --slower-than 90ms |
		jq -r '.causes[] | select(.waiting_for == "gil").text')" crunch_numbers
}

run_tests
