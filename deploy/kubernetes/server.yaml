apiVersion: apps/v1
kind: Deployment
metadata:
  name: furrow-server
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: furrow, app.kubernetes.io/component: server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: furrow, app.kubernetes.io/component: server}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      automountServiceAccountToken: false
      # They would set FURROW_* variables.
      enableServiceLinks: false
      # Above --drain-delay, and the 10 s that requests get after it.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: furrow, app.kubernetes.io/component: server}
      containers:
        - name: server
          image: furrow
          args:
            - server
            - --listen=:8080
            - --metrics-listen=:9090
            - --workers=0
            - --drain-delay=10s
            # Otherwise each new pod would make an admin token.
            - --no-env-file
          envFrom:
            - configMapRef: {name: furrow-server}
          env:
            - name: FURROW_DATABASE
              valueFrom:
                secretKeyRef: {name: furrow-database, key: url}
            - name: FURROW_KEY_FILE
              value: /etc/furrow/key
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          # A server migrates the database before it listens.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/furrow}
            # No subPath, so that a new key arrives without a restart.
            - {name: key, mountPath: /etc/furrow, readOnly: true}
      volumes:
        - name: data
          emptyDir: {}
        - name: key
          secret: {secretName: furrow-key, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  name: furrow
spec:
  selector: {app.kubernetes.io/name: furrow, app.kubernetes.io/component: server}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: furrow-server
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: furrow, app.kubernetes.io/component: server}
