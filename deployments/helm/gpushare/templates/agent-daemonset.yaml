{{- $agent := dict "root" $ "component" "agent" }}
{{- $name := printf "%s-agent" (include "gpushare.fullname" $) }}
{{- with .Values.agent }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "gpushare.labels" $agent | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "gpushare.selectorLabels" $agent | nindent 6 }}
  # The kubelet fails, for good, a pod that arrives while no agent is there. So the new one starts first.
  updateStrategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {{- include "gpushare.labels" $agent | nindent 8 }}
      annotations: {kubectl.kubernetes.io/default-container: agent}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: {{ .priorityClassName | quote }}
      # The driver reports use by the host's process IDs.
      hostPID: true
      terminationGracePeriodSeconds: 30
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      nodeSelector: {{ toJson .nodeSelector }}
      affinity: {{ toJson .affinity }}
      tolerations: {{ toJson .tolerations }}
      initContainers:
        # The runtime goes on without an agent that dies or hangs. This sidecar then refuses the container, and the kubelet tries again.
        - name: guard
          restartPolicy: Always
          image: {{ include "gpushare.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [gpushare-guard, {{ print "--nri-socket=" .nriSocket | quote }}]
          env:
            - {name: GOMAXPROCS, value: "1"}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {{ toJson (.resources).limits }}
          # SELinux keeps other containers from the runtime's socket.
          securityContext: {privileged: true, runAsUser: 0, runAsGroup: 0, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: nri, mountPath: {{ dir .nriSocket | quote }}}
      containers:
        - name: agent
          image: {{ include "gpushare.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [gpushare-agent]
          args:
            - --node-name=$(NODE_NAME)
            - --pod-uid=$(POD_UID)
            - --host-root=/host
            - --listen=:9400
            {{- if $.Values.metrics.protected }}
            - --protect-metrics
            {{- end }}
            - --backstop={{ .backstop }}
            - --weigh-spare-time={{ eq $.Values.speculation.policy "gpushare" }}
            - {{ print "--kubelet-dir=" .kubeletDir | quote }}
            - {{ print "--pod-logs-dir=" .podLogsDir | quote }}
            - {{ print "--nri-socket=" .nriSocket | quote }}
            - {{ print "--state-dir=" .stateDir | quote }}
            - {{ print "--exempt-namespaces=" (join "," .exemptNamespaces) | quote }}
            {{- range $flag, $path := dict "driver-root" .driverRoot "cdi-hook" .cdiHook "simulated-driver" .simulatedDriver }}
            {{- if $path }}
            - {{ printf "--%s=%s" $flag $path | quote }}
            {{- end }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: POD_UID
              valueFrom:
                fieldRef: {fieldPath: metadata.uid}
            # GPU nodes have many cores, and Go keeps memory for each one that it may use.
            - name: GOMAXPROCS
              value: "2"
          ports:
            - {name: metrics, containerPort: 9400}
          # Opening the driver of a large node can take minutes.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson .resources }}
          securityContext:
            privileged: true
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: device-plugins, mountPath: {{ print .kubeletDir "/device-plugins" | clean | quote }}}
            - {name: nri, mountPath: {{ dir .nriSocket | quote }}}
            - {name: state, mountPath: {{ quote .stateDir }}}
      volumes:
        - name: host
          hostPath: {path: /, type: Directory}
        # If this one is missing, agent.devicePluginDir is wrong.
        - name: device-plugins
          hostPath: {path: {{ quote .devicePluginDir }}, type: Directory}
        - name: nri
          hostPath: {path: {{ dir .nriSocket | quote }}, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: {{ quote .stateDir }}, type: DirectoryOrCreate}
{{- end }}
