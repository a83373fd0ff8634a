# Three nodes, Postgres and a proxy. See docs/deploying.md.
name: belay

services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: belay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?give a password}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, belay]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # Each replica gets a home of its own, the image's volume, at the same path.
  node:
    build: ..
    deploy: {replicas: 3}
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      BELAY_DATABASE_URL: postgres://belay@postgres/belay
      PGPASSWORD: ${POSTGRES_PASSWORD}
      BELAY_DATABASE_KEY: ${BELAY_DATABASE_KEY:?give 32 or more random characters}
      BELAY_TOKEN: ${BELAY_TOKEN:?give the token that callers will send}
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
      GEMINI_API_KEY:
    stop_grace_period: 40s
    restart: unless-stopped

  proxy:
    image: haproxy:3.2
    depends_on: [node]
    ports: ["127.0.0.1:8765:8765"]
    configs:
      - {source: proxy, target: /usr/local/etc/haproxy/haproxy.cfg}
    restart: unless-stopped

configs:
  proxy:
    content: |
      resolvers docker
        parse-resolv-conf
      listen belay
        mode http
        bind :8765
        timeout connect 2s
        timeout client 1h
        timeout server 1h
        option redispatch 1
        option httpchk GET /health
        server-template node 16 node:8765 check inter 1s fall 1 resolvers docker init-addr none

volumes:
  postgres:
