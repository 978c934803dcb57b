use serde_json::json;

use super::*;

const CLEAN: &str = r#"{"top_k": 2, "uniform": 0.9}
{"seed": 7, "step": 3, "top_k": -1, "logit_bias": {"4": "-inf"}}
"#;

fn sample(name: &str, requests: impl AsRef<[u8]>, more: &[&str]) -> Run {
    run(&[&["sample", WORKED, "--json", "--requests", &file(name, requests)], more].concat())
}

#[test]
fn files_as_people_save_them_read_as_the_clean_one() {
    let clean = sample("clean.jsonl", CLEAN, &[]);
    assert_eq!((clean.code, clean.column("kept"), &clean.column("token")[0]), (0, json!([2, 6]), &json!(6)));
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, saved) in [
        ("windows", format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into_bytes()),
        ("powershell", utf16),
        ("python", CLEAN.replace("\"-inf\"", "-Infinity").into_bytes()),
        ("compact-python", CLEAN.replace(" \"-inf\"", "-Infinity").into_bytes()),
        (
            "pairs",
            CLEAN.replace(r#"{"4": "-inf"}"#, "[[4, false]]").replace(": 2,", ": 2, \"logit_bias\": [],").into_bytes(),
        ),
        ("array", format!("[\n{}]", CLEAN.replacen('\n', ",\n", 1).replace(", ", ",\n  ")).into_bytes()),
        ("blank-lines", format!("\n  {}", CLEAN.replace('\n', " \n\t\n").trim_end()).into_bytes()),
        (
            "floats-and-nulls",
            CLEAN.replace(": 2,", ": 2.0, \"seed\": null, \"logit_bias\": null,").replace(": 7", ": 7e0").into_bytes(),
        ),
    ] {
        assert_eq!(sample(name, saved, &[]).stdout, clean.stdout, "{name}");
    }
    assert_eq!(run_on(&["sample", WORKED, "--json", "--requests", "-"], CLEAN).stdout, clean.stdout);
    assert_eq!(sample("pretty.json", "{\n  \"top_k\": 2\n}\n", &[]).column("kept"), json!([2]));
    let empty = sample("empty.jsonl", " \n", &[]);
    assert!(empty.code == 0 && empty.warnings()[0].ends_with("empty.jsonl holds no request"));
}

#[test]
fn a_random_draw_prints_what_replays_it() {
    let flat = vec!["0"; 5000].join(",");
    let lines = "{}\n{\"seed\": -1}\n{\"uniform\": 0.5, \"xtc_probability\": 0.5}\n{\"temperature\": 0}\n{\"seed\": 3}";
    let lines = run_on(&["sample", &flat, "--json", "--requests", "-"], lines).json();
    assert_ne!(lines[0]["seed"], lines[1]["seed"]);
    assert_eq!(Vec::from_iter(lines.iter().map(|line| line["seed"].is_u64())), [true, true, false, false, false]);
    assert!(lines[2]["xtc_uniforms"][0].is_f64());
    let replayed = run(&["sample", &flat, "--json", "--seed", &lines[0]["seed"].to_string()]);
    assert_eq!(replayed.json()[0]["token"], lines[0]["token"]);
    assert!(run(&["sample", WORKED]).stdout.lines().next().unwrap().ends_with("seed"));
    assert!(run(&["sample", WORKED, "--draws", "3"]).stdout.contains("3 draws, seed "));
}

#[test]
fn drafts_are_verified() {
    let rows = "0,9,0; 0,0,9; 9,0,0";
    let greedy = run(&["sample", rows, "--json", "-t", "0", "--draft-tokens", "1,0"]).json().remove(0);
    assert_eq!(
        (&greedy["accepted"][0]["token"], &greedy["accepted"][1], &greedy["token"]),
        (&json!(1), &Value::Null, &json!(2))
    );

    // The target gives the draft 1/2 and the draft model 4/5, so it passes below u = 5/8.
    let lines =
        [0.6, 0.65].map(|u| json!({"draft_tokens": [0], "draft_uniforms": [u], "uniform": 0.1}).to_string()).join("\n");
    for (flag, draft) in [("--draft-probabilities", "0.8,0.2"), ("--draft-logits", "1.3863,0")] {
        let verified = run_on(&["sample", "0,0; 0,0", "--json", "--requests", "-", flag, draft], &lines);
        assert_eq!((verified.column("token"), &verified.column("accepted")[1]), (json!([0, 1]), &json!([])), "{flag}");
    }
    run(&["sample", rows, "--draft-tokens", "1,1,1"]).assert_refused("row is 0 and reads 4 rows, but must be below 3");
}

#[test]
fn jobs_are_cut_into_batches_by_their_size() {
    // Together the histories, and the masks, are more than one binding holds.
    let output = vec!["1"; 2100].join(",");
    let drawn =
        run(&["sample", "1,2,3,4", "--json", "--draws", "20000", "--repetition-penalty", "1.1", "--output", &output]);
    let bins = drawn.column("histogram")[0].clone();
    assert_eq!(bins.as_array().unwrap().iter().map(|bin| bin["count"].as_u64().unwrap()).sum::<u64>(), 20_000);

    let lines = sample("many.jsonl", "{\"top_logprobs\": 128}\n".to_owned() + &"{}\n".repeat(130_000), &["-t", "0"]);
    assert_eq!((lines.code, lines.stdout.lines().count()), (0, 130_001), "{}", lines.stderr);
}

