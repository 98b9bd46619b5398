apiVersion: v2
name: tensorwell
description: PyTorch's tensors for programs in any language, streamed as safetensors
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
