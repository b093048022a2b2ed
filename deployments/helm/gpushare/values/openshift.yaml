# OpenShift. Use it together with gpu-operator.yaml.
#
# CRI-O has NRI on by default, but no test shows that its hooks behave as containerd's do. gpushare sets no SELinux
# labels, so containers may be denied the shim, their ledger and the device nodes. Expect to label agent.stateDir
# container_file_t, and to allow device access, before it works.
# Sources: OpenShift's reference of security context constraints, and CRI-O's default configuration.
agent:
  exemptNamespaces: [kube-system, nvidia-gpu-operator]
# The agent is privileged, and the scheduler has a fixed user ID: the default SCC allows neither.
extraObjects:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: '{{ include "gpushare.fullname" . }}-agent-scc'
      namespace: "{{ .Release.Namespace }}"
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:openshift:scc:privileged"}
    subjects:
      - {kind: ServiceAccount, name: '{{ include "gpushare.fullname" . }}-agent', namespace: "{{ .Release.Namespace }}"}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: '{{ include "gpushare.fullname" . }}-scheduler-scc'
      namespace: "{{ .Release.Namespace }}"
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:openshift:scc:nonroot-v2"}
    subjects:
      - {kind: ServiceAccount, name: '{{ include "gpushare.fullname" . }}-scheduler', namespace: "{{ .Release.Namespace }}"}
