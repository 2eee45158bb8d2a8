# Scrape every rank under the job name hcomd, with a read token.
groups:
  - name: hcomd
    rules:
      - alert: HcomdNotScraped
        expr: up{job="hcomd"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: '{{ $labels.instance }} cannot be scraped' }
      - alert: HcomdRankDown
        expr: min by (job, peer) (hcomd_peer_up) == 0
        for: 2m
        labels: { severity: warning }
        annotations: { summary: 'Rank {{ $labels.peer }} is down or cut off' }
      - alert: HcomdShardLost
        expr: hcomd_lost_shards > 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: '{{ $labels.instance }} has shards with no copy left' }
      - alert: HcomdWritesRefused
        expr: max by (job) (hcomd_shards_refusing_writes) > 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: 'Shards have fewer copies in sync than minCopies' }
      - alert: HcomdShortOfCopies
        expr: max by (job) (hcomd_shards_short_of_copies) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: 'Shards have fewer copies in sync than replicas' }
      - alert: HcomdEtcdDown
        expr: hcomd_etcd_up == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: '{{ $labels.instance }} cannot use etcd, so there is no failover' }
      - alert: HcomdMemoryNearLimit
        expr: hcomd_memory_used_bytes / hcomd_memory_limit_bytes > 0.9
        for: 10m
        labels: { severity: warning }
        annotations: { summary: '{{ $labels.instance }} has used over 90% of --memory-limit' }
      - alert: HcomdCheckpointsFail
        expr: increase(hcomd_checkpoints_total{state="failed"}[10m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: 'Checkpoints fail on {{ $labels.instance }}; see its disk' }
      - alert: HcomdRequestsFail
        expr: sum by (job) (rate(hcomd_http_request_duration_seconds_count{status=~"5..|429",route!="/readyz"}[5m])) / sum by (job) (rate(hcomd_http_request_duration_seconds_count[5m])) > 0.01
        for: 5m
        labels: { severity: warning }
        annotations: { summary: 'Over 1% of requests fail or are refused as BUSY' }
      - alert: HcomdLogLinesDropped
        expr: increase(hcomd_log_lines_dropped_total[10m]) > 0
        for: 1m
        labels: { severity: warning }
        annotations: { summary: 'Nothing takes the log of {{ $labels.instance }}' }
