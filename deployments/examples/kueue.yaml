# A Kueue queue for eight 80Gi GPUs, counted in shares, and a Job that waits in it.
# Kueue adds up shares, so an admitted Job can still wait for a card with room.
#
# In a namespace that converts, Kueue sees a plain pod as converted, so its ClusterQueue must cover
# nvidia.com/gpushare, and nvidia.com/gpushare-memory if the pod has gpumem.
#
# Kueue reads a Job's template, which is never converted. A quota on nvidia.com/gpu goes on working, but charges
# a whole GPU for a share. To charge such a Job to this quota instead, add this to Kueue's own configuration:
#
#   resources:
#     transformations:
#       - {input: nvidia.com/gpu, strategy: Replace, outputs: {nvidia.com/gpushare: 100}}
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: shared-gpus
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: research
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [nvidia.com/gpushare, nvidia.com/gpushare-memory]
      flavors:
        - name: shared-gpus
          resources:
            - {name: nvidia.com/gpushare, nominalQuota: 800}
            # Only memory that a Job states is counted.
            - {name: nvidia.com/gpushare-memory, nominalQuota: 640Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: research
spec:
  clusterQueue: research
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  labels:
    kueue.x-k8s.io/queue-name: research
spec:
  suspend: true
  completions: 8
  parallelism: 8
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: trial
          image: registry.example.com/trial:1
          resources:
            limits:
              nvidia.com/gpushare: 25
              nvidia.com/gpushare-memory: 20Gi
