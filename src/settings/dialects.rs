//! The keys of each engine's files: those that it samples by, and those that do not concern sampling.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::keys::Key;
use super::value::Value;
use crate::Engine;

const OPENAI: &str = "best_of frequency_penalty function_call logit_bias logprobs max_completion_tokens \
    max_output_tokens max_tokens presence_penalty response_format seed stop temperature text tool_choice top_logprobs top_p";

const VLLM: &str = "allowed_token_ids bad_words guided_choice guided_decoding guided_grammar guided_json guided_regex \
    ignore_eos length_penalty logits_processors logprob_token_ids min_p min_tokens repetition_detection \
    repetition_penalty stop_token_ids structural_tag structured_outputs thinking_token_budget top_k \
    trace_decode_token_ids use_beam_search watermarking";

const LLAMA_CPP: &str = "adaptive_decay adaptive_target dry_allowed_length dry_base dry_multiplier dry_penalty_last_n \
    dry_sequence_breakers dynatemp_exponent dynatemp_range grammar ignore_eos json_schema min_keep min_p mirostat \
    mirostat_eta mirostat_tau n_predict n_probs post_sampling_probs reasoning_budget_tokens repeat_last_n \
    repeat_penalty samplers temperature_last thinking_budget_tokens top_k top_n_sigma typical_p xtc_probability \
    xtc_threshold";

const TRANSFORMERS: &str = "bad_words_ids begin_suppress_tokens constraints decoder_start_token_id diversity_penalty \
    do_sample dola_layers early_stopping encoder_no_repeat_ngram_size encoder_repetition_penalty eos_token_id \
    epsilon_cutoff eta_cutoff exponential_decay_length_penalty force_words_ids forced_bos_token_id \
    forced_decoder_ids forced_eos_token_id guidance_scale lang_to_id language length_penalty \
    max_initial_timestamp_index max_length max_new_tokens min_length min_new_tokens min_p no_repeat_ngram_size \
    no_timestamps_token_id num_beam_groups num_beams penalty_alpha remove_invalid_values renormalize_logits \
    repetition_penalty return_timestamps sequence_bias stop_strings suppress_tokens task task_to_id temperature \
    token_healing top_h top_k top_p typical_p watermarking_config";

const OLLAMA: &str = "format frequency_penalty logprobs min_p num_predict options presence_penalty repeat_last_n \
    repeat_penalty seed stop temperature top_k top_logprobs top_p typical_p";

const SGLANG: &str = "beam_width custom_logit_processor ebnf frequency_penalty ignore_eos json_schema logit_bias \
    max_new_tokens max_thinking_tokens min_new_tokens min_p min_tokens presence_penalty regex repetition_penalty \
    return_logprob sampling_params sampling_seed stop stop_regex stop_token_ids structural_tag temperature \
    token_ids_logprob top_k top_logprobs_num top_p watermark";

const OPENAI_IDLE: &str = "audio custom_id echo functions include input instructions messages metadata method modalities \
    model n parallel_tool_calls prediction previous_response_id prompt prompt_cache_key reasoning reasoning_effort \
    safety_identifier service_tier store stream stream_options suffix tools truncation url user verbosity \
    web_search_options";

const VLLM_IDLE: &str = "add_generation_prompt add_special_tokens cache_salt chat_template chat_template_kwargs \
    continue_final_message documents include_reasoning include_stop_str_in_output kv_transfer_params media_io_kwargs \
    mm_processor_kwargs priority prompt_embeds request_id return_token_ids return_tokens_as_token_ids session_id \
    skip_special_tokens spaces_between_special_tokens stream_interval truncate_prompt_tokens truncation_side";

const LLAMA_CPP_IDLE: &str = "cache_prompt chat_format chat_template_kwargs generation_prompt id_slot lora n_cache_reuse \
    n_cmpl n_ctx n_discard n_keep parse_tool_calls reasoning_format response_fields return_progress return_tokens \
    sse_ping_interval t_max_predict_ms timings_per_token";

const TRANSFORMERS_IDLE: &str = "_from_model_config alignment_heads assistant_confidence_threshold bos_token_id \
    cache_config cache_implementation compile_config disable_compile is_multilingual low_memory max_time \
    num_assistant_tokens num_assistant_tokens_schedule num_return_sequences output_attentions output_hidden_states \
    output_logits output_scores pad_token_id prev_sot_token_id prompt_lookup_num_tokens return_dict_in_generate \
    transformers_version use_cache";

const OLLAMA_IDLE: &str = "context draft_num_predict images keep_alive main_gpu messages model num_batch num_ctx num_gpu \
    num_keep num_thread prompt raw runner shift stream suffix system template think tools truncate use_mmap";

const SGLANG_IDLE: &str = "audio_data cache_salt image_data input_embeds input_ids log_metrics logprob_start_len lora_path \
    modalities n no_stop_trim priority return_hidden_states return_text_in_logprobs rid session_id session_params \
    skip_special_tokens spaces_between_special_tokens stream stream_interval text video_data";

/// A file may use these with any engine, as it may the keys of a request file.
const COMMON: &str =
    "eos_token_id ignore_eos mirostat mirostat_mode n_probs return_logprob stop stop_strings stop_token_ids";

