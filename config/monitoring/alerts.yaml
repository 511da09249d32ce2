# For Prometheus's rule_files. InfeeddDown expects the scrape job to be named infeedd.
groups:
  - name: infeedd
    rules:
      - alert: InfeeddDown
        expr: up{job="infeedd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "infeedd on {{ $labels.instance }} does not answer. See systemctl status infeedd."

      - alert: InfeeddRestarting
        expr: changes(process_start_time_seconds[30m]) > 2 and on (job, instance) infeedd_threads
        labels: {severity: warning}
        annotations:
          summary: "infeedd on {{ $labels.instance }} keeps restarting. See journalctl -u infeedd."

      # Averaged, so that a pause for a checkpoint does not reset the alert.
      - alert: InfeeddHoldsBackTraining
        expr: avg_over_time(infeedd_streams_bound{by=~"storage|cpu|transport"}[10m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.pipeline }} on {{ $labels.instance }} is bound by {{ $labels.by }}.
            infeedd status gives the next step.

      - alert: InfeeddStorageHangs
        expr: infeedd_stalled_read_seconds > 20
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Reads of {{ $labels.pipeline }} on {{ $labels.instance }} hang. The log names the files."

      - alert: InfeeddStreamsFail
        expr: increase(infeedd_stream_errors_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A stream of {{ $labels.pipeline }} on {{ $labels.instance }} failed. The log says why."

      - alert: InfeeddRefusesStreams
        expr: increase(infeedd_refused_streams_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "infeedd on {{ $labels.instance }} refused a stream. Its client was told why."

      - alert: InfeeddBadSamples
        expr: rate(infeedd_bad_samples_total[10m]) > 0.001 * rate(infeedd_samples_total[10m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 0.1% of {{ $labels.pipeline }} on {{ $labels.instance }} is bad. The log names the samples."

      - alert: InfeeddMemoryNearLimit
        expr: infeedd_memory_used_bytes > 0.9 * infeedd_memory_limit_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "infeedd on {{ $labels.instance }} may refuse the next stream. Raise memory_limit."

      - alert: InfeeddReloadFailed
        expr: infeedd_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "infeedd on {{ $labels.instance }} serves an old configuration, and may not start with the new."
