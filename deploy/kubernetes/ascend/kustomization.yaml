# One NPU for each rank, from Ascend's device plugin, with the node's driver and CANN. It has never run on such a node.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - path: ranks.yaml
