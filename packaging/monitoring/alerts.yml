# Prometheus alert rules for muster. how-to/monitoring.md in the manual says how to load them.
# The times suit the default SnapshotEvery=, CertificateLifetime= and Timeout=.
groups:
  - name: muster
    rules:
      - alert: MusterQuorumLost
        expr: max by (name) (muster_ready * on (job, instance) group_left (name) muster_cluster_info{role="voter"}) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No voter of cluster {{ $labels.name }} has quorum.
          runbook: runbooks/quorum-lost.md

      - alert: MusterWritesRefused
        expr: max by (name) (muster_alarm * on (job, instance) group_left (name) muster_cluster_info) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Cluster {{ $labels.name }} refuses writes, because etcd has raised an alarm.
          runbook: runbooks/database-full.md

      # A node without quorum counts no voters, and has an alert of its own.
      - alert: MusterVoterDown
        expr: |
          count by (name) (
            ((muster_voters_up < muster_voters or muster_voters_up < muster_voters_expected) and muster_voters > 0)
            * on (job, instance) group_left (name) muster_cluster_info
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A voter of cluster {{ $labels.name }} is down or missing.
          runbook: runbooks/member-down.md

      # This also covers a cluster that is down altogether, and so reports nothing.
      - alert: MusterNodeUnreachable
        expr: up == 0 and on (job, instance) last_over_time(muster_build_info[1d])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Prometheus cannot reach muster on {{ $labels.instance }}.
          runbook: runbooks/member-down.md

      - alert: MusterNodeNotReady
        expr: muster_ready == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is not a working member of its cluster."
          runbook: runbooks/stuck-boot.md

      - alert: MusterMetricsStale
        expr: time() - muster_last_look_timestamp_seconds > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: muster on {{ $labels.instance }} has stopped checking its cluster, so its other metrics are stale.
          runbook: runbooks/stuck-boot.md

      - alert: MusterTurnHeldTooLong
        expr: max by (name) (muster_turn_held * on (job, instance) group_left (name) muster_cluster_info) == 1
        for: 3h
        labels:
          severity: warning
        annotations:
          summary: A voter of cluster {{ $labels.name }} has been in maintenance for hours, and blocks the others.
          runbook: runbooks/reboot.md#the-turn-is-not-given-back

      - alert: MusterSnapshotTooOld
        expr: |
          time() - max by (name) (
            muster_last_snapshot_timestamp_seconds
            * on (job, instance) group_left (name) muster_cluster_info{role="voter"}
          ) > 2 * 3600
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Cluster {{ $labels.name }} has had no current snapshot for more than two hours.
          runbook: runbooks/backups-failing.md

      # A new cluster's first snapshot is verified after two hours.
      - alert: MusterSnapshotNotVerified
        expr: |
          time() - max by (name) (
            muster_last_verified_snapshot_timestamp_seconds
            * on (job, instance) group_left (name) muster_cluster_info{role="voter"}
          ) > 3 * 86400
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: No snapshot of cluster {{ $labels.name }} has been verified for three days.
          runbook: runbooks/backups-failing.md

      - alert: MusterCertificateExpiring
        expr: muster_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: The certificate of {{ $labels.instance }} expires within 30 days.
          runbook: runbooks/certificate-expiring.md

      - alert: MusterCAExpiring
        expr: |
          min by (name) (muster_ca_expiry_timestamp_seconds * on (job, instance) group_left (name) muster_cluster_info)
          - time() < 90 * 86400
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: The CA of cluster {{ $labels.name }} expires within 90 days.
          runbook: runbooks/certificate-expiring.md

      - alert: MusterDataSetAside
        expr: muster_data_set_aside > 0
        for: 6h
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }} has joined afresh, and its old data takes up room."
          runbook: runbooks/member-down.md#delete-data-that-was-set-aside
