# Redis may lose everything, so it has no volume.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: broker
spec:
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: broker }
  template:
    metadata:
      labels: { app: broker }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: redis
          image: redis:8
          # The password goes in on standard input, since anyone on the node can read a command line.
          command:
            - sh
            - -ec
            - |
              exec redis-server - <<END
              requirepass ${REDIS_PASSWORD:?}
              save ""
              END
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: { name: retinaq, key: REDIS_PASSWORD }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          readinessProbe:
            tcpSocket: { port: 6379 }
          resources:
            requests: { cpu: 50m, memory: 64Mi }
---
apiVersion: v1
kind: Service
metadata:
  name: broker
spec:
  selector: { app: broker }
  ports: [{ port: 6379 }]
