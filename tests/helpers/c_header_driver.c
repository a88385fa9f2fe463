/* Runs examples/c/ftql.h on the rounds in standard input, for helpers/c_example.py.
 *
 * Input: "seed player actions bits low high flip", then "action code" for each round, with a
 * negative code if it is lost. Output: the size of the state in bytes, then for each round the
 * sampled action and the decoded payoff, then the final strategy.
 */
#include <inttypes.h>
#include <stdio.h>

#include "ftql.h"

int main(void) {
    ftql_config config;
    double low, high, flip_probability;
    if (scanf("%" SCNu64 " %" SCNu32 " %d %d %lf %lf %lf", &config.seed, &config.player,
              &config.action_count, &config.bits, &low, &high, &flip_probability) != 7) {
        return 1;
    }
    config.low = (ftql_real)low;
    config.high = (ftql_real)high;
    config.flip_probability = (ftql_real)flip_probability;
    ftql_decoder decoder;
    ftql_learner learner;
    ftql_init_decoder(&decoder, &config);
    ftql_init_learner(&learner, &config);
    printf("%zu\n", sizeof decoder + sizeof learner);

    int action;
    int64_t code;
    for (uint64_t round_index = 0; scanf("%d %" SCNd64, &action, &code) == 2; round_index++) {
        int sampled_action = ftql_sample_action(&learner, round_index);
        ftql_real payoff = NAN;
        if (code >= 0) {
            payoff = ftql_decode_payoff(&decoder, action, (uint32_t)code);
            ftql_learn_payoff(&learner, action, payoff);
        }
        printf("%d %.17g\n", sampled_action, (double)payoff);
    }
    for (action = 0; action < config.action_count; action++) {
        printf("%.17g ", (double)ftql_get_probability(&learner, action));
    }
    return 0;
}
