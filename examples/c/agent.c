/* A ZeroMQ agent around ftql.h, which plays the same actions as `ftql agent`.
 *
 *   cc -O2 -ffp-contract=off agent.c -o agent -lzmq -lm
 *   ftql coordinator prisoners-dilemma &
 *   ftql agent --player 1 &
 *   ./agent tcp://127.0.0.1:5555 0
 *
 * It plays one replica and one round per frame. It does not reconnect, but if it is restarted it
 * replays the history and continues. For CURVE, set FTQL_PUBLIC_KEY, FTQL_SECRET_KEY and
 * FTQL_SERVER_KEY to the keys in Z85.
 */
#include <stdio.h>
#include <stdlib.h>
#include <zmq.h>

#include "ftql.h"
#include "msgpack.h"

#define PROTOCOL_VERSION 1
#define RECEIVE_TIMEOUT_MS 120000
#define MONITOR_ADDRESS "inproc://monitor"
#define MAX_FIXINT_BITS 7
#define MAX_MESSAGE_SIZE (256 + 8 * FTQL_MAX_ACTIONS)
#define MAX_HISTORY_BYTES 256
#define RECORD_HEADER_SIZE 2 /* the presence flag and the uplink payload */
#define EXIT_INVALID_INPUT 2

#if FTQL_MAX_ACTIONS > 64
#error "FTQL_MAX_ACTIONS must be at most 64, so that an uplink payload fits in a fixint"
#endif

typedef struct {
    void *socket;
    void *monitor; /* becomes readable when the connection closes */
    ftql_config config;
    ftql_decoder decoder;
    ftql_learner learner;
    uint64_t round_count;
    uint64_t completed_rounds;
    int pending_action; /* sent but not answered, or FTQL_NO_ACTION */
    /* The link model */
    double loss;
    double burst; /* 0 for independent losses */
    double next_loss_probability;
    bool was_received;
} agent_state;

static void send_message(agent_state *agent, const uint8_t *start, const uint8_t *end) {
    zmq_send(agent->socket, start, (size_t)(end - start), ZMQ_DONTWAIT);
}

/* Write the first field of a control message that has `field_count` more. */
static uint8_t *start_message(uint8_t *message, const char *type, int field_count) {
    uint8_t *end = msgpack_write_header(message, MSGPACK_MAP, 1 + field_count);
    return msgpack_write_string(msgpack_write_string(end, "type"), type);
}

static void send_empty_message(agent_state *agent, const char *type) {
    uint8_t message[MAX_MESSAGE_SIZE];
    send_message(agent, message, start_message(message, type, 0));
}

static void send_join(agent_state *agent, uint16_t player) {
    uint8_t message[MAX_MESSAGE_SIZE];
    uint8_t *end = start_message(message, "join", 4);
    end = msgpack_write_uint16(msgpack_write_string(end, "version"), PROTOCOL_VERSION);
    end = msgpack_write_uint16(msgpack_write_string(end, "player"), player);
    end = msgpack_write_uint16(msgpack_write_string(end, "chunk"), MAX_HISTORY_BYTES);
    end = msgpack_write_header(msgpack_write_string(end, "features"), MSGPACK_ARRAY, 2);
    end = msgpack_write_string(msgpack_write_string(end, "predictive"), "change-detection");
    send_message(agent, message, end);
}

static void send_failure(agent_state *agent, const char *reason) {
    uint8_t message[MAX_MESSAGE_SIZE];
    uint8_t *end = msgpack_write_string(start_message(message, "failed", 1), "reason");
    send_message(agent, message, msgpack_write_string(end, reason));
}

static void send_report(agent_state *agent) {
    double strategy[FTQL_MAX_ACTIONS];
    for (int action = 0; action < agent->config.action_count; action++) {
        strategy[action] = (double)ftql_get_probability(&agent->learner, action);
    }
    uint8_t message[MAX_MESSAGE_SIZE];
    uint8_t *end = msgpack_write_string(start_message(message, "report", 1), "strategy");
    send_message(agent, message, msgpack_write_doubles(end, strategy, agent->config.action_count));
}

static int count_acknowledgement_bits(const agent_state *agent) { return agent->loss > 0; }

static size_t count_code_bytes(const agent_state *agent) {
    return (size_t)(agent->config.bits + 7) / 8;
}

/* Send the next action, or the report after the last round. */
static void continue_run(agent_state *agent) {
    agent->pending_action = FTQL_NO_ACTION;
    if (agent->completed_rounds == agent->round_count) {
        send_report(agent);
        return;
    }
    /* A radio would tune to this action's channel and transmit. */
    agent->pending_action = ftql_sample_action(&agent->learner, agent->completed_rounds);
    uint8_t payload = (uint8_t)(agent->pending_action << count_acknowledgement_bits(agent));
    if (count_acknowledgement_bits(agent) && agent->was_received) payload |= 1;
    send_message(agent, &payload, &payload + 1);
}

