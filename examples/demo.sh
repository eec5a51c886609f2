#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Starts the example server, attaches to it as one would in production, and explains its tail.
# usage: demo.sh BUILD_FOLDER SECONDS
set -eu

build=$1
seconds=$2
trace=$build/demo.trace

run() {
	printf '\n$ %s\n' "$*"
	"$@"
}

as_root=()
if [ "$(id -u)" != 0 ]; then
	if ! command -v sudo >/dev/null; then
		echo "demo: attaching needs root, and there is no sudo: run make demo as root" >&2
		exit 1
	fi
	as_root=(sudo)
fi

# The pipe says when the server is running, so that the tracer does not find a shell in its place.
exec {output}< <(exec "$build/examples/server")
server=$!
trap 'kill "$server" 2>/dev/null || true' EXIT
read -r -u "$output" _

rm -f "$trace"
run "${as_root[@]}" "$build/tracer" -p "$server" -d "$seconds" -o "$trace"
kill "$server"

run "$build/tracer" report "$trace" --html "$build/demo.html"
run "$build/tracer" explain "$trace"
