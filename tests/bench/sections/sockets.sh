# shellcheck shell=bash disable=SC2034,SC2154,SC2016 # lib.sh shares variables, and rows are Markdown
# SPDX-License-Identifier: BSD-2-Clause
# Requests from sockets, on Debian's Redis under redis-benchmark's 50 connections.

if ! command -v redis-server >/dev/null; then
	skipped 'requests from sockets' 'Redis is not installed'
	return
fi
declare -A port=([Redis]=6401 [other]=6402)
ulimit -n 20000
for name in Redis other; do
	start_redis $name "${port[$name]}" --maxclients 11000 --tcp-backlog 10000
done

# ask NAME COUNT ARGUMENT...: sets us, to the server's CPU time for a request.
ask() {
	local before
	before=$(process_seconds "${pid[$1]}")
	redis-benchmark -p "${port[$1]}" -q -n "$2" "${@:3}" >/dev/null
	us=$(calc "1e6 * ($(process_seconds "${pid[$1]}") - $before) / $2")
}

# round SERIES COUNT COMMAND...
round() {
	local own before
	ask Redis "${@:2}"
	own=$us
	sample "$1.own" "$own"
	attach Redis
	# It reads the symbols at its first samples, and drains more often in its first second.
	ask Redis $(($2 / 2)) "${@:3}"
	sleep 0.7
	before=$(tracer_seconds Redis)
	ask Redis "${@:2}"
	sleep 0.1
	sample "$1.consumer" "1e6 * ($(tracer_seconds Redis) - $before) / $2"
	sample "$1.added" "$us - $own + 1e6 * ($(tracer_seconds Redis) - $before) / $2"
	detach Redis 0
	lost[$1]=$((${lost[$1]:-0} + $(jq '[.loss[].gaps] | add // 0' "$TMP/Redis.json")))
}

has_socket_tracepoints() {
	grep -q btf_trace_sock_recv_length /sys/kernel/btf/vmlinux
}

# Each figure is a difference between two runs, so the runs are short and many.
gets=$(sized 80000)
turns=20000
for _ in 1 2 3; do
	ask Redis 2000 eval "for i = 1, $turns do end" 0
	turns=$(calc "int($turns * 200 / $us)")
done
bare="bare_transfers $BUILD/tests/bench/bare_transfers.bpf.o ${pid[other]}"
twins='empty_hooks sock_recv_length sock_send_length'
for _ in $(rounds 15); do
	round get "$gets" get key
	round busy "$(sized 6000)" eval "for i = 1, $turns do end" 0
	ask other "$gets" get key
	own=$us
	sample untraced "$own"
	if has_socket_tracepoints; then
		while_attached "$bare" ask other "$gets" get key
		sample bare "$us - $own"
		while_attached "$bare" while_attached "$twins" ask other "$gets" get key
		sample twinned "$us - $own"
	fi
	attach Redis
	ask other "$gets" get key
	sample beside "$us"
	detach Redis 0
done

attach Redis
ask Redis "$(sized 200000)" -c 10000 get key
sample few "$(tracer_mib Redis)"
ask Redis "$(sized 1800000)" -c 10000 get key
sample many "$(tracer_mib Redis)"
detach Redis 0

compare 'CPU time that tracing adds to a Redis `GET`, in the kernel and the consumer' µs get.added \
	get.own "Redis's own" '≤ 0.15'
compare "the consumer's part of that" µs get.consumer get.own "Redis's own"
compare 'the same in all for a request of 200 µs' µs busy.added busy.own "Redis's own" '≤ 0.03'
compare 'a `GET` of another Redis, which is not traced' µs beside untraced 'no tracer'
if has_socket_tracepoints; then
	compare 'what programs add that only copy its bytes and times to a ring' µs bare untraced "Redis's own"
	compare 'the same with an empty twin for each read and write' µs twinned untraced "Redis's own"
fi
compare "the tracer's memory with 10,000 connections" MiB many few 'after a tenth of the requests' '≤ 1.1'
