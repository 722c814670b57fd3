# For `promtool test rules`. These cases last for hours, so they take steps of five minutes.
rule_files:
  - ../../../deploy/prometheus/recording.yml
  - ../../../deploy/prometheus/alerts.yml
evaluation_interval: 5m
group_eval_order: [hookline.recording, hookline.fleet, hookline.processes, hookline.collectors]

tests:
  - name: a leak, also under the teeth of a saw, but not once its process has ended
    interval: 5m
    input_series:
      - series: 'hookline_heap_after_gc_bytes{instance="n1", command="leak"}'
        values: 1e8+5e6x40
      - series: 'hookline_heap_after_gc_bytes{instance="n1", command="leak under teeth"}'
        values: 100e6+6e7x3 120e6+6e7x3 140e6+6e7x3 160e6+6e7x3 180e6+6e7x3 200e6+6e7x3 220e6+6e7x3 240e6+6e7x3 260e6+6e7x3 280e6+6e7x3
      - series: 'hookline_heap_limit_bytes{instance="n1", command="leak under teeth"}'
        values: 5e8x40
      - series: 'hookline_heap_after_gc_bytes{instance="n1", command="ended"}'
        values: 1e8+5e6x33 stale
    alert_rule_test:
      - {alertname: HooklineHeapGrowing, eval_time: 90m}
      - alertname: HooklineHeapGrowing
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, command: leak}
            exp_annotations:
              summary: The heap of leak in n1 keeps growing.
              description: &dumps Compare two heap dumps or heap profiles to see what it keeps alive.
          - exp_labels: {severity: warning, instance: n1, command: leak under teeth}
            exp_annotations: {summary: The heap of leak under teeth in n1 keeps growing., description: *dumps}

  - name: healthy heaps never raise it
    interval: 5m
    input_series:
      - series: 'hookline_heap_after_gc_bytes{instance="n1", command="warms up for an hour"}'
        values: 1e8+5e7x12 7e8x107
      - series: 'hookline_heap_after_gc_bytes{instance="n1", command="levels off slowly"}'
        values: 1e8+6e7x5 46e7+3e7x5 64e7+1e7x5 70e7+3e6x11 736e6+1e6x23 760e6x65
      - series: 'hookline_heap_after_gc_bytes{instance="n1", command="one step"}'
        values: 1e8x59 5e8x59
      - series: 'hookline_heap_after_gc_bytes{instance="n1", command="quick saw"}'
        values: 1e8+1e8x7 1e8+1e8x7 1e8+1e8x7 1e8+1e8x7 1e8+1e8x7 1e8+1e8x7 1e8+1e8x7 1e8+1e8x7 1e8+1e8x7 1e8+1e8x7 1e8+1e8x7 1e8+1e8x7 1e8+1e8x7 1e8+1e8x7 1e8+1e8x7
      - series: 'hookline_heap_after_gc_bytes{instance="n1", command="slow saw, far below its limit"}'
        values: 1e8+1e7x39 1e8+1e7x39 1e8+1e7x39
      - series: 'hookline_heap_limit_bytes{instance="n1", command="slow saw, far below its limit"}'
        values: 2e9x119
      - series: 'hookline_heap_after_gc_bytes{instance="n1", command="small"}'
        values: 1e6+1e5x119
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="HooklineHeapGrowing", alertstate="firing"}[10h])
        eval_time: 595m

  - name: a slow saw looks like a leak only until its first tooth has ended
    interval: 5m
    input_series:
      - series: 'hookline_heap_after_gc_bytes{instance="n1", command="slow saw"}'
        values: 1e8+1e7x39 1e8+1e7x39 1e8+1e7x39
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="HooklineHeapGrowing"}[6h])
        eval_time: 595m

  - name: a leak of 1% an hour
    interval: 5m
    input_series:
      - series: 'hookline_heap_after_gc_bytes{instance="n1", command="slow leak"}'
        values: 12e8+1e6x310
    alert_rule_test:
      - {alertname: HooklineHeapGrowing, eval_time: 12h}
      - alertname: HooklineHeapGrowing
        eval_time: 25h
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, command: slow leak}
            exp_annotations: {summary: The heap of slow leak in n1 keeps growing., description: *dumps}

  - name: a heap far below its own limit matters only if its cgroup would kill it first
    interval: 5m
    input_series:
      - {series: 'hookline_heap_after_gc_bytes{instance="n1", command="outgrows"}', values: 1e8+5e6x40}
      - {series: 'hookline_heap_limit_bytes{instance="n1", command="outgrows"}', values: 4e9x40}
      - {series: 'hookline_resident_memory_bytes{instance="n1", command="outgrows"}', values: 3e8+5e6x40}
      - {series: 'hookline_cgroup_memory_limit_bytes{instance="n1", command="outgrows"}', values: 6e8x40}
      - {series: 'hookline_heap_after_gc_bytes{instance="n1", command="fits"}', values: 1e8+5e6x40}
      - {series: 'hookline_heap_limit_bytes{instance="n1", command="fits"}', values: 4e9x40}
      - {series: 'hookline_resident_memory_bytes{instance="n1", command="fits"}', values: 45e8x40}
      - {series: 'hookline_cgroup_memory_limit_bytes{instance="n1", command="fits"}', values: 5e9x40}
      - {series: 'hookline_heap_after_gc_bytes{instance="n1", command="has room"}', values: 1e8+5e6x40}
      - {series: 'hookline_heap_limit_bytes{instance="n1", command="has room"}', values: 4e9x40}
      - {series: 'hookline_resident_memory_bytes{instance="n1", command="has room"}', values: 3e8+5e6x40}
      - {series: 'hookline_cgroup_memory_limit_bytes{instance="n1", command="has room"}', values: 3e9x40}
    alert_rule_test:
      - alertname: HooklineHeapGrowing
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, command: outgrows}
            exp_annotations: {summary: The heap of outgrows in n1 keeps growing., description: *dumps}

  - name: resident memory shows a leak that no heap gauge does
    interval: 5m
    input_series:
      - {series: 'hookline_resident_memory_bytes{instance="n1", runtime="cpython", command="leak"}', values: 1e8+5e6x40}
      - {series: 'hookline_resident_memory_bytes{instance="n1", runtime="cpython", command="warms up"}', values: 1e8+5e7x12 7e8x28}
      - {series: 'hookline_resident_memory_bytes{instance="n1", runtime="hotspot", command="touches its heap"}', values: 1e8+5e6x40}
      - {series: 'hookline_resident_memory_bytes{instance="n1", runtime="ruby", command="strings"}', values: 1e8+5e6x40}
      - {series: 'hookline_heap_after_gc_bytes{instance="n1", runtime="ruby", command="strings"}', values: 2e7x40}
      - {series: 'hookline_resident_memory_bytes{instance="n1", runtime="ruby", command="objects"}', values: 2e8+5e6x40}
      - {series: 'hookline_heap_after_gc_bytes{instance="n1", runtime="ruby", command="objects"}', values: 1e8+5e6x40}
    alert_rule_test:
      - alertname: HooklineMemoryGrowing
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, runtime: cpython, command: leak}
            exp_annotations:
              summary: The resident memory of leak in n1 keeps growing.
              description: &snapshots Compare two snapshots of its objects to see what it keeps alive.
          - exp_labels: {severity: warning, instance: n1, runtime: ruby, command: strings}
            exp_annotations: {summary: The resident memory of strings in n1 keeps growing., description: *snapshots}
