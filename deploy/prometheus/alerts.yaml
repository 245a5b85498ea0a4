# Alert rules for the metrics of `fleetwatch record --listen`. docs/metrics.md explains the series.
# `max without (instance, job)` gives a single alert for a cluster that two recorders watch.
groups:
  - name: fleetwatch
    rules:
      - alert: FleetwatchUpgradeFailed
        expr: max without (instance, job, state) (fleetwatch_cluster_state{state="failed"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.cluster }} in {{ $labels.source }} has failed"
          description: "For the cause, run: fleetwatch --context {{ $labels.source }} status {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.cluster }}"

      # Normal rollouts and scaling make a cluster unhealthy for up to 3 minutes.
      - alert: FleetwatchClusterUnhealthy
        expr: max without (instance, job) (fleetwatch_cluster_healthy) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.cluster }} in {{ $labels.source }} is not healthy"
          description: "For the cause, run: fleetwatch --context {{ $labels.source }} status {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.cluster }}"

      # A stall has already lasted for `--stall-after`, so these two need no `for`.
      - alert: FleetwatchPoolStalled
        expr: max without (instance, job) (fleetwatch_pool_stalled) == 1
        labels:
          severity: warning
        annotations:
          summary: "Pool {{ $labels.pool }} of {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.cluster }} in {{ $labels.source }} has stalled"
          description: "For the cause, run: fleetwatch --context {{ $labels.source }} status {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.cluster }}"

      - alert: FleetwatchUpgradeStalled
        expr: |
          max without (instance, job) (fleetwatch_cluster_stalled) == 1
            unless on (source, namespace, cluster, platform) fleetwatch_pool_stalled == 1
        labels:
          severity: warning
        annotations:
          summary: "The upgrade of {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.cluster }} in {{ $labels.source }} has stalled"
          description: "For the cause, run: fleetwatch --context {{ $labels.source }} status {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.cluster }}"

      - alert: FleetwatchSourceStale
        expr: max without (instance, job) (fleetwatch_source_up) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "No recorder can see {{ $labels.source }}"
          description: "Its clusters' metrics are old or missing. Run: fleetwatch --context {{ $labels.source }} doctor"

      - alert: FleetwatchSourcePartial
        expr: max without (instance, job) (fleetwatch_source_partial == 1 and fleetwatch_source_up == 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A recorder can read only part of {{ $labels.source }}"
          description: "No alert can fire for what it cannot read. As the recorder's user, run: fleetwatch --context {{ $labels.source }} doctor"

      - alert: FleetwatchHistoryNotRecorded
        expr: fleetwatch_history_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The recorder at {{ $labels.instance }} cannot write its history"
          description: "This time will be missing from every replay. Its /healthz and its log give the cause."

      - alert: FleetwatchVersionExpiring
        expr: min without (instance, job) (fleetwatch_cluster_version_expiry_timestamp_seconds) - time() < 14 * 86400
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.what }} {{ $labels.version }} of {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.cluster }} expires within 14 days, or has expired"
          description: "Maintenance then forces an update. Run: fleetwatch --context {{ $labels.source }} forecast {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.cluster }}"

      # Without the rules below, a recorder that dies would silence every alert above.
      # A target is known as a recorder by its job's name, or else by what it has served in the last day.
      - alert: FleetwatchRecorderDown
        expr: |
          up{job=~".*fleetwatch.*"} == 0
            or up == 0 and on (job, instance) last_over_time(fleetwatch_source_up[1d])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The recorder at {{ $labels.instance }} does not answer"
          description: "No alert can fire for the contexts that only it watches."

      # Service discovery drops the target of a pod that has died, so there is no `up` series that could be 0.
      - alert: FleetwatchSourceMissing
        expr: |
          group by (job, source) (
            last_over_time(fleetwatch_source_up[1d]) unless on (job, instance) up == 0
          ) unless on (job, source) fleetwatch_source_up
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The recorder of {{ $labels.source }} has gone"
          description: "No alert can fire for its clusters. If it was removed on purpose, this ends after a day."

      # This takes over when the two rules above have nothing left to remember, or no recorder ever answered.
      - alert: FleetwatchNoRecorder
        expr: absent_over_time(fleetwatch_source_up[1d]) unless on () up{job=~".*fleetwatch.*"}
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Prometheus scrapes no fleetwatch recorder"
          description: "No alert can fire for any cluster. Check that `fleetwatch record --listen` runs and is a target."
