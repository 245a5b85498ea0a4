# For `promtool test rules`.
rule_files: [../../deploy/prometheus/alerts.yaml]
tests:
  - name: a failure that two recorders see is one alert
    interval: 1m
    input_series:
      - series: 'fleetwatch_cluster_state{instance="a",source="eu",cluster="pay",state="failed"}'
        values: 1x10
      - series: 'fleetwatch_cluster_state{instance="b",source="eu",cluster="pay",state="failed"}'
        values: 1x10
      - series: 'fleetwatch_cluster_state{source="eu",cluster="web",state="upgrading"}'
        values: 1x10
    promql_expr_test:
      - eval_time: 1m
        expr: count by (cluster, pool, source, version) (ALERTS{alertname="FleetwatchUpgradeFailed", alertstate="firing"})
        exp_samples: []
      - eval_time: 3m
        expr: count by (cluster, pool, source, version) (ALERTS{alertname="FleetwatchUpgradeFailed", alertstate="firing"})
        exp_samples:
          - {labels: '{cluster="pay",source="eu"}', value: 1}

  - name: a stall names its pool, or else its cluster
    interval: 1m
    input_series:
      - series: 'fleetwatch_cluster_stalled{source="eu",cluster="pay"}'
        values: 1x5
      - series: 'fleetwatch_cluster_stalled{source="eu",cluster="web"}'
        values: 1x5
      - series: 'fleetwatch_pool_stalled{source="eu",cluster="pay",pool="batch"}'
        values: 1x5
      - series: 'fleetwatch_pool_stalled{source="eu",cluster="web",pool="batch"}'
        values: 0x5
    promql_expr_test:
      - eval_time: 1m
        expr: count by (cluster, pool, source, version) (ALERTS{alertname="FleetwatchPoolStalled", alertstate="firing"})
        exp_samples:
          - {labels: '{cluster="pay",pool="batch",source="eu"}', value: 1}
      - eval_time: 1m
        expr: count by (cluster, pool, source, version) (ALERTS{alertname="FleetwatchUpgradeStalled", alertstate="firing"})
        exp_samples:
          - {labels: '{cluster="web",source="eu"}', value: 1}

  - name: a source is stale only if no recorder sees it
    interval: 1m
    input_series:
      - series: 'fleetwatch_source_up{instance="a",source="eu"}'
        values: 0x10
      - series: 'fleetwatch_source_up{instance="b",source="eu"}'
        values: 1x10
      - series: 'fleetwatch_source_up{instance="a",source="us"}'
        values: 0x10
    promql_expr_test:
      - eval_time: 4m
        expr: count by (cluster, pool, source, version) (ALERTS{alertname="FleetwatchSourceStale", alertstate="firing"})
        exp_samples: []
      - eval_time: 6m
        expr: count by (cluster, pool, source, version) (ALERTS{alertname="FleetwatchSourceStale", alertstate="firing"})
        exp_samples:
          - {labels: '{source="us"}', value: 1}

  - name: a version expires in 13 days and another in 15
    interval: 1m
    input_series:
      - series: 'fleetwatch_cluster_version_expiry_timestamp_seconds{cluster="pay",version="1.31.2"}'
        values: 1123200x5
      - series: 'fleetwatch_cluster_version_expiry_timestamp_seconds{cluster="pay",version="1.32.9"}'
        values: 1296000x5
    promql_expr_test:
      - eval_time: 1m
        expr: count by (cluster, pool, source, version) (ALERTS{alertname="FleetwatchVersionExpiring", alertstate="firing"})
        exp_samples:
          - {labels: '{cluster="pay",version="1.31.2"}', value: 1}

  - name: a recorder is down
    interval: 1m
    input_series:
      - series: 'up{job="fleetwatch",instance="a"}'
        values: 0x10
    promql_expr_test:
      - eval_time: 4m
        expr: count by (cluster, pool, source, version) (ALERTS{alertname="FleetwatchRecorderDown", alertstate="firing"})
        exp_samples: []
      - eval_time: 6m
        expr: count by (cluster, pool, source, version) (ALERTS{alertname="FleetwatchRecorderDown", alertstate="firing"})
        exp_samples:
          - {labels: '{}', value: 1}
