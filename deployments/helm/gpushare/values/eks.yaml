# EKS, on the AL2023 NVIDIA AMI. It has the driver and the toolkit where the agent looks, and no device plugin.
# The control plane must reach port 9443 of the scheduler's pods.
# Source: Amazon EKS, "Use EKS-optimized accelerated AMIs for GPU instances".
agent:
  # Fargate runs no DaemonSet, and Auto Mode brings its own device plugin.
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate, auto]}
