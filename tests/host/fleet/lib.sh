# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Watches, each known by a NAME, with a workload and a folder $TMP/NAME of its own.
. tests/lib/test.sh

unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
declare -A watches targets inputs addresses

# start_target NAME [WORKLOAD WRAPPER...]: runs it, or stalls, under a name that no other process has.
start_target() {
	local program=$TMP/$1/$1$$ input
	mkdir -p "$TMP/$1"
	[ -e "$program" ] || cp "$BUILD/tests/targets/${2:-stalls}" "$program"
	rm -f "$TMP/$1/"{input,said}
	mkfifo "$TMP/$1/input"
	"${@:3}" "$program" <"$TMP/$1/input" >"$TMP/$1/said" &
	# shellcheck disable=SC2034 # for the tests
	targets[$1]=$!
	exec {input}>"$TMP/$1/input"
	inputs[$1]=$input
	wait_until grep -qs ready "$TMP/$1/said"
}

# start_watch NAME [OPTION...]
start_watch() {
	need_root
	need curl
	[ -n "${inputs[$1]:-}" ] || start_target "$1"
	"$TRACER" watch --process "$1$$" --dir "$TMP/$1/incidents" --listen 0 "${@:2}" \
		>"$TMP/$1/log" 2>&1 &
	watches[$1]=$!
	defer end_quietly $!
	wait_until logs "$1" 'metrics are at'
	addresses[$1]=$(sed -n 's|.*metrics are at http://\(.*\)/metrics|\1|p' "$TMP/$1/log")
	wait_until has_metric "$1" tracer_targets 1
}

end_quietly() {
	kill "$1" 2>/dev/null && wait "$1"
}

# stop_watch NAME
stop_watch() {
	kill "${watches[$1]}"
	wait "${watches[$1]}"
}

# logs NAME TEXT
logs() {
	grep -qsF "$2" "$TMP/$1/log"
}

# tell NAME LINE...: gives them to the workload.
tell() {
	printf '%s\n' "${@:2}" >&"${inputs[$1]}"
}

# scrape NAME [CURL_OPTION...]
scrape() {
	curl -sSf --max-time 60 "${@:2}" "http://${addresses[$1]}/metrics"
}

# has_metric NAME SAMPLE VALUE
has_metric() {
	local text
	text=$(scrape "$1") && grep -qxF "$2 $3" <<<"$text"
}

# publisher NAME: prints the pid of that watch's.
publisher() {
	pgrep -P "${watches[$1]}" -x tracer-publish
}
