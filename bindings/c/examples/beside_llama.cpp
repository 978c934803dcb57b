// Runs a model in llama.cpp with its own chain and with this sampler: beside_llama MODEL.gguf
// It fails unless their greedy texts are equal, and then times each.

#include <logit_sampler_llama.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

static const std::string PROMPT = "Once upon a time, in a small town by the sea, there lived";
static const int STEPS = 128;

using Draw = llama_token (*)(llama_sampler *, llama_context *, int32_t);

struct Run {
    std::string text;
    double seconds = 0, sampler_seconds = 0;
};

static double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

// It frees the sampler.
static Run generate(llama_context *context, llama_sampler *sampler, Draw draw) {
    const llama_vocab *vocab = llama_model_get_vocab(llama_get_model(context));
    std::vector<llama_token> tokens(PROMPT.size());
    tokens.resize(llama_tokenize(vocab, PROMPT.data(), PROMPT.size(), tokens.data(), tokens.size(), true, true));
    llama_memory_clear(llama_get_memory(context), true);
    for (llama_token token : tokens) llama_sampler_accept(sampler, token);
    Run run;
    for (int step = 0; step < STEPS; step++) {
        double start = now();
        if (llama_decode(context, llama_batch_get_one(tokens.data(), tokens.size())) != 0) exit(2);
        llama_synchronize(context);
        double decoded = now();
        tokens = {draw(sampler, context, -1)};
        // The first step reads the prompt, and warms the sampler.
        if (step > 0) run.sampler_seconds += now() - decoded, run.seconds += now() - start;
        char piece[256];
        run.text.append(piece, std::max(0, llama_token_to_piece(vocab, tokens[0], piece, sizeof piece, 0, true)));
    }
    llama_sampler_free(sampler);
    return run;
}

// The stages that are on in llama.cpp's default chain.
static llama_sampler *theirs(float temperature, int top_k) {
    llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    for (llama_sampler *stage : {llama_sampler_init_top_k(top_k), llama_sampler_init_top_p(0.95f, 0),
                                 llama_sampler_init_min_p(0.05f, 0), llama_sampler_init_temp(temperature),
                                 llama_sampler_init_dist(1)}) {
        llama_sampler_chain_add(chain, stage);
    }
    return chain;
}

static llama_sampler *ours(const llama_vocab *vocab, float temperature, int top_k) {
    std::string json = "{\"seed\": 1, \"temperature\": " + std::to_string(temperature) + ", \"top_k\": " + std::to_string(top_k) + "}";
    logit_settings *settings = nullptr;
    llama_sampler *sampler = nullptr;
    if (logit_settings_new(json.c_str(), "llama.cpp", &settings) == LOGIT_OK) sampler = logit_llama_init(vocab, settings);
    logit_settings_free(settings);
    if (!sampler) fprintf(stderr, "%s\n", logit_last_error()), exit(2);
    return sampler;
}

static void report(const char *name, int top_k, const Run &run) {
    printf("top-k %2d  %-22s %6.1f tokens/s %8.1f us a token in the sampler %6.2f%%\n", top_k, name, (STEPS - 1) / run.seconds,
           1e6 * run.sampler_seconds / (STEPS - 1), 100 * run.sampler_seconds / run.seconds);
}

int main(int count, char **arguments) {
    llama_log_set([](ggml_log_level, const char *, void *) {}, nullptr);
    ggml_backend_load_all();
    llama_model *model = count == 2 ? llama_model_load_from_file(arguments[1], llama_model_default_params()) : nullptr;
    if (!model) return fprintf(stderr, "usage: beside_llama MODEL.gguf\n"), 2;
    const llama_vocab *vocab = llama_model_get_vocab(model);
    llama_context_params params = llama_context_default_params();
    params.n_threads = params.n_threads_batch = 2;
    llama_context *context = llama_init_from_model(model, params);

    std::string text = generate(context, ours(vocab, 0, 40), llama_sampler_sample).text;
    bool is_equal = text == generate(context, theirs(0, 40), llama_sampler_sample).text;
    printf("%s%s\n\nThe greedy texts %s.\n\n", PROMPT.c_str(), text.c_str(), is_equal ? "are equal" : "DIFFER");
    for (int top_k : {40, 0}) {
        report("llama.cpp's chain", top_k, generate(context, theirs(0.8f, top_k), llama_sampler_sample));
        report("ours, as its sampler", top_k, generate(context, ours(vocab, 0.8f, top_k), llama_sampler_sample));
        report("logit_llama_sample", top_k, generate(context, ours(vocab, 0.8f, top_k), logit_llama_sample));
    }
    llama_free(context);
    llama_model_free(model);
    return !is_equal;
}
