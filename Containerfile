# buildah build -t awx-guard .
#
# BINARY=compiled builds the source in the image BUILDER.
# BINARY=prebuilt packs the static binary dist/linux-ARCH/awx-guard, where ARCH is amd64 or arm64.
ARG BINARY=compiled
ARG BUILDER=docker.io/library/rust:1.95-bookworm

FROM ${BUILDER} AS compiled
WORKDIR /src
COPY . .
RUN cargo rustc --locked --release --bin awx-guard -- -C target-feature=+crt-static \
    && cp target/release/awx-guard /awx-guard

FROM scratch AS prebuilt
ARG TARGETARCH
COPY --chmod=755 dist/linux-${TARGETARCH}/awx-guard /awx-guard

FROM ${BINARY} AS binary

# The binary holds the time-zone database, and trusts only the cluster's own certificate authorities.
FROM scratch
LABEL org.opencontainers.image.title=awx-guard \
      org.opencontainers.image.description="Admission webhook for AWX on Kubernetes" \
      org.opencontainers.image.licenses=Apache-2.0
COPY LICENSE /LICENSE
COPY --from=binary /awx-guard /awx-guard
USER 65532:65532
EXPOSE 10250 8080
ENTRYPOINT ["/awx-guard"]
CMD ["serve"]
