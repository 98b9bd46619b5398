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
