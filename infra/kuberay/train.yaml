# Training on a cluster of its own. A retry carries on from the checkpoint.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: hcrf-train
spec:
  entrypoint: >-
    hcrf train s3://hcrf/labelled --out s3://hcrf/models/weather.hcrf --register weather --workers 4
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template: &pod
        spec:
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true}
          containers:
            - name: ray
              image: hcrf:0.1.0
              envFrom:
                - configMapRef: {name: hcrf}
                - secretRef: {name: hcrf-s3, optional: true}
              resources:
                limits: {cpu: "2", memory: 8Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
    workerGroupSpecs:
      - groupName: workers
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template: *pod
