groups:
  - name: hookline.recording
    rules:
      # One series for each pod_uid, or the joins would fail. A DaemonSet knows only the UID, so
      # kube-state-metrics gives the names. A sidecar knows them itself.
      - record: pod_uid:hookline_pod:info
        expr: |
          topk by (pod_uid) (1, group by (pod_uid, k8s_namespace, k8s_pod) (
            label_replace(label_replace(label_replace(kube_pod_info{uid!=""},
              "pod_uid", "$1", "uid", "(.+)"),
              "k8s_namespace", "$1", "namespace", "(.+)"),
              "k8s_pod", "$1", "pod", "(.+)")
            or hookline_lost_events_total{reason="map_full", pod_uid!="", k8s_pod!=""}
          ))

      # Stopped time is gc_pause plus vm_pause, which a JVM, Go and .NET have. A JVM that is polled
      # gives only their sum, whose operation is `unknown`.
      - record: operation:hookline_stopped_seconds:rate5m
        expr: |
          label_replace(rate(hookline_gc_pause_duration_seconds_sum[5m]), "operation", "gc_pause", "", "")
          or rate(hookline_vm_pause_duration_seconds_sum[5m])
          or label_replace(rate(hookline_stopped_seconds_total[5m]), "operation", "unknown", "", "")

      # After each join, `or` keeps the processes that are in no known pod.
      - record: process:hookline_stopped_seconds:rate5m
        expr: |
          sum without (operation) (operation:hookline_stopped_seconds:rate5m)
            * on (pod_uid) group_left (k8s_namespace, k8s_pod) pod_uid:hookline_pod:info
          or ignoring (k8s_namespace, k8s_pod) sum without (operation) (operation:hookline_stopped_seconds:rate5m)

      - record: process:hookline_gc_pause_seconds:rate5m
        expr: |
          rate(hookline_gc_pause_duration_seconds_sum[5m])
            * on (pod_uid) group_left (k8s_namespace, k8s_pod) pod_uid:hookline_pod:info
          or ignoring (k8s_namespace, k8s_pod) rate(hookline_gc_pause_duration_seconds_sum[5m])

      # Pauses that are not in the bucket of 1 s.
      # Prometheus 3 writes the bound as 1.0. increase() extrapolates each series by its own first
      # value, so the two can differ with no long pause; the exact difference settles that first.
      - record: process:hookline_gc_pauses_over_1s:increase5m
        expr: |
          0 * ((hookline_gc_pause_duration_seconds_count
              - ignoring (le) hookline_gc_pause_duration_seconds_bucket{le=~"1|1\\.0"})
            == (hookline_gc_pause_duration_seconds_count offset 5m
              - ignoring (le) hookline_gc_pause_duration_seconds_bucket{le=~"1|1\\.0"} offset 5m))
          or round(increase(hookline_gc_pause_duration_seconds_count[5m])
            - ignoring (le) increase(hookline_gc_pause_duration_seconds_bucket{le=~"1|1\\.0"}[5m]))

      # The same for every pause. One that is not for GC has its `operation`.
      - record: process:hookline_pauses_over_1s:increase5m
        expr: |
          process:hookline_gc_pauses_over_1s:increase5m
          or 0 * ((hookline_vm_pause_duration_seconds_count
              - ignoring (le) hookline_vm_pause_duration_seconds_bucket{le=~"1|1\\.0"})
            == (hookline_vm_pause_duration_seconds_count offset 5m
              - ignoring (le) hookline_vm_pause_duration_seconds_bucket{le=~"1|1\\.0"} offset 5m))
          or round(increase(hookline_vm_pause_duration_seconds_count[5m])
            - ignoring (le) increase(hookline_vm_pause_duration_seconds_bucket{le=~"1|1\\.0"}[5m]))

      # The same for Node's event loop, if --events asks for loop_stall. A stall that has not ended
      # is only a notice.
      - record: process:hookline_loop_stalls_over_1s:increase5m
        expr: |
          sum without (code) (hookline_process_notice{code="loop_blocked"})
          or 0 * ((hookline_loop_stall_duration_seconds_count
              - ignoring (le) hookline_loop_stall_duration_seconds_bucket{le=~"1|1\\.0"})
            == (hookline_loop_stall_duration_seconds_count offset 5m
              - ignoring (le) hookline_loop_stall_duration_seconds_bucket{le=~"1|1\\.0"} offset 5m))
          or round(increase(hookline_loop_stall_duration_seconds_count[5m])
            - ignoring (le) increase(hookline_loop_stall_duration_seconds_bucket{le=~"1|1\\.0"}[5m]))

      # The share of the whole heap that the last collection could not free.
      - record: process:hookline_heap_after_gc:ratio
        expr: hookline_heap_after_gc_bytes{pool=""} / (hookline_heap_limit_bytes{pool=""} > 0)

      # The levels in which a leak shows. Python and PHP have no heap gauge, and Ruby's lacks the
      # contents of strings and arrays.
      - record: process:hookline_kept_bytes:last
        expr: |
          label_replace(hookline_heap_after_gc_bytes{pool=""}, "memory", "heap", "", "")
          or label_replace(hookline_resident_memory_bytes{runtime=~"cpython|php|ruby"}, "memory", "resident", "", "")

      # The heap after a young collection still holds old garbage, so it rises and falls like the teeth
      # of a saw. A leak shows in its floor, which is the lowest reading of a period.
      - record: process:hookline_kept_bytes:min30m
        expr: min_over_time(process:hookline_kept_bytes:last[30m])
      - record: process:hookline_kept_bytes:min6h
        expr: min_over_time(process:hookline_kept_bytes:min30m[6h])

      # What the floor has gained over three periods, of 30 minutes or else of 6 hours. It is 0 unless:
      # - the gain is over 32 MiB;
      # - each period has a sixth of it, which a heap that has levelled off fails;
      # - the floor is 10% above any from before those periods, which the next tooth of a slow saw fails.
      - record: process:hookline_kept_bytes:growth
        expr: |
          (((process:hookline_kept_bytes:min30m - process:hookline_kept_bytes:min30m offset 90m > 32 * 1024 * 1024)
            and 6 * (process:hookline_kept_bytes:min30m - process:hookline_kept_bytes:min30m offset 30m)
              > process:hookline_kept_bytes:min30m - process:hookline_kept_bytes:min30m offset 90m
            and 6 * (process:hookline_kept_bytes:min30m offset 30m - process:hookline_kept_bytes:min30m offset 1h)
              > process:hookline_kept_bytes:min30m - process:hookline_kept_bytes:min30m offset 90m
            and 6 * (process:hookline_kept_bytes:min30m offset 1h - process:hookline_kept_bytes:min30m offset 90m)
              > process:hookline_kept_bytes:min30m - process:hookline_kept_bytes:min30m offset 90m
            and process:hookline_kept_bytes:min30m > 1.1 * max_over_time(process:hookline_kept_bytes:min30m[1d] offset 90m))
          or ((process:hookline_kept_bytes:min6h - process:hookline_kept_bytes:min6h offset 18h > 32 * 1024 * 1024)
            and 6 * (process:hookline_kept_bytes:min6h - process:hookline_kept_bytes:min6h offset 6h)
              > process:hookline_kept_bytes:min6h - process:hookline_kept_bytes:min6h offset 18h
            and 6 * (process:hookline_kept_bytes:min6h offset 6h - process:hookline_kept_bytes:min6h offset 12h)
              > process:hookline_kept_bytes:min6h - process:hookline_kept_bytes:min6h offset 18h
            and 6 * (process:hookline_kept_bytes:min6h offset 12h - process:hookline_kept_bytes:min6h offset 18h)
              > process:hookline_kept_bytes:min6h - process:hookline_kept_bytes:min6h offset 18h
            and process:hookline_kept_bytes:min6h > 1.1 * max_over_time(process:hookline_kept_bytes:min6h[7d] offset 18h))
          or 0 * process:hookline_kept_bytes:last)
          and process:hookline_kept_bytes:last

      # Until a heap is half full, its collector may not yet have tried to free its old objects. A heap
      # that may outgrow its cgroup can be killed before then, so half of the cgroup's limit counts too.
      - record: process:hookline_heap_after_gc_bytes:growth
        expr: |
          sum without (memory) (process:hookline_kept_bytes:growth{memory="heap"})
          unless (process:hookline_heap_after_gc:ratio < 0.5
            unless (hookline_heap_limit_bytes{pool=""} > hookline_cgroup_memory_limit_bytes
              and hookline_resident_memory_bytes > 0.5 * hookline_cgroup_memory_limit_bytes))

      # A heap that grows explains it.
      - record: process:hookline_resident_memory_bytes:growth
        expr: |
          sum without (memory) (process:hookline_kept_bytes:growth{memory="resident"})
          unless process:hookline_heap_after_gc_bytes:growth > 0

      - record: process:hookline_throttled_pause_seconds:increase10m
        expr: sum without (verdict) (increase(hookline_slow_pause_seconds_total{verdict="throttled"}[10m]))

      # The losses that are no part of ordinary running. Spans are unpaired at an attach, an exception
      # or a thread's end. Any host runs a few short scripts: a health check every 10 s makes 60.
      - record: process:hookline_losses:increase10m
        expr: |
          increase(hookline_lost_events_total{reason!~"unpaired|short_process"}[10m]) > 0
          or increase(hookline_lost_events_total{reason="short_process"}[10m]) > 200

  # These name no node, pod or process, so a Prometheus above many others can federate them.
  - name: hookline.fleet
    rules:
      - record: command:hookline_stopped_seconds:rate5m
        expr: sum by (runtime, command) (operation:hookline_stopped_seconds:rate5m)
      - record: service:hookline_stopped_seconds:rate5m
        expr: sum by (runtime, command, service) (operation:hookline_stopped_seconds:rate5m)
      - record: service:hookline_slow_pause_seconds:rate5m
        expr: sum by (runtime, command, service, verdict) (rate(hookline_slow_pause_seconds_total[5m]))
      - record: command:hookline_gc_pause_duration_seconds_bucket:rate5m
        expr: sum by (runtime, command, le) (rate(hookline_gc_pause_duration_seconds_bucket[5m]))
      - record: command:hookline_gc_pause_seconds:rate5m
        expr: sum by (runtime, command) (rate(hookline_gc_pause_duration_seconds_sum[5m]))
      # A group can have both kinds of series. Without a label between them, `or` would drop one.
      - record: command:hookline_gc:rate5m
        expr: |
          sum by (runtime, command) (rate(hookline_gc_duration_seconds_count[5m])
            or label_replace(rate(hookline_gc_total[5m]), "polled", "true", "", ""))
      - record: command:hookline_heap_used_bytes:sum
        expr: sum by (runtime, command) (hookline_heap_used_bytes{pool=""})
      - record: command:hookline_threads:sum
        expr: sum by (runtime, command) (hookline_threads)
      - record: command:hookline_class_load:rate5m
        expr: sum by (runtime, command) (rate(hookline_class_load_total[5m]))
      - record: command:hookline_exception:rate5m
        expr: sum by (runtime, command) (rate(hookline_exception_total[5m]))
      - record: command:hookline_lost_events:rate5m
        expr: sum by (runtime, command, reason) (rate(hookline_lost_events_total[5m]))
