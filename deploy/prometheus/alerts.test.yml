# promtool test rules: each alert is quiet while all is well, and fires once its fault has lasted.
rule_files:
  - alerts.yml
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="hcomd",instance="a"}', values: 1x5 0x30 }
    alert_rule_test:
      - { eval_time: 5m, alertname: HcomdNotScraped }
      - eval_time: 25m
        alertname: HcomdNotScraped
        exp_alerts:
          - exp_labels: { severity: 'critical', instance: 'a', job: 'hcomd' }
            exp_annotations: { summary: 'a cannot be scraped' }
  - interval: 1m
    input_series:
      - { series: 'hcomd_peer_up{peer="1"}', values: 1x5 0x30 }
    alert_rule_test:
      - { eval_time: 5m, alertname: HcomdRankDown }
      - eval_time: 25m
        alertname: HcomdRankDown
        exp_alerts:
          - exp_labels: { severity: 'warning', peer: '1' }
            exp_annotations: { summary: 'Rank 1 is down or cut off' }
  - interval: 1m
    input_series:
      - { series: 'hcomd_lost_shards{instance="a"}', values: 0x5 1x30 }
    alert_rule_test:
      - { eval_time: 5m, alertname: HcomdShardLost }
      - eval_time: 25m
        alertname: HcomdShardLost
        exp_alerts:
          - exp_labels: { severity: 'critical', instance: 'a' }
            exp_annotations: { summary: 'a has shards with no copy left' }
  - interval: 1m
    input_series:
      - { series: 'hcomd_shards_refusing_writes', values: 0x5 1x30 }
    alert_rule_test:
      - { eval_time: 5m, alertname: HcomdWritesRefused }
      - eval_time: 25m
        alertname: HcomdWritesRefused
        exp_alerts:
          - exp_labels: { severity: 'critical' }
            exp_annotations: { summary: 'Shards have fewer copies in sync than minCopies' }
  - interval: 1m
    input_series:
      - { series: 'hcomd_shards_short_of_copies', values: 0x5 2x30 }
    alert_rule_test:
      - { eval_time: 5m, alertname: HcomdShortOfCopies }
      - eval_time: 25m
        alertname: HcomdShortOfCopies
        exp_alerts:
          - exp_labels: { severity: 'warning' }
            exp_annotations: { summary: 'Shards have fewer copies in sync than replicas' }
  - interval: 1m
    input_series:
      - { series: 'hcomd_etcd_up{instance="a"}', values: 1x5 0x30 }
    alert_rule_test:
      - { eval_time: 5m, alertname: HcomdEtcdDown }
      - eval_time: 25m
        alertname: HcomdEtcdDown
        exp_alerts:
          - exp_labels: { severity: 'critical', instance: 'a' }
            exp_annotations: { summary: 'a cannot use etcd, so there is no failover' }
  - interval: 1m
    input_series:
      - { series: 'hcomd_memory_used_bytes{instance="a"}', values: 89x5 95x30 }
      - { series: 'hcomd_memory_limit_bytes{instance="a"}', values: 100x36 }
    alert_rule_test:
      - { eval_time: 5m, alertname: HcomdMemoryNearLimit }
      - eval_time: 25m
        alertname: HcomdMemoryNearLimit
        exp_alerts:
          - exp_labels: { severity: 'warning', instance: 'a' }
            exp_annotations: { summary: 'a has used over 90% of --memory-limit' }
  - interval: 1m
    input_series:
      - { series: 'hcomd_checkpoints_total{instance="a",state="failed"}', values: 0x5 1+1x30 }
    alert_rule_test:
      - { eval_time: 5m, alertname: HcomdCheckpointsFail }
      - eval_time: 25m
        alertname: HcomdCheckpointsFail
        exp_alerts:
          - exp_labels: { severity: 'warning', instance: 'a', state: 'failed' }
            exp_annotations: { summary: 'Checkpoints fail on a; see its disk' }
  - interval: 1m
    input_series:
      - { series: 'hcomd_http_request_duration_seconds_count{status="503"}', values: 0x5 10+10x30 }
      - { series: 'hcomd_http_request_duration_seconds_count{status="200"}', values: 0+100x36 }
    alert_rule_test:
      - { eval_time: 5m, alertname: HcomdRequestsFail }
      - eval_time: 25m
        alertname: HcomdRequestsFail
        exp_alerts:
          - exp_labels: { severity: 'warning' }
            exp_annotations: { summary: 'Over 1% of requests fail or are refused as BUSY' }
  - interval: 1m
    input_series:
      - { series: 'hcomd_log_lines_dropped_total{instance="a"}', values: 0x5 1+1x30 }
    alert_rule_test:
      - { eval_time: 5m, alertname: HcomdLogLinesDropped }
      - eval_time: 25m
        alertname: HcomdLogLinesDropped
        exp_alerts:
          - exp_labels: { severity: 'warning', instance: 'a' }
            exp_annotations: { summary: 'Nothing takes the log of a' }
