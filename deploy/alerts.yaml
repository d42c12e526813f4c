# Prometheus rules for Furrow. Every server reports the same gauges, hence max; counters are each one's own, hence sum.
groups:
  - name: furrow
    rules:
      # Jobs that want a slot or have one. Workers are scaled on it.
      - record: furrow_pool_demand
        expr: max by (organization, pool) (furrow_pool_queued_jobs + furrow_pool_busy_slots)

      - alert: FurrowDown
        expr: absent(furrow_build_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Furrow server gives metrics.
          action: Look at the servers' logs, and at their database. Applies that have started go on.

      - alert: FurrowWorkspacesHeld
        expr: max(furrow_workspaces{phase="Held"}) > 0
        # A worker that is heard again lifts its holds.
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Workspaces that may have resources outside state: {{ $value }}."
          action: Run furrow recover NAME for each.

      - alert: FurrowPoolHasNoWorkers
        expr: max by (organization, pool) (furrow_pool_queued_jobs) > 0 and max by (organization, pool) (furrow_pool_workers) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} has jobs and no worker."
          action: Start one, or read its log. Its token may have been revoked.

      - alert: FurrowQueueSlow
        expr: max by (organization, pool) (furrow_pool_queue_wait_seconds) > 300 and max by (organization, pool) (furrow_pool_workers) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Jobs wait over five minutes in pool {{ $labels.pool }}."
          action: Add workers, or lengthen sync periods.

      - alert: FurrowReconcilingBehind
        expr: max(furrow_reconcile_lag_seconds) > 120
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Workspaces wait over two minutes for a server.
          action: Look at the load of the servers and their database.

      - alert: FurrowServerErrors
        expr: sum(rate(furrow_http_requests_total{code=~"5.."}[5m])) / sum(rate(furrow_http_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of requests fail in the server.
          action: Read the servers' logs.

      - alert: FurrowWorkspacesFailed
        expr: max(furrow_workspaces{phase="Failed"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Workspaces that have failed: {{ $value }}."
          action: furrow list workspaces says why.

      - alert: FurrowWorkspacesDrifted
        expr: max(furrow_workspaces{phase="Drifted"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Workspaces that have drifted: {{ $value }}."
          action: furrow get workspace NAME shows what differs.

      - alert: FurrowReplayMissedDrift
        expr: sum(increase(furrow_replay_audit_failures_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A full plan found drift that a replay did not.
          action: That workspace now gets full plans. Report it as a bug.

      - alert: FurrowNotificationsUndelivered
        expr: max(furrow_notifications_undelivered) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Notifications that ran out of retries: {{ $value }}."
          action: furrow get notification NAME says why.

      - alert: FurrowPausedAfterRestore
        expr: max(furrow_restored) == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: Nothing has been reconciled since a restore.
          action: Check the workspaces, then run furrow resume --all.

      - alert: FurrowKeyRotationUnfinished
        expr: max(furrow_key_rotation_unfinished) == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: The database still needs two keys.
          action: Run furrow key rotate again.

      - alert: FurrowVersionsDiffer
        expr: count(count by (version) (furrow_build_info)) > 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Servers of different versions share a database.
          action: Stop the older ones.
