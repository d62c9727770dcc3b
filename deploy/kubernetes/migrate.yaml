apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  labels: { image: retinaq }
spec:
  ttlSecondsAfterFinished: 300 # a job cannot be changed, so it makes way for the next version's
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: retinaq
          args: [migrate]
          resources:
            requests: { cpu: 100m, memory: 256Mi }
