# `docker compose up`, then open http://localhost:8080. The web service prints the first password.
# More workers: `docker compose up --scale worker=3`. See docs/scaling.md.

x-orchestrator: &orchestrator
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 130s # Tasks have 60 s to finish, and then 60 s for on_kill.
  environment:
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CORE__FERNET_KEY_CMD: cat /opt/secrets/fernet_key
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN_CMD: cat /opt/secrets/database_url
    AIRFLOW__CELERY__BROKER_URL_CMD: cat /opt/secrets/broker_url
  volumes:
    - home:/opt/airflow
    - ./dags:/opt/airflow/dags
    - secrets:/opt/secrets:ro
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

x-probe: &probe
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 30s

services:
  # Makes the passwords and the key on the first start. Back up its volume with the database.
  secrets:
    build: .
    volumes:
      - secrets:/opt/secrets
    command:
      - python
      - -c
      - |
        import base64, os, pathlib, secrets

        def keep(name, value):
            file = pathlib.Path("/opt/secrets", name)
            if not file.exists():
                file.with_suffix(".new").write_text(value)
                os.sync()
                file.with_suffix(".new").rename(file)
            return file.read_text()

        keep("fernet_key", base64.urlsafe_b64encode(os.urandom(32)).decode())
        password = keep("postgres_password", secrets.token_hex(24))
        keep("database_url", f"postgresql://airflow:{password}@postgres:5432/airflow")
        password = keep("redis_password", secrets.token_hex(24))
        keep("broker_url", f"redis://:{password}@redis:6379/0")
        keep("redis.conf", f"requirepass {password}\n")

  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_DB: airflow
      POSTGRES_PASSWORD_FILE: /opt/secrets/postgres_password
    volumes:
      - database:/var/lib/postgresql/data
      - secrets:/opt/secrets:ro
    depends_on:
      secrets: { condition: service_completed_successfully }
    healthcheck:
      <<: *probe
      # Over TCP, since the server that sets the database up listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, airflow]
      interval: 3s

  # It needs no volume: the scheduler sends again whatever it loses.
  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, /opt/secrets/redis.conf, --port, "6379", --save, ""]
    volumes:
      - secrets:/opt/secrets:ro
    depends_on:
      secrets: { condition: service_completed_successfully }
    healthcheck:
      <<: *probe
      test:
        - CMD-SHELL
        - REDISCLI_AUTH=$$(cat /opt/secrets/redis_password) redis-cli -p 6379 ping | grep PONG
      interval: 3s

  scheduler:
    <<: *orchestrator
    command: [orchestrator, scheduler]
    healthcheck:
      <<: *probe
      test: [CMD, orchestrator, jobs, check, --local]

  web:
    <<: *orchestrator
    command: [orchestrator, webserver, --host, 0.0.0.0, --port, "8080"]
    ports:
      - 127.0.0.1:8080:8080
    healthcheck:
      <<: *probe
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8080/health")

  worker:
    <<: *orchestrator
    command: [orchestrator, celery, worker]
    healthcheck:
      <<: *probe
      test: [CMD, orchestrator, celery, check]

volumes:
  database:
  home:
  secrets:
