# A collector inside one workload's pods. Linux 6.10.
# Copy the label, shareProcessNamespace and the hookline container into your own pod template.
#
# A pod is Ready only while every one of its containers runs and passes its probes. So this container
# has no probes, and it keeps running whatever becomes of the collector inside it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: shop
  template:
    metadata:
      labels:
        app.kubernetes.io/name: shop
        hookline/scrape: "true"
    spec:
      shareProcessNamespace: true
      containers:
        - name: shop
          image: shop # your application, unchanged
          securityContext:
            runAsUser: 1000
            runAsNonRoot: true
        # Last, and no init container: the application must not wait for this image or its start.
        - name: hookline
          image: hookline:0.1.0
          imagePullPolicy: IfNotPresent
          command:
            - sh
            - -c
            - |
              # Out of memory, the kernel kills the whole container, except a process with -1000.
              echo -1000 > /proc/self/oom_score_adj
              trap 'kill $! 2> /dev/null; wait; exit 0' TERM INT
              while :; do
                (echo 1000 > /proc/self/oom_score_adj; exec hookline "$@") &
                wait $!
                echo "hookline ended with status $?; starting it again in 5 s" >&2
                sleep 5 &
                wait $!
              done
            - hookline-sidecar
          args: [serve]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # Not 9464, which OpenTelemetry's SDK in the application may want.
            - name: HOOKLINE_LISTEN
              value: "[$(POD_IP)]:19464" # the brackets suit IPv4 too
          ports:
            - {name: hookline, containerPort: 19464}
          # It uses no more memory than it requests, so it cannot get the pod evicted. For a pod to
          # stay in the Guaranteed class, give cpu a request and a limit of 1.
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: 128Mi} # BPF maps count towards it
          securityContext:
            runAsUser: 0 # added capabilities reach no other user
            runAsNonRoot: false # in case the pod says true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # SYS_RESOURCE is for the script's first line, and the collector gives it up.
              # CHECKPOINT_RESTORE would also open a library that was deleted or replaced.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, DAC_OVERRIDE, SYS_RESOURCE]
            seccompProfile: {type: RuntimeDefault}
