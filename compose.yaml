# Put POSTGRES_PASSWORD, SMSGUARD_SECRET_KEY and your provider's settings in .env beside this file.
x-smsguard: &smsguard
  build: .
  init: true
  restart: unless-stopped
  # Long enough for calls in flight to end and be saved.
  stop_grace_period: 60s
  env_file: .env
  environment:
    DATABASE_URL: postgres://smsguard:${POSTGRES_PASSWORD:?}@database/smsguard
    SMSGUARD_SECRET_KEY: ${SMSGUARD_SECRET_KEY:?}
  depends_on:
    database:
      condition: service_healthy

services:
  web:
    <<: *smsguard
    command: serve --host 0.0.0.0 --no-worker
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *smsguard
    command: qcluster

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: smsguard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U smsguard
      interval: 2s
      retries: 30
    volumes:
      - database:/var/lib/postgresql/data

volumes:
  database:
