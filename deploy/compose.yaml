# PostgreSQL, two servers and two workers on one machine. Secrets come from deploy/.env; see docs/deploy.md.
name: furrow

x-furrow: &furrow
  image: furrow:local
  pull_policy: never
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-server: &server
  <<: *furrow
  command: [server, "--listen=:8080", --workers=0, --no-env-file]
  environment:
    FURROW_DATABASE: postgres://furrow:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres:5432/furrow?sslmode=disable
    FURROW_KEY_FILE: /run/secrets/key
    FURROW_EXTERNAL_URL: ${EXTERNAL_URL:-http://127.0.0.1:8080}
  secrets: [key]
  networks: [default, database]
  depends_on:
    postgres: {condition: service_healthy}
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/readyz"]
    interval: 5s
    start_period: 5m
  stop_grace_period: 30s

# Workers run users' code, so they are not on the database's network.
x-worker: &worker
  <<: *furrow
  command: [worker, --data=/var/lib/furrow-worker/data, --workers=4, --grace=55m]
  environment:
    FURROW_URL: http://server-1:8080,http://server-2:8080
    # Empty until a server has made one.
    FURROW_TOKEN: ${WORKER_TOKEN:-}
  # Also stops the workers first, while a server can still take their state.
  depends_on:
    server-1: {condition: service_healthy}
    server-2: {condition: service_healthy}
  stop_grace_period: 1h

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: furrow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql"]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=furrow]
      interval: 5s
      start_period: 1m

  server-1:
    <<: *server
    ports: ["127.0.0.1:8080:8080"]
  server-2:
    <<: *server
    ports: ["127.0.0.1:8081:8080"]

  worker-1:
    <<: *worker
    hostname: worker-1
    volumes: ["worker-1:/var/lib/furrow-worker"]
  worker-2:
    <<: *worker
    hostname: worker-2
    volumes: ["worker-2:/var/lib/furrow-worker"]

secrets:
  key: {environment: ENCRYPTION_KEY}

networks:
  database: {internal: true}

volumes:
  postgres:
  worker-1:
  worker-2:
