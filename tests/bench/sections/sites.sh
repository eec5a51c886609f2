# shellcheck shell=bash disable=SC2154 # lib.sh sets what is read here
# SPDX-License-Identifier: BSD-2-Clause
# Ten times the sites, passed in turn, each as often. "Flat" is taken as within 25%.

each=1000
for _ in $(rounds 7); do
	grow few with_1000_sites sites $((1000 * each)) 1 10000000
	grow many with_10000_sites sites $((10000 * each)) 1 10000000
done
tenfold '10,000 sites' few many
