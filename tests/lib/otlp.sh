# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# For tests of OTLP, after lib/test.sh.

OTLP_PYTHON=$(.ci/python)/python-otlp/bin/python3
unset "${!OTEL_@}"

need_otlp_schema() {
	[ -x "$OTLP_PYTHON" ] || skip "OTLP's schema is not installed; see .ci/python"
}

# decode_otlp FILE...: leaves an array of their spans in $TMP/spans.
decode_otlp() {
	"$OTLP_PYTHON" -B tests/lib/otlp.py "$@" | jq -s . >"$TMP/spans"
}
