# A programme's server on one machine. docs/operations.md says how to start it.
name: retinaq

x-retinaq: &retinaq
  image: retinaq:0.1.0
  pull_policy: never
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  networks: [inside]
  volumes:
    - objects:/objects:ro # to flush MinIO's renames before an upload is answered
  environment:
    RETINAQ_DATABASE_URL: postgresql://retinaq:${POSTGRES_PASSWORD:?run ./make-secrets first}@database/retinaq
    RETINAQ_REDIS_URL: redis://:${REDIS_PASSWORD:?}@broker:6379/0
    RETINAQ_S3_URL: http://store:9000
    RETINAQ_S3_ACCESS_KEY: retinaq
    RETINAQ_S3_SECRET_KEY: ${RETINAQ_S3_SECRET_KEY:?}
    RETINAQ_S3_LOCAL_DIR: /objects
    RETINAQ_SECRET_KEY: ${RETINAQ_SECRET_KEY:?}
    RETINAQ_ADMIN_TOKEN: ${RETINAQ_ADMIN_TOKEN:?}
    RETINAQ_METRICS_TOKEN: ${RETINAQ_METRICS_TOKEN:?}
    RETINAQ_HTTPS: "true"
    RETINAQ_PROXIES: "1"
  depends_on:
    migrate: { condition: service_completed_successfully }
    broker: { condition: service_started }
  logging: &logging
    driver: local

services:
  migrate:
    <<: *retinaq
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [migrate]
    restart: "no"
    depends_on:
      database: { condition: service_healthy }
      store: { condition: service_healthy }

  web:
    <<: *retinaq
    command: [web, --host, 0.0.0.0]

  dispatcher:
    <<: *retinaq
    command: [dispatcher]
    networks: [inside, outside] # its courier calls the destinations that an administrator adds

  worker:
    <<: *retinaq
    command: [worker]

  # For cameras that send by DICOM, which is not encrypted. It runs only with COMPOSE_PROFILES=dicom in .env.
  receiver:
    <<: *retinaq
    profiles: [dicom]
    command: [receiver, --host, 0.0.0.0]
    ports: ["${DICOM_HOST:-127.0.0.1}:11112:11112"] # this machine's address on the cameras' network
    networks: [inside, outside]

  front:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    networks: [outside, inside]
    environment:
      DOMAIN: ${DOMAIN:?set DOMAIN in .env to the server's name}
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    logging: *logging

  database:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=200, -c, log_error_verbosity=terse] # an error's detail quotes the row
    shm_size: 256mb
    networks: [inside]
    environment:
      POSTGRES_USER: retinaq
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, retinaq]
      interval: 5s
      retries: 12
    logging: *logging

  broker:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, /etc/redis.conf]
    configs: [{ source: redis, target: /etc/redis.conf }]
    networks: [inside]
    logging: *logging

  store:
    build: { context: .., dockerfile: deploy/Dockerfile, target: store }
    restart: unless-stopped
    cap_drop: [ALL]
    networks: [inside]
    environment:
      MINIO_ROOT_USER: retinaq
      MINIO_ROOT_PASSWORD: ${RETINAQ_S3_SECRET_KEY:?}
    volumes:
      - objects:/objects
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/9000"]
      interval: 5s
      retries: 12
    logging: *logging

configs:
  redis:
    content: |
      requirepass ${REDIS_PASSWORD:?}
      save ""

networks:
  outside:
  inside:
    internal: true

volumes:
  certificates:
  database:
  objects:
