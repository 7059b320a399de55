# Every Ray pod reads this, and the Secret hcrf-s3 if there is one. See docs/cluster.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hcrf
data:
  MLFLOW_TRACKING_URI: http://mlflow:5000
  AWS_REGION: us-east-1
  HCRF_CLUSTER_WAIT: "600"
