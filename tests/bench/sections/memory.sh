# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# The tracer's memory with its rings, early and late in a trace of four threads; and overloaded.

rate=4000000
early_s=2 late_s=$((2 + $(sized 18)))
start steady with_tracer
attach steady
run steady span $((rate * early_s)) 4 $rate
sample early "$(tracer_mib steady)"
run steady span $((rate * (late_s - early_s))) 4 $rate
sample late "$(tracer_mib steady)"
detach steady $((rate * late_s))
stop steady

start flooded with_tracer
attach flooded --trigger span=1s
echo "span $(sized 400000000) 64" >&"${to[flooded]}"
most=0
until read -r -t 0.2 -u "${from[flooded]}"; do
	kill -0 "${pid[flooded]}"
	most=$(printf '%s\n' "$most" "$(tracer_mib flooded)" | sort -g | tail -1)
done
sample most "$most"
detach flooded 0

state "the tracer's memory, with its rings, after $late_s s" MiB late '≤ 128'
compare "the tracer's memory after $late_s s" MiB late early "after $early_s s" '≤ 1.05'
state 'the most that it takes with --trigger, while 64 threads make all the events they can' MiB most '≤ 128'
