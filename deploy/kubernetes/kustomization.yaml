# PostgreSQL and the S3 store are yours to provide. docs/operations.md says how to apply this.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: retinaq
resources: [namespace.yaml, broker.yaml, migrate.yaml, web.yaml, dispatcher.yaml, worker.yaml, receiver.yaml]
images:
  - name: retinaq
    newName: registry.example.org/retinaq
    newTag: 0.1.0
secretGenerator:
  - name: retinaq
    envs: [secrets.env]
patches:
  - path: common.yaml
    target: { labelSelector: image=retinaq }
