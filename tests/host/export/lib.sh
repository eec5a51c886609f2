# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# What the tests of the exports share.
. tests/lib/test.sh

# export_example KIND FORMAT [OPTION...]: exports a trace of tests/tools/example_trace.c to $TMP/out.
export_example() {
	[ -e "$TMP/$1.trace" ] || "$BUILD/tests/tools/example_trace" "$1" "$TMP/$1.trace"
	"$TRACER" export "$TMP/$1.trace" --format "$2" -o "$TMP/out" "${@:3}"
}

# export_profile KIND FORMAT [OPTION...]: the same for tests/tools/example_profile.c.
export_profile() {
	[ -e "$TMP/$1.samples" ] || "$BUILD/tests/tools/example_profile" "$1" "$TMP/$1.samples"
	"$TRACER" export "$TMP/$1.samples" --format "$2" -o "$TMP/out" "${@:3}"
}

# assert_jq FILE FILTER EXPECTED: the filter's compact results, on one line.
assert_jq() {
	local got
	got=$(jq -cS "$2" "$1" | paste -sd ' ')
	[ "$got" = "$3" ] || fail "line ${BASH_LINENO[0]}: $2 gave '$got', expected '$3'"
}

# assert_text FILE: it is valid UTF-8, and holds nothing that a terminal would act on.
assert_text() {
	iconv -f UTF-8 -t UTF-8 "$1" >/dev/null
	if LC_ALL=C grep -q $'[\001-\010\013-\037]' "$1"; then
		fail "line ${BASH_LINENO[0]}: a control character in $1"
	fi
}
