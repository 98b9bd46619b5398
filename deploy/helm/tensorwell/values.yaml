server:
  # false leaves out the Deployment and all that leads to it, for a release that is only a Job.
  enabled: true

# Each replica holds one GPU, so this is the number of GPUs to use. Autoscaling replaces it.
replicas: 1

image:
  # Where you pushed the image that the Dockerfile builds.
  repository: tensorwell
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

gpu:
  # false claims no GPU and makes tensors on the CPU.
  enabled: true
  # For a MIG slice, a name such as nvidia.com/mig-1g.10gb.
  resource: nvidia.com/gpu
  # Needed where NVIDIA's runtime is not the nodes' default, as on k3s.
  runtimeClassName: ""

auth:
  # A Secret that you create. Its entry `api-keys` holds the keys, separated by commas.
  secretName: tensorwell-keys
  # true serves anyone who can reach the Service or a route to it, and reads no Secret. The server
  # then answers only to the names of those, and to any in settings.allowed_hosts.
  allowAnonymous: false

repos:
  # A volume's source, such as {persistentVolumeClaim: {claimName: twins}}. Each owner/name folder
  # in it is served under /hub. It is mounted read-only, by every replica. See docs/hub.md.
  volume: {}
  # The folder in the volume that holds the owners, if that is not its root.
  subPath: ""
  # In place of a volume, a ConfigMap for each repository, such as {twins/llama: llama}.
  configMaps: {}

# The server's settings, in lower case and without TENSORWELL_. See docs/operations.md.
settings:
  # Time for the Service and any gateway to stop sending to a pod that is ending.
  drain_delay_seconds: 10
  grace_seconds: 120
  # Longer than the hour for which Envoy, which many gateways use, keeps an idle connection.
  keep_alive_seconds: 3660

# The GPU is added to these. Requests may hold a quarter of the memory limit.
resources:
  requests:
    cpu: 2
    memory: 8Gi
  limits:
    memory: 8Gi

service:
  type: ClusterIP
  port: 80
  annotations: {}

# The way in from outside, through Gateway API. End TLS at the Gateway's listener.
httpRoute:
  enabled: false
  # The Gateways to attach to, such as [{name: public, namespace: gateways, sectionName: https}].
  parentRefs: []
  hostnames: []

# For a cluster without Gateway API.
ingress:
  enabled: false
  className: ""
  host: ""
  # A Secret with the host's certificate. Without one, keys cross the network in the clear.
  tlsSecretName: ""
  # Laid over the chart's own, which only the retired ingress-nginx is sure to read.
  annotations: {}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

autoscaling:
  enabled: false
  minReplicas: 1
  maxReplicas: 4
  # Percent of the CPU request, or 0 for no such target.
  targetCpuPercent: 75
  # Streams for each pod, or 0. The custom metrics API must serve tensorwell_streams.
  targetStreams: 0

# For the Prometheus Operator. It scrapes with the entry `metrics-key` of the Secret above.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}

# A new pod can start before an old one ends only if a GPU is spare. If one is, swap these.
rollingUpdate:
  maxSurge: 0
  maxUnavailable: 1

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

# An Indexed Job that writes one checkpoint, a part in each pod. It needs Kubernetes 1.29 or later.
# Of the values above it takes only `image`, and with job.gpu the GPU's resource and runtime class.
job:
  enabled: false
  # `make` takes a spec or a folder of specs, and `twin` a model or its config.json.
  command: twin
  # An address, such as hf://owner/model or s3://bucket/prefix, or a path in /config or /claim.
  source: ""
  # An s3://, gs:// or az:// address, or a folder in /claim.
  output: ""
  # More words for the command, such as [--max-shard-size, 5GB]. No shell reads them.
  options: []
  parts: 4
  # How many parts run at once. 0 means all.
  parallelism: 0
  # How often each part may fail and be run again. An eviction does not count.
  retries: 3
  # A Secret whose entries become environment variables, such as AWS_ACCESS_KEY_ID and HF_TOKEN.
  secretName: ""
  # A ConfigMap to mount at /config.
  configMapName: ""
  # A PersistentVolumeClaim to mount at /claim. Parts on several nodes need ReadWriteMany.
  claimName: ""
  # The group to which Kubernetes gives the claim's files, where its driver allows. null leaves them.
  fsGroup: 10001
  # true gives each part one GPU.
  gpu: false
  resources:
    requests:
      cpu: 2
      memory: 4Gi
    limits:
      memory: 4Gi
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
