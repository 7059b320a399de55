# A standing cluster, and a schedule that submits each night's labelling to it.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: hcrf
spec:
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
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: hcrf-label
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 72000
      backoffLimit: 3
      # A retry labels only what is missing. It would mend neither bad input (2) nor an alarm (3).
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 3]}
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true}
          containers:
            - name: submit
              image: hcrf:0.1.0
              command: [bash, -c]
              args:
                - >-
                  exec hcrf submit --address http://hcrf-head-svc:8265 --
                  label s3://hcrf/crawl/$(date +%F) --model models:/weather@champion
                  --out s3://hcrf/labels/$(date +%F)
                  --baseline s3://hcrf/labels
              env:
                - name: RAY_AUTH_TOKEN # KubeRay makes this Secret, named after the cluster.
                  valueFrom:
                    secretKeyRef: {name: hcrf, key: auth_token}
              resources:
                limits: {cpu: 500m, memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
