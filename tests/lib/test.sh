# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Sourced by shell tests, which define functions named test_* and end with run_tests. Each runs
# under `set -euo pipefail` in a subshell, with an empty folder in $TMP.

BUILD=$(realpath "${BUILD:-build}")
# shellcheck disable=SC2034 # for the tests
TRACER=$BUILD/tracer

fail() {
	echo "$*" >&2
	exit 1
}

skip() {
	echo "# skip: $*"
	exit 77
}

# need PROGRAM...
need() {
	local program
	for program; do
		command -v "$program" >/dev/null || skip "$program is not installed"
	done
}

need_root() {
	[ "$(id -u)" = 0 ] || skip "needs root"
}

need_no_sanitizer() {
	! grep -q __asan_init "$TRACER" || skip "cannot run in a build with sanitizers"
}

# assert_eq ACTUAL EXPECTED
assert_eq() {
	[ "$1" = "$2" ] || fail "line ${BASH_LINENO[0]}: got '$1', expected '$2'"
}

# assert_contains TEXT PART
assert_contains() {
	[[ $1 == *"$2"* ]] || fail "line ${BASH_LINENO[0]}: no '$2' in: $1"
}

assert_lacks() {
	[[ $1 != *"$2"* ]] || fail "line ${BASH_LINENO[0]}: '$2' is in: $1"
}

# wait_until COMMAND...: tries it until it succeeds, for a minute at most.
wait_until() {
	local deadline=$((SECONDS + 60))
	until "$@"; do
		((SECONDS < deadline)) || fail "line ${BASH_LINENO[0]}: timed out: $*"
		sleep 0.02
	done
}

# target NAME: prints the path of this test's own copy of a workload.
target() {
	[ -e "$TMP/$1" ] || cp "$BUILD/tests/targets/$1" "$TMP/$1"
	echo "$TMP/$1"
}

# watch_target WATCHER NAME [ARGUMENT...]: runs a workload under `WATCHER PID`, which says "attached"
# on standard error and ends with it. What that prints is left in $TMP/seen.
watch_target() {
	local program pid
	program=$(target "$2")
	mkfifo "$TMP/go"
	"$program" "${@:3}" <"$TMP/go" >"$TMP/said" &
	pid=$!
	exec 3>"$TMP/go"
	wait_until grep -q ready "$TMP/said"
	"$1" "$pid" >"$TMP/seen" 2>"$TMP/errors" 3>&- &
	wait_until grep -qs attached "$TMP/errors"
	exec 3>&-
	wait $!
}

# defer COMMAND...: runs it when the test ends. Background jobs are killed without asking.
defer() {
	deferred="$(printf '%q ' "$@"); $deferred"
}

end_test() {
	local job
	set +e
	trap - ERR
	eval "$deferred"
	for job in $(jobs -p); do
		kill -KILL "$job"
		wait "$job"
	done 2>/dev/null
	rm -rf "$TMP"
}

run_test() {
	set -Eeuo pipefail
	deferred=
	TMP=$(mktemp -d "${TMPDIR:-/tmp}/tracer-test.XXXXXX")
	trap end_test EXIT
	trap 'echo "line $LINENO: failed: $BASH_COMMAND" >&2' ERR
	"$1"
}

# Runs every test_* function, or those that match the glob in $CASE, and reports in TAP.
run_tests() {
	local name names=() number=0 status=0
	set +e
	for name in $(compgen -A function test_); do
		# shellcheck disable=SC2053 # it is a glob
		[[ ${name#test_} == ${CASE:-*} ]] && names+=("${name#test_}")
	done
	echo "1..${#names[@]}"
	for name in "${names[@]}"; do
		(run_test "test_$name")
		case $? in
		0) echo "ok $((++number)) - $name" ;;
		77) echo "ok $((++number)) # SKIP $name" ;;
		*) echo "not ok $((++number)) - $name" && status=1 ;;
		esac
	done
	return $status
}
