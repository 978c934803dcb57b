//! What each key means is in `tests/settings.rs`.

use serde_json::json;

use super::*;

fn sample(config: &str, more: &[&str]) -> Run {
    run(&[&["sample", WORKED, "--json", "--config", config], more].concat())
}

#[test]
fn a_config_lies_under_the_flags_and_the_requests() {
    let path =
        file("config.json", "\u{feff}{\r\n  \"do_sample\": true,\r\n  \"eos_token_id\": 4,\r\n  \"top_k\": 3\r\n}\r\n");
    let lines = file("over-config.jsonl", "{}\n{\"top_k\": 1}");
    let sampled = sample(&path, &["-u", "0.3", "--requests", &lines]);
    assert_eq!((sampled.column("kept"), sampled.column("finish")), (json!([3, 1]), json!(["stop", "stop"])));
    assert_eq!((sample(&path, &["-k", "2"]).column("kept"), sampled.warnings()), (json!([2]), vec![]));
}

#[test]
fn the_engine_is_named_or_else_announced() {
    let path = file("either.json", r#"{"model": "m", "messages": [], "top_k": 5}"#);
    let guessed = sample(&path, &[]);
    assert!(guessed.warnings()[0].ends_with("read as vllm: its keys also fit llama.cpp, whose defaults differ"));
    let named = sample(&path, &["--engine", "llama.cpp"]);
    assert_eq!((guessed.column("kept"), named.column("kept"), named.warnings()), (json!([5]), json!([4]), vec![]));
    assert_eq!(run(&["sample", WORKED, "--json", "--engine", "llama.cpp"]).column("kept"), json!([4]));
    assert_eq!(sample(&file("generation_config.json", "{}"), &[]).column("kept"), json!([1]));
}

#[test]
fn a_filter_on_a_greedy_config_is_warned_of() {
    let path = file("greedy-config.json", r#"{"pad_token_id": 1}"#);
    assert_eq!(
        sample(&path, &["-p", "0.9"]).warnings(),
        ["warning: the config is greedy: give --temperature for top_p to matter"]
    );
    assert!(sample(&path, &["-p", "0.9", "-t", "1"]).warnings().is_empty());
}

#[test]
fn dry_from_a_flag_takes_its_breakers_from_the_tokenizer() {
    // Token 2 would repeat 0, 1, 2, unless token 1 is a breaker.
    let dry =
        ["--engine", "llama.cpp", "-t", "0", "--dry-multiplier", "9", "--prompt", "[0, 1, 2, 0, 1]", "--output", ""];
    for (text, token) in [("b", 0), (":", 2)] {
        let tokenizer = file("breakers.json", json!({"model": {"vocab": {"a": 0, text: 1, "c": 2}}}).to_string());
        let with = |command: &[&str]| run(&[command, &dry, &["--json", "--tokenizer", &tokenizer]].concat());
        assert_eq!(with(&["sample", "1,0,2"]).column("token"), json!([token]));
        assert_eq!(with(&["bench", "--vocab", "3", "--batch", "1", "--time", "0"]).column("batch"), json!([1]));
    }
}

#[test]
fn a_bad_config_is_named() {
    for (text, cause) in [
        ("{\"num_beam_groups\": 4}", "bad-config.json: num_beam_groups is 4, which is not supported: it must be 1"),
        ("{\n\"top_p\": 0.9\n\"top_k\": 1}", "bad-config.json: line 3, column 1 is not JSON"),
        ("{\"top_p\": 9, \"do_sample\": true}", "bad-config.json: top_p is 9"),
        ("[]", "must be one JSON object"),
    ] {
        sample(&file("bad-config.json", text), &[]).assert_refused(cause);
    }
    let misplaced = file("misplaced.json", "{\n\"do_sample\": true\n}");
    run(&["sample", WORKED, "--requests", &misplaced]).assert_refused("--config reads another engine's file");
}

#[test]
fn stop_strings_need_a_tokenizer_and_beams_a_search() {
    let config = file("stops.json", r#"{"temperature": 0, "stop": ["ab"]}"#);
    let tokenizer = file("ab.json", r#"{"model": {"vocab": {"a": 0, "bc": 1}}}"#);
    let after = |output: &str, more: &[&str]| {
        run(&[&["sample", "0,1", "--json", "--config", &config, "--engine", "openai", "--output", output], more]
            .concat())
    };
    let finishes = ["0", "1"].map(|output| after(output, &["--tokenizer", &tokenizer]).column("finish"));
    assert_eq!(finishes, [json!(["stop"]), json!([null])]);
    assert!(after("0", &[]).warnings()[0].contains("stop strings are passed over"));

    let config = file("beams.json", r#"{"num_beams": 2, "length_penalty": 2, "max_length": 3, "do_sample": false}"#);
    sample(&config, &[]).assert_refused("search");
    assert_eq!(run(&["search", WORKED, "--json", "--config", &config]).json()[0]["beams"][1]["finish"], "length");
}
