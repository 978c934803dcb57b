use serde_json::json;

use super::*;

/// The logs of (0.5, 0.4, 0.1) and of (0.1, 0.1, 0.8).
const MODEL: &str = "-0.693147,-0.916291,-2.302585; -2.302585,-2.302585,-0.223144";

#[test]
fn a_search_walks_the_rows_on_either_back_end() {
    for adapter in [&[][..], &["--adapter", "cpu"]] {
        let flags =
            ["search", MODEL, "--json", "--row", "0", "--beams", "2", "--max-tokens", "2", "--length-penalty", "0"];
        let found = run(&[&flags, adapter].concat()).json().remove(0);
        // Token 0 leads to row 1, and token 1 back to row 0.
        assert_eq!([&found["beams"][0]["tokens"], &found["beams"][1]["tokens"]], [&json!([0, 2]), &json!([1, 0])]);
        assert!((found["beams"][1]["score"].as_f64().unwrap() - 0.2f64.ln()).abs() < 1e-4, "{found}");
    }
    assert_eq!(
        run(&["search", "1,nan", "--json", "--beams", "2", "--max-tokens", "2"]).column("status"),
        json!(["nan"])
    );
}

#[test]
fn each_command_takes_its_own_kind_of_request() {
    run(&["search", MODEL]).assert_refused("give beams");
    run(&["sample", MODEL, "--beams", "2", "--max-tokens", "2"]).assert_refused("run `search`");
    run(&["search", MODEL, "--beams", "2", "--max-tokens", "2", "--top-k", "2"]).assert_refused("top_k is 2");
}

#[test]
fn a_tree_gives_its_path_and_the_rows_along_it() {
    let flags = ["--json", "-t", "0", "--draft-tokens", "0,1", "--draft-parents", "-1,-1"];
    let line = run(&[&["sample", "0,5,0; 9,0,0; 0,0,9"][..], &flags].concat()).json().remove(0);
    assert_eq!([&line["path"], &line["accepted"][0]["token"], &line["token"]], [&json!([1]), &json!(1), &json!(2)]);
}

#[test]
fn a_long_sum_does_not_drift_and_equal_means_keep_the_older_first() {
    for adapter in [&[][..], &["--adapter", "cpu"]] {
        let best = |logits: &str, request: &str| {
            let flags = ["search", logits, "--json", "--requests", "-"];
            run_on(&[&flags, adapter].concat(), request).json()[0]["beams"][0].clone()
        };
        let long = best("0,0,0,0,0,0,0,0,0,0", r#"{"beams": 1, "max_tokens": 500, "length_penalty": 0}"#);
        assert!((long["score"].as_f64().unwrap() + 500.0 * 10f64.ln()).abs() < 1e-3, "{}", long["score"]);
        let tied = r#"{"beams": 7, "max_tokens": 20, "stop_tokens": [1], "logit_bias": [[0, -1], [1, 999]]}"#;
        assert_eq!(best("0,-1000", tied)["tokens"], json!([1]));
    }
}
