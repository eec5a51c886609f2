#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# `watch --listen`, as Prometheus and its promtool see it.
. tests/host/fleet/lib.sh

STALLS='tracer_span_duration_seconds_count{span="stall"}'

test_promtool_accepts_the_examples() {
	need promtool
	promtool check config examples/prometheus/prometheus.yml
	promtool test rules tests/host/fleet/rules.yml
}

# start_prometheus NAME...: with the example's configuration, but quicker. Sets $api.
start_prometheus() {
	local name list=
	for name; do
		list+="\"${addresses[$name]}\", "
	done
	cp examples/prometheus/* "$(command -v prometheus)" "$TMP"
	sed -i "s/15s/1s/; s/\[\"127.0.0.1:9464\"\]/[$list]/" "$TMP/prometheus.yml"
	"$TMP/prometheus" --config.file="$TMP/prometheus.yml" --storage.tsdb.path="$TMP/data" \
		--web.listen-address=127.0.0.1:0 --enable-feature=exemplar-storage 2>"$TMP/prometheus.log" &
	wait_until grep -qs 'ready to receive' "$TMP/prometheus.log"
	wait_until grep -q 'Listening on' "$TMP/prometheus.log"
	api=http://$(sed -n 's/.*"Listening on" address=//p' "$TMP/prometheus.log")/api/v1
}

# ask ENDPOINT QUERY [TIME]
ask() {
	curl -sSf "$api/$1" --data-urlencode "query=$2" ${3:+-d "time=$3"}
}

# holds QUERY: it has a result.
holds() {
	[ "$(ask query "$1" | jq '.data.result | length')" != 0 ]
}

# Waits until Prometheus has seen so many stalls, and every watch once more. Sets $now in between.
await_stalls() {
	wait_until holds "sum($STALLS) == $1"
	now=$(date +%s%3N)
	wait_until holds "min(timestamp($STALLS)) > $now / 1000"
}

# documented NUMBER MILLISECONDS: that query of the manual's, with its times shortened.
documented() {
	awk -v wanted="$1" '/^```/ { inside = /promql/ && ++number == wanted; next } inside' \
		docs/watch.md | sed "s/\[5m\]/[$2ms]/g; s/offset 1h/offset $2ms/g"
}

test_three_watches_give_the_fleets_p99_and_the_cause_that_grew() {
	local name start middle window at incident
	need prometheus promtool
	for name in a b c; do
		start_watch $name --trigger stall=200ms
		tell $name 'slow 0'
	done
	start_prometheus a b c
	await_stalls 3
	start=$now
	for name in a b c; do
		tell $name 'slow 1' 'slow 1'
	done
	await_stalls 9
	middle=$now
	tell a 'slow 1'
	tell b 'slow 1' 'lock 1100'
	tell c 'slow 1'
	await_stalls 13
	window=$((1000 + (now - middle > middle - start ? now - middle : middle - start)))
	at=$((middle + window))
	at=${at:0:-3}.${at: -3}

	ask query "$(documented 1 $window)" "$at" >"$TMP/p99"
	jq -e --argjson most $((window * 5 / 2000)) '.data.result[] | select(.metric.span == "stall") |
		.value[1] | tonumber | . > 1 and . <= $most' "$TMP/p99"
	ask query "$(documented 2 $window)" "$at" >"$TMP/cause"
	assert_eq "$(jq -r '.data.result[].metric | select(.span == "stall").cause' "$TMP/cause")" futex

	wait_until has_exemplar
	incident=$(jq -r '.[-1].labels.incident' "$TMP/exemplars")
	assert_eq "$(jq -r .incident.slowest.span "$TMP/b/incidents/$incident.json")" stall
	scrape b | promtool check metrics
}

has_exemplar() {
	ask query_exemplars "tracer_span_duration_seconds_bucket{instance=\"${addresses[b]}\"}" |
		jq -e '[.data[].exemplars[] | select(.value | tonumber > 1)] | select(length > 0)' \
			>"$TMP/exemplars"
}

has_gone() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

resume() {
	has_gone "$1" || kill -CONT "$1"
}

status_of() {
	curl -s -o /dev/null -w '%{http_code}' "${@:2}" "http://${addresses[a]}$1"
}

test_the_server_has_no_rights_and_cannot_hold_watch_up() {
	local pid idle count=0 requests='tracer_span_duration_seconds_count{span="request"}'
	start_watch a
	assert_eq "${addresses[a]%:*}" 127.0.0.1
	assert_eq "$(status_of /) $(status_of /metrics -d x) $(status_of /metrics -I)" '404 405 200'
	pid=$(publisher a)
	assert_eq "$(awk '/^([UG]id|Groups|Cap(Prm|Eff|Amb)|NoNewPrivs):/ { $1 = ""; printf "%s;", $0 }' \
		"/proc/$pid/status" | sed 's/ 00*/ 0/g')" \
		' 65534 65534 65534 65534; 65534 65534 65534 65534;; 0; 0; 0; 1;'
	readlink "/proc/${watches[a]}/fd/"* >"$TMP/held" || true
	assert_contains "$(cat "$TMP/held")" bpf
	readlink "/proc/$pid/fd/"* >"$TMP/held" || true
	assert_lacks "$(cat "$TMP/held" "/proc/$pid/maps")" anon_inode:bpf

	# Clients that never finish their requests, and then a server that does not run at all.
	while ((count++ < 100)); do
		exec {idle}<>"/dev/tcp/${addresses[a]/://}"
		printf 'GET /metrics HTTP/1.1\r\n' >&$idle
	done
	tell a 'fast 1000'
	wait_until has_metric a "$requests" 1000
	defer resume "$pid"
	kill -STOP "$pid"
	tell a 'fast 1000' crash
	wait_until compgen -G "$TMP/a/incidents/*.json"

	kill -KILL "$pid"
	wait_until logs a 'tracer-publish ended with signal 9'
	wait_until has_metric a tracer_targets 0
	start_target a
	wait_until has_metric a tracer_targets 1
	tell a 'fast 1000'
	wait_until has_metric a "$requests" 3000

	"$TRACER" watch --process "none$$" --dir "$TMP/other" --listen "${addresses[a]}" \
		2>"$TMP/said" && fail 'two watches have one port'
	assert_contains "$(cat "$TMP/said")" 'Address already in use'
	pid=$(publisher a)
	kill -KILL "${watches[a]}"
	wait_until has_gone "$pid"
}

run_tests