/* Apply the link model to the current round's downlink `payload`, then decode it and learn. */
static void apply_feedback(agent_state *agent, int action, const uint8_t *payload) {
    const ftql_config *config = &agent->config;
    uint64_t loss_key = ftql_derive_stream_key(config, FTQL_PURPOSE_LOSS);
    double loss_sample = (double)ftql_draw_uniform(loss_key, agent->completed_rounds);
    bool is_lost = loss_sample < agent->next_loss_probability;
    if (agent->burst > 0) {
        agent->next_loss_probability =
            is_lost ? 1 - 1 / agent->burst : agent->loss / (1 - agent->loss) / agent->burst;
    }
    agent->was_received = !is_lost;
    if (is_lost) return;

    uint64_t flip_key = ftql_derive_stream_key(config, FTQL_PURPOSE_FLIP);
    uint32_t code = 0;
    for (int bit = 0; bit < config->bits; bit++) {
        uint64_t position = agent->completed_rounds * (uint64_t)config->bits + (uint64_t)bit;
        bool is_flipped = ftql_draw_uniform(flip_key, position) < config->flip_probability;
        code |= (uint32_t)((payload[bit / 8] >> bit % 8 & 1) ^ is_flipped) << bit;
    }
    ftql_learn_payoff(&agent->learner, action, ftql_decode_payoff(&agent->decoder, action, code));
}

/* Return what `terms` requires and this agent lacks, or NULL. */
static const char *find_unsupported_setting(msgpack_value terms) {
    msgpack_value learner = msgpack_get_field(terms, "learner");
    msgpack_value quantizer = msgpack_get_field(msgpack_get_field(terms, "code"), "quantizer");
    if (msgpack_get_field(terms, "actions").integer > FTQL_MAX_ACTIONS)
        return "the game has more actions than FTQL_MAX_ACTIONS";
    if (msgpack_get_field(terms, "replicas").integer != 1 ||
        msgpack_get_field(terms, "batch").integer != 1)
        return "the C agent requires replicas = 1 and batch = 1";
    if (!msgpack_get_field(msgpack_get_field(learner, "params"), "change_detection").integer ||
        msgpack_get_field(learner, "init").integer ||
        msgpack_get_field(learner, "init_pattern").integer)
        return "the C agent implements only the default learner, from a uniform strategy";
    if (!msgpack_equals_string(quantizer, "predictive"))
        return "the C agent implements only the predictive quantizer";
    if (msgpack_get_field(terms, "reports_strategy").integer)
        return "the C agent does not report the strategy that mixed feedback requires";
    return NULL;
}

static void handle_welcome(agent_state *agent, msgpack_value terms) {
    const char *reason = find_unsupported_setting(terms);
    if (reason) {
        send_failure(agent, reason); /* the coordinator answers with `stopped` */
        return;
    }
    msgpack_value code = msgpack_get_field(terms, "code");
    msgpack_value link = msgpack_get_field(terms, "link");
    agent->config = (ftql_config){
        .seed = msgpack_get_field(terms, "seed").integer,
        .player = (uint32_t)msgpack_get_field(terms, "player").integer,
        .action_count = (int)msgpack_get_field(terms, "actions").integer,
        .bits = (int)msgpack_get_field(code, "bits").integer,
        .low = (ftql_real)msgpack_get_field(code, "low").real,
        .high = (ftql_real)msgpack_get_field(code, "high").real,
        .flip_probability = (ftql_real)msgpack_get_field(link, "flip").real,
    };
    agent->round_count = msgpack_get_field(terms, "rounds").integer;
    agent->loss = agent->next_loss_probability = msgpack_get_field(link, "loss").real;
    agent->burst = msgpack_get_field(link, "burst").real;
    ftql_init_decoder(&agent->decoder, &agent->config);
    ftql_init_learner(&agent->learner, &agent->config);
}

static void handle_history(agent_state *agent, msgpack_value history) {
    msgpack_value records = msgpack_get_field(history, "records");
    if (agent->round_count == 0 || records.kind != MSGPACK_BYTES) return;
    size_t record_size = RECORD_HEADER_SIZE + count_code_bytes(agent);
    for (size_t offset = 0; offset + record_size <= records.integer; offset += record_size) {
        const uint8_t *record = records.content + offset;
        bool was_played = record[0];
        int action = record[1] >> count_acknowledgement_bits(agent);
        if (was_played && action < agent->config.action_count) {
            apply_feedback(agent, action, record + RECORD_HEADER_SIZE);
        }
        agent->completed_rounds++;
    }
    if (msgpack_get_field(history, "live").integer) {
        continue_run(agent);
    } else {
        agent->pending_action = FTQL_NO_ACTION;
        send_empty_message(agent, "more");
    }
}

static void handle_round_frame(agent_state *agent, const uint8_t *frame, msgpack_value value) {
    bool is_fixint = agent->config.bits <= MAX_FIXINT_BITS;
    bool is_valid = is_fixint
                        ? value.kind == MSGPACK_SCALAR && frame[0] >> agent->config.bits == 0
                        : value.kind == MSGPACK_BYTES && value.integer == count_code_bytes(agent);
    if (!is_valid || agent->pending_action == FTQL_NO_ACTION) return;
    apply_feedback(agent, agent->pending_action, is_fixint ? frame : value.content);
    agent->completed_rounds++;
    continue_run(agent);
}