#[test]
fn flags_fill_in_what_a_line_leaves_out() {
    let lines = "{}\n{\"top_k\": 3}\n{\"seed\": 1, \"temperature\": 0}";
    let sampled = sample("defaults.jsonl", lines, &["-k", "2", "-u", "0"]);
    assert_eq!((sampled.column("kept"), sampled.column("token")), (json!([2, 3, 1]), json!([4, 0, 4])));
}

#[test]
fn each_flag_means_what_its_key_does() {
    for (flags, line, token, kept) in [
        ("--top-p 0.6", json!({"top_p": 0.6}), 4, 2),
        ("--min-p 0.35", json!({"min_p": 0.35}), 0, 3),
        ("--top-n-sigma 0.5", json!({"top_n_sigma": 0.5}), 4, 2),
        ("--typical-p 0.1", json!({"typical_p": 0.1}), 6, 1),
        ("--epsilon-cutoff 0.012", json!({"epsilon_cutoff": 0.012}), 0, 5),
        ("--eta-cutoff 0.01", json!({"eta_cutoff": 0.01}), 0, 6),
        (
            "--xtc-probability 0.5 --xtc-threshold 0.14 --xtc-uniform 0.4",
            json!({"xtc_probability": 0.5, "xtc_threshold": 0.14, "xtc_uniform": 0.4}),
            0,
            5,
        ),
        ("-t 0.1 -p 0.6 --temperature-last", json!({"temperature": 0.1, "top_p": 0.6, "temperature_last": true}), 4, 2),
        ("-t 0.1 -p 0.6 --order llama.cpp", json!({"temperature": 0.1, "top_p": 0.6, "order": "llama.cpp"}), 4, 2),
        ("-k 3 -p 0.8 --order top_p,top_k", json!({"top_k": 3, "top_p": 0.8, "order": ["top_p", "top_k"]}), 0, 3),
        (
            "-k 1 --prompt -200,4 --repetition-penalty 2",
            json!({"top_k": 1, "prompt": [-200, 4], "repetition_penalty": 2}),
            6,
            1,
        ),
        (
            "-k 1 --output 0,4,0 --no-repeat-ngram-size 2",
            json!({"top_k": 1, "output": [0, 4, 0], "no_repeat_ngram_size": 2}),
            6,
            1,
        ),
        (
            "-k 1 --output 0 --bad-words-ids 0,4 --bad-words-ids 6 --sequence-bias 0,0:-1",
            json!({"top_k": 1, "output": [0], "bad_words_ids": [[0, 4], [6]], "sequence_bias": [[[0, 0], -1]]}),
            3,
            1,
        ),
        (
            "-k 1 --output 0,6,0,4,0 --dry-multiplier 2 --dry-allowed-length 1 --dry-breakers 6",
            json!({"top_k": 1, "output": [0, 6, 0, 4, 0], "dry_multiplier": 2, "dry_allowed_length": 1, "dry_breakers": [[6]]}),
            6,
            1,
        ),
        ("--mirostat-tau 1 --mirostat-mu 2", json!({"mirostat_tau": 1, "mirostat_mu": 2}), 4, 2),
        ("-k 1 --stop-tokens 4,6 --min-tokens 1", json!({"top_k": 1, "stop_tokens": [4, 6], "min_tokens": 1}), 0, 1),
        ("--top-n-sigma -1 --repeat-penalty 1", json!({"top_n_sigma": -1, "repeat_penalty": 1}), 0, 7),
        ("-t 0 --dynatemp-range 0.1", json!({"temperature": 0, "dynatemp_range": 0.1}), 4, 7),
        ("--allowed 2,5 --logit-bias 2:-inf", json!({"allowed": [2, 5], "logit_bias": {"2": "-inf"}}), 5, 1),
        ("-k 1 --prompt 4 --repetition-penalty 2", json!({"top_k": 1, "prompt": [4], "repetition_penalty": 2}), 6, 1),
        (
            "-k 1 --output 1,1 --frequency-penalty -2",
            json!({"top_k": 1, "output": [1, 1], "frequency_penalty": -2}),
            1,
            1,
        ),
        (
            "-k 1 --output 6,4 --presence-penalty 9 --penalty-window 1",
            json!({"top_k": 1, "output": [6, 4], "presence_penalty": 9, "penalty_window": 1}),
            6,
            1,
        ),
    ] {
        let common = ["-u", "0.01", "--adapter", "cpu"];
        let flagged = run(&[&["sample", WORKED, "--json"], &common[..], &Vec::from_iter(flags.split(' '))].concat());
        assert_eq!((flagged.column("token"), flagged.column("kept")), (json!([token]), json!([kept])), "{flags}");
        assert_eq!(sample("flag.jsonl", line.to_string(), &common).stdout, flagged.stdout, "{flags}");
    }
}

