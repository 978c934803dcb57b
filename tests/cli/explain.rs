use serde_json::json;

use super::*;

/// 0.4, 0.3, 0.2 and 0.1.
const PAPER: &str = "1.386294,1.098612,0.693147,0";

fn explain(logits: &str, flags: &str) -> Value {
    run(&[&["explain", logits, "--json"], &flags.split(' ').collect::<Vec<_>>()[..]].concat()).json().remove(0)
}

/// Numbers are rounded to three places.
fn each(list: &Value, key: &str) -> Value {
    let rounded = |value: &Value| {
        if value.is_f64() { json!((value.as_f64().unwrap() * 1e3).round() / 1e3) } else { value.clone() }
    };
    list.as_array().unwrap().iter().map(|entry| rounded(&entry[key])).collect()
}

#[test]
fn it_says_why_a_request_has_finished() {
    let explained = explain(PAPER, "--max-tokens 1 --output 2");
    assert_eq!((&explained["status"], &explained["finish"]), (&json!("finished"), &json!("length")));
}

#[test]
fn each_stage_has_its_figures_and_each_token_its_fate() {
    let explained = explain(PAPER, "--logit-bias 1:-inf --order top_p,temperature -p 0.8 -t 0.5 -u 0.9");
    let (stages, tokens) = (&explained["stages"], &explained["tokens"]);
    assert_eq!(each(stages, "stage"), json!(["logits", "logit_bias", "top_p", "temperature"]));
    assert_eq!(each(stages, "kept"), json!([4, 3, 2, 2]));
    assert_eq!(each(stages, "mass"), json!([1.0, 0.7, 0.857, 1.0]));
    assert_eq!(each(stages, "raw_mass"), json!([1.0, 0.7, 0.6, 0.6]));
    assert_eq!(each(stages, "entropy"), json!([1.28, 0.956, 0.637, 0.5]));
    assert_eq!(each(&stages[2]["leading"], "prob"), json!([0.667, 0.333]));
    assert_eq!(
        (each(tokens, "before"), each(tokens, "after")),
        (json!([0.4, 0.3, 0.2, 0.1]), json!([0.8, 0.0, 0.2, 0.0]))
    );
    assert_eq!(
        (each(tokens, "removed_by"), &explained["token"]),
        (json!([null, "logit_bias", null, "top_p"]), &json!(2))
    );
}

#[test]
fn its_last_stage_is_what_sample_draws_from() {
    for flags in [
        "--seed 1 --xtc-probability 0.5 --xtc-threshold 0.14 --min-p 0.02 --dynatemp-range 0.5 --temperature-last",
        "--seed 2 --output 4,0,4 --frequency-penalty 1 --dry-multiplier 1 --dry-allowed-length 1 --mirostat-tau 1.2",
        "--seed 3 --allowed 0,1,4,6 --stop-tokens 4 --min-tokens 9 --bad-words-ids 6 -t 0",
    ] {
        let sampled =
            run(&[&["sample", WORKED, "--json"], &flags.split(' ').collect::<Vec<_>>()[..]].concat()).json().remove(0);
        let explained = explain(WORKED, flags);
        let last = explained["stages"].as_array().unwrap().last().unwrap();
        let drawn =
            last["leading"].as_array().unwrap().iter().find(|leader| leader["token"] == sampled["token"]).unwrap();
        assert_eq!((&last["kept"], &explained["token"]), (&sampled["kept"], &sampled["token"]), "{flags}");
        assert!((drawn["prob"].as_f64().unwrap() - sampled["prob"].as_f64().unwrap()).abs() < 1e-5, "{flags}");
    }
}

#[test]
fn odd_rows_are_explained() {
    let mended = explain("nan,1,-200", "--allowed 1,2 -t 0");
    assert_eq!(
        (each(&mended["stages"], "status"), each(&mended["stages"], "kept")),
        (json!(["nan", "ok", "ok"]), json!([0, 2, 1]))
    );
    assert_eq!(explain("1,nan", "-k 1")["nan_token"], json!(1));
    assert_eq!(
        each(&explain("1,2", "--allowed 0 --logit-bias 0:-inf")["tokens"], "removed_by"),
        json!(["allowed", "logit_bias"])
    );
}

#[test]
fn the_table_and_the_plot_keep_labels_as_text() {
    let path = file("explained.svg", "");
    let table =
        run(&["explain", PAPER, "-k", "2", "-u", "0", "--labels", "<script>,&\u{1},c,d", "--svg", &path]).stdout;
    assert!(table.starts_with("row 0: ok, drew 0 <script>") && table.contains("removed by top_k"), "{table}");
    let svg = std::fs::read_to_string(&path).unwrap();
    assert!(svg.contains("&lt;script&gt;") && svg.contains("&amp;\\u{1}") && !svg.contains("<script"), "{svg}");
    run(&["explain", "1,2;3,4", "--svg", &path]).assert_refused("choose one with --row");
}
