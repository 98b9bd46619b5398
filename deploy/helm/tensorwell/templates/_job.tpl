{{/* Another name than the server's, so that its Service and disruption budget select none of these. */}}
{{- define "tensorwell.jobLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}-job
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/*
A Job cannot be changed, so its name holds a hash of its spec: an upgrade then replaces the Job if
it differs, and leaves it alone if not. The name leaves room for the index in a pod's host name.
*/}}
{{- define "tensorwell.jobName" -}}
{{- $name := include "tensorwell.name" . | trimAll "\"" | trunc 48 | trimAll "-." }}
{{- printf "%s-%s" $name (include "tensorwell.jobSpec" . | fromYaml | toJson | sha256sum | trunc 8) }}
{{- end }}

{{- define "tensorwell.jobSpec" -}}
{{- $job := .Values.job }}
{{- $resources := deepCopy $job.resources }}
{{- if $job.gpu }}{{ $_ := set $resources.limits .Values.gpu.resource 1 }}{{ end -}}
completionMode: Indexed
completions: {{ $job.parts }}
parallelism: {{ $job.parallelism | default $job.parts }}
backoffLimitPerIndex: {{ $job.retries }}
podFailurePolicy:
  rules:
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget, status: "True"}]
    # Bad usage or a bad spec, which every part would meet on every try.
    - action: FailJob
      onExitCodes: {operator: In, values: [2]}
template:
  metadata:
    labels:
      {{- include "tensorwell.jobLabels" . | nindent 6 }}
    {{- with $job.podAnnotations }}
    annotations:
      {{- toYaml . | nindent 6 }}
    {{- end }}
  spec:
    {{- include "tensorwell.pod" . | nindent 4 }}
    restartPolicy: Never
    securityContext:
      {{- include "tensorwell.podSecurity" . | nindent 6 }}
      {{- if and $job.claimName $job.fsGroup }}
      fsGroup: {{ int64 $job.fsGroup }}
      fsGroupChangePolicy: OnRootMismatch
      {{- end }}
    containers:
      - {{ include "tensorwell.container" . | indent 8 | trim }}
        args:
          # Kubernetes would expand $(NAME) in the user's words, even to a Secret's entry.
          {{- range concat (list $job.command $job.source "--output" $job.output) $job.options }}
          - {{ replace "$" "$$" . | toJson }}
          {{- end }}
          - --part
          - $(JOB_COMPLETION_INDEX)/{{ $job.parts }}
        env:
          - name: TENSORWELL_DEVICE
            value: {{ $job.gpu | ternary "cuda" "cpu" }}
        {{- with $job.secretName }}
        envFrom:
          - secretRef: {name: {{ quote . }}}
        {{- end }}
        resources:
          {{- toYaml $resources | nindent 10 }}
        volumeMounts:
          - {name: tmp, mountPath: /tmp}
          {{- if $job.configMapName }}
          - {name: config, mountPath: /config}
          {{- end }}
          {{- if $job.claimName }}
          - {name: claim, mountPath: /claim}
          {{- end }}
    volumes:
      # For the compiled kernels and Hugging Face's cache.
      - {name: tmp, emptyDir: {}}
      {{- with $job.configMapName }}
      - {name: config, configMap: {name: {{ quote . }}}}
      {{- end }}
      {{- with $job.claimName }}
      - {name: claim, persistentVolumeClaim: {claimName: {{ quote . }}}}
      {{- end }}
    {{- include "tensorwell.placement" (dict "of" $job "gpu" (and $job.gpu .Values.gpu)) | trim | nindent 4 }}
{{- end }}
