# shellcheck shell=bash disable=SC2153 # test.sh sets TRACER
# SPDX-License-Identifier: BSD-2-Clause
# What the tests of foreign probes share. They work in $TMP.

# start COMMAND...: waits for its "ready". Descriptor 5 is its input, and "out" its output.
start() {
	rm -f "$TMP/input" "$TMP/out"
	mkfifo "$TMP/input"
	"$@" <"$TMP/input" >"$TMP/out" &
	workload=$!
	exec 5>"$TMP/input"
	wait_until grep -qs ready "$TMP/out"
}

has_lines() {
	[ "$(grep -c "$1" "$TMP/out")" -ge "$2" ]
}

# Lets the workload go on, and waits for its next "done".
step() {
	local before
	before=$(grep -c '^done' "$TMP/out" || true)
	echo >&5
	wait_until has_lines '^done' $((before + 1))
}

finish() {
	exec 5>&-
	wait "$workload"
}

# attach PID OPTION...: records to "trace", with "summary" as JSON and "messages".
attach() {
	rm -f "$TMP/messages"
	"$TRACER" -o "$TMP/trace" --json -p "$@" >"$TMP/summary" 2>"$TMP/messages" 5>&- &
	tracer=$!
	wait_until attached_or_gone
	kill -0 "$tracer" || fail "$(cat "$TMP/messages")"
}

attached_or_gone() {
	grep -qs 'attached to' "$TMP/messages" || ! kill -0 "$tracer" 2>/dev/null
}

detach() {
	kill -TERM "$tracer"
	wait "$tracer"
}

# span NAME FILTER: applies a jq filter to that span of the summary.
span() {
	jq -c --arg name "$1" ".spans[] | select(.name == \$name) | $2" "$TMP/summary"
}

# spans FILTER: applies one to the array of the recording's complete spans.
spans() {
	"$TRACER" export "$TMP/trace" --format ndjson |
		jq -csr "map(select(.kind == \"span\" and .status == \"complete\")) | $1"
}
