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

{{- define "tensorwell.key" -}}
- name: {{ .name }}
  valueFrom:
    secretKeyRef:
      name: {{ required "auth.secretName is empty; name a Secret, or set auth.allowAnonymous" .secret | quote }}
      key: {{ .entry }}
{{- end }}
