#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The macros hold up in ordinary code, and what cannot work does not compile.
. tests/lib/test.sh

test_probes_give_their_values_wherever_they_stand() {
	local compiler compilers=("g++ -O0" "clang++ -O2")
	need_no_sanitizer
	[ "$(uname -m)" != x86_64 ] ||
		compilers+=("g++ -O2 -masm=intel -mcmodel=large" "clang++ -O0 -masm=intel")
	for compiler in "${compilers[@]}"; do
		$compiler -std=c++17 -Wall -Wextra -Wpedantic -Wshadow -Werror -Iinclude \
			tests/host/build/idioms.cc "$BUILD/libtracer-probe.a" -o "$TMP/idioms"
		TRACER_OUTPUT=$TMP/trace "$TMP/idioms"
		assert_eq "$("$TRACER" export "$TMP/trace" -f ndjson |
			jq -j 'select(.fields.is and .status != "abandoned") | "\(.name)=\(.fields.is) "')" \
			"c-linkage=1 static-member=2 bit-field=3 atomic=4 binding=11 comma=7 temporary=alive ended=alive initialiser=1 lambda=8 alive=9 "
		# Other tools know a register by its sign.
		assert_lacks "$(readelf -n "$TMP/idioms")" "@0(r"
	done
}

# compile STATEMENTS: prints what gcc says of them.
compile() {
	printf '#include <tracer/probe.h>\nvoid f(int x) { %s }\n' "$1" |
		gcc -std=c11 -Wall -Wvla -Werror -Iinclude -fsyntax-only -x c - 2>&1 || true
}

# The scope's end would call whatever the stack held.
test_a_jump_past_a_scope_does_not_compile() {
	local advice=tracer__scope_needs_its_own_braces
	assert_contains "$(compile 'if (x) goto out; TRACER_SCOPE("s"); out:;')" $advice
	assert_contains "$(compile 'switch (x) { case 0:; TRACER_SCOPE("s"); break; case 1:; }')" $advice
	assert_eq "$(compile 'TRACER_SCOPE("s"); if (x) { TRACER_SCOPE("t"); goto out; } out:;')" ""
}

run_tests
