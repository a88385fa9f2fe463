/* The default decoder and learner of protocol/SPEC.md, for one replica under bandit feedback.
 *
 * C99, with no allocation and no I/O. It needs only sqrt and fabs from the C library.
 * Compile with -ffp-contract=off, so that the results match ftql's bit for bit.
 *
 *   FTQL_MAX_ACTIONS  The capacity of the state's arrays; 16 by default.
 *   FTQL_FLOAT32      If defined, compute in float. Results then match only approximately.
 */
#ifndef FTQL_H
#define FTQL_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#ifndef FTQL_MAX_ACTIONS
#define FTQL_MAX_ACTIONS 16
#endif

#ifdef FTQL_FLOAT32
typedef float ftql_real;
#define FTQL_REAL(literal) literal##f
#define FTQL_MIN_VARIANCE 1e-36f
#define ftql_sqrt sqrtf
#define ftql_abs fabsf
#else
typedef double ftql_real;
#define FTQL_REAL(literal) literal
#define FTQL_MIN_VARIANCE 1e-300
#define ftql_sqrt sqrt
#define ftql_abs fabs
#endif

static inline ftql_real ftql_min(ftql_real first, ftql_real second) {
    return first < second ? first : second;
}

static inline ftql_real ftql_max(ftql_real first, ftql_real second) {
    return first > second ? first : second;
}

static inline ftql_real ftql_clip(ftql_real value, ftql_real low, ftql_real high) {
    return ftql_min(ftql_max(value, low), high);
}

/* The fields of the coordinator's `terms` that the decoder and the learner need. */
typedef struct {
    uint64_t seed;
    uint32_t player;
    int action_count; /* at most FTQL_MAX_ACTIONS */
    int bits;
    ftql_real low;
    ftql_real high;
    ftql_real flip_probability;
} ftql_config;

/* ---- Random streams ---- */

#define FTQL_GOLDEN_GAMMA UINT64_C(0x9E3779B97F4A7C15)

typedef enum { FTQL_PURPOSE_ACTION = 0, FTQL_PURPOSE_LOSS = 3, FTQL_PURPOSE_FLIP = 4 } ftql_purpose;

