# From the project's root:
#   docker build -f deploy/Dockerfile -t hcomd .
#   docker build -f deploy/Dockerfile -t hcomd-etcd --target etcd .
FROM debian:bookworm-slim AS etcd
RUN apt-get update && apt-get install -y --no-install-recommends etcd-server etcd-client && rm -rf /var/lib/apt/lists/*
USER 10001:10001
ENTRYPOINT ["etcd"]

FROM node:24-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends libucx-dev pkg-config
WORKDIR /opt/hcomd
COPY . .
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends libucx0 && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/hcomd
COPY --from=build /opt/hcomd/package.json ./
COPY --from=build /opt/hcomd/node_modules node_modules
COPY --from=build /opt/hcomd/dist dist
COPY --from=build /opt/hcomd/build/Release/*.node build/Release/
COPY --from=build /opt/hcomd/build/bundle build/bundle
COPY --from=build /opt/hcomd/src/console/static src/console/static
RUN ln -s /opt/hcomd/dist/src/cli/main.js /usr/local/bin/hcomd && install -d -o 10001 -g 10001 /var/lib/hcomd
USER 10001:10001
ENV HCOMD_DATA_DIR=/var/lib/hcomd
EXPOSE 7700
ENTRYPOINT ["hcomd"]
CMD ["up", "--host", "0.0.0.0"]
