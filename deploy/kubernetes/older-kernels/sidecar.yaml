# A patch for ../sidecar.yaml. Before Linux 6.10 probes are perf events, which need CAP_SYS_ADMIN.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  template:
    spec:
      containers:
        - name: hookline
          securityContext:
            capabilities:
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, DAC_OVERRIDE, SYS_RESOURCE, SYS_ADMIN]
