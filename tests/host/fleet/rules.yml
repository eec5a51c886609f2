# SPDX-License-Identifier: BSD-2-Clause
# For `promtool test rules`.
rule_files:
  - ../../../examples/prometheus/tracer-rules.yml

tests:
  # 600 requests a minute, of 1 ms on CPU. From minute 70, 60 of them also wait 90 ms for a lock.
  - interval: 1m
    input_series:
      - series: tracer_span_duration_seconds_bucket{span="request", le="0.001"}
        values: 0+600x70 42540+540x20
      - series: tracer_span_duration_seconds_bucket{span="request", le="0.05"}
        values: 0+600x70 42540+540x20
      - series: tracer_span_duration_seconds_bucket{span="request", le="0.1"}
        values: 0+600x91
      - series: tracer_span_duration_seconds_bucket{span="request", le="+Inf"}
        values: 0+600x91
      - series: tracer_span_duration_seconds_count{span="request"}
        values: 0+600x91
      - series: tracer_span_cause_seconds_total{span="request", cause="on_cpu"}
        values: 0+0.6x91
      - series: tracer_span_cause_seconds_total{span="request", cause="futex"}
        values: 0x70 5.4+5.4x20
    alert_rule_test:
      - { eval_time: 70m, alertname: TracerTailGrew }
      - eval_time: 85m
        alertname: TracerTailGrew
        exp_alerts:
          - exp_labels: { severity: warning, span: request, cause: futex }
            exp_annotations:
              summary: The p99 of request is over three times that of an hour ago.
              description: The cause that grew most is futex, by 9ms an instance.

  # Everything is wrong with "bad", and "good" only sees its target restart.
  - interval: 1m
    input_series:
      - { series: 'up{job="tracer", instance="bad"}', values: 0x20 }
      - { series: 'up{job="tracer", instance="good"}', values: 1x20 }
      - { series: 'tracer_incidents_total{instance="bad"}', values: 0x15 1x4 }
      - { series: 'tracer_incidents_total{instance="good"}', values: 3x20 }
      - { series: 'tracer_targets{instance="bad"}', values: 0x20 }
      - { series: 'tracer_targets{instance="good"}', values: 1x18 0 0 }
      - { series: 'tracer_lag_seconds{instance="bad"}', values: 0+60x20 }
      - { series: 'tracer_lag_seconds{instance="good"}', values: 0.02x20 }
      - { series: 'tracer_gaps_total{instance="bad", reason="overflow"}', values: 0+1x20 }
      - { series: 'tracer_gaps_total{instance="good", reason="probes_off"}', values: 0+1x20 }
      - { series: 'tracer_otlp_dropped_spans_total{instance="bad", reason="expired"}', values: 0+9x20 }
      - { series: 'tracer_otlp_dropped_spans_total{instance="good", reason="expired"}', values: 9x20 }
    alert_rule_test:
      - eval_time: 20m
        alertname: TracerIncident
        exp_alerts:
          - exp_labels: { severity: info, instance: bad }
            exp_annotations:
              summary: bad saved an incident. Its explanation is in the --dir of watch.
      - eval_time: 20m
        alertname: TracerDown
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad, job: tracer }
            exp_annotations: { summary: bad does not answer. }
      - eval_time: 20m
        alertname: TracerHasNoTargets
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations: { summary: bad is waiting for a process to watch. }
      - eval_time: 20m
        alertname: TracerIsBehind
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations: { summary: The metrics of bad are 20m 0s old. }
      - eval_time: 20m
        alertname: TracerLosesEvents
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad, reason: overflow }
            exp_annotations:
              summary: bad keeps losing events (overflow), so its counts are too low.
      - eval_time: 20m
        alertname: TracerDropsTraces
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad, reason: expired }
            exp_annotations: { summary: bad keeps dropping traces (expired). Its log says more. }
