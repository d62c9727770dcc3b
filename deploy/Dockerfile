# From the repository's root:
#   docker build -f deploy/Dockerfile -t retinaq:0.1.0 .
#   docker build -f deploy/Dockerfile -t retinaq-store --target store .

# MinIO no longer publishes images, so ours comes from conda-forge.
FROM mambaorg/micromamba:2 AS store
USER 0
RUN micromamba install --yes --name base --channel conda-forge minio-server \
    && micromamba clean --all --yes \
    && install -d -o 10001 -g 10001 -m 700 /objects
USER 10001:10001
ENV MINIO_BROWSER=off MINIO_UPDATE=off
ENTRYPOINT ["/opt/conda/bin/minio", "server", "--quiet", "--anonymous", "--certs-dir", "/tmp/certs", "/objects"]

FROM python:3.14-slim AS build
COPY . /source
RUN python -m venv /opt/retinaq && /opt/retinaq/bin/pip install --no-cache-dir /source

FROM python:3.14-slim AS retinaq
# The fonts are for PDF reports, in any script.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-noto-core fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group retinaq && install -d -o 10001 -g 10001 -m 700 /objects
COPY --from=build /opt/retinaq /opt/retinaq
ENV PATH=/opt/retinaq/bin:$PATH
USER 10001:10001
EXPOSE 8000 11112
ENTRYPOINT ["retinaq"]
CMD ["web", "--host", "0.0.0.0"]
