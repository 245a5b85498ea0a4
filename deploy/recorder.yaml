# Runs a recorder for its own cluster. Apply viewer.yaml too, and set the image to one built from the Containerfile.
apiVersion: v1
kind: Namespace
metadata:
  name: fleetwatch
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: fleetwatch-recorder, namespace: fleetwatch}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetwatch-recorder
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetwatch-viewer}
subjects:
  - {kind: ServiceAccount, name: fleetwatch-recorder, namespace: fleetwatch}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: fleetwatch-history, namespace: fleetwatch}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: fleetwatch-recorder, namespace: fleetwatch}
spec:
  replicas: 1
  # The volume can be mounted on one node at a time.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: fleetwatch}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetwatch}
    spec:
      serviceAccountName: fleetwatch-recorder
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: recorder
          image: fleetwatch:0.1.0
          args: [record, --read-only, --listen, "0.0.0.0:9847"]
          env:
            - {name: HOME, value: /state}
            - {name: XDG_STATE_HOME, value: /state}
          ports:
            - {name: metrics, containerPort: 9847}
          # Not /healthz: a recorder that cannot write its history must stay up, to keep its backlog and report that.
          livenessProbe:
            tcpSocket: {port: metrics}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /state}
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: fleetwatch-history}
---
apiVersion: v1
kind: Service
metadata:
  name: fleetwatch-recorder
  namespace: fleetwatch
  labels: {app.kubernetes.io/name: fleetwatch}
spec:
  selector: {app.kubernetes.io/name: fleetwatch}
  ports:
    - {name: metrics, port: 9847, targetPort: metrics}
