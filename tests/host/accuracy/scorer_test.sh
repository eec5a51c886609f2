#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The scorer of `make accuracy`, whose servers are too slow for CI.
. tests/lib/test.sh

test_each_grade_follows_its_rule() {
	need python3
	PYTHONPATH=tests/accuracy:tests/lib python3 -B tests/host/accuracy/scorer.py
}

run_tests
