// The llama_sampler, with a real model's vocabulary and llama.cpp's own grammar.

#include <logit_sampler_llama.h>

#include "check.h"

static const llama_vocab *vocab;

static llama_sampler *ours(const char *json) {
    logit_settings *settings;
    CHECK(logit_settings_new(json, "llama.cpp", &settings) == LOGIT_OK);
    llama_sampler *sampler = logit_llama_init(vocab, settings);
    logit_settings_free(settings);
    return sampler;
}

static llama_token token_of(const std::string &text) {
    llama_token token;
    CHECK(llama_tokenize(vocab, text.data(), text.size(), &token, 1, false, false) == 1);
    return token;
}

// From just these candidates.
static llama_token select(llama_sampler *sampler, std::vector<llama_token_data> candidates) {
    llama_token_data_array array = {candidates.data(), candidates.size(), -1, false};
    llama_sampler_apply(sampler, &array);
    return array.data[array.selected].id;
}

int main(int, char **arguments) {
    llama_log_set([](ggml_log_level, const char *, void *) {}, nullptr);
    llama_model_params params = llama_model_default_params();
    params.vocab_only = true;
    llama_model *model = llama_model_load_from_file(arguments[1], params);
    vocab = llama_model_get_vocab(model);
    const llama_token a = token_of("a"), b = token_of("b"), c = token_of("c"), end = llama_vocab_eos(vocab);
    const std::vector<llama_token_data> row = {{c, 3, 0}, {a, 2, 0}, {b, 2, 0}};

    // A prompt is penalised, but neither ends the output nor counts towards its length.
    llama_sampler *sampler = ours(R"({"temperature": 0, "repeat_penalty": 2, "n_predict": 2, "dry_multiplier": 1})");
    for (llama_token token : {end, c, end}) llama_sampler_accept(sampler, token);
    CHECK(select(sampler, row) == a);
    llama_sampler_accept(sampler, b);
    llama_sampler *copy = llama_sampler_clone(sampler);
    CHECK(select(sampler, row) == a);
    llama_sampler_accept(sampler, a);
    CHECK(select(sampler, row) == end && logit_llama_code(sampler) == LOGIT_FINISHED && select(copy, row) == a);
    llama_sampler_reset(sampler);
    CHECK(select(sampler, row) == c);
    CHECK(select(sampler, {{a, NAN, 0}}) == end && logit_llama_code(sampler) == LOGIT_BAD_ROW);
    std::vector<llama_token_data> whole(llama_vocab_n_tokens(vocab));
    for (size_t id = 0; id < whole.size(); id++) whole[id] = {llama_token(id), float(id == size_t(b)), 0};
    CHECK(select(sampler, whole) == b);
    std::swap(whole[b + 1], whole[b + 2]);
    CHECK(select(sampler, whole) == b);
    std::swap(whole[0], whole[b]);
    CHECK(select(sampler, whole) == b);
    CHECK(!ours(R"({"logit_bias": [[1000000, 1]]})"));

    // As llama.cpp's server does: draw, and only if the grammar objects, mask and draw again.
    llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    llama_sampler *drawer = ours(R"({"seed": 1, "temperature": 1, "top_p": 1})");
    llama_sampler_chain_add(chain, llama_sampler_init_grammar(vocab, "root ::= [ab]+", "root"));
    llama_sampler_chain_add(chain, drawer);
    int count = 0;
    for (int step = 0; step < 2000; step++) {
        llama_token token = select(drawer, row);
        if (token == c) token = select(chain, row);
        CHECK(token == a || token == b);
        llama_sampler_accept(chain, token);
        count += token == a;
    }
    CHECK(abs(count - 1000) < 90);
    for (llama_sampler *each : {sampler, copy, chain}) llama_sampler_free(each);
    llama_model_free(model);
}
