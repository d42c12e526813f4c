# From the repository's root:  docker build -f deploy/Dockerfile -t furrow:local .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY . .
# Without VERSION, the version comes from .git.
ARG TARGETARCH VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOTOOLCHAIN=auto GOARCH=$TARGETARCH \
    go build -trimpath -ldflags="-s -w -X furrow/internal/buildinfo.stamp=$VERSION" -o /furrow ./cmd/furrow

# Modules expect a shell, and sources need git and git-lfs. Engines are downloaded into the worker's volume.
FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git git-lfs openssh-client tini \
    && git lfs install --system --skip-repo \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 furrow \
    && useradd --no-log-init --uid 10001 --gid furrow --create-home furrow \
    && install -d -o furrow -g furrow -m 700 /var/lib/furrow /var/lib/furrow-worker
COPY --from=build /furrow /usr/local/bin/furrow
COPY LICENSE /usr/share/doc/furrow/LICENSE

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV FURROW_DATA=/var/lib/furrow FURROW_WORK_ROOT=/var/lib/furrow-worker/work
VOLUME ["/var/lib/furrow", "/var/lib/furrow-worker"]
EXPOSE 8080
# tini reaps what runs leave behind, and passes SIGTERM to furrow alone, so that applies can finish.
ENTRYPOINT ["tini", "--", "furrow"]
CMD ["server", "--listen=:8080"]
