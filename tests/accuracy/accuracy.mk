# SPDX-License-Identifier: BSD-2-Clause
# `make accuracy`: scores explain on real servers; see docs/accuracy.md. CI does not run it.

.PHONY: accuracy

accuracy: $(O)/tracer
	@BUILD=$(O) PYTHONPATH=tests/lib /usr/bin/python3 -B tests/accuracy/main.py \
		$(if $(RESCORE),--rescore) $(if $(V),--verbose) '$(or $(CASE),*)'