/* Receive the next frame, or print why there is none and return false. */
static bool receive_frame(agent_state *agent, zmq_msg_t *frame) {
    zmq_pollitem_t items[] = {{.socket = agent->socket, .events = ZMQ_POLLIN},
                              {.socket = agent->monitor, .events = ZMQ_POLLIN}};
    if (zmq_poll(items, 2, RECEIVE_TIMEOUT_MS) == 0) {
        fprintf(stderr, "error: no message from the coordinator in %d ms\n", RECEIVE_TIMEOUT_MS);
        return false;
    }
    if (zmq_msg_recv(frame, agent->socket, ZMQ_DONTWAIT) >= 0) return true;
    fprintf(stderr, "error: the coordinator closed the connection\n");
    return false;
}

/* Handle frames until the run ends, and return the exit status. `frame` is initialized. */
static int run_agent(agent_state *agent, zmq_msg_t *frame) {
    while (receive_frame(agent, frame)) {
        const uint8_t *bytes = zmq_msg_data(frame);
        msgpack_value message = msgpack_parse_value(bytes, bytes + zmq_msg_size(frame));
        msgpack_value type = msgpack_get_field(message, "type");
        msgpack_value reason = msgpack_get_field(message, "reason");
        if (message.kind != MSGPACK_MAP) {
            handle_round_frame(agent, bytes, message);
        } else if (msgpack_equals_string(type, "welcome")) {
            handle_welcome(agent, msgpack_get_field(message, "terms"));
        } else if (msgpack_equals_string(type, "history")) {
            handle_history(agent, message);
        } else if (msgpack_equals_string(type, "probe")) {
            send_empty_message(agent, "ping");
        } else if (msgpack_equals_string(type, "done")) {
            return EXIT_SUCCESS;
        } else if (reason.kind == MSGPACK_BYTES) { /* `refused` or `stopped` */
            fprintf(stderr, "error: %.*s\n", (int)reason.integer, (const char *)reason.content);
            return EXIT_FAILURE;
        }
    }
    return EXIT_FAILURE;
}

/* Set a CURVE key if the environment variable `name` is set. Return false if it is invalid. */
static bool set_key_option(void *socket, int option, const char *name) {
    const char *key = getenv(name);
    if (!key || zmq_setsockopt(socket, option, key, strlen(key) + 1) == 0) return true;
    fprintf(stderr, "error: %s must be 40 characters of Z85\n", name);
    return false;
}

/* ZeroMQ retries until the coordinator listens. The monitor then ends the run at the first
 * disconnect, since a new connection would need a new join. */
static bool connect_agent(agent_state *agent, void *context, const char *address) {
    zmq_ctx_set(context, ZMQ_BLOCKY, false); /* a linger of 0 */
    void *socket = agent->socket = zmq_socket(context, ZMQ_DEALER);
    agent->monitor = zmq_socket(context, ZMQ_PAIR);
    zmq_socket_monitor(socket, MONITOR_ADDRESS, ZMQ_EVENT_DISCONNECTED);
    zmq_connect(agent->monitor, MONITOR_ADDRESS);
    if (!set_key_option(socket, ZMQ_CURVE_PUBLICKEY, "FTQL_PUBLIC_KEY") ||
        !set_key_option(socket, ZMQ_CURVE_SECRETKEY, "FTQL_SECRET_KEY") ||
        !set_key_option(socket, ZMQ_CURVE_SERVERKEY, "FTQL_SERVER_KEY"))
        return false;
    if (zmq_connect(socket, address) == 0) return true;
    fprintf(stderr, "error: cannot connect to %s: %s\n", address, zmq_strerror(zmq_errno()));
    return false;
}

int main(int argc, char **argv) {
    char *player_end = NULL;
    unsigned long player = argc == 3 ? strtoul(argv[2], &player_end, 10) : 0;
    if (argc != 3 || player_end == argv[2] || *player_end || player > UINT16_MAX) {
        fprintf(stderr, "usage: %s ADDRESS PLAYER\n", argv[0]);
        return EXIT_INVALID_INPUT;
    }
    void *context = zmq_ctx_new();
    agent_state agent = {.pending_action = FTQL_NO_ACTION};
    int exit_status = EXIT_INVALID_INPUT;
    if (connect_agent(&agent, context, argv[1])) {
        zmq_msg_t frame;
        zmq_msg_init(&frame);
        send_join(&agent, (uint16_t)player);
        exit_status = run_agent(&agent, &frame);
        zmq_msg_close(&frame);
    }
    zmq_socket_monitor(agent.socket, NULL, 0);
    zmq_close(agent.monitor);
    zmq_close(agent.socket);
    zmq_ctx_term(context);
    return exit_status;
}