static inline uint64_t ftql_mix_splitmix64(uint64_t value) {
    value = (value ^ value >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    value = (value ^ value >> 27) * UINT64_C(0x94D049BB133111EB);
    return value ^ value >> 31;
}

/* Return the key of the player's stream for `purpose`, in replica 0. */
static inline uint64_t ftql_derive_stream_key(const ftql_config *config, ftql_purpose purpose) {
    const uint64_t components[] = {config->seed, purpose, config->player, 0};
    uint64_t key = 0;
    for (int index = 0; index < 4; index++) {
        key = ftql_mix_splitmix64(key + components[index] + FTQL_GOLDEN_GAMMA);
    }
    return key;
}

/* Return the stream's sample at `position`, uniform on [0, 1). */
static inline ftql_real ftql_draw_uniform(uint64_t key, uint64_t position) {
    uint64_t mantissa = ftql_mix_splitmix64(key + position * FTQL_GOLDEN_GAMMA) >> 12;
    return (ftql_real)mantissa * FTQL_REAL(0x1p-52);
}

/* ---- The decoder of the `predictive` code ---- */

#define FTQL_INITIAL_DEVIATION FTQL_REAL(0.2)
#define FTQL_MIN_DEVIATION FTQL_REAL(1e-8)
#define FTQL_MAX_DEVIATION FTQL_REAL(1e12)
#define FTQL_OVERLOAD_THRESHOLD FTQL_REAL(0.75)
#define FTQL_STEP_GROWTH FTQL_REAL(1.36)
#define FTQL_STEP_DECAY FTQL_REAL(0.28)
#define FTQL_MIN_STEP_RATIO FTQL_REAL(0.57)
#define FTQL_MAX_STEP_RATIO FTQL_REAL(24.0)
#define FTQL_OFFSET_GAIN FTQL_REAL(0.5)
#define FTQL_MEAN_GAIN FTQL_REAL(0.1)
#define FTQL_DEVIATION_GAIN FTQL_REAL(0.03)
#define FTQL_OFFSET_LEAK FTQL_REAL(0.25)
#define FTQL_STEP_LEAK FTQL_REAL(0.5)
#define FTQL_STEP_LEAK_TARGET FTQL_REAL(0.009)
#define FTQL_MEAN_LEAK FTQL_REAL(0.0004)
#define FTQL_MEAN_LEAK_PER_FLIP FTQL_REAL(0.15)

typedef struct {
    ftql_real low;
    ftql_real span;
    ftql_real bits;
    ftql_real max_code;
    ftql_real flip_probability;
    ftql_real mean;
    ftql_real deviation;
    ftql_real offsets[FTQL_MAX_ACTIONS];
    ftql_real signed_steps[FTQL_MAX_ACTIONS];
} ftql_decoder;

static inline void ftql_init_decoder(ftql_decoder *decoder, const ftql_config *config) {
    ftql_real span = config->high - config->low;
    *decoder = (ftql_decoder){
        .low = config->low,
        .span = span,
        .bits = (ftql_real)config->bits,
        .max_code = (ftql_real)((UINT64_C(1) << config->bits) - 1),
        .flip_probability = config->flip_probability,
        .mean = config->low + span / 2,
        .deviation = FTQL_INITIAL_DEVIATION * span,
    };
    for (int action = 0; action < config->action_count; action++) {
        decoder->signed_steps[action] = decoder->deviation;
    }
}

/* Return the payoff that `code` stands for. Call it once for each code that is received. */
static inline ftql_real ftql_decode_payoff(ftql_decoder *decoder, int action, uint32_t code) {
    const ftql_real mean = decoder->mean;
    const ftql_real deviation = decoder->deviation;
    const ftql_real span = decoder->span;
    ftql_real max_step = FTQL_MAX_STEP_RATIO * deviation;
    ftql_real scale = ftql_min(max_step / ftql_abs(decoder->signed_steps[action]), 1);
    ftql_real offset = scale * decoder->offsets[action];
    ftql_real signed_step = scale * decoder->signed_steps[action];
    ftql_real step = ftql_abs(signed_step);

    ftql_real normalized_code = (ftql_real)code * (2 / decoder->max_code) - 1;
    ftql_real error = normalized_code * (step * decoder->bits);
    ftql_real difference = offset + error;

    bool is_slope_overload = normalized_code * signed_step > FTQL_OVERLOAD_THRESHOLD * step;
    ftql_real decay_factor = 1 - FTQL_STEP_DECAY / (decoder->bits * decoder->bits);
    ftql_real step_factor = is_slope_overload ? FTQL_STEP_GROWTH : decay_factor;
    ftql_real next_step = ftql_max(step * step_factor, FTQL_MIN_STEP_RATIO * deviation);
    ftql_real mean_change = FTQL_MEAN_GAIN * difference;
    decoder->offsets[action] = offset + FTQL_OFFSET_GAIN * error - mean_change;
    decoder->mean = mean + mean_change;
    decoder->deviation = ftql_clip(deviation + FTQL_DEVIATION_GAIN * (ftql_abs(error) - deviation),
                                   FTQL_MIN_DEVIATION * span, FTQL_MAX_DEVIATION * span);
    if (decoder->flip_probability > 0) {
        ftql_real mean_leak = FTQL_MEAN_LEAK + FTQL_MEAN_LEAK_PER_FLIP * decoder->flip_probability;
        decoder->offsets[action] *= 1 - FTQL_OFFSET_LEAK;
        next_step += FTQL_STEP_LEAK * (FTQL_STEP_LEAK_TARGET * span - next_step);
        next_step = ftql_min(next_step, span);
        decoder->mean += mean_leak * (decoder->low + span / 2 - mean);
    }
    decoder->signed_steps[action] = normalized_code > 0 ? next_step : -next_step;
    return mean + difference;
}

/* ---- The default learner ---- */

#define FTQL_STEP_SIZE FTQL_REAL(0.1)
#define FTQL_SWITCH_DAMPING FTQL_REAL(8.0)
#define FTQL_SWITCH_WARMUP FTQL_REAL(500.0)
#define FTQL_IMPLICIT_EXPLORATION FTQL_REAL(0.22)
#define FTQL_MAX_SCORE_GAP FTQL_REAL(10.0)
#define FTQL_BASELINE_GAIN FTQL_REAL(0.055)
#define FTQL_VARIANCE_MEMORY FTQL_REAL(8.0)
#define FTQL_MAX_ADVANTAGE FTQL_REAL(20.0)
#define FTQL_WARMUP_COUNT FTQL_REAL(16.0)
#define FTQL_REFERENCE_MEMORY FTQL_REAL(1.5)
#define FTQL_CUSUM_DRIFT FTQL_REAL(0.13)
#define FTQL_CUSUM_MAX_INCREMENT FTQL_REAL(8.0)
#define FTQL_CUSUM_THRESHOLD FTQL_REAL(55.0)
#define FTQL_CUSUM_MIN_DEVIATION FTQL_REAL(0.004)
#define FTQL_RESTART_SAMPLE_COUNT FTQL_REAL(16.0)
#define FTQL_RESTART_SCORE_FACTOR FTQL_REAL(0.15)
#define FTQL_MIN_PAYOFF_DEVIATION FTQL_REAL(1e-12)
#define FTQL_MODAL_THRESHOLD FTQL_REAL(0.6)
#define FTQL_CLOCK_SCALE 64
#define FTQL_TAIL_EXPONENT 8
#define FTQL_NO_ACTION (-1)

typedef struct {
    uint64_t stream_key;
    int action_count;
    int modal_action;
    ftql_real span;
    ftql_real min_variance;
    ftql_real gap_factor;
    ftql_real received_count;
    ftql_real sample_count; /* the same, but reduced by each restart */
    ftql_real switch_count;
    ftql_real step_size;
    ftql_real baseline;
    ftql_real variance;
    ftql_real reference_payoff;
    ftql_real cusum;
    ftql_real total_weight;
    ftql_real scores[FTQL_MAX_ACTIONS];
    ftql_real weights[FTQL_MAX_ACTIONS];
} ftql_learner;

/* Recompute the step size and the weights from the scores. */
static inline void ftql_apply_choice_map(ftql_learner *learner) {
    ftql_real clock_root = ftql_sqrt(ftql_sqrt(1 + learner->sample_count / FTQL_CLOCK_SCALE));
    ftql_real damping = ftql_sqrt(1 + FTQL_SWITCH_DAMPING * learner->switch_count);
    learner->step_size = FTQL_STEP_SIZE / (clock_root * damping);
    ftql_real max_gap =
        FTQL_MAX_SCORE_GAP * learner->gap_factor * ftql_sqrt(clock_root) / learner->step_size;
    ftql_real max_score = learner->scores[0];
    for (int action = 1; action < learner->action_count; action++) {
        max_score = ftql_max(learner->scores[action], max_score);
    }
    learner->total_weight = 0;
    for (int action = 0; action < learner->action_count; action++) {
        learner->scores[action] = ftql_max(learner->scores[action] - max_score, -max_gap);
        ftql_real exponent = learner->step_size * learner->scores[action];
        ftql_real weight = 1 / (1 - exponent / FTQL_TAIL_EXPONENT);
        for (int power = 1; power < FTQL_TAIL_EXPONENT; power *= 2) {
            weight *= weight;
        }
        learner->weights[action] = weight;
        learner->total_weight += weight;
    }
}

/* Start from the uniform strategy. */
static inline void ftql_init_learner(ftql_learner *learner, const ftql_config *config) {
    ftql_real span = config->high - config->low;
    ftql_real min_deviation = FTQL_MIN_PAYOFF_DEVIATION * span;
    *learner = (ftql_learner){
        .stream_key = ftql_derive_stream_key(config, FTQL_PURPOSE_ACTION),
        .action_count = config->action_count,
        .modal_action = FTQL_NO_ACTION,
        .span = span,
        .gap_factor = ftql_sqrt(ftql_sqrt(ftql_sqrt((ftql_real)config->action_count))),
        .min_variance = ftql_max(min_deviation * min_deviation, FTQL_MIN_VARIANCE),
    };
    ftql_apply_choice_map(learner);
}

static inline ftql_real ftql_get_probability(const ftql_learner *learner, int action) {
    return learner->weights[action] / learner->total_weight;
}

/* Return the action to play in round `round_index`. */
static inline int ftql_sample_action(const ftql_learner *learner, uint64_t round_index) {
    ftql_real target = ftql_draw_uniform(learner->stream_key, round_index) * learner->total_weight;
    int action = 0;
    ftql_real cumulative_weight = learner->weights[0];
    while (action < learner->action_count - 1 && cumulative_weight <= target) {
        action++;
        cumulative_weight += learner->weights[action];
    }
    return action;
}

/* Forget most of what was learned, after the CUSUM test has detected a change. */
static inline void ftql_restart_learner(ftql_learner *learner) {
    learner->sample_count = ftql_min(learner->sample_count, FTQL_RESTART_SAMPLE_COUNT);
    learner->cusum = 0;
    learner->reference_payoff = learner->baseline;
    for (int action = 0; action < learner->action_count; action++) {
        learner->scores[action] *= FTQL_RESTART_SCORE_FACTOR;
    }
}

/* Learn from the decoded `payoff` of `action`. Do not call it for a round whose code was lost. */
static inline void ftql_learn_payoff(ftql_learner *learner, int action, ftql_real payoff) {
    if (learner->sample_count == 0) {
        learner->baseline = payoff;
        learner->reference_payoff = payoff;
    }
    learner->received_count += 1;
    learner->sample_count += 1;
    ftql_real fraction = 1 / learner->sample_count;

    ftql_real advantage = payoff - learner->baseline;
    if (learner->sample_count > FTQL_WARMUP_COUNT) {
        ftql_real limit = FTQL_MAX_ADVANTAGE * ftql_sqrt(learner->variance + learner->min_variance);
        advantage = ftql_clip(advantage, -limit, limit);
    }
    ftql_real variance_gain = ftql_min(fraction * FTQL_VARIANCE_MEMORY, 1);
    learner->variance += variance_gain * (advantage * advantage - learner->variance);
    ftql_real deviation = ftql_sqrt(learner->variance + learner->min_variance);

    ftql_real probability = ftql_get_probability(learner, action);
    ftql_real divisor = probability + FTQL_IMPLICIT_EXPLORATION * learner->step_size;
    learner->scores[action] += advantage / (deviation * divisor);
    ftql_real weight = probability / divisor;
    learner->baseline += ftql_clip(fraction, FTQL_BASELINE_GAIN * weight, 1) * advantage;

    ftql_real scale = ftql_max(deviation, FTQL_CUSUM_MIN_DEVIATION * learner->span);
    ftql_real shortfall = ftql_clip((learner->reference_payoff - payoff) / scale,
                                    -FTQL_CUSUM_MAX_INCREMENT, FTQL_CUSUM_MAX_INCREMENT);
    learner->cusum = ftql_max(learner->cusum + weight * (shortfall - FTQL_CUSUM_DRIFT), 0);
    ftql_real reference_gain = ftql_min(fraction * FTQL_REFERENCE_MEMORY, 1);
    learner->reference_payoff += reference_gain * (learner->baseline - learner->reference_payoff);
    if (learner->cusum > FTQL_CUSUM_THRESHOLD) {
        ftql_restart_learner(learner);
    }

    if (probability > FTQL_MODAL_THRESHOLD) {
        if (learner->modal_action != FTQL_NO_ACTION && learner->modal_action != action) {
            ftql_real count = learner->received_count;
            learner->switch_count += count / (count + FTQL_SWITCH_WARMUP);
        }
        learner->modal_action = action;
    }
    ftql_apply_choice_map(learner);
}

#endif
