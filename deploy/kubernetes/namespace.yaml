apiVersion: v1
kind: Namespace
metadata:
  name: retinaq
  labels:
    pod-security.kubernetes.io/enforce: restricted
