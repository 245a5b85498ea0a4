$ oc get clusterversion,nodes -o yaml
apiVersion: v1
items:
- apiVersion: config.openshift.io/v1
  kind: ClusterVersion
  metadata: &meta
    name: version
  status:
    conditions:
    - {type: Progressing, status: True, lastTransitionTime: 2026-03-02T10:00:00Z}
    history:
    - {state: Partial, version: 4.17.9, startedTime: "2026-03-02T09:00:00Z"}
- apiVersion: v1
  kind: Node
  metadata:
    <<: *meta
    annotations:
      machineconfiguration.openshift.io/reason: |
        failed to drain node
kind: List
---
{"kind": "UpgradeConfigList", "apiVersion": "upgrade.managed.openshift.io/v1alpha1", "items": [{"metadata": {"name": "a"}, "spec": {"desired": {"version": 4.10}}}]}
