# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# Ten times the events, at a rate that the consumer can take. "Flat" is taken as within 25%.

short=$(sized 10)
for _ in $(rounds 2); do
	grow short with_tracer span $((short * 1000000)) 1 15000000
	grow long with_tracer span $((short * 10000000)) 1 15000000
done
tenfold "$((10 * short)) million events" short long
