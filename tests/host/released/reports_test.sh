#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The command takes what release 0.1.0 took, and prints what it printed.
. tests/lib/test.sh

test_released_recordings_give_the_released_reports() {
	need jq
	tests/released/reports compare "$TRACER" >"$TMP/differences"
	sed '/^#/d; /^$/d' tests/released/differences | sort >"$TMP/meant"
	sort "$TMP/differences" | diff "$TMP/meant" - ||
		fail "If that (>) is meant, add it to tests/released/differences, with the reason."
}

test_released_command_lines_parse() {
	local words
	while read -ra words; do
		"$TRACER" "${words[@]}" --help >/dev/null || fail "refused: ${words[*]}"
	done <tests/released/command-lines
	! "$TRACER" --max-size=some --help &>/dev/null || fail "--help hides a refusal"
}

test_the_copy_of_the_release_is_as_it_was() {
	assert_eq "$(cd tests/released/0.1.0 && find . -type f | LC_ALL=C sort | xargs sha256sum |
		sha256sum)" "72689f2e5e1736874d72b5d13b3d484976923175caa852f84dce410ce3e4295b  -"
}

run_tests
