# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# The highest rate that is held for 10 s with no loss, on two CPUs, with recording and live table.

length_s=$(sized 10)
two_cpus=$(awk '/^Cpus_allowed_list/ { n = split($2, at, /[-,]/)
	print at[1] (n > 1 ? "," ($2 ~ /^[0-9]+-/ ? at[1] + 1 : at[2]) : "") }' /proc/self/status)
taskset -cp "$two_cpus" $$ >/dev/null

# try NAME THREADS RATE SECONDS: sets reached, in events a second, and the share that arrived.
try() {
	local events=$(($3 * $4 / 80000 * 80000))
	lost[$1]=0
	if [ "$1" = lttng ]; then lttng_attach "$1"; else attach "$1" -e none; fi
	run "$1" span $events "$2" "$3"
	if [ "$1" = lttng ]; then lttng_detach "$1"; else detach "$1" $events; fi
	reached=$(calc "int(1e9 / $wall_ns)") arrived=$(calc "1 - ${lost[$1]} / $events")
}

# best NAME THREADS RATE: steps down from RATE in runs of a second, and then in full ones.
best() {
	local rate=$3 seconds=1 full_runs=0
	while ((full_runs < 6 && rate > 1000000)); do
		try "$1" "$2" "$rate" "$seconds"
		((seconds < length_s || ++full_runs))
		if [ "${lost[$1]}" != 0 ]; then
			rate=$(calc "int($reached * ($arrived < 0.85 ? ($arrived + 0.85) / 2 : 0.85))")
		elif ((seconds == length_s)); then
			break
		else
			rate=$reached seconds=$length_s
		fi
	done
	sample "$1" "$reached / 1e6"
}

start held with_tracer
best held 1 100000000
if has_lttng; then
	lttng_start lttng
	best lttng 2 100000000
fi

compare "held for $length_s s with no loss" 'million events/s' held lttng LTTng-UST '≥ 5'
