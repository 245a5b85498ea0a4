# Alert rules for the metrics of `fleetwatch record --listen`. docs/metrics.md explains the series.
# `max without (instance, job)` makes one alert of a cluster that two recorders watch.
groups:
  - name: fleetwatch
    rules:
      - alert: FleetwatchUpgradeFailed
        expr: max without (instance, job, state) (fleetwatch_cluster_state{state="failed"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.cluster }} in {{ $labels.source }} has failed"
          description: "For the cause, run: fleetwatch --context {{ $labels.source }} status {{ $labels.cluster }}"

      # A stall has already outlasted fleetwatch's own patience, so these two need no `for`.
      - alert: FleetwatchPoolStalled
        expr: max without (instance, job) (fleetwatch_pool_stalled) == 1
        labels:
          severity: warning
        annotations:
          summary: "Pool {{ $labels.pool }} of {{ $labels.cluster }} in {{ $labels.source }} has stalled"
          description: "For the cause, run: fleetwatch --context {{ $labels.source }} status {{ $labels.cluster }}"

      - alert: FleetwatchUpgradeStalled
        expr: |
          max without (instance, job) (fleetwatch_cluster_stalled) == 1
            unless on (source, namespace, cluster, platform) fleetwatch_pool_stalled == 1
        labels:
          severity: warning
        annotations:
          summary: "The upgrade of {{ $labels.cluster }} in {{ $labels.source }} has stalled"
          description: "For the cause, run: fleetwatch --context {{ $labels.source }} status {{ $labels.cluster }}"

      - alert: FleetwatchSourceStale
        expr: max without (instance, job) (fleetwatch_source_up) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "No recorder can see {{ $labels.source }}"
          description: "Its clusters' metrics are old or missing. Run: fleetwatch --context {{ $labels.source }} doctor"

      - alert: FleetwatchVersionExpiring
        expr: min without (instance, job) (fleetwatch_cluster_version_expiry_timestamp_seconds) - time() < 14 * 86400
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.what }} {{ $labels.version }} of {{ $labels.cluster }} expires within 14 days, or has expired"
          description: "Maintenance then forces an update. Run: fleetwatch --context {{ $labels.source }} forecast {{ $labels.cluster }}"

      # Without this, a recorder that is down would silence every alert above.
      - alert: FleetwatchRecorderDown
        expr: up{job="fleetwatch"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The recorder at {{ $labels.instance }} does not answer"
          description: "No alert can fire for the contexts that only it watches."
