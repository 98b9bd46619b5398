{{- with .Values.httpRoute }}
{{- if and .enabled (include "tensorwell.serves" $) }}
{{- if not .parentRefs }}
{{- fail "httpRoute.parentRefs is empty; name the Gateway to attach to" }}
{{- end }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  {{- include "tensorwell.metadata" $ | nindent 2 }}
spec:
  parentRefs:
    {{- toYaml .parentRefs | nindent 4 }}
  {{- with .hostnames }}
  hostnames:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  rules:
    - backendRefs:
        - name: {{ include "tensorwell.name" $ }}
          port: {{ $.Values.service.port }}
      # No limit. It covers the whole download, and Envoy's default is 15 s.
      timeouts:
        request: 0s
{{- end }}
{{- end }}
