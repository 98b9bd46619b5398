{{- define "tensorwell.streaming" -}}
# A response can be a terabyte, which nginx would spool to disk.
nginx.ingress.kubernetes.io/proxy-buffering: "off"
# The server limits bodies itself, and its refusal names the limit.
nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
nginx.ingress.kubernetes.io/proxy-body-size: "0"
# Replaying torch's generator can leave a response silent for tens of seconds.
nginx.ingress.kubernetes.io/proxy-read-timeout: "300"
{{- end }}

{{- with .Values.ingress }}
{{- if and .enabled (include "tensorwell.serves" $) }}
{{- $host := required "ingress.host is empty; give the name that clients will use" .host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "tensorwell.metadata" $ | nindent 2 }}
  annotations:
    {{- mergeOverwrite (include "tensorwell.streaming" $ | fromYaml) .annotations | toYaml | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tlsSecretName }}
  tls:
    - hosts: [{{ quote $host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "tensorwell.name" $ }}
                port:
                  name: http
{{- end }}
{{- end }}
