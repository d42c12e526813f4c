# Needs the rule furrow_pool_demand of deploy/alerts.yaml, served as an external metric.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: furrow-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: furrow-worker}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric:
          name: furrow_pool_demand
          selector:
            matchLabels: {pool: default}
        # Three of each worker's four slots, since drift checks never take the last.
        target: {type: AverageValue, averageValue: "3"}
  behavior:
    scaleDown:
      # A worker that leaves takes its warm providers with it.
      stabilizationWindowSeconds: 900
      policies:
        - {type: Pods, value: 1, periodSeconds: 120}
