{{- /*
The agents lose their rights before they stop, so they cannot clear their nodes' status themselves. The Job does that while
Helm waits. The Deployment, for which Helm does not wait, outlasts the kubelets' five minutes, and then removes all of this.
*/ -}}
{{- $name := printf "%s-sweep" (include "gpushare.fullname" $) }}
{{- $labels := include "gpushare.labels" (dict "root" $ "component" "sweep") }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
  annotations: {{ toJson $hook }}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  # To remove itself. Where owner references are enforced, setting one takes the right to delete.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [{{ .Release.Namespace | quote }}], verbs: [get]}
  - apiGroups: ["", apps, rbac.authorization.k8s.io]
    resources: [serviceaccounts, deployments, clusterroles, clusterrolebindings]
    resourceNames: [{{ $name }}]
    verbs: [patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
  annotations: {{ toJson $hook }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  selector:
    matchLabels: {{- include "gpushare.selectorLabels" (dict "root" $ "component" "late-sweep") | nindent 6 }}
  template:
    {{- include "gpushare.sweepPod" (dict "root" $ "name" $name "component" "late-sweep" "restart" "Always" "flag" "--linger=330s") | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "2" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded") $hook | toJson }}
spec:
  backoffLimit: 3
  template:
    {{- include "gpushare.sweepPod" (dict "root" $ "name" $name "component" "sweep" "restart" "Never" "flag" "--wait=1m") | nindent 4 }}

{{- define "gpushare.sweepPod" -}}
{{- $values := .root.Values -}}
metadata:
  labels: {{- include "gpushare.labels" . | nindent 4 }}
spec:
  restartPolicy: {{ .restart }}
  serviceAccountName: {{ .name }}
  imagePullSecrets: {{ toJson $values.imagePullSecrets }}
  nodeSelector: {{ toJson $values.scheduler.nodeSelector }}
  tolerations: {{ toJson $values.scheduler.tolerations }}
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: sweep
      image: {{ include "gpushare.image" .root | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: [gpushare, sweep, --hook={{ .name }}]
      args: [{{ .flag }}]
      resources: {{ toJson $values.scheduler.resources }}
      securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}
