//! The keys of other engines' files: whose each is, and which ask for what this crate cannot do.

use super::keys::Key;
use super::value::Value;
use crate::Engine;

/// vLLM and llama.cpp take these too.
const OPENAI: &str = "frequency_penalty logit_bias logprobs max_completion_tokens max_tokens messages model \
    presence_penalty prompt response_format seed stop temperature top_logprobs top_p";

const VLLM: &str = "add_special_tokens allowed_token_ids bad_words guided_choice guided_grammar guided_json \
    guided_regex ignore_eos include_stop_str_in_output length_penalty logprob_token_ids min_p min_tokens \
    prompt_logprobs repetition_penalty skip_special_tokens spaces_between_special_tokens stop_token_ids \
    structured_outputs thinking_token_budget top_k truncate_prompt_tokens use_beam_search";

const LLAMA_CPP: &str = "adaptive_target cache_prompt dry_allowed_length dry_base dry_multiplier \
    dry_penalty_last_n dry_sequence_breakers dynatemp_exponent dynatemp_range grammar id_slot ignore_eos \
    json_schema min_keep min_p mirostat mirostat_eta mirostat_tau n_keep n_predict n_probs post_sampling_probs \
    repeat_last_n repeat_penalty samplers tfs_z top_k top_n_sigma typical_p xtc_probability xtc_threshold";

const TRANSFORMERS: &str = "_from_model_config bad_words_ids begin_suppress_tokens bos_token_id \
    decoder_start_token_id do_sample eos_token_id epsilon_cutoff eta_cutoff forced_bos_token_id forced_decoder_ids forced_eos_token_id \
    length_penalty max_length max_new_tokens min_length min_new_tokens min_p no_repeat_ngram_size num_beams \
    pad_token_id repetition_penalty sequence_bias suppress_tokens temperature top_h top_k top_p transformers_version \
    typical_p use_cache";

fn is_among(lists: &[&str], name: &str) -> bool {
    lists.iter().flat_map(|list| list.split_whitespace()).any(|known| known == name)
}

fn knows(engine: Engine, name: &str) -> bool {
    let lists = match engine {
        Engine::OpenAi => [OPENAI, ""],
        Engine::Vllm => [OPENAI, VLLM],
        Engine::LlamaCpp => [OPENAI, LLAMA_CPP],
        Engine::Transformers => [TRANSFORMERS, ""],
    };
    is_among(&lists, name)
}

/// Whether the keys of an object of this name count as the file's own.
pub fn is_wrapper(name: &str) -> bool {
    ["body", "default_generation_settings", "extra_body", "generation_settings", "params", "sampling_params"]
        .contains(&name)
}

pub fn is_setting(name: &str) -> bool {
    is_among(&[VLLM, LLAMA_CPP, TRANSFORMERS], name) || own_key(name).is_some_and(|(key, _)| key != Key::prompt)
}

/// The engines that know the most of these keys. Those with the fewest defaults of their own come first.
pub fn likeliest_engines(entries: &[(String, Value)]) -> Vec<Engine> {
    let engines = [Engine::OpenAi, Engine::Vllm, Engine::LlamaCpp, Engine::Transformers];
    let known = engines.map(|engine| entries.iter().filter(|(name, _)| knows(engine, name)).count());
    let most = known.iter().max();
    engines.into_iter().zip(&known).filter(|&(_, count)| Some(count) == most).map(|(engine, _)| engine).collect()
}

/// Our key for one that means the same wherever it is found, and that one's name.
pub fn own_key(name: &str) -> Option<(Key, &'static str)> {
    const OTHER_NAMES: [(Key, &str); 12] = [
        (Key::allowed, "allowed_token_ids"),
        (Key::dry_window, "dry_penalty_last_n"),
        (Key::final_logprobs, "post_sampling_probs"),
        (Key::max_tokens, "max_completion_tokens"),
        (Key::max_tokens, "max_new_tokens"),
        (Key::max_tokens, "max_output_tokens"),
        (Key::max_tokens, "n_predict"),
        (Key::min_tokens, "min_new_tokens"),
        (Key::penalty_window, "repeat_last_n"),
        (Key::repetition_penalty, "repeat_penalty"),
        (Key::score, "logprob_token_ids"),
        (Key::thinking_budget, "thinking_token_budget"),
    ];
    // To a server, `stream` says how to send the reply.
    let own = || Key::find(name).filter(|&key| key != Key::stream).map(|key| (key, key.name()));
    OTHER_NAMES.into_iter().find(|&(_, other)| other == name).or_else(own)
}

/// If the value turns on something that this crate lacks, the value that would not.
pub fn lacked(name: &str, value: &Value) -> Option<&'static str> {
    let number = value.real();
    let says = |word: &str| *value == Value::Text(word.to_owned());
    let (is_off, off) = match name {
        "num_beam_groups" | "best_of" | "encoder_repetition_penalty" | "tfs_z" => (number == Some(1.0), "1"),
        "diversity_penalty" | "penalty_alpha" | "encoder_no_repeat_ngram_size" | "smoothing_factor" => {
            (number == Some(0.0), "0")
        }
        "min_keep" => (matches!(number, Some(0.0 | 1.0)), "0 or 1"),
        "mirostat" => (matches!(number, Some(0.0 | 2.0)), "0 or 2"),
        "adaptive_target" => (number.is_some_and(|target| target < 0.0), "-1"),
        "use_beam_search" | "token_healing" | "remove_invalid_values" | "watermarking" => {
            (*value == Value::Bool(false), "false")
        }
        "function_call" | "tool_choice" => (says("auto") || says("none"), "\"auto\" or \"none\""),
        "response_format" => {
            let text = [("type".to_owned(), Value::Text("text".to_owned()))];
            (matches!(value, Value::Object(format) if *format == text), "of the type \"text\"")
        }
        "text" => {
            let Value::Object(options) = value else { return None };
            let (_, format) = options.iter().find(|(name, _)| name == "format")?;
            (lacked("response_format", format).is_none(), "in a format of the type \"text\"")
        }
        "bad_words"
        | "constraints"
        | "dola_layers"
        | "exponential_decay_length_penalty"
        | "force_words_ids"
        | "grammar"
        | "guided_choice"
        | "guided_decoding"
        | "guided_grammar"
        | "guided_json"
        | "guided_regex"
        | "json_schema"
        | "logits_processors"
        | "repetition_detection"
        | "structural_tag"
        | "structured_outputs"
        | "trace_decode_token_ids"
        | "watermarking_config" => (says("") || *value == Value::List(Vec::new()), "absent"),
        _ => return None,
    };
    (!is_off).then_some(off)
}
