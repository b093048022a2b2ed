# For the GPU Operator 26.7 or later, which labels its GPU nodes so. To upgrade the driver it changes the label,
# and waits for the pods that have it in their nodeSelector; an affinity would not do. It then evicts GPU pods as it
# is configured to, including those with a share, and sets the label back. An older operator sets no such label,
# so this file would select no node.
# Sources: the GPU Operator's 26.7 release notes, and the code of k8s-driver-manager.
agent:
  nodeSelector:
    nvidia.com/gpu.deploy.client: "true"
