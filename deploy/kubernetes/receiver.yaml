# For cameras that send by DICOM. It refuses every sender until an administrator adds one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: receiver
  labels: { image: retinaq }
spec:
  selector:
    matchLabels: { app: receiver }
  template:
    metadata:
      labels: { app: receiver }
    spec:
      containers:
        - name: retinaq
          args: [receiver, --host, 0.0.0.0]
          ports: [{ name: dicom, containerPort: 11112 }]
          startupProbe:
            exec: &pulse # the process touches a file every second
              command: [sh, -c, "find /tmp/retinaq-* -type f -mmin -1 | grep -q ."]
            failureThreshold: 18
          livenessProbe:
            exec: *pulse
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 2Gi }
---
# DICOM is not encrypted, so this is not published. Give it a load balancer that only the cameras' network reaches,
# with externalTrafficPolicy: Local if senders are held to their addresses.
apiVersion: v1
kind: Service
metadata:
  name: receiver
spec:
  selector: { app: receiver }
  ports: [{ name: dicom, port: 11112, targetPort: dicom }]
