# SPDX-License-Identifier: BSD-2-Clause
# Rules for the metrics of `tracer watch`. The limits are only a start: set your own.
groups:
  - name: tracer-latency
    rules:
      - record: span:tracer_span_duration_seconds:p99_5m
        expr: histogram_quantile(0.99, sum by (span, le) (rate(tracer_span_duration_seconds_bucket[5m])))
      - record: span:tracer_span_duration_seconds_count:rate5m
        expr: sum by (span) (rate(tracer_span_duration_seconds_count[5m]))
      # What each cause adds to the mean duration.
      - record: span_cause:tracer_span_cause_seconds:mean5m
        expr: |
          sum by (span, cause) (rate(tracer_span_cause_seconds_total[5m]))
            / on (span) group_left () (span:tracer_span_duration_seconds_count:rate5m > 0)

      # Its labels name the cause that grew most. Buckets are up to 2.5 times apart, so a smaller
      # rise in a quantile may be next to nothing; and a p99 takes some hundreds of instances.
      - alert: TracerTailGrew
        expr: |
          topk by (span) (1,
            span_cause:tracer_span_cause_seconds:mean5m
              - span_cause:tracer_span_cause_seconds:mean5m offset 1h > 0)
          and on (span) span:tracer_span_duration_seconds:p99_5m
            > 3 * span:tracer_span_duration_seconds:p99_5m offset 1h
          and on (span) span:tracer_span_duration_seconds:p99_5m > 0.01
          and on (span) span:tracer_span_duration_seconds_count:rate5m > 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The p99 of {{ $labels.span }} is over three times that of an hour ago.
          description: The cause that grew most is {{ $labels.cause }}, by {{ $value | humanizeDuration }} an instance.

      - alert: TracerIncident
        expr: increase(tracer_incidents_total[10m]) > 0
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }} saved an incident. Its explanation is in the --dir of watch."

  # While one of these fires, the silence of those above means little.
  - name: tracer-health
    rules:
      - alert: TracerDown
        expr: up{job="tracer"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: TracerHasNoTargets
        expr: tracer_targets == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is waiting for a process to watch."

      - alert: TracerIsBehind
        expr: tracer_lag_seconds > 30
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The metrics of {{ $labels.instance }} are {{ $value | humanizeDuration }} old.

      # Each start of a target leaves a short gap, before its probes are attached.
      - alert: TracerLosesEvents
        expr: increase(tracer_gaps_total{reason!="probes_off"}[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps losing events ({{ $labels.reason }}), so its counts are too low."

      - alert: TracerDropsTraces
        expr: increase(tracer_otlp_dropped_spans_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps dropping traces ({{ $labels.reason }}). Its log says more."
