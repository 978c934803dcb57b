use serde_json::json;

use super::*;

fn table(logits: &str, more: &[&str]) -> Run {
    run(&[&["sample", logits, "-t", "0", "--top-logprobs", "4"], more].concat())
}

#[test]
fn tokenizers_of_each_kind_give_text() {
    let byte_level = json!({"model": {"vocab": {"ĠcafÃ©": 0, "Ċě": 1, "â": 2}}, "decoder": {"type": "ByteLevel", "use_regex": true}});
    let steps = json!([{"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"}, {"type": "Fuse"}]);
    let fallback = json!({"model": {"vocab": {"▁café": 0, "\n\u{1b}": 1, "<0xE2>": 2}}, "decoder": {"type": "Sequence", "decoders": steps}});
    for (name, mut tokenizer, added) in
        [("byte-level.json", byte_level, "<|Ġend|>"), ("fallback.json", fallback, "<|▁end|>")]
    {
        tokenizer["added_tokens"] = json!([{"id": 3, "content": added}]);
        let path = file(name, tokenizer.to_string());
        let shown = table("4,3,2,1", &["--tokenizer", &path]);
        for token in [r#"0 " café""#, r#"1 "\n\u{1b}""#, r#"2 "\xe2""#, &format!(r#"3 "{added}""#)] {
            assert!(shown.stdout.contains(token) && shown.warnings().is_empty(), "{token} in {}", shown.stdout);
        }
        let line = table("4,3,2,1", &["--tokenizer", &path, "--json"]).json().remove(0);
        assert_eq!((&line["text"], &line["top_logprobs"][1]["text"]), (&json!(" café"), &json!("\n\u{1b}")));
        assert_eq!(
            (&line["top_logprobs"][2]["text"], &line["top_logprobs"][2]["bytes"]),
            (&json!("\\xe2"), &json!([226]))
        );
    }
    let unigram =
        json!({"model": {"vocab": [["a", 0.0], ["▁b", -1.5]]}, "decoder": {"type": "Metaspace", "replacement": "▁"}});
    let shown = table("0,1,0", &["--tokenizer", &file("unigram.json", unigram.to_string())]);
    assert!(shown.stdout.contains("1 \" b\"") && shown.warnings()[0].ends_with("has 2 tokens, and a row has 3"));
    table("0,1", &["--tokenizer", &file("vocab.json", r#"{"a": 0}"#)])
        .assert_refused("vocab.json is not a tokenizer.json");
}

#[test]
fn labels_that_do_not_fit_are_warned_of() {
    let long = table("1,0", &["--labels-file", &file("long.txt", "x".repeat(70_000))]);
    assert!(
        long.code == 0
            && long.stdout.len() < 400
            && long.warnings()[0].ends_with("has 1 labels, and a row has 2 tokens")
    );
    let latin = table("1,0", &["--labels-file", &file("latin.txt", b"caf\xe9\nb\n")]);
    assert!(latin.warnings().len() == 1 && latin.warnings()[0].contains("latin.txt is not UTF-8"));
}

#[test]
fn a_cell_may_be_of_any_length() {
    let scores = vec!["1"; 4096].join(",");
    let wide = run(&["sample", "1,0", "--score", &scores]);
    assert!(wide.code == 0 && wide.stdout.matches("(rank 2)").count() == 4096, "{}", wide.stderr);
}

#[test]
fn what_cannot_be_seen_or_steers_a_terminal_is_escaped() {
    let labels = ["--labels", "\u{9b}\u{202e},a\u{200b},\u{301},e\u{301}"];
    let json = table("4,3,2,1", &[&labels[..], &["--json"]].concat());
    assert!(json.stdout.contains(r#""label":"\u009b\u202e""#) && json.json()[0]["label"] == "\u{9b}\u{202e}");
    let shown = table("4,3,2,1", &labels).stdout;
    assert!([r"1 a\u{200b}", r"2 \u{301}", "3 e\u{301}"].iter().all(|token| shown.contains(token)), "{shown}");
}
