# Prometheus alert rules. The service is expected under the job name "logferry".
# The times suit `flush_every = "5m"`: raise those on lag for a longer one.
groups:
  - name: logferry-service
    rules:
      - alert: LogferryDown
        expr: up{job="logferry"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "logferry does not answer. Run: systemctl status logferry"

      - alert: LogferryOutputFailing
        expr: logferry_output_failing{job="logferry"} == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.output }} keeps failing. For the error, run: logferry status"

      - alert: LogferryOutputStalled
        expr: >
          logferry_lag_seconds{job="logferry"} > 1800
          and time() - logferry_last_success_timestamp_seconds > 1800
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.output }} has taken nothing for 30 minutes, while lines wait. Run: logferry status"

      # Lag rises and falls with each flush, so this compares its low points.
      - alert: LogferryLagGrowing
        expr: >
          min_over_time(logferry_lag_bytes{job="logferry"}[15m])
            > min_over_time(logferry_lag_bytes{job="logferry"}[15m] offset 15m)
          and logferry_lag_seconds > 900
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.output }} falls further behind the log."

      # A loss while the service was down is counted before the first scrape, where increase() misses it.
      - alert: LogferryBytesLost
        expr: >
          increase(logferry_lost_bytes_total{job="logferry"}[1h]) > 0
          or (logferry_lost_bytes_total{job="logferry"} > 0 unless logferry_lost_bytes_total offset 1h)
        labels: { severity: critical }
        annotations:
          summary: "A log was destroyed before it was delivered. The journal names the file."

      - alert: LogferryRejectsRising
        expr: >
          rate(logferry_rows_rejected_total{job="logferry"}[10m])
            > 0.01 * rate(logferry_lines_read_total[10m])
          or rate(logferry_rows_refused_total{job="logferry"}[10m])
            > 0.01 * rate(logferry_rows_delivered_total[10m])
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of lines go to the rejects. Run: logferry preview FILE"

      # Two hours after the next period has ended. Periods are hours if many ended lately, else days.
      - alert: LogferryPartitionLate
        expr: >
          time() - (logferry_complete_through_timestamp_seconds{job="logferry"} > 0) > 26 * 3600
          or (time() - (logferry_complete_through_timestamp_seconds{job="logferry"} > 0) > 3 * 3600
            and changes((logferry_complete_through_timestamp_seconds > 0)[2d:30m]) > 3)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A partition is not complete yet. For the hosts that it waits for, run: logferry wait DATE"

      - alert: LogferryFilesUnreadable
        expr: logferry_files_unreadable{job="logferry"} > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "A file matches but cannot be shipped. Run: logferry status"

      - alert: LogferryFilesOverdue
        expr: logferry_files_overdue{job="logferry"} > 0
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: "Old logs cannot be pruned. Run: logferry prune --dry-run"

  # These series come from `metrics.textfile`, through node_exporter.
  - name: logferry-nightly
    rules:
      - alert: LogferryRunFailed
        expr: logferry_run_exit_status != 0
        labels: { severity: critical }
        annotations:
          summary: "The last run failed. Run: journalctl -u logferry-backfill"

      - alert: LogferryRunMissing
        expr: time() - logferry_run_timestamp_seconds > 26 * 3600
        labels: { severity: critical }
        annotations:
          summary: "No run has ended for 26 hours. Run: systemctl status logferry-backfill"
