# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# A watch, and tests/targets/service.c under a name that no other process has.
. tests/lib/test.sh

NAME=service-of-test-$$

# install_service WORKLOAD: as a package manager does, by a new file.
install_service() {
	cp "$BUILD/tests/targets/$1" "$TMP/new"
	mv "$TMP/new" "$TMP/$NAME"
}

# start_service [COMMAND...]: sets $pid, $input and $output.
start_service() {
	[ -e "$TMP/$NAME" ] || install_service service
	rm -f "$TMP"/{in,out}
	mkfifo "$TMP"/{in,out}
	(($#)) || set -- "$TMP/$NAME"
	"$@" <"$TMP/in" >"$TMP/out" &
	pid=$!
	exec {input}>"$TMP/in" {output}<"$TMP/out"
	read -ru "$output"
}

# tell WORD...: leaves the answer in $REPLY.
tell() {
	echo "$*" >&"$input"
	read -ru "$output"
}

# end_service [SIGNAL]
end_service() {
	kill "-${1:-TERM}" "$pid"
	wait "$pid" 2>/dev/null || true
}

logs() {
	grep -qsF -- "$1" "$TMP/log"
}

await_attach() {
	wait_until logs "attached to pid $pid "
}

# start_watch OPTION...: sets $watch. It is run through the words in ${runner[@]}.
runner=()
start_watch() {
	need_root
	"${runner[@]}" "$TRACER" watch --dir "$TMP/incidents" "$@" 2>"$TMP/log" &
	watch=$!
	wait_until grep -qsE 'waiting for|attached to' "$TMP/log"
}

stop_watch() {
	kill "$watch"
	wait "$watch"
}

# incidents JQ_FILTER
incidents() {
	jq -r "$1" "$TMP"/incidents/*.json
}
