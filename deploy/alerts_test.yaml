# For `promtool test rules`. ALERTS shows exactly what fires, so a rule that fires wrongly fails too.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: two healthy servers, with a hold and a queue that pass by themselves
    interval: 1m
    input_series:
      - {series: 'furrow_build_info{instance="a",version="v1"}', values: 1+0x400}
      - {series: 'furrow_build_info{instance="b",version="v1"}', values: 1+0x400}
      - {series: 'furrow_workspaces{instance="a",phase="Ready"}', values: 9+0x400}
      - {series: 'furrow_workspaces{instance="a",phase="Held"}', values: 1+0x5 0+0x394}
      - {series: 'furrow_pool_workers{instance="a",pool="default"}', values: 2+0x400}
      - {series: 'furrow_pool_workers{instance="a",organization="acme",pool="idle"}', values: 0+0x400}
      - {series: 'furrow_pool_queued_jobs{instance="a",organization="acme",pool="idle"}', values: 0+0x400}
      - {series: 'furrow_pool_queued_jobs{instance="a",pool="default"}', values: 5+0x400}
      - {series: 'furrow_pool_queued_jobs{instance="b",pool="default"}', values: 5+0x400}
      - {series: 'furrow_pool_busy_slots{instance="a",pool="default"}', values: 8+0x400}
      - {series: 'furrow_pool_busy_slots{instance="b",pool="default"}', values: 8+0x400}
      - {series: 'furrow_pool_queue_wait_seconds{instance="a",pool="default"}', values: 20+0x400}
      - {series: 'furrow_reconcile_lag_seconds{instance="a"}', values: 1+0x400}
      - {series: 'furrow_http_requests_total{instance="a",code="200"}', values: 0+100x400}
      - {series: 'furrow_http_requests_total{instance="a",code="503"}', values: 0+1x400}
      - {series: 'furrow_replay_audit_failures_total{instance="a"}', values: 3+0x400}
      - {series: 'furrow_notifications_undelivered{instance="a"}', values: 0+0x400}
      - {series: 'furrow_restored{instance="a"}', values: 0+0x400}
      - {series: 'furrow_key_rotation_unfinished{instance="a"}', values: 0+0x400}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[400m])
        eval_time: 400m
        exp_samples: []
      - expr: furrow_pool_demand
        eval_time: 5m
        exp_samples:
          - {labels: 'furrow_pool_demand{pool="default"}', value: 13}

  - name: everything is wrong
    interval: 1m
    input_series:
      - {series: 'furrow_build_info{instance="a",version="v1"}', values: 1+0x400}
      - {series: 'furrow_build_info{instance="b",version="v2"}', values: 1+0x400}
      - {series: 'furrow_workspaces{instance="a",phase="Held"}', values: 2+0x400}
      - {series: 'furrow_workspaces{instance="b",phase="Held"}', values: 2+0x400}
      - {series: 'furrow_workspaces{instance="a",phase="Failed"}', values: 1+0x400}
      - {series: 'furrow_workspaces{instance="a",phase="Drifted"}', values: 1+0x400}
      - {series: 'furrow_pool_workers{instance="a",pool="default"}', values: 2+0x400}
      - {series: 'furrow_pool_queued_jobs{instance="a",pool="default"}', values: 90+0x400}
      - {series: 'furrow_pool_queue_wait_seconds{instance="a",pool="default"}', values: 400+0x400}
      - {series: 'furrow_pool_workers{instance="a",organization="acme",pool="prod"}', values: 0+0x400}
      - {series: 'furrow_pool_queued_jobs{instance="a",organization="acme",pool="prod"}', values: 1+0x400}
      - {series: 'furrow_pool_queue_wait_seconds{instance="a",organization="acme",pool="prod"}', values: 0+60x400}
      - {series: 'furrow_reconcile_lag_seconds{instance="a"}', values: 200+0x400}
      - {series: 'furrow_http_requests_total{instance="a",code="200"}', values: 0+100x400}
      - {series: 'furrow_http_requests_total{instance="a",code="500"}', values: 0+20x400}
      - {series: 'furrow_replay_audit_failures_total{instance="a"}', values: 0+0x380 1+0x19}
      - {series: 'furrow_notifications_undelivered{instance="a"}', values: 4+0x400}
      - {series: 'furrow_restored{instance="a"}', values: 1+0x400}
      - {series: 'furrow_key_rotation_unfinished{instance="a"}', values: 1+0x400}
    promql_expr_test:
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 400m
        exp_samples:
          - {labels: '{alertname="FurrowWorkspacesHeld"}', value: 1}
          - {labels: '{alertname="FurrowPoolHasNoWorkers",pool="prod"}', value: 1}
          - {labels: '{alertname="FurrowQueueSlow",pool="default"}', value: 1}
          - {labels: '{alertname="FurrowReconcilingBehind"}', value: 1}
          - {labels: '{alertname="FurrowServerErrors"}', value: 1}
          - {labels: '{alertname="FurrowWorkspacesFailed"}', value: 1}
          - {labels: '{alertname="FurrowWorkspacesDrifted"}', value: 1}
          - {labels: '{alertname="FurrowReplayMissedDrift"}', value: 1}
          - {labels: '{alertname="FurrowNotificationsUndelivered"}', value: 1}
          - {labels: '{alertname="FurrowPausedAfterRestore"}', value: 1}
          - {labels: '{alertname="FurrowKeyRotationUnfinished"}', value: 1}
          - {labels: '{alertname="FurrowVersionsDiffer"}', value: 1}
    alert_rule_test:
      - alertname: FurrowWorkspacesHeld
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Workspaces that may have resources outside state: 2."
              action: Run furrow recover NAME for each.

  - name: the last server goes
    interval: 1m
    input_series:
      - {series: 'furrow_build_info{instance="a",version="v1"}', values: 1+0x5 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FurrowDown"}', value: 1}
