# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# For tests of the stacks in $TMP/a.trace, which go by the lines of tests/tools/print_stacks.

# record COMMAND...: at a high priority, or on a busy machine its tail would be all waiting for a CPU.
record() {
	"$TRACER" --sample 997 -o "$TMP/a.trace" -- nice -n -20 "$@" </dev/null >"$TMP/said" 2>"$TMP/log" ||
		fail "$(cat "$TMP/log")"
	"$BUILD/tests/tools/print_stacks" "$TMP/a.trace" >"$TMP/stacks"
}

# assert_mostly LEAST WHICH PATTERN: so many stacks match WHICH, and 95% of those match PATTERN.
assert_mostly() {
	local all right
	all=$(grep -cP "$2" "$TMP/stacks") || true
	right=$(grep -P "$2" "$TMP/stacks" | grep -cP "$3") || true
	echo "$right of $all: $2"
	((all >= $1 && 100 * right >= 95 * all)) ||
		fail "line ${BASH_LINENO[0]}: no '$3' in: $(grep -P "$2" "$TMP/stacks" | grep -vP "$3" | sed -n 1,5p)"
}

# assert_explained FUNCTION: explain names it for a cause of the slow requests.
assert_explained() {
	"$TRACER" explain "$TMP/a.trace" request
	assert_contains "$("$TRACER" explain "$TMP/a.trace" request --json |
		jq -r '[.. | .code?.paths[0]?.frames[]?.name] | " \(join(" ")) "')" " $1 "
}

# finding COMMAND...: prints what `tracer check` says of its stacks, once it says "ready".
finding() {
	rm -f "$TMP/input" "$TMP/ready"
	mkfifo "$TMP/input"
	"$@" <"$TMP/input" >"$TMP/said" 2>"$TMP/ready" &
	exec 3>"$TMP/input"
	wait_until grep -qs ready "$TMP/ready"
	{ "$TRACER" check --json $! || true; } |
		jq -r '.findings[] | select(.name == "stacks") | "\(.status): \(.detail); \(.remedy)"'
	exec 3>&-
	wait $!
}
