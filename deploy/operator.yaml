# Grants the writes that actions need to the group `fleetwatch:operators`. Apply viewer.yaml too.
# `patch` covers the whole object, not only the fields that fleetwatch writes. A RoleBinding narrows it to a namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetwatch-operator
rules:
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machines]
    verbs: [patch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [patch]
  - apiGroups: [core.gardener.cloud]
    resources: [shoots]
    verbs: [patch]
  - apiGroups: [upgrade.managed.openshift.io]
    resources: [upgradeconfigs]
    verbs: [patch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetwatch-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetwatch-operator}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "fleetwatch:operators"}
