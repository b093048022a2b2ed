# GKE Standard, on node pools created with --node-labels=gke-no-default-nvidia-gpu-device-plugin=true.
# A private cluster's firewall must let the control plane reach port 9443.
# Sources: NVIDIA's GPU Operator page for GKE, and Container-Optimized OS, "Disks and file system overview".
agent:
  nodeSelector:
    gke-no-default-nvidia-gpu-device-plugin: "true"
  # Container-Optimized OS mounts /var noexec, and containers must be able to load the shim.
  stateDir: /home/kubernetes/bin/gpushare
# GKE admits the critical priority classes outside kube-system only under a quota.
extraObjects:
  - apiVersion: v1
    kind: ResourceQuota
    metadata:
      name: '{{ include "gpushare.fullname" . }}-critical-pods'
      namespace: "{{ .Release.Namespace }}"
    spec:
      hard: {pods: "100000"}
      scopeSelector:
        matchExpressions:
          - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
