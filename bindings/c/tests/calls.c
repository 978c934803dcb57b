#include <logit_sampler.h>
#include <math.h>
#include <string.h>

#include "check.h"

#define REFUSED(call, code, words) CHECK((call) == (code) && strstr(logit_last_error(), words))

static const float LOGITS[] = {1, 3, 2, NAN, 5, 0, 4, NAN};
static const logit_rows ROWS = {LOGITS, LOGIT_F32, 2, 3, 4};

static logit_generation *started(const char *json, const char *engine) {
    logit_settings *settings;
    logit_generation *generation;
    const uint32_t prompt[] = {1};
    CHECK(logit_settings_new(json, engine, &settings) == LOGIT_OK);
    CHECK(logit_generation_new(settings, 3, prompt, 1, &generation) == LOGIT_OK);
    logit_settings_free(settings);
    return generation;
}

static uint32_t next(logit_generation *generation, const uint32_t *mask) {
    uint32_t token;
    CHECK(logit_generation_sample(generation, ROWS, mask, &token) == LOGIT_OK);
    return token;
}

static void batches(void) {
    uint32_t tokens[3];
    const char *samples;
    const char *requests = "[{\"top_k\": 1}, {\"temperature\": 0, \"top_logprobs\": 1}, {\"row\": 0, \"allowed\": []}]";
    CHECK(logit_sample(ROWS, requests, tokens, 3, &samples) == LOGIT_OK);
    CHECK(tokens[0] == 1 && tokens[1] == 0 && tokens[2] == LOGIT_NO_TOKEN);
    CHECK(strstr(samples, "\"rank\":1") && strstr(samples, "\"status\":\"empty\""));

    const uint16_t f16[] = {0x3c00, 0x4200, 0x4000}, bf16[] = {0x3f80, 0x4000, 0x4040};
    CHECK(logit_sample((logit_rows){f16, LOGIT_F16, 1, 3, 0}, "[{\"top_k\": 1}]", tokens, 1, NULL) == 0 && *tokens == 1);
    CHECK(logit_sample((logit_rows){bf16, LOGIT_BF16, 1, 3, 0}, "[{\"top_k\": 1}]", tokens, 1, NULL) == 0 && *tokens == 2);
}

static void generations(void) {
    const uint32_t only_the_first = 1;
    uint32_t token, seen = 0;
    const char *sample;
    logit_generation *greedy = started("{\"temperature\": 0, \"repeat_penalty\": 2, \"n_predict\": 2}", "llama.cpp");
    CHECK(next(greedy, NULL) == 2 && logit_generation_take_back(greedy) == LOGIT_OK && next(greedy, &only_the_first) == 0);
    CHECK(logit_generation_latest(greedy, &sample) == LOGIT_OK && strstr(sample, "\"token\":0"));
    CHECK(logit_generation_finish(greedy) == 0 && logit_generation_force(greedy, 2) == 0 && logit_generation_finish(greedy) == 2);
    REFUSED(logit_generation_sample(greedy, ROWS, NULL, &token), LOGIT_FINISHED, "finished");
    REFUSED(logit_generation_force(greedy, 0), LOGIT_FINISHED, "finished");
    CHECK(logit_generation_reset(greedy) == LOGIT_OK && next(greedy, NULL) == 2);
    logit_generation_free(greedy);

    logit_generation *first = started("{\"temperature\": 5}", NULL), *copy = logit_generation_clone(first);
    for (int step = 0; step < 100; step++) {
        token = next(first, NULL);
        CHECK(token == next(copy, NULL));
        seen |= 1u << token;
    }
    CHECK(seen == 7);
    logit_generation_free(first);
    logit_generation_free(copy);
}

