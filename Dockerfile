# See docs/deployment.md. torch's wheels bring the CUDA libraries and the container runtime mounts
# the driver, so the base needs only apt and a Python of 3.11 or later in its packages.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE} AS system
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      ca-certificates python3 \
 && apt-get clean && rm -rf /var/lib/apt/lists/* \
 && python3 -c 'import sys; sys.version_info >= (3, 11) or sys.exit("BASE_IMAGE has Python %d.%d; Tensorwell needs 3.11 or later" % sys.version_info[:2])'

# No source code here, so that a change to it leaves the layer of dependencies cached.
FROM system AS tools
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends python3-pip
WORKDIR /tools
COPY constraints.txt ./
COPY --chmod=755 deploy/image/with-ca ./
RUN --mount=type=secret,id=ca-bundle \
    ./with-ca pip install -q --no-cache-dir --root-user-action=ignore --target . -c constraints.txt uv
# Buildah 1.28 mounts a cached stage without its last step, so this one changes no file.
ENV UV_NO_PROGRESS=1

# The dependencies alone, so that a change to the rest of pyproject.toml leaves their layer cached.
FROM system AS requirements
COPY pyproject.toml /
RUN python3 -c 'import sys, tomllib; project = tomllib.load(sys.stdin.buffer)["project"]; \
extras = project["optional-dependencies"]; \
print(*project["dependencies"], *extras["buckets"], *extras["twins"], sep="\n")' \
      </pyproject.toml >/requirements.txt

FROM tools AS wheel
COPY pyproject.toml README.md LICENSE /source/
COPY schemas /source/schemas
COPY app /source/app
COPY clients/python /source/clients/python
RUN --mount=type=secret,id=ca-bundle \
    ./with-ca bin/uv build -q --no-cache --wheel -b constraints.txt -o /wheel /source

FROM system
ARG VARIANT=cuda
# Triton builds its launcher against the host's driver, so it needs a C compiler at run time.
RUN if [ "$VARIANT" = cuda ]; then \
      apt-get update -qq \
   && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        gcc libc6-dev libpython3-dev \
   && apt-get clean && rm -rf /var/lib/apt/lists/*; \
    fi
# Copied and not mounted, here and for the wheel, since Buildah's cache ignores a change in a mount.
COPY --from=requirements /requirements.txt /usr/src/tensorwell/
COPY constraints.txt /usr/src/tensorwell/
# Installed in place, because a copy from another stage would write its gigabytes twice.
RUN --mount=type=bind,from=tools,source=/tools,target=/tools \
    --mount=type=secret,id=ca-bundle \
    case "$VARIANT" in \
      cuda) backend= ;; \
      cpu) backend=--torch-backend=cpu ;; \
      *) echo "VARIANT is '$VARIANT'; use cuda or cpu" >&2; exit 2 ;; \
    esac \
 && /tools/bin/uv venv -q --no-cache --python /usr/bin/python3 /opt/tensorwell \
 && /tools/with-ca /tools/bin/uv pip install -q --no-cache --python /opt/tensorwell $backend \
      -r /usr/src/tensorwell/requirements.txt -c /usr/src/tensorwell/constraints.txt
COPY --chmod=755 deploy/image/with-kernels /opt/tensorwell/
COPY --from=wheel /wheel /usr/src/tensorwell/
# The imports write the bytecode that a read-only root could not, for just the modules in use.
RUN --mount=type=bind,from=tools,source=/tools,target=/tools \
    /tools/bin/uv pip install -q --no-cache --python /opt/tensorwell --no-deps \
      /usr/src/tensorwell/*.whl \
 && /opt/tensorwell/bin/tensorwell --help >/dev/null \
 && /opt/tensorwell/bin/python -c 'import tensorwell_app.api.server, tensorwell_app.local' \
 && /opt/tensorwell/bin/python -c 'from transformers import AutoTokenizer, LlamaForCausalLM' \
 && NUMBA_CACHE_DIR=/opt/tensorwell/kernels /opt/tensorwell/with-kernels \
      /opt/tensorwell/bin/python -m tensorwell_app.engine.precompile \
 && groupadd --gid 10001 tensorwell \
 && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /tmp --shell /usr/sbin/nologin tensorwell
COPY --chmod=644 deploy/image/healthcheck.py /opt/tensorwell/

# CUDA caches compiled kernels under HOME. Some clusters, such as GKE, mount the driver in
# /usr/local/nvidia. NVIDIA_VISIBLE_DEVICES stays unset: `all` would give a pod GPUs it never claimed.
ENV PATH=/opt/tensorwell/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    HOME=/tmp \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NUMBA_CACHE_DIR=/tmp/kernels \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    TENSORWELL_HOST=0.0.0.0 \
    TRITON_CACHE_DIR=/tmp/triton
# A number, because Kubernetes cannot check runAsNonRoot against a name.
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=120s \
  CMD ["python", "/opt/tensorwell/healthcheck.py"]
ENTRYPOINT ["/opt/tensorwell/with-kernels", "tensorwell"]
CMD ["serve"]
