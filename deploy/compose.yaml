# One server on one GPU. See docs/deployment.md.
name: tensorwell

services:
  tensorwell:
    image: tensorwell:cuda
    build:
      context: ..
    pull_policy: build
    environment:
      TENSORWELL_API_KEYS: ${TENSORWELL_API_KEYS:?set it to one or more keys, separated by commas}
      # The service's own name, for a server whose keys are replaced by TENSORWELL_ALLOW_ANONYMOUS.
      TENSORWELL_ALLOWED_HOSTS: tensorwell,${TENSORWELL_ALLOWED_HOSTS:-}
      # A broken driver then stops the server, which would otherwise use the CPU.
      TENSORWELL_DEVICE: cuda
      TENSORWELL_GRACE_SECONDS: "25"
    # Longer than TENSORWELL_GRACE_SECONDS, so that the server ends by itself.
    stop_grace_period: 35s
    ports:
      - ${PUBLISH:-127.0.0.1:8000}:8000
    restart: unless-stopped
    read_only: true
    tmpfs:
      # Triton loads a library that it builds here, and Docker's default is noexec.
      - /tmp:size=256m,mode=1777,exec
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    deploy:
      resources:
        limits:
          memory: ${MEMORY:-8g}
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
