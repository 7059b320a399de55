# From the repository's root: docker build --file infra/Dockerfile --tag hcrf:0.1.0 .
FROM python:3.11.13-slim-bookworm

# KubeRay's probes use wget. Ray asks the clouds' metadata addresses unless the YAML file exists.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 hcrf \
    && echo '{}' > /home/hcrf/ray_bootstrap_config.yaml

RUN --mount=target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt '/source[server]'

# Ray and MLflow report to nobody.
ENV RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled \
    RAY_DATA_USAGE_DISABLED=1 \
    RAY_PROMETHEUS_HOST=disabled \
    RAY_GRAFANA_HOST=DISABLED \
    RAY_ENABLE_UV_RUN_RUNTIME_ENV=0 \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    MLFLOW_DISABLE_AGENT_HINT=1 \
    MLFLOW_SKIP_PIP_REQUIREMENTS_CHECK=true \
    MLFLOW_UV_AUTO_DETECT=false \
    MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false \
    MLFLOW_ENABLE_AI_GATEWAY=false

# The cache stays writable: another model of CPU, or other submitted code, adds its own kernels.
ENV NUMBA_CACHE_DIR=/home/hcrf/kernels \
    NUMBA_CACHE_LOCATOR_CLASSES=hcrf.cluster.kernel_cache.ByContent

# The default word vectors are made here once, so that training in a container needs no network.
ENV HCRF_CACHE=/home/hcrf/vectors

USER 1000
WORKDIR /home/hcrf
RUN --mount=target=/source python /source/infra/fill_caches.py \
    && rm -rf /home/hcrf/.cache/huggingface

CMD ["hcrf", "--help"]
