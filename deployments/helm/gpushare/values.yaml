image:
  # `make image` builds it. Push it where your nodes can pull it, and name that place here.
  repository: localhost/gpushare
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
# Further objects to install, such as a platform needs. Their strings are templates.
extraObjects: []

agent:
  # Where the NVIDIA driver is on the host. Empty tries /, /run/nvidia/driver and /home/kubernetes/bin/nvidia.
  driverRoot: ""
  # The host's nvidia-cdi-hook, of the NVIDIA Container Toolkit. Empty searches the usual places.
  cdiHook: ""
  # The kubelet's --root-dir.
  kubeletDir: /var/lib/kubelet
  # A stock kubelet listens here whatever its --root-dir is. If this is wrong, the agent stays in ContainerCreating.
  devicePluginDir: /var/lib/kubelet/device-plugins
  # The kubelet's podLogsDir, with no symbolic link in it.
  podLogsDir: /var/log/pods
  # The container runtime's NRI socket.
  nriSocket: /var/run/nri/nri.sock
  # Holds the grants of running containers. It must be writable and allow programs to run.
  stateDir: /var/lib/gpushare
  # Containers here keep their NVIDIA_VISIBLE_DEVICES even if they ask for no GPU.
  exemptNamespaces: [kube-system, gpu-operator]
  # What to do with a container that gets around its limits: enforce ends it, warn only reports it.
  backstop: enforce
  # For tests only: the host path of a simulated driver, to use in place of real GPUs.
  simulatedDriver: ""
  resources:
    requests: {cpu: 50m, memory: 64Mi}
  priorityClassName: system-node-critical
  # The agent idles on a node with no NVIDIA card. Keep it off nodes that run NVIDIA's own device plugin.
  nodeSelector:
    kubernetes.io/os: linux
  affinity: {}
  # A node that a GPU pod can reach needs its agent.
  tolerations:
    - operator: Exists

scheduler:
  # The schedulerName that the webhook gives to pods.
  name: gpushare-scheduler
  # All serve the webhook, and one schedules.
  replicas: 2
  # How cards are chosen: packing, best-fit or spread.
  policy: packing
  # The schedulerNames, as globs, that the webhook replaces. A pod that names another keeps it, with a warning:
  # the agent then chooses its cards, and refuses it if none has room.
  replaces: [default-scheduler, "*user-scheduler"]
  # Evict less important pods to make room on a card.
  preemption: true
  # Ask a node autoscaler for a node, with a pod that never runs, when a share fits a node's total but no single card.
  # There are at most 100 such pods at a time.
  autoscalerPlaceholders: false
  # How long a gang that does not fit waits before cards are kept for it.
  gangPatienceSeconds: 60
  # How long a gang may hold GPUs while it is short of members. Then the rest are evicted.
  gangRepairSeconds: 60
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists}
  kubeScheduler:
    image:
      # Change it if your nodes pull from a mirror.
      repository: registry.k8s.io/kube-scheduler
      # Empty means the cluster's version.
      tag: ""
    resources:
      requests: {cpu: 100m, memory: 128Mi}

speculation:
  # How training jobs that opt in are sped up: gpushare, specon (the published baseline), or "off".
  policy: gpushare
  # How long a moved job takes to train again. A move must be worth that.
  restartTime: 30s

metrics:
  # Metrics name every tenant's pods. This serves them only to callers that Kubernetes knows and allows.
  protected: false
  # RBAC subjects that may run `gpushare top`, `explain` and `doctor` on the whole cluster.
  viewers: []

alerts:
  # A PrometheusRule. Needs the Prometheus Operator.
  enabled: false
  # The labels by which your Prometheus selects rules.
  labels: {}

dashboard:
  # A ConfigMap, with the label that Grafana's sidecar looks for.
  enabled: false
  labels: {grafana_dashboard: "1"}

podMonitor:
  # Needs the Prometheus Operator.
  enabled: false
  interval: 15s
  # The labels by which your Prometheus selects PodMonitors.
  labels: {}
