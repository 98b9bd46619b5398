{{- if include "tensorwell.serves" . }}
{{- $gpu := .Values.gpu }}
{{- $resources := deepCopy .Values.resources }}
{{- if or (hasKey $resources.limits $gpu.resource) (hasKey $resources.requests $gpu.resource) }}
{{- fail (printf "resources names %s, but each replica holds one GPU; set replicas instead" $gpu.resource) }}
{{- end }}
{{- if $gpu.enabled }}
{{- $_ := set $resources.limits $gpu.resource 1 }}
{{- end }}
{{- if and .Values.repos.subPath (not .Values.repos.volume) }}
{{- fail "repos.subPath is set, but repos.volume is empty; name the volume that holds it" }}
{{- end }}
{{- if and .Values.repos.configMaps .Values.repos.volume }}
{{- fail "repos.configMaps and repos.volume are both set; use one of them" }}
{{- end }}
{{- if not (or .Values.rollingUpdate.maxSurge .Values.rollingUpdate.maxUnavailable) }}
{{- fail "rollingUpdate.maxSurge and rollingUpdate.maxUnavailable are both 0, so no pod could be replaced" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tensorwell.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- toYaml .Values.rollingUpdate | nindent 6 }}
  selector:
    matchLabels:
      {{- include "tensorwell.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tensorwell.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "tensorwell.pod" . | nindent 6 }}
      # The drain, then the grace for streams, then time to exit.
      terminationGracePeriodSeconds: {{ add .Values.settings.drain_delay_seconds .Values.settings.grace_seconds 10 }}
      securityContext:
        {{- include "tensorwell.podSecurity" . | nindent 8 }}
      containers:
        - {{ include "tensorwell.container" . | indent 10 | trim }}
          ports:
            - name: http
              containerPort: 8000
          env:
            # With cuda, a broken driver stops the server, which would otherwise use the CPU.
            - name: TENSORWELL_DEVICE
              value: {{ $gpu.enabled | ternary "cuda" "cpu" }}
            {{- $secret := .Values.auth.secretName }}
            {{- if .Values.auth.allowAnonymous }}
            - name: TENSORWELL_ALLOW_ANONYMOUS
              value: "true"
            - name: TENSORWELL_ALLOWED_HOSTS
              value: {{ include "tensorwell.hosts" . | quote }}
            {{- else if .Values.podMonitor.enabled }}
            {{- include "tensorwell.key" (dict "name" "API_KEYS" "secret" $secret "entry" "api-keys") | nindent 12 }}
            {{- include "tensorwell.key" (dict "name" "METRICS_KEY" "secret" $secret "entry" "metrics-key") | nindent 12 }}
            - name: TENSORWELL_API_KEYS
              value: $(API_KEYS),$(METRICS_KEY)
            {{- else }}
            {{- include "tensorwell.key" (dict "name" "TENSORWELL_API_KEYS" "secret" $secret "entry" "api-keys") | nindent 12 }}
            {{- end }}
            {{- if or .Values.repos.volume .Values.repos.configMaps }}
            - name: TENSORWELL_REPOS
              value: /repos
            {{- end }}
            {{- range $name, $value := omit .Values.settings "allowed_hosts" }}
            - name: TENSORWELL_{{ upper $name }}
              value: {{ include "tensorwell.setting" $value | quote }}
            {{- end }}
          # The server listens only once it has made a tensor.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            {{- toYaml $resources | nindent 12 }}
          volumeMounts:
            - name: kernels
              mountPath: /tmp
            {{- if .Values.repos.volume }}
            - name: repos
              mountPath: /repos
              readOnly: true
              {{- with .Values.repos.subPath }}
              subPath: {{ quote . }}
              {{- end }}
            {{- end }}
            {{- range $repository, $_ := .Values.repos.configMaps }}
            - name: repo-{{ sha256sum $repository | trunc 16 }}
              mountPath: /repos/{{ $repository }}
            {{- end }}
      volumes:
        # numba reads the image's compiled kernels only from a folder that it can write to.
        - name: kernels
          emptyDir: {}
        {{- with .Values.repos.volume }}
        - name: repos
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- range $repository, $configMap := .Values.repos.configMaps }}
        - name: repo-{{ sha256sum $repository | trunc 16 }}
          configMap: {name: {{ quote $configMap }}}
        {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "tensorwell.selector" . | nindent 14 }}
      {{- include "tensorwell.placement" (dict "of" .Values "gpu" (and $gpu.enabled $gpu)) | trim | nindent 6 }}
{{- end }}
