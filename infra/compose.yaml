# A Ray cluster, MLflow and an S3 store on one machine. docs/cluster.md says how to start it.
name: hcrf

x-keys: &keys
  AWS_ACCESS_KEY_ID: ${HCRF_S3_KEY:?choose a key for the S3 store}
  AWS_SECRET_ACCESS_KEY: ${HCRF_S3_SECRET:?choose a secret for the S3 store}

x-s3-client: &s3-client
  <<: *keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-image: &image
  image: hcrf:0.1.0
  pull_policy: never
  init: true
  cap_drop: [ALL]

x-ray: &ray
  <<: *image
  restart: unless-stopped
  shm_size: 2gb
  environment:
    <<: *s3-client
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?choose a token for Ray}
    MLFLOW_TRACKING_URI: http://mlflow:5000

services:
  head:
    <<: *ray
    command: ray start --block --head --port=6379 --num-cpus=0 --dashboard-host=0.0.0.0
    ports: ["127.0.0.1:8265:8265"]
    depends_on:
      mlflow: {condition: service_healthy}
    healthcheck:
      test: ray health-check --address=127.0.0.1:6379
      interval: 30s
      start_period: 1m

  worker:
    <<: *ray
    command: ray start --block --address=head:6379 --num-cpus=${HCRF_WORKER_CPUS:-2}
    deploy: {replicas: 2}
    depends_on:
      head: {condition: service_healthy}

  # The WSGI application alone: `mlflow server` adds an Assistant that can run commands.
  mlflow:
    <<: *image
    restart: unless-stopped
    command: gunicorn -b 0.0.0.0:5000 --threads 8 --timeout 600 'hcrf.tracking.process.webapp:application()'
    environment:
      <<: *s3-client
      PGPASSWORD: &database-password ${HCRF_DATABASE_PASSWORD:?choose a password for PostgreSQL}
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,127.0.0.1:5000,localhost:5000
      MLFLOW_BACKEND_STORE_URI: postgresql://mlflow@database/mlflow
      MLFLOW_ARTIFACTS_DESTINATION: s3://hcrf/mlflow
    ports: ["127.0.0.1:5000:5000"]
    networks: [default, database]
    depends_on:
      database: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}
    healthcheck:
      test: wget --quiet --output-document=- http://127.0.0.1:5000/health
      interval: 10s
      start_period: 1m

  database:
    image: postgres:18.1
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: *database-password
    volumes: ["database:/var/lib/postgresql"]
    networks: [database]
    healthcheck:
      test: pg_isready --host=127.0.0.1 --username=mlflow
      interval: 5s
      start_period: 1m

  # Only SeaweedFS's S3 port asks for keys, and opening it would open a gRPC port that does not.
  # So it listens on loopback alone, and `s3-relay` passes on that one port.
  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -volume.max=0 -master.volumeSizeLimitMB=1024
      -s3 -s3.ip.bind=127.0.0.1 -s3.port=8334 -s3.port.iceberg=0
    environment: *keys
    volumes: ["s3:/data"]
    ports: ["127.0.0.1:8333:8333"]
    healthcheck:
      test: wget -q -O - http://127.0.0.1:8334/healthz
      interval: 5s
      start_period: 1m

  s3-relay:
    image: alpine/socat:1.8.0.3
    restart: unless-stopped
    network_mode: service:s3
    cap_drop: [ALL]
    command: TCP-LISTEN:8333,fork,reuseaddr TCP:127.0.0.1:8334
    depends_on:
      s3: {condition: service_healthy}

  bucket:
    <<: *image
    command:
      - python
      - -c
      - |
        from pyarrow.fs import S3FileSystem
        store = S3FileSystem(endpoint_override="http://s3:8333", allow_bucket_creation=True)
        store.create_dir("hcrf")
    environment: *s3-client
    depends_on:
      s3-relay: {condition: service_started}

  # docker compose run --rm train
  train: &job
    <<: *ray
    restart: "no"
    profiles: [jobs]
    command: >-
      hcrf submit --address http://head:8265 --
      train s3://hcrf/labelled --out s3://hcrf/models/weather.hcrf --register weather

  promote:
    <<: *job
    command: hcrf submit --address http://head:8265 -- promote weather s3://hcrf/test

  label:
    <<: *job
    command: >-
      hcrf submit --address http://head:8265 --
      label s3://hcrf/crawl --model models:/weather@champion --out s3://hcrf/labels

networks:
  database: {internal: true}

volumes:
  database:
  s3:
