# Laid over compose.yaml, for a machine with no GPU.
services:
  tensorwell:
    image: tensorwell:cpu
    build:
      args:
        VARIANT: cpu
    environment:
      TENSORWELL_DEVICE: cpu
    deploy:
      resources:
        reservations: !reset null
