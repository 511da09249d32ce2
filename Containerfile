# podman build -t infeedd .
ARG BASE=debian:12-slim

FROM $BASE AS build
RUN apt-get update && apt-get install --yes --no-install-recommends make
COPY . /source
# make installs the rest from tools/packages.txt, and the package records which libraries the program needs.
RUN make -C /source BUILD=/build deb

FROM $BASE
RUN --mount=type=bind,from=build,source=/build,target=/build \
    apt-get update && \
    apt-get install --yes --no-install-recommends ca-certificates /build/infeedd_*.deb && \
    rm -rf /var/lib/apt/lists/* && \
    install -d -o 7470 -g 7470 /run/infeedd /var/cache/infeedd
ENV INFEEDD_ADDRESS=unix:/run/infeedd/infeedd.sock CACHE_DIRECTORY=/var/cache/infeedd
# A number, so that Kubernetes can tell that it is not root.
USER 7470:7470
ENTRYPOINT ["infeedd"]
CMD ["serve", "-c", "/etc/infeedd/infeedd.yaml"]
