{{- if and .Values.disruptionBudget.enabled (include "tensorwell.serves" .) -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tensorwell.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "tensorwell.selector" . | nindent 6 }}
{{- end }}
