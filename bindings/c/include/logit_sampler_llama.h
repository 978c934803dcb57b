// A llama_sampler that stands in for llama.cpp's whole chain. It is C++11.
//
// Tokens that it accepts before its first draw are the prompt. A grammar goes before it in a chain, or may reject its
// token and apply it again. If it has finished or failed, it selects the end of the sequence.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "llama.h"
#include "logit_sampler.h"

namespace logit_llama {

struct state {
    std::shared_ptr<logit_settings> settings;
    uint32_t vocab;
    llama_token end;
    std::vector<uint32_t> prompt;
    // From the first draw on.
    std::shared_ptr<logit_generation> generation;
    // A draw that has not been accepted yet.
    uint32_t offered;
    logit_code code;
    std::vector<float> row;
};

inline state &state_of(const llama_sampler *sampler) { return *static_cast<state *>(sampler->ctx); }

inline logit_code start(state &own) {
    logit_generation *made = nullptr;
    logit_code code = logit_generation_new(own.settings.get(), own.vocab, own.prompt.data(), own.prompt.size(), &made);
    if (made) own.generation.reset(made, logit_generation_free);
    return code;
}

inline llama_token draw(state &own, const float *row) {
    if (own.offered != LOGIT_NO_TOKEN) logit_generation_take_back(own.generation.get());
    own.offered = LOGIT_NO_TOKEN;
    own.code = own.generation ? LOGIT_OK : start(own);
    if (own.code == LOGIT_OK) {
        own.code = logit_generation_sample(own.generation.get(), {row, LOGIT_F32, 1, own.vocab, 0}, nullptr, &own.offered);
    }
    return own.code == LOGIT_OK ? llama_token(own.offered) : own.end;
}

// The candidates as a row. While they are in order that takes their own memory, which is in the cache.
inline const float *pack(state &own, const llama_token_data_array &candidates) {
    const llama_token_data *all = candidates.data;
    const size_t count = candidates.size;
    char *packed = reinterpret_cast<char *>(candidates.data);
    size_t done = 0;
    // Four at a time is twice as quick.
    for (; done + 4 <= count; done += 4) {
        const llama_token_data *four = all + done;
        const llama_token id = llama_token(done);
        if ((four[0].id ^ id) | (four[1].id ^ (id + 1)) | (four[2].id ^ (id + 2)) | (four[3].id ^ (id + 3))) break;
        const float logits[] = {four[0].logit, four[1].logit, four[2].logit, four[3].logit};
        std::memcpy(packed + 4 * done, logits, sizeof logits);
    }
    for (; done < count && size_t(all[done].id) == done; done++) std::memcpy(packed + 4 * done, &all[done].logit, 4);
    if (done >= own.vocab) return reinterpret_cast<const float *>(packed);

    own.row.assign(own.vocab, -INFINITY);
    std::memcpy(own.row.data(), packed, 4 * done);
    for (; done < count; done++) {
        if (uint32_t(all[done].id) < own.vocab) own.row[all[done].id] = all[done].logit;
    }
    return own.row.data();
}

inline void apply(llama_sampler *sampler, llama_token_data_array *candidates) {
    if (candidates->size == 0) return;
    state &own = state_of(sampler);
    llama_token token = draw(own, pack(own, *candidates));
    // Only the drawn token is left, and it is certain.
    candidates->data[0] = {token, 0.0f, 1.0f};
    *candidates = {candidates->data, 1, 0, true};
}

inline void accept(llama_sampler *sampler, llama_token token) {
    state &own = state_of(sampler);
    if (!own.generation) {
        own.prompt.push_back(uint32_t(token));
    } else if (uint32_t(token) != own.offered) {
        if (own.offered != LOGIT_NO_TOKEN) logit_generation_take_back(own.generation.get());
        logit_generation_force(own.generation.get(), uint32_t(token));
    }
    own.offered = LOGIT_NO_TOKEN;
}

inline void reset(llama_sampler *sampler) {
    state &own = state_of(sampler);
    own.prompt.clear();
    own.generation.reset();
    own.offered = LOGIT_NO_TOKEN;
    own.code = LOGIT_OK;
}

inline llama_sampler *clone(const llama_sampler *sampler) {
    state *copy = new state(state_of(sampler));
    if (copy->generation) copy->generation.reset(logit_generation_clone(copy->generation.get()), logit_generation_free);
    return llama_sampler_init(sampler->iface, copy);
}

inline llama_sampler_i interface() {
    llama_sampler_i calls = {};
    calls.name = [](const llama_sampler *) { return "logit-sampler"; };
    calls.accept = accept;
    calls.apply = apply;
    calls.reset = reset;
    calls.clone = clone;
    calls.free = [](llama_sampler *sampler) { delete &state_of(sampler); };
    return calls;
}

inline logit_code spell(logit_settings *settings, const llama_vocab *vocab) {
    std::string bytes;
    std::vector<uint32_t> lengths(llama_vocab_n_tokens(vocab));
    for (size_t token = 0; token < lengths.size(); token++) {
        lengths[token] = uint32_t(-llama_token_to_piece(vocab, llama_token(token), nullptr, 0, 0, true));
        size_t start = bytes.size();
        bytes.resize(start + lengths[token]);
        llama_token_to_piece(vocab, llama_token(token), &bytes[start], int32_t(lengths[token]), 0, true);
    }
    return logit_settings_spell(settings, bytes.data(), lengths.data(), lengths.size());
}

}  // namespace logit_llama

// It copies the settings. If they do not fit the vocabulary it gives null, and logit_last_error says why.
inline llama_sampler *logit_llama_init(const llama_vocab *vocab, const logit_settings *settings) {
    static llama_sampler_i calls = logit_llama::interface();
    std::unique_ptr<logit_llama::state> own(new logit_llama::state());
    own->settings.reset(logit_settings_clone(settings), logit_settings_free);
    own->vocab = uint32_t(llama_vocab_n_tokens(vocab));
    own->end = llama_vocab_eos(vocab);
    if (logit_llama::spell(own->settings.get(), vocab) != LOGIT_OK || logit_llama::start(*own) != LOGIT_OK) return nullptr;
    llama_sampler *sampler = llama_sampler_init(&calls, own.release());
    logit_llama::reset(sampler);
    return sampler;
}

// As llama_sampler_sample, for this sampler alone. It reads the logits where they lie, and so is quicker.
inline llama_token logit_llama_sample(llama_sampler *sampler, llama_context *context, int32_t index) {
    llama_token token = logit_llama::draw(logit_llama::state_of(sampler), llama_get_logits_ith(context, index));
    logit_llama::accept(sampler, token);
    return token;
}

// What its latest draw came to.
inline logit_code logit_llama_code(const llama_sampler *sampler) { return logit_llama::state_of(sampler).code; }
