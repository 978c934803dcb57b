//! Other engines' files, against the requests that they mean. No GPU is needed.

use logit_sampler::settings::{Config, Reader, Settings};
use logit_sampler::{Breakers, Engine, Error, Mask, Request, Stage, reference};

#[path = "common/damage.rs"]
mod damage;

const VOCAB: u32 = 100;

fn read_with(config: &str, overrides: &str) -> Result<Request, Error> {
    Config::from_json(config, None)?.request(&[&Settings::from_json(overrides)?], VOCAB)
}

fn read(config: &str) -> Request {
    read_with(config, "{}").unwrap()
}

fn transformers() -> Request {
    Request::new(0).like(Engine::Transformers).top_k(50)
}

fn llama_cpp() -> Request {
    Request::new(0)
        .like(Engine::LlamaCpp)
        .temperature(0.8)
        .top_k(40)
        .top_p(0.95)
        .min_p(0.05)
        .penalty_window(64)
        .dry_window(64)
}

#[test]
fn a_generation_config() {
    let qwen = r#"{"bos_token_id": 43, "do_sample": true, "eos_token_id": [45, 43], "pad_token_id": 43, "num_beams": 1,
        "repetition_penalty": 1.05, "temperature": 0.7, "top_k": 20, "top_p": 0.8, "transformers_version": "4.37.0"}"#;
    assert_eq!(
        read(qwen),
        transformers().stop_tokens([45, 43]).repetition_penalty(1.05).temperature(0.7).top_k(20).top_p(0.8)
    );
    assert_eq!(read(r#"{"eos_token_id": 2, "top_p": null}"#), transformers().temperature(0.0).stop_tokens([2]));
    assert_eq!(read(r#"{"do_sample": false, "temperature": 0.6}"#), transformers().temperature(0.0));
    assert_eq!(read_with(r#"{"do_sample": false}"#, r#"{"temperature": 2}"#), Ok(transformers().temperature(2.0)));
    assert_eq!(read(r#"{"eos_token_id": 2, "bad_words_ids": [[2], [2, 3]]}"#).bad_words_ids, [[2, 3]]);
}

#[test]
fn its_lengths_count_the_prompt() {
    let lengths =
        |config, overrides| read_with(config, overrides).map(|request| (request.min_tokens, request.max_tokens));
    let (whole, prompt) = (r#"{"min_length": 5, "max_length": 9}"#, r#"{"prompt": [1, 2, 3]}"#);
    assert_eq!(lengths(whole, prompt), Ok((2, Some(6))));
    assert_eq!(lengths(whole, r#"{"max_tokens": -1}"#), Ok((5, None)));
    assert_eq!(lengths(r#"{"max_length": 9, "max_new_tokens": 20, "min_new_tokens": 1}"#, prompt), Ok((1, Some(20))));
}

#[test]
fn its_forced_and_suppressed_tokens_hold_at_their_positions() {
    let config = r#"{"forced_bos_token_id": 0, "forced_eos_token_id": 2, "max_length": 5, "suppress_tokens": [7], "begin_suppress_tokens": [8]}"#;
    let request = read_with(config, r#"{"prompt": [2]}"#).unwrap();
    assert_eq!(generate(request, &[0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 9.0, 8.0, 0.0]), [0, 1, 8, 2]);

    let suppresses_the_end = read(r#"{"eos_token_id": 2, "begin_suppress_tokens": [2]}"#);
    assert_eq!(generate(suppresses_the_end, &[0.0, 1.0, 9.0, 3.0, 2.0, 0.0, 0.0, 0.0]), [3, 2]);
    let beats_a_ban =
        read(r#"{"decoder_start_token_id": 2, "forced_bos_token_id": 0, "suppress_tokens": [0], "max_length": 3}"#);
    assert_eq!(generate(beats_a_ban, &[9.0, 1.0, 0.0]), [0, 1]);
}

/// With one request for the whole output.
fn generate(mut request: Request, logits: &[f32]) -> Vec<u32> {
    while let Some(token) = reference::sample(logits, &request).unwrap().token {
        request.output.push(token);
    }
    request.output
}

#[test]
fn whispers_file_gives_its_prompt_or_its_timestamps() {
    let config = r#"{"decoder_start_token_id": 3, "forced_decoder_ids": [[1, null], [2, 5]], "eos_token_id": 2,
        "begin_suppress_tokens": [2], "no_timestamps_token_id": 6, "max_initial_timestamp_index": 1, "return_timestamps": false}"#;
    let plain = read(config);
    assert_eq!(
        (plain.forced_tokens, plain.banned_tokens, plain.timestamp_begin),
        (vec![(1, vec![5]), (2, vec![6])], vec![(3, vec![2])], None)
    );
    let timed = read_with(&config.replace("false", "true"), r#"{"prompt": [3, 4, 5]}"#).unwrap();
    assert_eq!((timed.timestamp_begin, timed.timestamp_eot, timed.max_initial_timestamp), (Some(7), Some(2), Some(1)));
    assert_eq!((timed.forced_tokens, timed.banned_tokens), (vec![], vec![(0, vec![2])]));
    assert!(
        read_with(config, r#"{"timestamp_begin": 7}"#).unwrap_err().to_string().contains("give them as the prompt")
    );
}

#[test]
fn a_body_for_openai_or_vllm() {
    let chat = r#"{"model": "m", "messages": [{"role": "user", "content": "top_k: -Infinity"}], "stream": true, "n": 2, "seed": 5,
        "logit_bias": {"7": -100}, "logprobs": true, "top_logprobs": 3, "max_completion_tokens": 9, "response_format": {"type": "text"}}"#;
    assert_eq!(
        read(chat),
        Request::new(0).like(Engine::OpenAi).seed(5).logit_bias([(7, -100.0)]).top_logprobs(3).max_tokens(9)
    );
    assert_eq!(read(r#"{"prompt": "text", "logprobs": 2}"#).top_logprobs, Some(2));
    assert_eq!(
        read(r#"{"prompt": [4, 5], "logprobs": false, "top_logprobs": 0}"#),
        Request::new(0).like(Engine::OpenAi).prompt([4, 5])
    );

    let vllm = r#"{"model": "m", "temperature": 1e-6, "seed": -1,
        "extra_body": {"top_k": -1, "min_p": 0.1, "stop_token_ids": [3], "min_tokens": 2, "allowed_token_ids": [3, 4], "bad_words": []}}"#;
    assert_eq!(
        read(vllm),
        Request::new(0)
            .temperature(0.01)
            .like(Engine::Vllm)
            .min_p(0.1)
            .stop_tokens([3])
            .min_tokens(2)
            .mask(Mask::allowing([3, 4]))
    );
}

#[test]
fn a_body_for_llama_cpp() {
    let body = r#"{"prompt": "text", "n_predict": -1, "max_tokens": 5, "seed": 4294967295, "top_n_sigma": -1, "repeat_penalty": 1.1, "n_probs": 0,
        "mirostat": 0, "mirostat_tau": 5, "min_keep": 0, "grammar": "", "logit_bias": [[3, false], [2, 1], [2, 0.5]], "samplers": "edskypmxt"}"#;
    let expected = llama_cpp().repetition_penalty(1.1).logit_bias([(2, 1.5), (3, f32::NEG_INFINITY)]);
    assert_eq!(read(body).like(Engine::LlamaCpp), expected);
    assert!(read(body).order.unwrap().starts_with(Engine::LlamaCpp.order()));

    let mirostat = read(r#"{"mirostat": 2, "repeat_penalty": 1.3, "dynatemp_range": 1}"#);
    assert_eq!(mirostat, llama_cpp().top_k(0).top_p(1.0).min_p(0.0).mirostat_tau(5.0));
    let chain = read(r#"{"samplers": ["temperature", "min_p"], "repeat_penalty": 1.3}"#);
    assert_eq!((chain.top_k, chain.top_p, chain.min_p, chain.repetition_penalty), (0, 1.0, 0.05, 1.0));
    assert!(chain.order.unwrap().starts_with(&[Stage::Temperature, Stage::MinP]));

    let penalised = read_with(r#"{"presence_penalty": 1, "n_predict": 3, "prompt": [5, 6]}"#, r#"{"output": [7]}"#);
    assert_eq!(
        penalised,
        Ok(llama_cpp().presence_penalty(1.0).frequency_counts_prompt(true).prompt([5, 6]).output([7]).max_tokens(3))
    );
}

#[test]
fn settings_may_be_as_a_server_reports_them() {
    let props = r#"{"default_generation_settings": {"params": {"n_predict": 3, "samplers": ["typical_p", "top-k", "temp"],
        "logit_bias": [{"bias": -2.0, "token": 13}, {"bias": null, "token": 4}]}}}"#;
    assert_eq!(read(props), read(r#"{"n_predict": 3, "samplers": "ykt", "logit_bias": [[13, -2], [4, false]]}"#));
    let line_of_a_batch = r#"{"custom_id": "a", "body": {"model": "m", "temperature": 0, "max_output_tokens": 2}}"#;
    assert_eq!(read(line_of_a_batch), Request::greedy(0).like(Engine::OpenAi).max_tokens(2));
}

#[test]
fn its_breakers_come_from_the_tokens_text() {
    let breakers = |body| {
        Config::from_json(body, None)?
            .spelled(&["a", ".\n", "b:", "é"])
            .request(&[], 4)
            .map(|request| request.dry_breakers)
    };
    assert_eq!(breakers(r#"{"dry_multiplier": 1}"#), Breakers::new([[1], [2]]).map(Some));
    assert_eq!(breakers(r#"{"dry_multiplier": 1, "dry_sequence_breakers": ["é"]}"#), Breakers::new([[3]]).map(Some));
    let longer = r#"{"dry_multiplier": 1, "dry_sequence_breakers": ["b:", ":a", "\naé"]}"#;
    assert_eq!(breakers(longer), Breakers::new([vec![2], vec![2, 0], vec![1, 0, 3]]).map(Some));
    assert_eq!(breakers(r#"{"dry_sequence_breakers": ["ab"]}"#), Ok(None));
    assert_eq!(read(r#"{"dry_multiplier": 1, "prompt": [1], "dry_sequence_breakers": []}"#).dry_breakers, None);
}

#[test]
fn what_is_lacked_is_named() {
    for (config, name) in [
        (r#"{"num_beam_groups": 4}"#, "num_beam_groups"),
        (r#"{"penalty_alpha": 0.6, "top_k": 4}"#, "penalty_alpha"),
        (r#"{"response_format": {"type": "json_object"}}"#, "response_format"),
        (r#"{"tool_choice": "required"}"#, "tool_choice"),
        (r#"{"extra_body": {"bad_words": ["no"]}}"#, "bad_words"),
        (r#"{"function_call": {"name": "f"}}"#, "function_call"),
        (r#"{"guided_decoding": {"choice": ["a"]}}"#, "guided_decoding"),
        (r#"{"text": {"format": {"type": "json_schema"}}}"#, "text"),
        (r#"{"mirostat": 1}"#, "mirostat"),
        (r#"{"n_predict": 1, "ignore_eos": true}"#, "ignore_eos"),
        (r#"{"samplers": ["infill"]}"#, "samplers"),
        (r#"{"samplers": "ke", "repeat_penalty": 1.1}"#, "samplers"),
        (r#"{"dry_multiplier": 0.8, "prompt": [1]}"#, "dry_sequence_breakers"),
    ] {
        assert!(matches!(read_with(config, "{}"), Err(Error::Unsupported { key, .. }) if key == name), "{config}");
    }
}

#[test]
fn what_is_passed_over_or_surprising_is_warned_of() {
    let warnings = |config, engine| Config::from_json(config, engine).unwrap().warnings().join("; ");
    let open_ai = |config| warnings(config, Some(Engine::OpenAi));
    assert!(open_ai(r#"{"stop": ["\n"]}"#).starts_with("stop is text"));
    assert_eq!(warnings(r#"{"pad_token_id": 1, "temperature": 0.6}"#, None), "without do_sample it is greedy");
    assert_eq!(open_ai(r#"{"stop": [], "model": {"a": 1}, "text": {"format": {"type": "text"}}, "user": "u"}"#), "");
    assert_eq!(open_ai(r#"{"a": {"b": {"top_pp": 1}}}"#), r#""a.b.top_pp" is passed over: the nearest key is top_p"#);
    assert_eq!(warnings(r#"{"samplers": ["tfs_z", "top_k"]}"#, None), r#"samplers lists "tfs_z", which is skipped"#);

    // A guess is only mentioned if another would draw otherwise.
    assert_eq!(warnings(r#"{"temperature": 0.6}"#, None), "its keys also fit llama.cpp, whose defaults differ");
    assert_eq!(warnings(r#"{"model": "m", "temperature": 0, "max_tokens": 4}"#, None), "");
    assert!(warnings(r#"{"n_predict": 3, "mirostat": 0, "do_sample": true}"#, None).contains("also fit llama.cpp"));
    assert!(warnings(r#"{"temperature": 1, "num_predict": 3}"#, None).starts_with("its keys also fit openai"));
    assert_eq!(read(r#"{"do_sample": true, "top_k": 0, "mirostat": 0, "mirostat_tau": 1}"#), transformers().top_k(0));
    assert!(open_ai(r#"{"topK": 1}"#).ends_with("the nearest key is top_k"));
}

#[test]
fn an_unknown_key_is_listed_with_the_nearest() {
    for (key, nearest) in [
        ("topK", Some("top_k")),
        ("temp", Some("temperature")),
        ("rep_pen", Some("repeat_penalty")),
        ("repitition_penalty", Some("repetition_penalty")),
        ("do_sample", None),
        ("zebra", None),
    ] {
        let config = Config::from_json(&format!(r#"{{"extra_body": {{"{key}": 1}}}}"#), Some(Engine::Vllm)).unwrap();
        let listed = Vec::from_iter(config.passed_over().iter().map(|passed| (passed.key.clone(), passed.nearest)));
        assert_eq!((listed, config.warnings().len()), (vec![(format!("extra_body.{key}"), nearest)], 1));
    }
    let many = format!("{{{}}}", Vec::from_iter((0..99).map(|nth| format!("k{nth}: 1"))).join(","));
    let config = Config::from_json(&many, Some(Engine::Vllm)).unwrap();
    assert_eq!((config.passed_over().len(), config.warnings()[32].as_str()), (99, "67 more keys are passed over"));
}

#[test]
fn each_engine_reads_a_value_as_its_source_does() {
    let on = |engine, body| Config::from_json(body, Some(engine)).unwrap().request(&[], VOCAB).unwrap();
    for &engine in Engine::ALL {
        assert_eq!(on(engine, r#"{"mirostat": 0, "mirostat_tau": 1}"#).mirostat_tau, None, "{engine}");
        assert_eq!(on(engine, r#"{"mirostat_mode": 0, "mirostat_tau": 1}"#).mirostat_tau, None, "{engine}");
        assert_eq!(on(engine, r#"{"mirostat_mode": 2, "mirostat_tau": 1}"#).mirostat_tau, Some(1.0), "{engine}");
        assert_eq!(
            on(engine, r#"{"typical_p": 0.5, "eta_cutoff": 0.1, "seed": -5}"#).validate(VOCAB),
            Ok(()),
            "{engine}"
        );
    }
    assert_eq!(on(Engine::Vllm, r#"{"do_sample": false, "temperature": 0.7}"#).temperature, 0.7);
    assert_eq!(
        on(Engine::Vllm, r#"{"tool_choice": {"type": "auto"}, "thinking_token_budget": -1}"#).thinking_budget,
        None
    );
    assert_eq!(
        on(Engine::LlamaCpp, r#"{"top_p": 1.8, "min_p": -1, "top_k": -5}"#),
        llama_cpp().top_p(1.0).min_p(0.0).top_k(0)
    );

    let sglang = read(r#"{"sampling_params": {"max_new_tokens": 32, "min_p": 0.01}}"#);
    assert_eq!(sglang, Request::new(0).like(Engine::SgLang).max_tokens(32).min_p(0.01));
    // Its top-p sees the mass that top-k drops.
    let joint = on(Engine::SgLang, r#"{"top_k": 2, "top_p": 0.5}"#);
    assert_eq!(reference::distribution(&[0.4f32, 0.3, 0.2, 0.1].map(f32::ln), &joint).unwrap().kept, [0, 1]);
    let ollama = read(r#"{"model": "m", "stream": false, "options": {"num_predict": -2, "num_ctx": 9, "top_k": 3}}"#);
    assert_eq!(ollama, Request::new(0).like(Engine::Ollama).temperature(0.8).top_k(3).top_p(0.9).penalty_window(64));
}

#[test]
fn a_clients_body_sets_only_public_keys_and_fails_alone() {
    let reader = Reader::untrusted(Engine::Vllm).handling(["response_format", "stop"]);
    let body = r#"{"top_k": 3, "row": 9, "uniform": 0.5, "output": [1], "draft_tokens": [1], "prompt": [1], "beams": 2,
        "params": {"top_k": 1}, "response_format": {"type": "json_object"}, "stop": "END"}"#;
    let config = reader.read(body).unwrap();
    assert_eq!(config.request(&[], VOCAB), Ok(Request::new(0).like(Engine::Vllm).top_k(3)));
    let keys = Vec::from_iter(config.passed_over().iter().map(|passed| passed.key.as_str()));
    assert_eq!(
        (keys, config.warnings().len()),
        (vec!["row", "uniform", "output", "draft_tokens", "beams", "params.top_k"], 6)
    );
    assert_eq!(config.stop_strings().unwrap().push(b"THE END").stop, Some(0));

    for bad in [r#"{"top_p": 1.5}"#, r#"{"logit_bias": {"1": 1, "01": 2}}"#, r#"{"repetition_penalty": 0}"#] {
        assert!(matches!(reader.read(bad).unwrap().request(&[], VOCAB), Err(Error::InvalidRequest { .. })), "{bad}");
    }
    let search = Reader::untrusted(Engine::Transformers).read(r#"{"num_beams": 2, "max_length": 9}"#).unwrap();
    assert!(matches!(search.request(&[], VOCAB), Err(Error::Unsupported { .. })));
}

#[test]
fn any_bytes_give_a_request_or_an_error_that_says_something() {
    let sound = [
        r#"{"top_k":5,"top_p":0.9,"order":"top_k,top_p,temperature","seed":1,"stream":2,"auto_step":true,"allowed":[1,2]}"#,
        r#"{"logit_bias":{"1":-2},"sequence_bias":[[[1,2],3]],"dry_breakers":[[4]],"score":[3],"prompt":[9],"step":7}"#,
        r#"{"draft_tokens":[1],"draft_row":0,"draft_uniforms":[0.5],"draft_allowed":[[1],[2]],"stop_sequences":[[1]]}"#,
        r#"{"do_sample":true,"eos_token_id":[2],"min_length":4,"max_length":9,"suppress_tokens":[3],"forced_bos_token_id":1}"#,
        r#"{"samplers":["dry","top_k"],"mirostat":0,"n_probs":3,"dry_multiplier":1,"dry_sequence_breakers":["a"],"n_predict":5}"#,
    ];
    for sound in sound {
        let mut accepted = 0;
        for bytes in damage::variations(sound.as_bytes(), 4000) {
            let (text, mut own) = (String::from_utf8_lossy(&bytes), Request::new(0));
            let applied = Settings::from_json(&text).and_then(|settings| settings.apply(&mut own, VOCAB)).map(|()| own);
            let configured =
                Config::from_json(&text, None).and_then(|config| config.spelled(&["a", "ab"]).request(&[], VOCAB));
            for request in [applied, configured] {
                accepted += u32::from(request.is_ok());
                let drawn = request.and_then(|request| reference::sample(&[0.0; VOCAB as usize], &request.seed(0)));
                assert!(drawn.map_or_else(|error| error.to_string().split(' ').count() > 4, |_| true), "{text}");
            }
        }
        assert!(accepted > 20, "{sound}: {accepted}");
    }
}

#[test]
fn a_files_beams_bring_their_settings_and_turn_its_idle_filters_off() {
    let request = |text: &str, flags: &str| {
        Config::from_json(text, Some(Engine::Transformers))?.request(&[&Settings::from_json(flags)?], 50)
    };
    let bart = r#"{"num_beams": 4, "length_penalty": 2.0, "early_stopping": true, "max_length": 142, "top_p": 0.9}"#;
    let search = request(bart, "{}").unwrap();
    assert_eq!(
        (search.beams, search.length_penalty, search.early_stopping),
        (4, 2.0, logit_sampler::EarlyStopping::Always)
    );
    assert_eq!(search.validate(50), Ok(()));
    assert_eq!(request(bart, r#"{"beams": 0}"#).unwrap().validate(50), Ok(()));
    assert_eq!(request(r#"{"num_beams": 1, "length_penalty": 2.0}"#, "{}").unwrap().validate(50), Ok(()));
    assert!(request(r#"{"num_beams": 2, "do_sample": true}"#, "{}").unwrap_err().to_string().contains("do_sample"));
}
