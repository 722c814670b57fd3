# For `promtool test rules`. Each alert has a case that fires, beside a near one that must not.
rule_files:
  - ../../../deploy/prometheus/recording.yml
  - ../../../deploy/prometheus/alerts.yml
evaluation_interval: 1m
group_eval_order: [hookline.recording, hookline.fleet, hookline.processes, hookline.collectors]

tests:
  - name: time in pauses, with a pod's name from either source or from none
    interval: 1m
    input_series:
      # Two replicas of kube-state-metrics.
      - {series: 'kube_pod_info{instance="a", uid="u1", namespace="shop", pod="cart-1"}', values: 1x20}
      - {series: 'kube_pod_info{instance="b", uid="u1", namespace="shop", pod="cart-1"}', values: 1x20}
      - {series: 'hookline_gc_pause_duration_seconds_sum{instance="n1", command="java Cart", pod_uid="u1"}', values: 0+15x20}
      - {series: 'hookline_gc_pause_duration_seconds_sum{instance="n1", command="java Calm", pod_uid="u1"}', values: 0+5x20}
      - {series: 'hookline_gc_pause_duration_seconds_sum{instance="n1", command="java Host"}', values: 0+30x20}
      - {series: 'hookline_gc_pause_duration_seconds_sum{instance="n1", command="java Static", pod_uid="u9"}', values: 0+30x20}
      - {series: 'hookline_gc_pause_duration_seconds_sum{instance="n1", overflow="true"}', values: 0+60x20}
      - {series: 'hookline_gc_pause_duration_seconds_sum{instance="s1", command="ruby pay", pod_uid="u2", k8s_namespace="shop", k8s_pod="pay-1"}', values: 0+30x20}
      - {series: 'hookline_lost_events_total{instance="s1", reason="map_full", pod_uid="u2", k8s_namespace="shop", k8s_pod="pay-1"}', values: 0x20}
    promql_expr_test:
      - expr: pod_uid:hookline_pod:info
        eval_time: 1m
        exp_samples:
          - {labels: 'pod_uid:hookline_pod:info{pod_uid="u1", k8s_namespace="shop", k8s_pod="cart-1"}', value: 1}
          - {labels: 'pod_uid:hookline_pod:info{pod_uid="u2", k8s_namespace="shop", k8s_pod="pay-1"}', value: 1}
    alert_rule_test:
      - {alertname: HooklineGcPauseTimeHigh, eval_time: 9m}
      - alertname: HooklineGcPauseTimeHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, command: java Cart, pod_uid: u1, k8s_namespace: shop, k8s_pod: cart-1}
            exp_annotations:
              summary: java Cart in cart-1 is stopped for 25% of its time.
              description: &heap operation:hookline_stopped_seconds:rate5m says what for. For gc_pause, give it a larger heap, or find what it allocates.
          - exp_labels: {severity: warning, instance: n1, command: java Host}
            exp_annotations: {summary: java Host in n1 is stopped for 50% of its time., description: *heap}
          - exp_labels: {severity: warning, instance: n1, command: java Static, pod_uid: u9}
            exp_annotations: {summary: java Static in n1 is stopped for 50% of its time., description: *heap}
          - exp_labels: {severity: warning, instance: s1, command: ruby pay, pod_uid: u2, k8s_namespace: shop, k8s_pod: pay-1}
            exp_annotations: {summary: ruby pay in pay-1 is stopped for 50% of its time., description: *heap}

  - name: one long pause among many, under either spelling of the bound
    interval: 1m
    input_series:
      - {series: 'kube_pod_info{uid="u1", namespace="shop", pod="cart-1"}', values: 1x20}
      - {series: 'hookline_gc_pause_duration_seconds_count{command="java Cart", pod_uid="u1"}', values: 0+100x20}
      - {series: 'hookline_gc_pause_duration_seconds_bucket{command="java Cart", pod_uid="u1", le="1"}', values: 0+100x9 999+100x10}
      - {series: 'hookline_gc_pause_duration_seconds_bucket{command="java Cart", pod_uid="u1", le="10"}', values: 0+100x20}
      - {series: 'hookline_gc_pause_duration_seconds_count{instance="n1", command="java Host"}', values: 0x9 1x10}
      - {series: 'hookline_gc_pause_duration_seconds_bucket{instance="n1", command="java Host", le="1.0"}', values: 0x20}
    alert_rule_test:
      - {alertname: HooklineGcPauseLong, eval_time: 9m}
      - alertname: HooklineGcPauseLong
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, command: java Cart, pod_uid: u1, k8s_namespace: shop, k8s_pod: cart-1}
            exp_annotations:
              summary: java Cart in cart-1 paused for more than a second.
              description: &causes Look for full collections, a thread that is slow to reach a safepoint, swapping or CPU throttling.
          - exp_labels: {severity: warning, instance: n1, command: java Host}
            exp_annotations: {summary: java Host in n1 paused for more than a second., description: *causes}
      - {alertname: HooklineGcPauseLong, eval_time: 16m}

  - name: one long stall of an event loop among many short ones
    interval: 1m
    input_series:
      - {series: 'hookline_loop_stall_duration_seconds_count{instance="n1", command="node api.js"}', values: 0+100x20}
      - {series: 'hookline_loop_stall_duration_seconds_bucket{instance="n1", command="node api.js", le="1"}', values: 0+100x9 999+100x10}
      - {series: 'hookline_process_notice{instance="n1", command="node api.js", code="loop_blocked"}', values: _x18 1 1}
    alert_rule_test:
      - {alertname: HooklineEventLoopStalled, eval_time: 9m}
      - alertname: HooklineEventLoopStalled
        eval_time: 10m
        exp_alerts: &stalled
          - exp_labels: {severity: warning, instance: n1, command: node api.js}
            exp_annotations:
              summary: The event loop of node api.js in n1 was blocked for more than a second.
              description: If no GC pause was as long, look for synchronous work in a callback.
      - {alertname: HooklineEventLoopStalled, eval_time: 16m}
      - {alertname: HooklineEventLoopStalled, eval_time: 19m, exp_alerts: *stalled}

  - name: a JVM's other pauses add to those for GC
    interval: 1m
    input_series:
      - {series: 'hookline_gc_pause_duration_seconds_sum{instance="n1", command="java Dump"}', values: 0+3x20}
      - {series: 'hookline_vm_pause_duration_seconds_sum{instance="n1", command="java Dump"}', values: 0x20}
      - {series: 'hookline_vm_pause_duration_seconds_sum{instance="n1", command="java Dump", operation="ThreadDump"}', values: 0+3x20}
      - {series: 'hookline_vm_pause_duration_seconds_sum{instance="n1", command="java Dump", operation="HeapDumper"}', values: 0+3x20}
      - {series: 'hookline_vm_pause_duration_seconds_count{instance="n1", command="java Dump", operation="HeapDumper"}', values: _x17 0 0 1 1}
      - {series: 'hookline_vm_pause_duration_seconds_bucket{instance="n1", command="java Dump", operation="HeapDumper", le="1"}', values: _x17 0 0 0 0}
    promql_expr_test:
      - expr: round(process:hookline_gc_pause_seconds:rate5m, 0.01)
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="n1", command="java Dump"}', value: 0.05}
    alert_rule_test:
      - alertname: HooklineGcPauseTimeHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, command: java Dump}
            exp_annotations: {summary: java Dump in n1 is stopped for 15% of its time., description: *heap}
      - {alertname: HooklineGcPauseLong, eval_time: 18m}
      - alertname: HooklineGcPauseLong
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, command: java Dump, operation: HeapDumper}
            exp_annotations: {summary: "java Dump in n1 paused for more than a second, for HeapDumper.", description: *causes}

  - name: a polled JVM counts, alone or in a group with one that has probes
    interval: 1m
    input_series:
      - {series: 'hookline_stopped_seconds_total{instance="n1", command="java Polled"}', values: 0+15x20}
      - {series: 'hookline_stopped_seconds_total{instance="n1", command="java Mixed"}', values: 0+1.5x20}
      - {series: 'hookline_gc_pause_duration_seconds_sum{instance="n1", command="java Mixed"}', values: 0+1.5x20}
      - {series: 'hookline_gc_total{instance="n1", command="java Mixed", collector="Copy"}', values: 0+120x20}
      - {series: 'hookline_gc_duration_seconds_count{instance="n1", command="java Mixed", collector="Copy"}', values: 0+60x20}
    promql_expr_test:
      - expr: command:hookline_gc:rate5m
        eval_time: 20m
        exp_samples:
          - {labels: 'command:hookline_gc:rate5m{command="java Mixed"}', value: 3}
      - expr: round(process:hookline_stopped_seconds:rate5m{command="java Mixed"}, 0.01)
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="n1", command="java Mixed"}', value: 0.05}
    alert_rule_test:
      - alertname: HooklineGcPauseTimeHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, command: java Polled}
            exp_annotations: {summary: java Polled in n1 is stopped for 25% of its time., description: *heap}

  - name: a heap that stays full, beside one with only a full pool
    interval: 1m
    input_series:
      - {series: 'hookline_heap_after_gc_bytes{instance="n1", command="java Leak"}', values: 950x20}
      - {series: 'hookline_heap_limit_bytes{instance="n1", command="java Leak"}', values: 1000x20}
      - {series: 'hookline_heap_after_gc_bytes{instance="n1", command="java Calm"}', values: 850x20}
      - {series: 'hookline_heap_limit_bytes{instance="n1", command="java Calm"}', values: 1000x20}
      - {series: 'hookline_heap_after_gc_bytes{instance="n1", command="java Calm", pool="Survivor"}', values: 100x20}
      - {series: 'hookline_heap_limit_bytes{instance="n1", command="java Calm", pool="Survivor"}', values: 100x20}
      - {series: 'hookline_heap_used_bytes{instance="n1", command="java Calm"}', values: 900x20}
      - {series: 'hookline_heap_used_bytes{instance="n1", command="java Calm", pool="Survivor"}', values: 100x20}
    promql_expr_test:
      - expr: command:hookline_heap_used_bytes:sum
        eval_time: 20m
        exp_samples:
          - {labels: 'command:hookline_heap_used_bytes:sum{command="java Calm"}', value: 900}
    alert_rule_test:
      - {alertname: HooklineHeapNearlyFull, eval_time: 14m}
      - alertname: HooklineHeapNearlyFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, command: java Leak}
            exp_annotations:
              summary: The heap of java Leak in n1 is 95% full after a collection.
              description: Give it a larger heap, or find what it keeps alive.

  - name: a burst of short pauses, long after a long one
    interval: 50s
    input_series:
      - {series: 'hookline_gc_pause_duration_seconds_count{command="java Cart"}', values: 21x14 1021x10}
      - {series: 'hookline_gc_pause_duration_seconds_bucket{command="java Cart", le="1"}', values: 20x14 1020x10}
    alert_rule_test:
      - {alertname: HooklineGcPauseLong, eval_time: 13m}
      - {alertname: HooklineGcPauseLong, eval_time: 14m}
      - {alertname: HooklineGcPauseLong, eval_time: 15m}

  - name: losses, but not unpaired spans
    interval: 1m
    input_series:
      - {series: 'kube_pod_info{uid="u1", namespace="shop", pod="cart-1"}', values: 1x20}
      - {series: 'hookline_lost_events_total{command="java Cart", pod_uid="u1", reason="map_full"}', values: 0x4 7x15}
      - {series: 'hookline_lost_events_total{command="java Cart", pod_uid="u1", reason="unpaired"}', values: 0+9x20}
      - {series: 'hookline_lost_events_total{instance="n1", command="shop", reason="unreadable_string"}', values: 0x4 1x15}
    alert_rule_test:
      - {alertname: HooklineEventsLost, eval_time: 4m}
      - alertname: HooklineEventsLost
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, reason: map_full, command: java Cart, pod_uid: u1, k8s_namespace: shop, k8s_pod: cart-1}
            exp_annotations:
              summary: "Events of java Cart in cart-1 were lost: map_full."
              description: &low Its counts are too low. For map_full, raise --max-rows; for series_full, --max-series. For short_fork and short_process, use --attach per-file. For unwatched, the runtime counted events that no probe saw.
          - exp_labels: {severity: warning, reason: unreadable_string, instance: n1, command: shop}
            exp_annotations: {summary: "Events of shop in n1 were lost: unreadable_string.", description: *low}
      - {alertname: HooklineEventsLost, eval_time: 16m}

  - name: short processes, but not a health check
    interval: 1m
    input_series:
      - {series: 'hookline_lost_events_total{instance="n1", command="python3 check.py", reason="short_process"}', values: 0+12x20}
      - {series: 'hookline_lost_events_total{instance="n1", command="php job.php", reason="short_process"}', values: 0+300x20}
      - {series: 'hookline_lost_events_total{instance="n1", command="ruby work", reason="short_fork"}', values: 0x15 1x5}
    alert_rule_test:
      - alertname: HooklineEventsLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, reason: short_process, instance: n1, command: php job.php}
            exp_annotations: {summary: "Events of php job.php in n1 were lost: short_process.", description: *low}
          - exp_labels: {severity: warning, reason: short_fork, instance: n1, command: ruby work}
            exp_annotations: {summary: "Events of ruby work in n1 were lost: short_fork.", description: *low}

  - name: notices, but not those of ordinary running
    interval: 1m
    input_series:
      - {series: 'kube_pod_info{uid="u1", namespace="shop", pod="cart-1"}', values: 1x20}
      - {series: 'hookline_process_notice{command="java Cart", pod_uid="u1", code="attach_failed"}', values: 1x20}
      - {series: 'hookline_process_notice{command="java Cart", pod_uid="u1", code="late_attach"}', values: 1x20}
      - {series: 'hookline_process_notice{instance="n1", command="ruby old", code="unreadable_file"}', values: 1x20}
      - {series: 'hookline_process_notice{instance="n1", command="php-fpm", code="switch_off"}', values: 1x20}
      - {series: 'hookline_process_notice{instance="n1", command="java Zgc", code="stale_gauge"}', values: 1x20}
      - {series: 'hookline_process_notice{instance="n1", command="java Arrays", code="high_gauge"}', values: 1x20}
      - {series: 'hookline_process_notice{instance="n1", command="gateway", code="inlined"}', values: 1x20}
      - {series: 'hookline_process_notice{instance="n1", runtime="cpython", command="python app", code="no_probes"}', values: 1x20}
      - {series: 'hookline_process_notice{instance="n2", runtime="cpython", command="python app", code="no_probes"}', values: 1x20}
      - {series: 'hookline_process_notice{instance="n2", runtime="cpython", command="python app", service="search", code="no_probes"}', values: 1x20}
    alert_rule_test:
      - alertname: HooklineProcessNotTraced
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, code: attach_failed, command: java Cart, pod_uid: u1, k8s_namespace: shop, k8s_pod: cart-1}
            exp_annotations:
              summary: "java Cart in cart-1 is not traced: attach_failed."
              description: &log The collector's log gives the cause, and so does hookline doctor --pid.
          - exp_labels: {severity: warning, code: unreadable_file, instance: n1, command: ruby old}
            exp_annotations: {summary: "ruby old in n1 is not traced: unreadable_file.", description: *log}
      - alertname: HooklineProcessNotice
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, code: no_probes, runtime: cpython, command: python app}
            exp_annotations: {summary: "python app is not fully traced: no_probes.", description: *log}
          - exp_labels: {severity: info, code: no_probes, runtime: cpython, command: python app, service: search}
            exp_annotations: {summary: "search is not fully traced: no_probes.", description: *log}

  - name: a collector in trouble, beside one that is well
    interval: 1m
    input_series:
      - {series: 'up{job="hookline", instance="ill"}', values: 0x30}
      - {series: 'up{job="hookline", instance="well"}', values: 1x30}
      - {series: 'up{job="other", instance="other"}', values: 0x30}
      - {series: 'hookline_collector_missed_changes_total{instance="ill"}', values: 0+5x30}
      - {series: 'hookline_collector_missed_changes_total{instance="well"}', values: 0x24 500x5}
      - {series: 'hookline_collector_series{instance="ill"}', values: 950x30}
      - {series: 'hookline_collector_series{instance="well"}', values: 850x30}
      - {series: 'hookline_collector_series_limit{instance="ill"}', values: 1000x30}
      - {series: 'hookline_collector_series_limit{instance="well"}', values: 1000x30}
      - {series: 'hookline_collector_map_entries{instance="ill", map="rows"}', values: 99x30}
      - {series: 'hookline_collector_map_entries{instance="ill", map="spans"}', values: 99x30}
      - {series: 'hookline_collector_map_capacity{instance="ill", map="rows"}', values: 100x30}
      - {series: 'hookline_collector_map_capacity{instance="ill", map="spans"}', values: 200x30}
      - {series: 'hookline_collector_otlp_exports_total{instance="ill", result="failed"}', values: 0+1x30}
      - {series: 'hookline_collector_otlp_exports_total{instance="ill", result="delivered"}', values: 40x30}
      - {series: 'hookline_collector_otlp_exports_total{instance="well", result="failed"}', values: 0+1x30}
      - {series: 'hookline_collector_otlp_exports_total{instance="well", result="delivered"}', values: 0+1x30}
    alert_rule_test:
      - alertname: HooklineCollectorDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: hookline, instance: ill}
            exp_annotations:
              summary: The collector at ill does not answer.
              description: Its processes run on, and nothing counts their events.
      - alertname: HooklineProcessesMissed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: The collector at ill cannot keep up with starting processes.
              description: It finds them late. Give it more CPU, or a narrower scope.
      - alertname: HooklineSeriesNearLimit
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: The collector at ill uses 95% of its series.
              description: Use --group-by, shorten --linger or raise --max-series.
      - alertname: HooklineMapNearlyFull
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, map: rows}
            exp_annotations:
              summary: The rows map at ill is 99% full.
              description: A full map loses events. Raise --max-rows, or select fewer events or processes.
      - alertname: HooklineOtlpFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, result: failed}
            exp_annotations:
              summary: The collector at ill cannot push OTLP.
              description: Its log gives the endpoint's answer. The values are cumulative, and will catch up.

  - name: the fleet's series add up over nodes and processes
    interval: 1m
    input_series:
      - {series: 'hookline_exception_total{instance="n1", pid="1", runtime="ruby", command="ruby pay", type="KeyError"}', values: 0+60x10}
      - {series: 'hookline_exception_total{instance="n2", pid="2", runtime="ruby", command="ruby pay", type="IOError"}', values: 0+120x10}
    promql_expr_test:
      - expr: command:hookline_exception:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'command:hookline_exception:rate5m{runtime="ruby", command="ruby pay"}', value: 3}

  - name: throttled pauses that go on, beside one burst and beside slow work
    interval: 1m
    input_series:
      - {series: 'kube_pod_info{uid="u1", namespace="shop", pod="cart-1"}', values: 1x40}
      - {series: 'hookline_slow_pause_seconds_total{command="java Bootstrap", service="cart", pod_uid="u1", verdict="throttled"}', values: 0+0.25x40}
      - {series: 'hookline_slow_pause_seconds_total{command="java Start", verdict="throttled"}', values: 0x4 30x35}
      - {series: 'hookline_slow_pause_seconds_total{command="java Rare", verdict="throttled"}', values: 0+0.05x40}
      - {series: 'hookline_slow_pause_seconds_total{command="java Busy", verdict="work"}', values: 0+5x40}
    alert_rule_test:
      - {alertname: HooklinePausesThrottled, eval_time: 14m}
      - alertname: HooklinePausesThrottled
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, command: java Bootstrap, service: cart, pod_uid: u1, k8s_namespace: shop, k8s_pod: cart-1}
            exp_annotations:
              summary: A CPU limit keeps stretching the pauses of cart in cart-1.
              description: Raise or remove the CPU limit of its cgroup, or give the collector no more threads than the limit has cores.

  - name: a kill for memory is told of even after its series has gone
    interval: 1m
    input_series:
      - {series: 'hookline_oom_kills_total{instance="n1", command="python3.11 app.py", pid="7"}', values: 0x9 1 1 stale}
      - {series: 'hookline_oom_kills_total{instance="n1", command="python3.11 app.py", pid="8"}', values: 0x30}
    alert_rule_test:
      - {alertname: HooklineKilledForMemory, eval_time: 9m}
      - alertname: HooklineKilledForMemory
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, command: python3.11 app.py, pid: "7"}
            exp_annotations:
              summary: The kernel killed python3.11 app.py in n1 for lack of memory.
              description: hookline_resident_memory_bytes and the heap's gauges show how it grew. Raise the cgroup's memory limit, or keep the heap's limit well below it.
      - {alertname: HooklineKilledForMemory, eval_time: 30m}