fn words(lists: [&'static str; 2]) -> impl Iterator<Item = &'static str> {
    lists.into_iter().flat_map(str::split_whitespace)
}

pub fn sampling_keys(engine: Engine) -> impl Iterator<Item = &'static str> {
    words(match engine {
        Engine::OpenAi => [OPENAI, ""],
        Engine::Vllm => [OPENAI, VLLM],
        Engine::LlamaCpp => [OPENAI, LLAMA_CPP],
        Engine::Transformers => [TRANSFORMERS, ""],
        Engine::Ollama => [OLLAMA, ""],
        Engine::SgLang => [OPENAI, SGLANG],
    })
}

fn idle_keys(engine: Engine) -> impl Iterator<Item = &'static str> {
    words(match engine {
        Engine::OpenAi => [OPENAI_IDLE, ""],
        Engine::Vllm => [OPENAI_IDLE, VLLM_IDLE],
        Engine::LlamaCpp => [OPENAI_IDLE, LLAMA_CPP_IDLE],
        Engine::Transformers => [TRANSFORMERS_IDLE, ""],
        Engine::Ollama => [OLLAMA_IDLE, ""],
        Engine::SgLang => [OPENAI_IDLE, SGLANG_IDLE],
    })
}

/// For each engine, the keys that it samples by and then those that are idle.
static KEYS: LazyLock<Vec<[HashSet<&str>; 2]>> =
    LazyLock::new(|| Engine::ALL.iter().map(|&own| [sampling_keys(own).collect(), idle_keys(own).collect()]).collect());

pub fn samples_by(engine: Engine, name: &str) -> bool {
    KEYS[engine as usize][0].contains(name)
}

/// Whether the engine knows the key, and it does not concern sampling.
pub fn is_idle(engine: Engine, name: &str) -> bool {
    KEYS[engine as usize][1].contains(name)
}

pub fn is_common(name: &str) -> bool {
    words([COMMON, ""]).any(|known| known == name) || own_key(name).is_some()
}

/// Those that shape a reply, which no one request can do. A `Model` acts on them.
pub const REPLY_KEYS: [&str; 3] = ["n", "echo", "include_stop_str_in_output"];

/// Whether the keys of an object of this name count as the file's own.
pub fn is_wrapper(name: &str) -> bool {
    ["body", "default_generation_settings", "extra_body", "generation_settings", "options", "params", "sampling_params"]
        .contains(&name)
}

/// The name by which the other files of this folder know a key.
pub fn usual_name(name: &str) -> &str {
    match name {
        "mirostat_mode" => "mirostat",
        "n_cmpl" => "n",
        "no_stop_trim" => "include_stop_str_in_output",
        "return_logprob" => "logprobs",
        "stop_strings" => "stop",
        _ => name,
    }
}

/// Our key for one that means the same wherever it is found, and that one's name.
pub fn own_key(name: &str) -> Option<(Key, &'static str)> {
    const OTHER_NAMES: &[(&str, &str)] = &[
        ("allowed", "allowed_token_ids"),
        ("dry_window", "dry_penalty_last_n"),
        ("final_logprobs", "post_sampling_probs"),
        ("max_tokens", "max_completion_tokens"),
        ("max_tokens", "max_new_tokens"),
        ("max_tokens", "max_output_tokens"),
        ("max_tokens", "n_predict"),
        ("max_tokens", "num_predict"),
        ("min_tokens", "min_new_tokens"),
        ("penalty_window", "repeat_last_n"),
        ("prompt", "context"),
        ("prompt", "input_ids"),
        ("repetition_penalty", "repeat_penalty"),
        ("score", "logprob_token_ids"),
        ("score", "token_ids_logprob"),
        ("seed", "sampling_seed"),
        ("thinking_budget", "max_thinking_tokens"),
        ("thinking_budget", "reasoning_budget_tokens"),
        ("thinking_budget", "thinking_budget_tokens"),
        ("thinking_budget", "thinking_token_budget"),
        ("top_logprobs", "top_logprobs_num"),
    ];
    // To a server, `stream` says how to send the reply.
    let own = || Key::find(name).filter(|&key| key.name() != "stream").map(|key| (key, key.name()));
    OTHER_NAMES
        .iter()
        .find(|&&(_, other)| other == name)
        .map_or_else(own, |&(key, other)| Some((Key::find(key)?, other)))
}

/// If the value turns on something that this crate lacks, the value that would not.
pub fn lacked(name: &str, value: &Value) -> Option<&'static str> {
    let number = value.real();
    // A choice may be a word, or an object whose type is that word.
    let says = |word: &str| *value.member("type").unwrap_or(value) == Value::Text(word.to_owned());
    let (is_off, off) = match name {
        "num_beam_groups" | "best_of" | "beam_width" | "encoder_repetition_penalty" => (number == Some(1.0), "1"),
        "diversity_penalty" | "penalty_alpha" | "encoder_no_repeat_ngram_size" => (number == Some(0.0), "0"),
        "mirostat" | "mirostat_mode" => (matches!(number, Some(0.0 | 2.0)), "0 or 2"),
        "token_healing" | "remove_invalid_values" | "watermarking" | "watermark" => {
            (*value == Value::Bool(false), "false")
        }
        "function_call" | "tool_choice" => (says("auto") || says("none"), "\"auto\" or \"none\""),
        "response_format" => (says("text"), "of the type \"text\""),
        "text" => (lacked("response_format", value.member("format")?).is_none(), "in a format of the type \"text\""),
        _ if ONLY_EMPTY.contains(name) => (says("") || *value == Value::List(Vec::new()), "absent"),
        _ => return None,
    };
    (!is_off).then_some(off)
}

static ONLY_EMPTY: LazyLock<HashSet<&str>> = LazyLock::new(|| words([LACKED, ""]).collect());

const LACKED: &str = "bad_words constraints custom_logit_processor dola_layers ebnf exponential_decay_length_penalty \
    force_words_ids format grammar guided_choice guided_decoding guided_grammar guided_json guided_regex json_schema \
    logits_processors regex repetition_detection stop_regex structural_tag structured_outputs trace_decode_token_ids \
    watermarking_config";
