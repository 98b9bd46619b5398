{{- with .Values.autoscaling }}
{{- if and .enabled (include "tensorwell.serves" $) }}
{{- if gt (int .minReplicas) (int .maxReplicas) }}
{{- fail "autoscaling.minReplicas is more than autoscaling.maxReplicas" }}
{{- end }}
{{- if not (or .targetCpuPercent .targetStreams) }}
{{- fail "autoscaling has no target; set autoscaling.targetCpuPercent or autoscaling.targetStreams" }}
{{- end }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "tensorwell.metadata" $ | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "tensorwell.name" $ }}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    {{- with .targetCpuPercent }}
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: {{ . }}
    {{- end }}
    {{- with .targetStreams }}
    - type: Pods
      pods:
        metric:
          name: tensorwell_streams
        target:
          type: AverageValue
          averageValue: {{ quote . }}
    {{- end }}
{{- end }}
{{- end }}
