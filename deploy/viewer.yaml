# Grants read access to everything that fleetwatch watches to the group `fleetwatch:viewers`.
# Drop the rules of the platforms that you do not run.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetwatch-viewer
rules:
  # This lets fleetwatch tell a mistyped `-n` from an empty namespace, and recognize a cluster by `kube-system`.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # Cluster API and Giant Swarm
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machinesets, machinepools, machines, machinehealthchecks]
    verbs: [get, list, watch]
  # A Cluster may refer to any provider's control plane. Add yours if it lives in another group.
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [exp.cluster.x-k8s.io]
    resources: [machinepools]
    verbs: [get, list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [azuremachines, azuremanagedcontrolplanes, azureasomanagedcontrolplanes, gcpmanagedcontrolplanes]
    verbs: [get, list, watch]
  # Gardener: the garden, then the seeds
  - apiGroups: [core.gardener.cloud]
    resources: [shoots, cloudprofiles, namespacedcloudprofiles]
    verbs: [get, list, watch]
  - apiGroups: [extensions.gardener.cloud]
    resources: [workers]
    verbs: [get, list, watch]
  - apiGroups: [machine.sapcloud.io]
    resources: [machinedeployments, machinesets, machines]
    verbs: [get, list, watch]
  # OpenShift. A MachineConfig holds the pull secret: fleetwatch asks for its metadata alone, but RBAC cannot limit it to that.
  - apiGroups: [config.openshift.io]
    resources: [clusterversions, clusteroperators, infrastructures]
    verbs: [get, list, watch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools, machineconfigs]
    verbs: [get, list, watch]
  - apiGroups: [upgrade.managed.openshift.io]
    resources: [upgradeconfigs]
    verbs: [get, list, watch]
  # Plain clusters with Karpenter, k3s or RKE2
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodepools]
    verbs: [get, list, watch]
  - apiGroups: [upgrade.cattle.io]
    resources: [plans]
    verbs: [get, list, watch]
  # Plain clusters, workload clusters, Gardener's shoots and OpenShift
  - apiGroups: [""]
    resources: [nodes, events]
    verbs: [get, list, watch]
  # The pod that holds a drain. These are optional, and whoever may read pods can see their environment.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [shoot-info, managed-upgrade-operator-config]
    verbs: [get, list, watch]
  # `fleetwatch check`. Without one of these, its check is reported as not checked.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [apiserver.openshift.io]
    resources: [apirequestcounts]
    verbs: [list]
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetwatch-viewer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetwatch-viewer}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "fleetwatch:viewers"}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "fleetwatch:operators"}
