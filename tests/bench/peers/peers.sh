# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Starting the other tracers. They are given room enough to lose nothing, and their loss is counted.
# shellcheck disable=SC2154 # lib.sh has the arrays

export LTTNG_HOME=$TMP

has_lttng() {
	[ -x "$BUILD/tests/bench/with_lttng" ] && command -v lttng-sessiond >/dev/null
}

lttng_() {
	lttng --no-sessiond "$@" >>"$TMP/lttng.log" 2>&1
}

# lttng_start NAME: a workload, after a daemon of our own if there is none yet.
lttng_start() {
	local deadline=$((SECONDS + 60))
	if [ -z "${pid[sessiond]:-}" ]; then
		lttng-sessiond --no-kernel >"$TMP/sessiond.log" 2>&1 &
		pid[sessiond]=$!
		until lttng_ list; do
			((SECONDS < deadline))
			sleep 0.05
		done
	fi
	start "$1" with_lttng
}

# lttng_attach NAME [COUNTER...]: records that workload alone, to $TMP/NAME.ctf.
lttng_attach() {
	local counter
	rm -rf "$TMP/$1.ctf"
	lttng_ create "$1" --output "$TMP/$1.ctf"
	lttng_ enable-channel --userspace --subbuf-size 4M --num-subbuf 8 bench
	lttng_ enable-event --userspace --channel bench 'bench:*'
	lttng_ track --userspace --vpid "${pid[$1]}"
	# Spans cannot be paired without it.
	lttng_ add-context --userspace --channel bench --type vtid
	for counter in "${@:2}"; do
		lttng_ add-context --userspace --channel bench --type "perf:thread:${counter/%faults/fault}"
	done
	lttng_ start
}

lttng_detach() {
	local discarded
	lttng_ stop "$1"
	discarded=$(lttng --no-sessiond list "$1" | awk '/Discarded events:/ { print $3 }')
	lost[$1]=$((${lost[$1]:-0} + ${discarded:?}))
	lttng_ destroy "$1"
	# A session that recorded nothing would have measured idle tracepoints.
	[ "$(du -sk "$TMP/$1.ctf" | cut -f1)" -gt 100 ]
}

has_tracy() {
	[ -x "$BUILD/tests/bench/with_tracy" ] && [ -d "${TRACY:-}/include/tracy" ]
}

# tracy_start NAME: with a viewer that says hello and discards the rest.
tracy_start() {
	local viewer version answer deadline=$((SECONDS + 60))
	version=$(sed -n 's/.* ProtocolVersion = \([0-9]*\).*/\1/p' \
		"$TRACY/include/tracy/common/TracyProtocol.hpp")
	start "$1" with_tracy env TRACY_NO_SYS_TRACE=1 TRACY_ONLY_LOCALHOST=1 TRACY_ONLY_IPV4=1 \
		TRACY_PORT=8086
	until { exec {viewer}<>/dev/tcp/127.0.0.1/8086; } 2>/dev/null; do
		((SECONDS < deadline))
		sleep 0.05
	done
	printf 'TracyPrf%b\0\0\0' "\\x$(printf %x "$version")" >&"$viewer"
	answer=$(head -c1 <&"$viewer" | od -An -tu1)
	((answer == 1))
	cat <&"$viewer" >/dev/null 2>&1 &
}

# bpftrace_attach NAME PROBES ACTION: PROBES is PROVIDER:GLOB, and the output goes to a file.
bpftrace_attach() {
	BPFTRACE_PERF_RB_PAGES=4096 env --default-signal=INT bpftrace -p "${pid[$1]}" \
		-e "usdt:$TMP/$1:$2 { $3 } interval:ms:50 { if (!@said) { @said = 1; printf(\"attached\\n\"); } }" \
		>"$TMP/$1.printed" 2>"$TMP/$1.log" &
	tracer_pid[$1]=$!
	await_line "$TMP/$1.printed" attached $!
}

# bpftrace_detach NAME LINES: it should have printed that many numbers.
bpftrace_detach() {
	local tries=0
	# It may miss a signal that comes while it prints.
	while kill -0 "${tracer_pid[$1]}" 2>/dev/null; do
		((tries++ % 100)) || kill -INT "${tracer_pid[$1]}" 2>/dev/null || :
		sleep 0.1
	done
	wait "${tracer_pid[$1]}"
	lost[$1]=$(($2 - $(grep -c '^[0-9]' "$TMP/$1.printed")))
}
