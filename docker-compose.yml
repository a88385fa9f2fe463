# A coordinator and a container for each agent. docs/compose.md is the guide:
#   FTQL_GAME=stag-hunt FTQL_BITS_0=2 FTQL_BITS_1=8 FTQL_ROUNDS=50000 docker compose up
name: ftql

x-container: &container
  build: {context: ., target: full}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  mem_limit: 4g # ZeroMQ cannot bound the parts of a message

x-party: &party
  <<: *container
  entrypoint: [sh, /source/compose-entrypoint.sh] # so that a requested stop is not a failure
  networks: [game]
  restart: on-failure:3 # recovers from a crash, and does not retry invalid settings for ever
  depends_on:
    keys:
      condition: service_completed_successfully

x-agent: &agent
  <<: *party
  build: {context: ., target: device}

services:
  keys:
    <<: *container
    network_mode: none
    command: [keys, /keys, --players, "2"]
    volumes:
      - coordinator-keys:/keys/coordinator
      - player-0-keys:/keys/player-0
      - player-1-keys:/keys/player-1

  coordinator:
    <<: *party
    # It also gets the agents' bit widths, so that different widths start a new run.
    command: [
      coordinator, "${FTQL_GAME:-battle-of-the-sexes}",
      --rounds, "${FTQL_ROUNDS:-10000}",
      --bits, "${FTQL_BITS_0:-1},${FTQL_BITS_1:-3}",
      --bind, "tcp://0.0.0.0:5555", --keys, /keys, --archive, /results, --timeout, "30",
    ]
    volumes:
      - coordinator-keys:/keys/coordinator:ro
      - results:/results

  agent-0:
    <<: *agent
    command: [
      agent, --player, "0", --bits, "${FTQL_BITS_0:-1}",
      --connect, "tcp://coordinator:5555", --keys, /keys, --timeout, "30",
    ]
    volumes:
      - player-0-keys:/keys/player-0:ro

  agent-1:
    <<: *agent
    command: [
      agent, --player, "1", --bits, "${FTQL_BITS_1:-3}",
      --connect, "tcp://coordinator:5555", --keys, /keys, --timeout, "30",
    ]
    volumes:
      - player-1-keys:/keys/player-1:ro

  # docker compose up demo-network; then open http://127.0.0.1:8050/
  demo-network:
    <<: *container
    profiles: [dashboard]
    # A published port cannot reach the container's loopback, so socat relays it to the dashboard.
    entrypoint:
      - sh
      - -c
      - socat TCP-LISTEN:8051,bind=0.0.0.0,fork,reuseaddr TCP:127.0.0.1:8050 & exec ftql "$$@"
      - sh
    command: [run, --config, /source/examples/jammed_network.toml, --dashboard, "8050"]
    ports: ["127.0.0.1:8050:8051"]

networks:
  game:
    internal: true

volumes:
  coordinator-keys:
  player-0-keys:
  player-1-keys:
  results:
