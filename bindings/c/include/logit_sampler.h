// Generated from bindings/c/src by tests/header.rs. bindings/c/README.md is the manual.

#pragma once

#include <stddef.h>
#include <stdint.h>

#define LOGIT_F32 0

#define LOGIT_F16 1

#define LOGIT_BF16 2

// What a request that has no token writes.
#define LOGIT_NO_TOKEN 4294967295

// One output as it grows. It keeps the history, the step, the sampler's state and the finish.
typedef struct logit_generation logit_generation;

// A request's keys, or another engine's.
typedef struct logit_settings logit_settings;

// What a call came to. Unless it is `LOGIT_OK`, `logit_last_error` says more.
typedef int32_t logit_code;

// Logits in the caller's memory, which are only read.
typedef struct logit_rows {
  const void *data;
  // `LOGIT_F32`, `LOGIT_F16` or `LOGIT_BF16`.
  uint32_t dtype;
  uint32_t count;
  // Tokens in a row.
  uint32_t vocab;
  // Elements from the start of one row to the next. Zero means `vocab`.
  size_t stride;
} logit_rows;

#define LOGIT_OK 0

// An argument or a setting is wrong, or past a limit. Nothing has changed.
#define LOGIT_INVALID 1

// Another engine's settings ask for what this library does not do.
#define LOGIT_UNSUPPORTED 2

// The row holds a NaN, or every token is banned.
#define LOGIT_BAD_ROW 3

// The generation had finished.
#define LOGIT_FINISHED 4

// A fault of this library's.
#define LOGIT_INTERNAL 5

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The message of this thread's latest failure, in UTF-8. It stands until the next.
const char *logit_last_error(void);

// Starts an output after `length` tokens of prompt. Without a seed among the settings it takes a random one.
logit_code logit_generation_new(const struct logit_settings *settings,
                                uint32_t vocab,
                                const uint32_t *prompt,
                                size_t length,
                                struct logit_generation **generation);

// Draws the next token from the first row. Unless `mask` is null, token `id` needs bit `id % 32` of its word `id / 32`.
logit_code logit_generation_sample(struct logit_generation *generation,
                                   struct logit_rows rows,
                                   const uint32_t *mask,
                                   uint32_t *token);

// Undoes the latest draw, as when a grammar rejects it. A retry under a mask is then unbiased.
logit_code logit_generation_take_back(struct logit_generation *generation);

// Adds a token that was not drawn.
logit_code logit_generation_force(struct logit_generation *generation, uint32_t token);

// Goes back to how it was made, with the same seed.
logit_code logit_generation_reset(struct logit_generation *generation);

// 0 while it goes on, 1 once it has met a stop token or sequence, and 2 at `max_tokens`.
uint32_t logit_generation_finish(const struct logit_generation *generation);

// The sample that it has just drawn as JSON, with its probability and any logprobs; or `null`. That stands until this
// thread next gets JSON.
logit_code logit_generation_latest(const struct logit_generation *generation, const char **sample);

// The copy draws the same tokens from the same rows. Null gives null.
struct logit_generation *logit_generation_clone(const struct logit_generation *generation);

// It may be null.
void logit_generation_free(struct logit_generation *generation);

// Runs a JSON array of `count` requests, and writes a token for each. A request's `row` is by default its index.
//
// Unless `samples` is null, it gets a JSON array with each one's status, probability and any logprobs. That stands
// until this thread next gets JSON.
logit_code logit_sample(struct logit_rows rows,
                        const char *requests,
                        uint32_t *tokens,
                        size_t count,
                        const char **samples);

// Reads a JSON object. With a null `engine` it has a request's keys. Otherwise it is read as that engine would, with
// its defaults: "llama.cpp", "transformers", "openai", "vllm", "sglang" or "ollama".
logit_code logit_settings_new(const char *json, const char *engine, struct logit_settings **settings);

// A line for each of another engine's keys that was passed over, or the empty string. It lives as long as they do.
const char *logit_settings_warnings(const struct logit_settings *settings);

// Gives the bytes of each of `count` tokens, one after another, and how many each has. llama.cpp's DRY needs them.
logit_code logit_settings_spell(struct logit_settings *settings,
                                const char *bytes,
                                const uint32_t *lengths,
                                size_t count);

// Null gives null.
struct logit_settings *logit_settings_clone(const struct logit_settings *settings);

// It may be null.
void logit_settings_free(struct logit_settings *settings);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus
