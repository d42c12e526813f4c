# Bind the workers' cloud identity to this account. It has no rights in the cluster.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: furrow-worker
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: furrow-worker
spec:
  # The autoscaler owns replicas. Nothing connects to a worker, so this Service need not exist.
  serviceName: furrow-worker
  podManagementPolicy: Parallel
  # A spool may hold state that no server has yet.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {app.kubernetes.io/name: furrow, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: furrow, app.kubernetes.io/component: worker}
      annotations:
        # The cluster autoscaler gives a pod only ten minutes to end, whatever its grace period, which would kill
        # a long apply. With this it removes a node only after the worker has been scaled away.
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    spec:
      serviceAccountName: furrow-worker
      enableServiceLinks: false
      # Above --grace, so that an interrupted apply can hand in its state. An idle worker ends at once.
      terminationGracePeriodSeconds: 3600
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise each mount opens the work root to the group, and the worker refuses it.
        fsGroupChangePolicy: OnRootMismatch
        # This forbids user namespaces, so runs have their own $HOME and $TMPDIR but no /tmp: see docs/sandbox.md.
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: furrow
          args:
            - worker
            - --data=/var/lib/furrow-worker/data
            - --work-root=/var/lib/furrow-worker/work
            - --workers=4
            - --grace=55m
          envFrom:
            - configMapRef: {name: furrow-worker}
          env:
            - name: FURROW_TOKEN
              valueFrom:
                secretKeyRef: {name: furrow-worker, key: token}
          # No memory limit: reaching one kills every apply in the container, and holds their workspaces.
          # The worker interrupts a run at two thirds of the node's memory. On a node that other pods share,
          # set FURROW_RUN_MEMORY in the ConfigMap, and request as much.
          resources:
            requests: {cpu: "1", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: spool, mountPath: /var/lib/furrow-worker}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: spool
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: furrow-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: furrow, app.kubernetes.io/component: worker}
