# SPDX-License-Identifier: BSD-2-Clause
# Scrapes `tracer watch --listen 9464`. To keep the exemplars, which name incidents, start
# Prometheus with --enable-feature=exemplar-storage.
global:
  scrape_interval: 15s

rule_files:
  - tracer-rules.yml

scrape_configs:
  - job_name: tracer
    static_configs:
      # One for each watch. On another host, it has to listen at an address that this one can reach.
      - targets: ["127.0.0.1:9464"]
