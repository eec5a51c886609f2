#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The command takes what the releases took, and prints what they printed.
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

checksum() {
	(cd "tests/released/$1" && find . -type f | LC_ALL=C sort | xargs sha256sum | sha256sum)
}

test_the_copies_of_the_releases_are_as_they_were() {
	assert_eq "$(checksum 0.1.0)" "72689f2e5e1736874d72b5d13b3d484976923175caa852f84dce410ce3e4295b  -"
	assert_eq "$(checksum 0.2.0)" "1a2581c6a0e7504e5aa8c4c2c0f067f40bb79f491c3d8feb4af2c3b0de2da8ff  -"
}

run_tests
