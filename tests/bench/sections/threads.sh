# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# Ten times the threads, each with the same events, at a rate that the consumer can take. "Flat" is
# taken as within 25%.

each=20000
for _ in $(rounds 3); do
	grow few with_tracer span $((200 * each)) 200 10000000
	grow many with_tracer span $((2000 * each)) 2000 10000000
done
tenfold '2,000 threads' few many