static void bad_settings(void) {
    static char nested[200000];
    logit_settings *settings = NULL;
    logit_generation *generation = NULL;
    memset(nested, '[', sizeof nested - 1);
    REFUSED(logit_settings_new(NULL, NULL, &settings), LOGIT_INVALID, "json is null");
    REFUSED(logit_settings_new("{}", NULL, NULL), LOGIT_INVALID, "settings is null");
    REFUSED(logit_settings_new("{", NULL, &settings), LOGIT_INVALID, "not JSON");
    REFUSED(logit_settings_new(nested, NULL, &settings), LOGIT_INVALID, "");
    REFUSED(logit_settings_new("\xff", NULL, &settings), LOGIT_INVALID, "UTF-8");
    REFUSED(logit_settings_new("{\"to\\u0000p\": 1}", NULL, &settings), LOGIT_INVALID, "a key");
    REFUSED(logit_settings_new("{}", "gpt", &settings), LOGIT_INVALID, "gpt");
    REFUSED(logit_settings_new("{\"grammar\": \"x\"}", "llama.cpp", &settings), LOGIT_UNSUPPORTED, "grammar");
    CHECK(!settings && !logit_settings_clone(NULL) && !*logit_settings_warnings(NULL));

    CHECK(logit_settings_new("{\"top_p\": 2, \"top_q\": 1, \"stop\": \"a\"}", "openai", &settings) == LOGIT_OK);
    CHECK(strstr(logit_settings_warnings(settings), "top_q") && strstr(logit_settings_warnings(settings), "stop"));
    REFUSED(logit_generation_new(settings, 3, NULL, 0, &generation), LOGIT_INVALID, "top_p is 2");
    REFUSED(logit_generation_new(settings, 3, NULL, 1, &generation), LOGIT_INVALID, "prompt is null");
    REFUSED(logit_generation_new(NULL, 3, NULL, 0, &generation), LOGIT_INVALID, "settings is null");
    REFUSED(logit_settings_spell(settings, NULL, (uint32_t[]){1}, 1), LOGIT_INVALID, "bytes is null");
    CHECK(!generation);
    logit_settings_free(settings);
    logit_settings_free(NULL);
}

static void bad_rows(void) {
    const struct {
        logit_rows rows;
        const char *words;
    } cases[] = {
        {{NULL, LOGIT_F32, 1, 3, 0}, "null"},
        {{(const char *)LOGITS + 1, LOGIT_F32, 1, 3, 0}, "aligned"},
        {{LOGITS, 9, 1, 3, 0}, "dtype"},
        {{LOGITS, LOGIT_F32, 0, 3, 0}, "count"},
        {{LOGITS, LOGIT_F32, 1, 0, 0}, "vocabulary"},
        {{LOGITS, LOGIT_F32, 1, 1u << 21, 0}, "vocabulary"},
        {{LOGITS, LOGIT_F32, 2, 3, 2}, "stride"},
        {{LOGITS, LOGIT_F32, 3, 3, SIZE_MAX}, "longer"},
    };
    uint32_t token = 7;
    logit_generation *generation = started("{}", NULL);
    for (size_t nth = 0; nth < sizeof cases / sizeof *cases; nth++) {
        REFUSED(logit_generation_sample(generation, cases[nth].rows, NULL, &token), LOGIT_INVALID, cases[nth].words);
        REFUSED(logit_sample(cases[nth].rows, "[{}]", &token, 1, NULL), LOGIT_INVALID, cases[nth].words);
    }
    REFUSED(logit_generation_sample(generation, (logit_rows){LOGITS, LOGIT_F32, 1, 4, 0}, NULL, &token), LOGIT_BAD_ROW, "NaN");
    REFUSED(logit_generation_sample(generation, ROWS, NULL, NULL), LOGIT_INVALID, "token is null");
    REFUSED(logit_generation_sample(NULL, ROWS, NULL, &token), LOGIT_INVALID, "generation is null");
    REFUSED(logit_generation_take_back(generation), LOGIT_INVALID, "no draw");
    REFUSED(logit_generation_latest(generation, NULL), LOGIT_INVALID, "null");
    REFUSED(logit_generation_reset(NULL), LOGIT_INVALID, "null");
    REFUSED(logit_sample(ROWS, "[{}, {}]", &token, 1, NULL), LOGIT_INVALID, "2 requests");
    REFUSED(logit_sample(ROWS, "[{}]", NULL, 1, NULL), LOGIT_INVALID, "tokens");
    REFUSED(logit_sample(ROWS, "[{\"top_k\": []}]", &token, 1, NULL), LOGIT_INVALID, "request 0: top_k");
    CHECK(token == 7 && !logit_generation_clone(NULL) && logit_generation_finish(NULL) == 0);
    logit_generation_free(generation);
    logit_generation_free(NULL);
}

int main(void) {
    batches();
    generations();
    bad_settings();
    bad_rows();
    return 0;
}
