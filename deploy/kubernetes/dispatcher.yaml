apiVersion: apps/v1
kind: Deployment
metadata:
  name: dispatcher
  labels: { image: retinaq }
spec:
  selector:
    matchLabels: { app: dispatcher }
  template:
    metadata:
      labels: { app: dispatcher }
    spec:
      containers:
        - name: retinaq
          args: [dispatcher]
          startupProbe:
            exec: &pulse # the process touches a file every second
              command: [sh, -c, "find /tmp/retinaq-* -type f -mmin -1 | grep -q ."]
            failureThreshold: 18
          livenessProbe:
            exec: *pulse
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 320Mi } # with the courier that it starts for messages
