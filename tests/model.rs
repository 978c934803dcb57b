//! Clients' bodies over a model's file, and what each engine means by its keys. No GPU is needed.

use logit_sampler::settings::{Config, Model, Settings};
use logit_sampler::{Breakers, Draft, Engine, Error, Finish, Request, reference};

const FILE: &str = r#"{"eos_token_id": [3, 99], "temperature": 0.6, "top_k": 2, "max_new_tokens": 50}"#;

fn model(engine: Engine) -> Model {
    Model::new(engine, FILE, ["a", "b.", "\n", "</s>"]).unwrap()
}

fn first(engine: Engine, body: &str) -> Request {
    model(engine).admit(body, &[0]).unwrap().requests.remove(0)
}

#[test]
fn the_models_settings_lie_beneath_the_bodys() {
    for &engine in &[Engine::OpenAi, Engine::Vllm, Engine::LlamaCpp, Engine::SgLang] {
        let own = first(engine, r#"{"temperature": 1.5, "max_tokens": 7}"#);
        assert_eq!(
            (own.temperature, own.top_k, own.max_tokens, own.stop_tokens),
            (1.5, 2, Some(7), vec![3]),
            "{engine}"
        );
        assert_eq!((first(engine, "{}").temperature, first(engine, "{}").max_tokens), (0.6, Some(50)), "{engine}");
    }
    let limited =
        Model::new(Engine::OpenAi, r#"{"max_length": 9, "do_sample": false, "num_beams": 4}"#, ["a"]).unwrap();
    let request = |body| limited.admit(body, &[0; 4]).unwrap().requests.remove(0);
    assert_eq!((request("{}").max_tokens, request("{}").temperature, limited.warnings().len()), (Some(5), 0.0, 1));
    assert_eq!(request(r#"{"max_completion_tokens": 2}"#).max_tokens, Some(2));
    assert!(Model::new(Engine::OpenAi, r#"{"top_p": 7}"#, ["a"]).is_err());
}

#[test]
fn ignore_eos_is_each_engines() {
    let ends = |engine, body| {
        let request = first(engine, body);
        (request.stop_tokens, request.early_bans, request.logit_bias)
    };
    let ignoring = r#"{"stop_token_ids": [1], "ignore_eos": true}"#;
    assert_eq!(ends(Engine::Vllm, r#"{"stop_token_ids": [1]}"#), (vec![3, 1], vec![], vec![]));
    assert_eq!(ends(Engine::Vllm, ignoring), (vec![1], vec![3], vec![]));
    assert_eq!(ends(Engine::SgLang, ignoring), (vec![], vec![3, 1], vec![]));
    assert_eq!(ends(Engine::LlamaCpp, ignoring), (vec![], vec![], vec![(3, f32::NEG_INFINITY)]));
}

#[test]
fn what_shapes_a_reply_is_acted_on_or_warned_of() {
    let body =
        serde_json::json!({"n": 3, "echo": true, "logprobs": 1, "stop": ".", "include_stop_str_in_output": true});
    let (model, prompt) = (model(Engine::Vllm), [0, 1, 2]);
    let mut admitted = model.admit_parsed(&body, &prompt).unwrap();
    let streams =
        Vec::from_iter(admitted.requests.iter().map(|own| (own.stream, own.seed == admitted.requests[0].seed)));
    assert_eq!((streams, admitted.warnings.len()), (vec![(0, true), (1, true), (2, true)], 0));
    let scored = admitted
        .prompt_requests(&prompt)
        .map(|own| (own.row, reference::sample(&[0.0; 4], &own).unwrap().scores[0].token));
    assert_eq!(Vec::from_iter(scored), [(0, 1), (1, 2)]);
    assert_eq!(admitted.stop_strings.push(b"b.c").text, "b.");
    assert_eq!(Config::from_json(&body.to_string(), Some(Engine::Vllm)).unwrap().warnings().len(), 3);
}

#[test]
fn a_stop_string_heeds_min_tokens_and_cuts_a_run() {
    let model = model(Engine::Vllm);
    let mut stops = model.admit(r#"{"stop": ".", "min_tokens": 1}"#, &[]).unwrap().stop_strings;
    let rows = [1, 0, 1, 0, 0].map(|best| [0, 1, 2, 3].map(|id| f32::from(id == best)));
    let request = Request::greedy(0).draft(Draft::new([1, 0, 1, 0]));
    let mut sample =
        reference::verify(&rows.each_ref().map(|row| &row[..]), reference::DraftRows::None, &request).unwrap();
    assert_eq!(stops.push_sample(&mut sample, model.tokens()).text, "b.ab");
    assert_eq!((Vec::from_iter(sample.tokens()), sample.finish), (vec![1, 0, 1], Some(Finish::Stop)));

    let stops = logit_sampler::StopStrings::new(["aab", "."]).unwrap();
    assert_eq!(stops.sequences_after(&[1, 0, 0], model.tokens()), [vec![0, 0, 1], vec![1]]);
}

#[test]
fn breakers_need_no_call() {
    assert_eq!(first(Engine::LlamaCpp, r#"{"dry_multiplier": 1}"#).dry_breakers, Breakers::new([[2]]).ok());
    let own = r#"{"dry_multiplier": 1, "dry_sequence_breakers": ["."]}"#;
    assert_eq!(first(Engine::LlamaCpp, own).dry_breakers, Breakers::new([[1]]).ok());
}

#[test]
fn a_body_that_could_fail_a_batch_is_refused() {
    let model = model(Engine::Vllm).capacity(4);
    for (body, cause) in [
        (r#"{"allowed_token_ids": []}"#, "allowed_token_ids"),
        (r#"{"min_tokens": 9, "max_tokens": 8}"#, "min_tokens"),
        (r#"{"n": 0}"#, "n is 0"),
        (r#"{"top_p": 1, "top_p": 0.5}"#, "twice"),
        (r#"{"use_beam_search": true, "n": 2}"#, "search"),
    ] {
        assert!(model.admit(body, &[]).unwrap_err().to_string().contains(cause), "{body}");
    }
    assert!(matches!(model.admit("{}", &[0; 4]), Err(Error::TooLarge { .. })));
    assert!(model.admit(r#"{"prompt": [1, 2]}"#, &[1, 2]).unwrap().requests[0].prompt.is_empty());
}

fn on(engine: Engine, file: &str, overrides: &str, vocab: usize) -> Result<Request, Error> {
    Config::from_json(file, Some(engine))?.request(&[&Settings::from_json(overrides)?], vocab as u32)
}

#[test]
fn each_engine_edits_a_row_in_its_own_way() {
    let penalties = r#""repetition_penalty": 2, "presence_penalty": 1, "logit_bias": {"1": 300}"#;
    for (engine, edited) in [
        (Engine::OpenAi, [2.0, 151.0, 4.0]),
        (Engine::Vllm, [2.0, 51.0, 4.0]),
        (Engine::LlamaCpp, [1.0, 151.0, 4.0]),
        (Engine::Ollama, [1.0, 151.0, 4.0]),
        (Engine::SgLang, [4.0, 301.5, 4.0]),
    ] {
        let request = on(engine, &format!(r#"{{{penalties}, "prompt": [[0.0]]}}"#), r#"{"output": [1]}"#, 3).unwrap();
        assert_eq!(reference::distribution(&[4.0; 3], &request).unwrap().logits, edited, "{engine}");
    }
}

#[test]
fn the_rest_of_what_engines_mean() {
    let read = |engine, file| on(engine, file, "{}", 50).unwrap();
    let tempered = read(Engine::SgLang, r#"{"temperature": 0.5, "logprobs": true, "max_tokens": 3}"#);
    assert_eq!((tempered.edited_logprobs, tempered.logprobs_temperature, tempered.max_tokens), (true, 0.5, Some(3)));
    assert_eq!(read(Engine::Vllm, r#"{"use_beam_search": true, "n": 2, "max_tokens": 3}"#).beams, 2);
    assert_eq!(read(Engine::Ollama, r#"{"context": [4], "options": {"mirostat_tau": 1}}"#).prompt, [4]);
    assert_eq!(read(Engine::Ollama, r#"{"options": {"mirostat_tau": 1}}"#).mirostat_tau, None);

    let chain = read(
        Engine::LlamaCpp,
        r#"{"samplers": ["TopK", "temp", "adaptive-p"], "dynatemp_range": 1, "adaptive_target": 3}"#,
    );
    assert_eq!((chain.top_k, chain.top_p, chain.dynatemp_tokens, chain.adaptive_target), (40, 1.0, 40, Some(1.0)));
    assert_eq!(
        read(Engine::LlamaCpp, r#"{"adaptive_target": 0.3, "temperature_last": true}"#),
        read(Engine::LlamaCpp, "{}")
    );
    let markers = r#"{"thinking_start": [1], "thinking_end": [2]}"#;
    assert_eq!(on(Engine::LlamaCpp, r#"{"reasoning_budget_tokens": 5}"#, markers, 9).unwrap().thinking_budget, Some(5));

    let file = r#"{"eta_cutoff": 1, "sequence_bias": [[[1], 2], [[1], 3]], "decoder_start_token_id": 2}"#;
    let own = read(Engine::Transformers, file);
    assert_eq!((own.eta_cutoff, own.sequence_bias, own.start_token), (0.0, vec![(vec![1], 3.0)], Some(2)));
    let guided =
        on(Engine::Transformers, r#"{"guidance_scale": 2, "repetition_penalty": 2}"#, r#"{"guidance_row": 1}"#, 9);
    assert!(matches!(guided, Err(Error::Unsupported { .. })));
    let long = format!(r#"{{"forced_decoder_ids": [{}]}}"#, vec!["[1, 1]"; 2000].join(","));
    assert!(matches!(on(Engine::Transformers, &long, "{}", 9), Err(Error::TooLarge { .. })));
}

#[test]
fn whispers_opening_follows_its_language_and_task() {
    let opening = |more: &str| {
        let file = format!(
            r#"{{"decoder_start_token_id": 4, "forced_decoder_ids": [[1, null], [2, 8]], "no_timestamps_token_id": 9,
            "lang_to_id": {{"<|en|>": 5, "<|de|>": 6}}, "task_to_id": {{"translate": 7, "transcribe": 8}},
            "begin_suppress_tokens": [0], "max_new_tokens": 4 {more}}}"#
        );
        let mut request = on(Engine::Transformers, &file, "{}", 10)?;
        while let Some(token) = reference::sample(&[9.0, 8.0, 0.0, 0.0, 0.0, 1.0, 2.0, 0.0, 0.0, 0.0], &request)?.token
        {
            request.output.push(token);
        }
        Ok::<_, Error>(request.output)
    };
    assert_eq!(opening(""), Ok(vec![6, 8, 9, 1]));
    assert_eq!(opening(r#", "task": "translate""#), Ok(vec![6, 7, 9, 1]));
    for english in ["English", "en", "<|en|>"] {
        assert_eq!(opening(&format!(r#", "language": "{english}""#)), Ok(vec![5, 8, 9, 1]));
    }
    assert!(opening(r#", "language": "french""#).unwrap_err().to_string().contains("lang_to_id"));

    let english_only = r#"{"decoder_start_token_id": 4, "forced_decoder_ids": [[1, 9]], "no_timestamps_token_id": 9,
        "eos_token_id": 3, "return_timestamps": true}"#;
    assert_eq!(on(Engine::Transformers, english_only, "{}", 14).map(|own| own.timestamp_begin), Ok(Some(10)));
}
