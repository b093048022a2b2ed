# AKS, on GPU node pools of the default kind, which have the driver and the toolkit, and no device plugin.
# The managed GPU stack includes one, so leave it off.
# Sources: AKS's pages on managed GPU node pools and node labels, and NVIDIA's GPU Operator page for AKS.
agent:
  nodeSelector:
    kubernetes.azure.com/accelerator: nvidia
