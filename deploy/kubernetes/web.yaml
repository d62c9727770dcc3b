apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: { image: retinaq }
spec:
  replicas: 2
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: retinaq
          args: [web, --host, 0.0.0.0]
          env:
            - { name: RETINAQ_HTTPS, value: "true" }
            - { name: RETINAQ_PROXIES, value: "1" }
          ports: [{ name: http, containerPort: 8000 }]
          # Not /readyz: uploads and reading must go on while the workers are away.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 2Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: { app: web }
  ports: [{ name: http, port: 80, targetPort: http }]
---
# Let your ingress controller pass large, slow uploads, and keep query strings out of its logs.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
spec:
  tls:
    - hosts: [screening.example.org]
      secretName: retinaq-tls
  rules:
    - host: screening.example.org
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: web, port: { name: http } }