#[test]
fn logprobs_appear_only_when_asked_and_spell_negative_infinity() {
    let lines = "{\"allowed\": [1], \"top_logprobs\": 2}\n{\"allowed\": [1]}\n{\"allowed\": [], \"top_logprobs\": 2}";
    let lines = run(&["sample", "inf,0", "--json", "--requests", &file("logprobs.jsonl", lines)]).json();
    assert_eq!(
        (&lines[0]["logprob"], &lines[0]["rank"], &lines[0]["top_logprobs"][0]["token"]),
        (&json!("-inf"), &json!(2), &json!(0))
    );
    let asked = sample("openai.jsonl", "{\"logprobs\": true}\n{\"top_logprobs\": 2, \"logprobs\": true}", &["-t", "0"]);
    assert_eq!((asked.column("rank"), &asked.column("top_logprobs")[1][1]["token"]), (json!([1, 1]), &json!(6)));
    assert_eq!((lines[1].get("logprob"), lines[2].get("logprob")), (None, Some(&Value::Null)));
}

#[test]
fn scores_mu_and_finish_appear_only_when_they_apply() {
    let lines = [
        json!({"score": [6, 5]}),
        json!({"mirostat_tau": 0.1}),
        json!({"temperature": 0, "output": [1], "stop_sequences": [[1, 4]]}),
        json!({"output": [1], "max_tokens": 1}),
    ];
    let sampled = sample("reports.jsonl", lines.map(|line| line.to_string()).join("\n"), &[]);
    assert_eq!((sampled.code, sampled.column("finish")), (0, json!([null, null, "stop", "length"])));
    assert_eq!(sampled.column("status"), json!(["ok", "ok", "ok", "finished"]));
    assert_eq!(sampled.column("mirostat_mu").as_array().unwrap().iter().filter(|mu| mu.is_number()).count(), 1);
    let scores = &sampled.column("scores")[0];
    assert_eq!((&scores[0]["rank"], &scores[1]["rank"]), (&json!(2), &json!(7)));
    assert!((scores[0]["logprob"].as_f64().unwrap() - 0.2986f64.ln()).abs() < 1e-3);
}

#[test]
fn a_bad_line_is_named() {
    for (line, cause) in [
        (r#"{"topk": 5}"#, "a key is \"topk\", but must be one of adaptive_decay, "),
        (r#"{"top_k": 2.5}"#, "top_k is 2.5, but must be a whole number"),
        (r#"{"top_k": -2}"#, "top_k is -2"),
        (r#"{"top_p": "high"}"#, "top_p is \"high\", but must be a number"),
        (r#"{"top_p": 1.5}"#, "top_p is 1.5"),
        (r#"{"top_p": 0.5, "top_p": 0.6}"#, "top_p is given twice"),
        (r#"{"order": ["top_q"]}"#, "is \"top_q\", but must be one of temperature"),
        (r#"{"order": "vllm", "typical_p": 0.5}"#, "order is without typical_p"),
        (r#"{"row": 1}"#, "row is 1, but must be below 1"),
        (
            r#"{"seed": 0.5}"#,
            "seed is 0.5, but must be a whole number from -9223372036854775808 to 18446744073709551615",
        ),
        (r#"{"top_logprobs": -1}"#, "top_logprobs is -1, but must be a whole number from 0 to 128"),
        (r#"{"no_repeat_ngram_size": -1}"#, "from 0 to 1024"),
        (r#"{"output": [-1]}"#, "output is given -1, but must be given a whole number from 0 to 6"),
        (r#"{"logit_bias": [[1]]}"#, "must be given [id, value]"),
        (&"[".repeat(100_000), "nested more than 100 deep"),
        (r#"{"seed": 1, "uniform": 0.5}"#, "uniform or seed, not both"),
        (r#"{"allowed": [7]}"#, "allowed is given 7"),
        (r#"{"logit_bias": {"1": 1, "1": 2}}"#, "given twice for token 1"),
        (r#"{"top_k": 2"#, "must be one JSON object"),
        ("{} {}", "must be one JSON object"),
        ("[1]", "must be one JSON object"),
    ] {
        let refused = sample("bad.jsonl", format!("{{}}\n\n{line}\n"), &[]);
        refused.assert_refused(cause);
        refused.assert_refused("bad.jsonl, line 3: ");
    }
    sample("bad.json", "[{}, {\"top_p\": 2}]", &[]).assert_refused("bad.json, request 2: top_p is 2");
    sample("cut.json", "[{},\n{", &[]).assert_refused("cut.json: line 2, column 1 is not JSON");
    sample("good.jsonl", "{}", &["-p", "2"]).assert_refused("the flags: top_p is 2");
    run(&["sample", WORKED, "--allowed", "1,,2"]).assert_refused("allowed is given \"\"");
    run(&["sample", WORKED, "--top-k", "many"]).assert_refused("top_k is \"many\"");
    run(&["sample", WORKED, "--temperature", "-1"]).assert_refused("temperature is -1");
    sample("too-many.jsonl", "{}\n".repeat((1 << 20) + 1), &[]).assert_refused("over the limit of 1048576");
}
