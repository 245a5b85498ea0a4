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

  - name: a cluster that stays unhealthy is an alert, and a dip is none
    interval: 1m
    input_series:
      - series: 'fleetwatch_cluster_healthy{source="eu",cluster="pay"}'
        values: 0x10
      - series: 'fleetwatch_cluster_healthy{source="eu",cluster="web"}'
        values: 1 1 1 1 0 0 0 1 1 1
    promql_expr_test:
      - eval_time: 6m
        expr: count by (cluster, source) (ALERTS{alertname="FleetwatchClusterUnhealthy", alertstate="firing"})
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

  - name: each way to lose a recorder is one alert, and a new pod is none
    interval: 1m
    input_series:
      - {series: 'up{job="pods",instance="down"}', values: 1 1 0x10}
      - {series: 'fleetwatch_source_up{job="pods",instance="down",source="eu"}', values: 1 1 stale}
      - {series: 'up{job="pods",instance="dropped"}', values: 1 1 stale}
      - {series: 'fleetwatch_source_up{job="pods",instance="dropped",source="us"}', values: 1 1 stale}
      - {series: 'fleetwatch_source_up{job="pods",instance="old",source="ap"}', values: 1 1 stale}
      - {series: 'fleetwatch_source_up{job="pods",instance="new",source="ap"}', values: _ _ _ 1x10}
      - {series: 'up{job="pods",instance="another-program"}', values: 0x12}
    promql_expr_test:
      - eval_time: 6m
        expr: ALERTS{alertstate="firing"}
        exp_samples: []
      - eval_time: 9m
        expr: count by (alertname, instance, source) (ALERTS)
        exp_samples:
          - {labels: '{alertname="FleetwatchRecorderDown",instance="down"}', value: 1}
          - {labels: '{alertname="FleetwatchSourceMissing",source="us"}', value: 1}

  - name: no recorder ever answered
    interval: 1m
    input_series:
      - {series: 'up{job="node",instance="a"}', values: 1x10}
    promql_expr_test:
      - eval_time: 6m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="FleetwatchNoRecorder"}', value: 1}

  - name: a command names the namespace, where the cluster has one
    interval: 1m
    input_series:
      - {series: 'fleetwatch_cluster_stalled{source="eu",namespace="team",cluster="pay"}', values: 1x5}
      - {series: 'fleetwatch_cluster_stalled{source="ocp",cluster="retail"}', values: 1x5}
    alert_rule_test:
      - eval_time: 1m
        alertname: FleetwatchUpgradeStalled
        exp_alerts:
          - exp_labels: {severity: warning, source: eu, namespace: team, cluster: pay}
            exp_annotations:
              summary: The upgrade of team/pay in eu has stalled
              description: "For the cause, run: fleetwatch --context eu status team/pay"
          - exp_labels: {severity: warning, source: ocp, cluster: retail}
            exp_annotations:
              summary: The upgrade of retail in ocp has stalled
              description: "For the cause, run: fleetwatch --context ocp status retail"

  - name: a history that stays unwritten is an alert, and a short lock is none
    interval: 1m
    input_series:
      - {series: 'fleetwatch_history_up{instance="a"}', values: 0x10}
      - {series: 'fleetwatch_history_up{instance="b"}', values: 1 1 1 1 1 0 0 1 1 1}
    promql_expr_test:
      - eval_time: 6m
        expr: count by (instance) (ALERTS{alertname="FleetwatchHistoryNotRecorded", alertstate="firing"})
        exp_samples:
          - {labels: '{instance="a"}', value: 1}
