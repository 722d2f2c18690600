# Run with: promtool test rules monitoring/alerts.test.yml
# Samples are a minute apart, and time begins at 0.
rule_files: [alerts.yml]

tests:
  - name: a restart is not an outage
    interval: 1m
    input_series:
      - series: 'up{job="logferry"}'
        values: 1 0 0 1x5 0x10
      - series: 'up{job="node"}'
        values: 0x20
    alert_rule_test:
      - { eval_time: 2m, alertname: LogferryDown, exp_alerts: [] }
      - eval_time: 15m
        alertname: LogferryDown
        exp_alerts:
          - exp_labels: { job: logferry, severity: critical }
            exp_annotations:
              summary: "logferry does not answer. Run: systemctl status logferry"

  - name: an error that heals is let pass
    interval: 1m
    input_series:
      - series: 'logferry_output_failing{job="logferry", pipeline="a", output="hive"}'
        values: 1x20
      - series: 'logferry_output_failing{job="logferry", pipeline="a", output="warehouse"}'
        values: 1x7 0 1x7 0x4
    alert_rule_test:
      - eval_time: 15m
        alertname: LogferryOutputFailing
        exp_alerts:
          - exp_labels: { job: logferry, pipeline: a, output: hive, severity: warning }
            exp_annotations:
              summary: "hive keeps failing. For the error, run: logferry status"

  - name: an output is stalled only if lines wait and nothing goes out
    interval: 1m
    input_series:
      - series: 'logferry_lag_seconds{job="logferry", pipeline="a", output="elasticsearch"}'
        values: 0+60x60
      - series: 'logferry_last_success_timestamp_seconds{job="logferry", pipeline="a", output="elasticsearch"}'
        values: 0x60
      - series: 'logferry_lag_seconds{job="logferry", pipeline="a", output="warehouse"}'
        values: 0+60x60
      - series: 'logferry_last_success_timestamp_seconds{job="logferry", pipeline="a", output="warehouse"}'
        values: 0+60x60
      - series: 'logferry_lag_seconds{job="logferry", pipeline="b", output="warehouse"}'
        values: 0x60
      - series: 'logferry_last_success_timestamp_seconds{job="logferry", pipeline="b", output="warehouse"}'
        values: 0x60
    alert_rule_test:
      - { eval_time: 30m, alertname: LogferryOutputStalled, exp_alerts: [] }
      - eval_time: 40m
        alertname: LogferryOutputStalled
        exp_alerts:
          - exp_labels: { job: logferry, pipeline: a, output: elasticsearch, severity: critical }
            exp_annotations:
              summary: "elasticsearch has taken nothing for 30 minutes, while lines wait. Run: logferry status"

  - name: lag grows, unlike a backlog that shrinks or a busier flush
    interval: 1m
    input_series:
      - series: 'logferry_lag_bytes{job="logferry", pipeline="a", output="elasticsearch"}'
        values: 0+1000x60
      - series: 'logferry_lag_seconds{job="logferry", pipeline="a", output="elasticsearch"}'
        values: 0+40x60
      - series: 'logferry_lag_bytes{job="logferry", pipeline="a", output="warehouse"}'
        values: 90000-1000x60
      - series: 'logferry_lag_seconds{job="logferry", pipeline="a", output="warehouse"}'
        values: 7200x60
      - series: 'logferry_lag_bytes{job="logferry", pipeline="b", output="warehouse"}'
        values: 0+1000x60
      - series: 'logferry_lag_seconds{job="logferry", pipeline="b", output="warehouse"}'
        values: 280x60
    alert_rule_test:
      - { eval_time: 20m, alertname: LogferryLagGrowing, exp_alerts: [] }
      - eval_time: 50m
        alertname: LogferryLagGrowing
        exp_alerts:
          - exp_labels: { job: logferry, pipeline: a, output: elasticsearch, severity: warning }
            exp_annotations:
              summary: "elasticsearch falls further behind the log."

  - name: a loss fires for an hour, even one from before the first scrape
    interval: 1m
    input_series:
      - series: 'logferry_lost_bytes_total{job="logferry", pipeline="a"}'
        values: 0x80 500x90
      - series: 'logferry_lost_bytes_total{job="logferry", pipeline="b"}'
        values: _x80 500x90
      - series: 'logferry_lost_bytes_total{job="logferry", pipeline="c"}'
        values: 0x170
    alert_rule_test:
      - { eval_time: 70m, alertname: LogferryBytesLost, exp_alerts: [] }
      - eval_time: 90m
        alertname: LogferryBytesLost
        exp_alerts:
          - exp_labels: { job: logferry, pipeline: a, severity: critical }
            exp_annotations:
              summary: "A log was destroyed before it was delivered. The journal names the file."
          - exp_labels: { job: logferry, pipeline: b, severity: critical }
            exp_annotations:
              summary: "A log was destroyed before it was delivered. The journal names the file."
      - { eval_time: 160m, alertname: LogferryBytesLost, exp_alerts: [] }

  - name: rejects and refusals count as a share of the lines
    interval: 1m
    input_series:
      - series: 'logferry_lines_read_total{job="logferry", pipeline="a"}'
        values: 0+1000x40
      - series: 'logferry_rows_rejected_total{job="logferry", pipeline="a"}'
        values: 0x10 50+50x29
      - series: 'logferry_lines_read_total{job="logferry", pipeline="b"}'
        values: 0+1000x40
      - series: 'logferry_rows_rejected_total{job="logferry", pipeline="b"}'
        values: 0+1x40
      - series: 'logferry_rows_delivered_total{job="logferry", pipeline="b", output="elasticsearch"}'
        values: 0x40
      - series: 'logferry_rows_refused_total{job="logferry", pipeline="b", output="elasticsearch"}'
        values: 0x10 999+999x29
    alert_rule_test:
      - { eval_time: 15m, alertname: LogferryRejectsRising, exp_alerts: [] }
      - eval_time: 35m
        alertname: LogferryRejectsRising
        exp_alerts:
          - exp_labels: { job: logferry, pipeline: a, severity: warning }
            exp_annotations:
              summary: "Over 1% of lines go to the rejects. Run: logferry preview FILE"
          - exp_labels: { job: logferry, pipeline: b, output: elasticsearch, severity: warning }
            exp_annotations:
              summary: "Over 1% of lines go to the rejects. Run: logferry preview FILE"

  - name: an hour is late sooner than a day, and a pipeline without completion never is
    interval: 5m
    input_series:
      - series: 'logferry_complete_through_timestamp_seconds{job="logferry", pipeline="hourly"}'
        values: 1x11 3600x11 7200x11 10800x11 14400x300
      - series: 'logferry_complete_through_timestamp_seconds{job="logferry", pipeline="daily"}'
        values: 1x350
      - series: 'logferry_complete_through_timestamp_seconds{job="logferry", pipeline="prompt"}'
        values: 1+300x350
      - series: 'logferry_complete_through_timestamp_seconds{job="logferry", pipeline="none"}'
        values: 0x350
    alert_rule_test:
      - { eval_time: 6h, alertname: LogferryPartitionLate, exp_alerts: [] }
      - eval_time: 8h
        alertname: LogferryPartitionLate
        exp_alerts:
          - exp_labels: { job: logferry, pipeline: hourly, severity: warning }
            exp_annotations:
              summary: "A partition is not complete yet. For the hosts that it waits for, run: logferry wait DATE"
      - eval_time: 26h30m
        alertname: LogferryPartitionLate
        exp_alerts:
          - exp_labels: { job: logferry, pipeline: daily, severity: warning }
            exp_annotations:
              summary: "A partition is not complete yet. For the hosts that it waits for, run: logferry wait DATE"
          - exp_labels: { job: logferry, pipeline: hourly, severity: warning }
            exp_annotations:
              summary: "A partition is not complete yet. For the hosts that it waits for, run: logferry wait DATE"

  - name: files that stay unreadable or overdue
    interval: 1m
    input_series:
      - series: 'logferry_files_unreadable{job="logferry", pipeline="a"}'
        values: 0 1x400
      - series: 'logferry_files_overdue{job="logferry", pipeline="a"}'
        values: 0 2x400
    alert_rule_test:
      - { eval_time: 10m, alertname: LogferryFilesUnreadable, exp_alerts: [] }
      - eval_time: 20m
        alertname: LogferryFilesUnreadable
        exp_alerts:
          - exp_labels: { job: logferry, pipeline: a, severity: warning }
            exp_annotations:
              summary: "A file matches but cannot be shipped. Run: logferry status"
      - { eval_time: 5h, alertname: LogferryFilesOverdue, exp_alerts: [] }
      - eval_time: 6h10m
        alertname: LogferryFilesOverdue
        exp_alerts:
          - exp_labels: { job: logferry, pipeline: a, severity: warning }
            exp_annotations:
              summary: "Old logs cannot be pruned. Run: logferry prune --dry-run"

  - name: a nightly run fails, and then stops coming
    interval: 1m
    input_series:
      - series: 'logferry_run_exit_status{job="node"}'
        values: 0x60 1x1600
      - series: 'logferry_run_timestamp_seconds{job="node"}'
        values: 0x60 3600x1600
    alert_rule_test:
      - { eval_time: 30m, alertname: LogferryRunFailed, exp_alerts: [] }
      - eval_time: 2h
        alertname: LogferryRunFailed
        exp_alerts:
          - exp_labels: { job: node, severity: critical }
            exp_annotations:
              summary: "The last run failed. Run: journalctl -u logferry-backfill"
      - { eval_time: 26h, alertname: LogferryRunMissing, exp_alerts: [] }
      - eval_time: 27h10m
        alertname: LogferryRunMissing
        exp_alerts:
          - exp_labels: { job: node, severity: critical }
            exp_annotations:
              summary: "No run has ended for 26 hours. Run: systemctl status logferry-backfill"
