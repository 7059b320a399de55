# Every Ray pod reads this, and the Secret hcrf-s3 if there is one. See docs/cluster.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hcrf
data:
  MLFLOW_TRACKING_URI: http://mlflow:5000
  AWS_REGION: us-east-1
  RAY_JOB_STOP_WAIT_TIME_S: "30" # Time for a stopped job to close its MLflow run.
  HCRF_CLUSTER_WAIT: "600"
