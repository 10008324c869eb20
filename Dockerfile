# See docs/docker.md. .ci/image.py replays this file without a Docker engine.
FROM python:3.15-slim AS wheel
WORKDIR /src
COPY . .
RUN python -m pip wheel --no-cache-dir --no-deps --wheel-dir /src/dist .

FROM python:3.15-slim
# 12 or 13. The CUDA libraries come as wheels, and the host provides the driver.
ARG CUDA=12
ENV PATH=/opt/gpuap/bin:$PATH \
    PYTHONPATH=/opt/gpuap/docker \
    NUMBA_CACHE_DIR=/cache/numba \
    CUPY_CACHE_DIR=/cache/cupy \
    CUDA_CACHE_PATH=/cache/cuda \
    MPLCONFIGDIR=/cache/matplotlib \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=wheel /src/dist /opt/gpuap/dist
# pip would only warn of an unknown extra, and leave CUDA out.
# hadolint ignore=DL3013
RUN case "$CUDA" in 12 | 13) ;; *) echo "CUDA must be 12 or 13, not $CUDA." >&2; exit 1 ;; esac \
    && python -m venv /opt/gpuap \
    && set -- /opt/gpuap/dist/*.whl \
    && /opt/gpuap/bin/pip install --no-cache-dir "$1[cuda$CUDA]"

# Numba reads a cache only where it can also write, and --user may name anyone.
COPY .ci/docker /opt/gpuap/docker
RUN mkdir -p /data "$CUPY_CACHE_DIR" "$CUDA_CACHE_PATH" \
    && python /opt/gpuap/docker/warm_up.py \
    && chmod -R a+rwX /cache /data \
    && chmod -R a+rX /opt/gpuap/docker

USER 1000:1000
WORKDIR /data
ENTRYPOINT ["gpuap"]
