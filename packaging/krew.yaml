# A template: scripts/krew-manifest fills in the version, the address of the release and the checksums.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: fleetwatch
spec:
  version: v@VERSION@
  shortDescription: Monitor Kubernetes fleet upgrades
  description: |
    Shows which upgrades are not done, which pool holds each back, why, and when it
    will end, for Cluster API, Giant Swarm, Gardener, OpenShift, and any
    other cluster by its Nodes.
  platforms:
    - selector:
        matchLabels: {os: linux, arch: amd64}
      uri: "@URL@/fleetwatch-x86_64-unknown-linux-musl.tar.gz"
      sha256: "@fleetwatch-x86_64-unknown-linux-musl.tar.gz@"
      bin: fleetwatch-x86_64-unknown-linux-musl/fleetwatch
    - selector:
        matchLabels: {os: linux, arch: arm64}
      uri: "@URL@/fleetwatch-aarch64-unknown-linux-musl.tar.gz"
      sha256: "@fleetwatch-aarch64-unknown-linux-musl.tar.gz@"
      bin: fleetwatch-aarch64-unknown-linux-musl/fleetwatch
    - selector:
        matchLabels: {os: darwin, arch: amd64}
      uri: "@URL@/fleetwatch-x86_64-apple-darwin.tar.gz"
      sha256: "@fleetwatch-x86_64-apple-darwin.tar.gz@"
      bin: fleetwatch-x86_64-apple-darwin/fleetwatch
    - selector:
        matchLabels: {os: darwin, arch: arm64}
      uri: "@URL@/fleetwatch-aarch64-apple-darwin.tar.gz"
      sha256: "@fleetwatch-aarch64-apple-darwin.tar.gz@"
      bin: fleetwatch-aarch64-apple-darwin/fleetwatch
