# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# The tracer's memory with its rings, early and late in a trace of four threads.

rate=4000000
early_s=2 late_s=$((2 + $(sized 18)))
start steady with_tracer
attach steady
run steady span $((rate * early_s)) 4 $rate
sample early "$(tracer_mib steady)"
run steady span $((rate * (late_s - early_s))) 4 $rate
sample late "$(tracer_mib steady)"
detach steady $((rate * late_s))

state "the tracer's memory, with its rings, after $late_s s" MiB late '≤ 128'
compare "the tracer's memory after $late_s s" MiB late early "after $early_s s" '≤ 1.05'
