{{- if dig "job" "enabled" false .Values.AsMap }}
{{- $job := .Values.job }}
{{- if semverCompare "<1.29.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "the Job needs Kubernetes 1.29 or later, which counts each part's retries apart" }}
{{- end }}
{{- $inClaim := regexMatch "^/claim(/|$)" (clean $job.output) }}
{{- if not (or $inClaim (regexMatch "^(s3|gs|az)://." $job.output)) }}
{{- fail "job.output must be an s3://, gs:// or az:// address, or a folder in /claim; anywhere else it would be lost with the pods" }}
{{- end }}
{{- if not (regexMatch "^([a-z0-9]+://.|/(config|claim)(/|$))" $job.source) }}
{{- fail "job.source must be an address, such as hf://owner/model, or a path in /config or /claim" }}
{{- end }}
{{- if and (or $inClaim (hasPrefix "/claim" $job.source)) (not $job.claimName) }}
{{- fail "job.claimName is empty; name the PersistentVolumeClaim to mount at /claim" }}
{{- end }}
{{- if and (hasPrefix "/config" $job.source) (not $job.configMapName) }}
{{- fail "job.configMapName is empty; name the ConfigMap to mount at /config" }}
{{- end }}
{{- range $job.options }}
{{- if regexMatch "^(-o|--o|--p)" . }}
{{- fail (printf "job.options has %s; set job.output and job.parts instead" .) }}
{{- end }}
{{- end }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "tensorwell.jobName" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "tensorwell.jobLabels" . | nindent 4 }}
spec:
  {{- include "tensorwell.jobSpec" . | nindent 2 }}
{{- else if not (include "tensorwell.serves" .) }}
{{- fail "server.enabled and job.enabled are both false, so there is nothing to install" }}
{{- end }}
