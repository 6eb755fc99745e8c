---
# Alerts on the gate's metrics.prom and on the file of a node's own timer. List this under rule_files in prometheus.yml.
# Both may report one host, so `without (instance)` makes one alert of the two.
groups:
  - name: gpuops-rocm
    rules:
      # host_fit is also 0 for a node that a job is using, and host_sick is not.
      - alert: GpuNodeSick
        expr: max without (instance) (gpuops_rocm_host_sick) == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} is unfit. The playbook status says why."

      # Whole numbers only: Prometheus rounds an average, and 3 of 12 may come out over 0.25.
      - alert: GpuFleetSick
        expr: >-
          sum without (host) (max without (instance) (gpuops_rocm_host_sick)) >= 3
          and 4 * sum without (host) (max without (instance) (gpuops_rocm_host_sick))
          > count without (host) (max without (instance) (gpuops_rocm_host_sick))
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} GPU nodes are unfit, over a quarter of all. Look for what they share."

      - alert: GpuNodeProofOld
        expr: time() - max without (instance) (gpuops_rocm_host_last_proof_timestamp_seconds) > 7 * 86400
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} has not passed the level standard for over 7 days."

      # An hour suits a run every 15 minutes or less. Raise it for a daily one.
      - alert: GpuCheckStale
        expr: time() - gpuops_rocm_run_start_timestamp_seconds > 3600
        labels:
          severity: warning
        annotations:
          summary: "The results on {{ $labels.instance }} are over an hour old. See to its cron job or timer."

      - alert: GpuMetricsAbsent
        expr: absent(gpuops_rocm_run_start_timestamp_seconds)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: No results reach Prometheus, so no other alert on the GPU nodes can fire.
