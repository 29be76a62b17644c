# buildah build -t awx-guard .                      compiles the source in the image BUILDER
# buildah build -t awx-guard --target prebuilt .    packs the static binary dist/linux-ARCH/awx-guard
ARG BUILDER=docker.io/library/rust:1.95-bookworm

# The binary holds the time-zone database, and needs no system certificates.
FROM scratch AS empty
LABEL org.opencontainers.image.title=awx-guard \
      org.opencontainers.image.description="Admission webhook for AWX on Kubernetes" \
      org.opencontainers.image.licenses=Apache-2.0
COPY LICENSE /LICENSE
USER 65532:65532
EXPOSE 10250 8080
ENTRYPOINT ["/awx-guard"]
CMD ["serve"]

FROM empty AS prebuilt
ARG TARGETARCH
COPY --chmod=755 dist/linux-${TARGETARCH:-amd64}/awx-guard /awx-guard

FROM ${BUILDER} AS builder
WORKDIR /src
COPY . .
RUN cargo rustc --locked --release --bin awx-guard -- -C target-feature=+crt-static \
    && cp target/release/awx-guard /awx-guard

FROM empty
COPY --from=builder /awx-guard /awx-guard
