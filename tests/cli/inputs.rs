//! Typed rows, the rows that are used, stop strings, and files that must not be overwritten.

use super::*;

fn on_cpu(arguments: &[&str]) -> Run {
    run(&[arguments, &["--adapter", "cpu", "--json"]].concat())
}

fn tokenizer(name: &str, decoder: &str, tokens: &[&str]) -> String {
    let vocab = serde_json::Map::from_iter(tokens.iter().zip(0..).map(|(token, id)| (token.to_string(), id.into())));
    file(name, format!(r#"{{"decoder": {decoder}, "model": {{"vocab": {}}}}}"#, Value::Object(vocab)))
}

#[test]
fn typed_rows_mean_what_a_files_do() {
    let tokens = |typed, more: &[&str]| on_cpu(&[&["sample", typed, "-t", "0"], more].concat());
    assert_eq!(tokens("1,2\r4,3\r", &[]).column("token"), serde_json::json!([1, 0]));
    tokens("1,5 2,5 0,3", &[]).assert_refused("ambiguous");
    let cube = "[[[9,0,0],[0,9,0]],[[9,0,0],[0,0,9]]]";
    assert_eq!(tokens(cube, &[]).column("token"), serde_json::json!([1, 2]));
    assert_eq!(tokens(cube, &["--position", "0"]).column("token"), serde_json::json!([0, 0]));
}

#[test]
fn some_rows_give_what_they_do_among_all() {
    let greedy = ["sample", "data/gpt2.npy", "-t", "0", "--guidance-row", "2", "--guidance-scale", "2"];
    assert_eq!(on_cpu(&[&greedy[..], &["--row", "6"]].concat()).json()[0], on_cpu(&greedy).json()[6]);
}

#[test]
fn no_output_is_an_input() {
    let path = file("own.json", "{}");
    let other_name = path.replace("own.json", "./own.json");
    on_cpu(&["explain", "1,2", "--requests", &path, "--svg", &other_name]).assert_refused("would overwrite");
    run(&["bench", "--config", &path, "--jsonl", &path]).assert_refused("would overwrite");
    assert_eq!(std::fs::read(path).unwrap(), b"{}");
}

#[test]
fn stop_strings_are_matched_on_the_decoded_text() {
    let body = file("stopping.json", r#"{"temperature": 0, "stop": "the stopping"}"#);
    for (decoder, tokens) in [
        (r#"{"type": "BPEDecoder", "suffix": "</w>"}"#, ["the</w>", "stop", "ping</w>"]),
        (r###"{"type": "WordPiece", "prefix": "##", "cleanup": true}"###, ["the", "stop", "##ping"]),
    ] {
        let tokens = tokenizer("stopping-tokens.json", decoder, &tokens);
        let after = |more: &[&str]| {
            let sample = ["sample", "0,0,5", "--engine", "vllm", "--config", &body, "--tokenizer", &tokens];
            on_cpu(&[&sample, more].concat()).json().remove(0)
        };
        assert_eq!(after(&["--output", "0,1"])["finish"], "stop");
        assert_eq!(after(&["--output", "0,1", "--min-tokens", "3"])["finish"], Value::Null);
        assert_eq!(after(&["--output", "0,1,2"])["status"], "finished");
    }
}

#[test]
fn a_stop_string_ends_a_beam_as_its_tokens_would() {
    let tokens = tokenizer("beam-tokens.json", "null", &["a", "b", "c"]);
    let search = [
        "search",
        "1,0.8,-1;0,0.1,0.3;2,-1,0",
        "--row",
        "0",
        "--beams",
        "2",
        "--max-tokens",
        "6",
        "--tokenizer",
        &tokens,
    ];
    let by_text = on_cpu(
        &[&search[..], &["--engine", "vllm", "--config", &file("beam-stop.json", r#"{"stop": "ba"}"#)]].concat(),
    );
    assert_eq!(by_text.json(), on_cpu(&[&search[..], &["--stop-sequences", "1,0"]].concat()).json());
    assert_ne!(by_text.json(), on_cpu(&search).json());
}

#[test]
fn a_models_file_lies_beneath_a_body() {
    let (model, body) =
        (file("under.json", r#"{"eos_token_id": 1, "top_k": 1}"#), file("over.json", r#"{"top_k": 2}"#));
    let line =
        &on_cpu(&["sample", "0,9,1", "--engine", "vllm", "--config", &model, "--config", &body, "-u", "0.5"]).json()[0];
    assert_eq!((&line["kept"], &line["finish"]), (&2.into(), &"stop".into()));
}

#[test]
fn an_added_token_is_its_own_text() {
    let text = r#"{"decoder": {"type": "ByteLevel"}, "added_tokens": [{"id": 0, "content": "čaj\u061c\udb40\udc41"}], "model": {"vocab": {}}}"#;
    let printed = run(&["sample", "1", "--adapter", "cpu", "--tokenizer", &file("added.json", text)]).stdout;
    assert!(printed.contains(r#""čaj\u{61c}\u{e0041}""#), "{printed}");
}
