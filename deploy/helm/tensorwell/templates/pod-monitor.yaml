{{- if and .Values.podMonitor.enabled (include "tensorwell.serves" .) -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "tensorwell.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- mergeOverwrite (include "tensorwell.labels" . | fromYaml) .Values.podMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "tensorwell.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.podMonitor.interval }}
      {{- if not .Values.auth.allowAnonymous }}
      authorization:
        type: Bearer
        credentials:
          name: {{ quote .Values.auth.secretName }}
          key: metrics-key
      {{- end }}
{{- end }}
