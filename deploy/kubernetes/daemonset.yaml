# One collector on each node, for every process there. Kubernetes 1.30, Linux 6.10.
apiVersion: v1
kind: Namespace
metadata:
  name: hookline
  labels:
    # The stricter levels allow neither hostPID nor these capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
# The metrics name the commands of every pod on a node, so only Prometheus's namespace may read them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hookline
  namespace: hookline
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: hookline
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: [monitoring, prometheus]}
        - namespaceSelector:
            matchLabels:
              hookline/scraper: "true"
      ports:
        - port: hookline
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hookline
  namespace: hookline
  labels:
    app.kubernetes.io/name: hookline
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: hookline
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hookline
        hookline/scrape: "true"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false # a Service called hookline would set HOOKLINE_* variables
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: hookline
          image: hookline:0.1.0
          args: [serve]
          # No POD_NAME here: it would label every process on the node with this pod's name.
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: HOOKLINE_LISTEN
              value: "[$(POD_IP)]:9464" # the brackets suit IPv4 too
          ports:
            - {name: hookline, containerPort: 9464}
          startupProbe:
            httpGet: {path: /readyz, port: hookline}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: hookline}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: hookline}
            timeoutSeconds: 5
            periodSeconds: 30
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 512Mi} # BPF maps count towards it
          securityContext:
            runAsUser: 0 # added capabilities reach no other user
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # CHECKPOINT_RESTORE would also open a library that was deleted or replaced.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, DAC_OVERRIDE]
            seccompProfile: {type: RuntimeDefault}
            # The default profile may read only processes under that same profile.
            appArmorProfile: {type: Unconfined}
