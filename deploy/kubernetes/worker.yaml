# One process a pod, serving all four stages. For a pool of chosen stages, copy this and add --stage.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  labels: { image: retinaq }
spec:
  selector:
    matchLabels: { app: worker }
  template:
    metadata:
      labels: { app: worker }
    spec:
      containers:
        - name: retinaq
          args: [worker, --workers, "1"]
          startupProbe:
            exec: &pulse # the process touches a file every second
              command: [sh, -c, "find /tmp/retinaq-* -type f -mmin -1 | grep -q ."]
            failureThreshold: 18
          livenessProbe:
            exec: *pulse
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 768Mi }
            limits: { memory: 2Gi }
---
# Needs KEDA. The backlog is in the database: the length of Redis's queues says nothing about it.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: { name: worker }
  minReplicaCount: 1
  maxReplicaCount: 20
  triggers:
    - type: postgresql
      metadata:
        connectionFromEnv: RETINAQ_DATABASE_URL
        query: SELECT count(*) FROM jobs WHERE status IN ('queued', 'running')
        targetQueryValue: "500"
