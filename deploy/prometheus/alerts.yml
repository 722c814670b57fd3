# These need recording.yml. After each join, `or` keeps the processes that are in no known pod.
groups:
  - name: hookline.processes
    rules:
      # Both of these are about stopped time: pauses for GC, and those for any other reason.
      - alert: HooklineGcPauseTimeHigh
        # The overflow series is many processes added up.
        expr: process:hookline_stopped_seconds:rate5m{overflow=""} > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.service $labels.command }} in {{ or $labels.k8s_pod $labels.instance }} is stopped for {{ humanizePercentage $value }} of its time."
          description: operation:hookline_stopped_seconds:rate5m says what for. For gc_pause, give it a larger heap, or find what it allocates.

      - alert: HooklineGcPauseLong
        expr: |
          (process:hookline_pauses_over_1s:increase5m > 0)
            * on (pod_uid) group_left (k8s_namespace, k8s_pod) pod_uid:hookline_pod:info
          or ignoring (k8s_namespace, k8s_pod) process:hookline_pauses_over_1s:increase5m > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.service $labels.command }} in {{ or $labels.k8s_pod $labels.instance }} paused for more than a second{{ with $labels.operation }}, for {{ . }}{{ end }}."
          description: Look for full collections, a thread that is slow to reach a safepoint, swapping or CPU throttling.

      # One burst, as at a start, has left the window before this fires.
      - alert: HooklinePausesThrottled
        expr: |
          (process:hookline_throttled_pause_seconds:increase10m{overflow=""} > 1)
            * on (pod_uid) group_left (k8s_namespace, k8s_pod) pod_uid:hookline_pod:info
          or ignoring (k8s_namespace, k8s_pod) (process:hookline_throttled_pause_seconds:increase10m{overflow=""} > 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A CPU limit keeps stretching the pauses of {{ or $labels.service $labels.command }} in {{ or $labels.k8s_pod $labels.instance }}."
          description: Raise or remove the CPU limit of its cgroup, or give the collector no more threads than the limit has cores.

      - alert: HooklineEventLoopStalled
        expr: |
          (process:hookline_loop_stalls_over_1s:increase5m > 0)
            * on (pod_uid) group_left (k8s_namespace, k8s_pod) pod_uid:hookline_pod:info
          or ignoring (k8s_namespace, k8s_pod) process:hookline_loop_stalls_over_1s:increase5m > 0
        labels: {severity: warning}
        annotations:
          summary: "The event loop of {{ or $labels.service $labels.command }} in {{ or $labels.k8s_pod $labels.instance }} was blocked for more than a second."
          description: If no GC pause was as long, look for synchronous work in a callback.

      - alert: HooklineHeapNearlyFull
        expr: |
          (process:hookline_heap_after_gc:ratio > 0.9)
            * on (pod_uid) group_left (k8s_namespace, k8s_pod) pod_uid:hookline_pod:info
          or ignoring (k8s_namespace, k8s_pod) process:hookline_heap_after_gc:ratio > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The heap of {{ or $labels.service $labels.command }} in {{ or $labels.k8s_pod $labels.instance }} is {{ humanizePercentage $value }} full after a collection."
          description: Give it a larger heap, or find what it keeps alive.

      - alert: HooklineHeapGrowing
        expr: |
          (process:hookline_heap_after_gc_bytes:growth > 0)
            * on (pod_uid) group_left (k8s_namespace, k8s_pod) pod_uid:hookline_pod:info
          or ignoring (k8s_namespace, k8s_pod) (process:hookline_heap_after_gc_bytes:growth > 0)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The heap of {{ or $labels.service $labels.command }} in {{ or $labels.k8s_pod $labels.instance }} keeps growing."
          description: Compare two heap dumps or heap profiles to see what it keeps alive.

      - alert: HooklineMemoryGrowing
        expr: |
          (process:hookline_resident_memory_bytes:growth > 0)
            * on (pod_uid) group_left (k8s_namespace, k8s_pod) pod_uid:hookline_pod:info
          or ignoring (k8s_namespace, k8s_pod) (process:hookline_resident_memory_bytes:growth > 0)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The resident memory of {{ or $labels.service $labels.command }} in {{ or $labels.k8s_pod $labels.instance }} keeps growing."
          description: Compare two snapshots of its objects to see what it keeps alive.

      - alert: HooklineKilledForMemory
        expr: |
          (increase(hookline_oom_kills_total[15m]) > 0)
            * on (pod_uid) group_left (k8s_namespace, k8s_pod) pod_uid:hookline_pod:info
          or ignoring (k8s_namespace, k8s_pod) (increase(hookline_oom_kills_total[15m]) > 0)
        labels: {severity: warning}
        annotations:
          summary: 'The kernel killed {{ or $labels.service $labels.command "a process" }} in {{ or $labels.k8s_pod $labels.instance }} for lack of memory.'
          description: hookline_resident_memory_bytes and the heap's gauges show how it grew. Raise the cgroup's memory limit, or keep the heap's limit well below it.

      - alert: HooklineEventsLost
        expr: |
          (process:hookline_losses:increase10m > 0)
            * on (pod_uid) group_left (k8s_namespace, k8s_pod) pod_uid:hookline_pod:info
          or ignoring (k8s_namespace, k8s_pod) process:hookline_losses:increase10m > 0
        labels: {severity: warning}
        annotations:
          summary: 'Events of {{ or $labels.service $labels.command "processes" }} in {{ or $labels.k8s_pod $labels.instance }} were lost: {{ $labels.reason }}.'
          description: Its counts are too low. For map_full, raise --max-rows; for series_full, --max-series. For short_fork and short_process, use --attach per-file. For unwatched, the runtime counted events that no probe saw.

      - alert: HooklineProcessNotTraced
        expr: |
          hookline_process_notice{code=~"attach_failed|unreadable_file|bad_note|bad_lane|bad_events|leader_exited|code_copied|foreign_breakpoint"}
            * on (pod_uid) group_left (k8s_namespace, k8s_pod) pod_uid:hookline_pod:info
          or ignoring (k8s_namespace, k8s_pod) hookline_process_notice{code=~"attach_failed|unreadable_file|bad_note|bad_lane|bad_events|leader_exited|code_copied|foreign_breakpoint"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.service $labels.command }} in {{ or $labels.k8s_pod $labels.instance }} is not traced: {{ $labels.code }}."
          description: The collector's log gives the cause, and so does hookline doctor --pid.

      # Every other code, apart from those of ordinary running and those about the past. A runtime
      # without probes can be on every node, so this is one alert for each command and service.
      - alert: HooklineProcessNotice
        expr: |
          sum by (job, runtime, service, command, code) (hookline_process_notice{
            code!~"attach_failed|unreadable_file|bad_note|bad_lane|bad_events|leader_exited|code_copied|foreign_breakpoint|late_attach|interrupted|switch_off|switch_cost|partly_observed|gauge_sampled|stale_gauge|high_gauge|inlined"})
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ or $labels.service $labels.command }} is not fully traced: {{ $labels.code }}."
          description: The collector's log gives the cause, and so does hookline doctor --pid.

  - name: hookline.collectors
    rules:
      - alert: HooklineCollectorDown
        expr: up{job="hookline"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The collector at {{ $labels.instance }} does not answer."
          description: Its processes run on, and nothing counts their events.

      - alert: HooklineProcessesMissed
        expr: increase(hookline_collector_missed_changes_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The collector at {{ $labels.instance }} cannot keep up with starting processes."
          description: It finds them late. Give it more CPU, or a narrower scope.

      - alert: HooklineSeriesNearLimit
        expr: hookline_collector_series / hookline_collector_series_limit > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The collector at {{ $labels.instance }} uses {{ humanizePercentage $value }} of its series."
          description: Use --group-by, shorten --linger or raise --max-series.

      - alert: HooklineMapNearlyFull
        expr: hookline_collector_map_entries / hookline_collector_map_capacity > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.map }} map at {{ $labels.instance }} is {{ humanizePercentage $value }} full."
          description: A full map loses events. Raise --max-rows, or select fewer events or processes.

      - alert: HooklineOtlpFailing
        expr: |
          increase(hookline_collector_otlp_exports_total{result="failed"}[10m]) > 0
          unless ignoring (result) increase(hookline_collector_otlp_exports_total{result="delivered"}[10m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The collector at {{ $labels.instance }} cannot push OTLP."
          description: Its log gives the endpoint's answer. The values are cumulative, and will catch up.
