{{- define "tensorwell.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" | quote -}}
{{- end }}

{{- define "tensorwell.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tensorwell.labels" -}}
{{ include "tensorwell.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "tensorwell.metadata" -}}
name: {{ include "tensorwell.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "tensorwell.labels" . | nindent 2 }}
{{- end }}

{{/* Empty if there is no server. Values that `--reuse-values` kept from an older chart lack `server`. */}}
{{- define "tensorwell.serves" -}}
{{- if dig "server" "enabled" true .Values.AsMap }}true{{ end }}
{{- end }}

{{/* What every pod has. */}}
{{- define "tensorwell.pod" -}}
automountServiceAccountToken: false
# Service links are named TENSORWELL_..., like the server's settings.
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "tensorwell.podSecurity" -}}
runAsNonRoot: true
seccompProfile:
  type: RuntimeDefault
{{- end }}

{{/* What every container has. */}}
{{- define "tensorwell.container" -}}
name: tensorwell
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* Where a pod may run. `of` holds the user's choices, and `gpu` is empty for a pod that has none. */}}
{{- define "tensorwell.placement" -}}
{{- $tolerations := .of.tolerations }}
{{- with .gpu }}
{{- $tolerations = append $tolerations (dict "key" "nvidia.com/gpu" "operator" "Exists" "effect" "NoSchedule") }}
{{- with .runtimeClassName }}
runtimeClassName: {{ quote . }}
{{- end }}
{{- end }}
{{- with $tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .of.nodeSelector }}
nodeSelector:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .of.affinity }}
affinity:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Numbers go through JSON, because a template would print a large one as 1.6777216e+07. */}}
{{- define "tensorwell.setting" -}}
{{- if kindIs "slice" . }}{{ join "," . }}
{{- else if kindIs "string" . }}{{ . }}
{{- else }}{{ toJson . }}
{{- end }}
{{- end }}

{{/* The names by which the Service and the routes reach the server, and the operator's own. */}}
{{- define "tensorwell.hosts" -}}
{{- $name := include "tensorwell.name" . | trimAll "\"" }}
{{- $full := printf "%s.%s" $name .Release.Namespace }}
{{- $hosts := list $name $full (printf "%s.svc" $full) (printf "%s.svc.cluster.local" $full) }}
{{- if .Values.ingress.enabled }}{{ $hosts = append $hosts .Values.ingress.host }}{{ end }}
{{- if .Values.httpRoute.enabled }}{{ $hosts = concat $hosts .Values.httpRoute.hostnames }}{{ end }}
{{- concat $hosts (.Values.settings.allowed_hosts | default list) | join "," }}
{{- end }}

{{- define "tensorwell.key" -}}
- name: {{ .name }}
  valueFrom:
    secretKeyRef:
      name: {{ required "auth.secretName is empty; name a Secret, or set auth.allowAnonymous" .secret | quote }}
      key: {{ .entry }}
{{- end }}
