use serde_json::json;

use super::*;

#[test]
fn the_demo_shows_the_worked_example() {
    let demo = run(&["demo"]);
    assert_eq!(demo.code, 0, "{}", demo.stderr);
    for expected in [
        "2.144  0.3931",
        "highest logit: 4 band",
        "0.3745 gives 4 band",
        "1.510  0.3330",
        "2.144 and 1.869, at ids 4 and 6",
        "-inf  0.0000",
    ] {
        assert!(demo.stdout.contains(expected), "{expected:?} is not in {}", demo.stdout);
    }
}

#[test]
fn draws_stand_beside_their_probabilities() {
    let arguments =
        ["sample", WORKED, "-k", "2", "--seed", "1", "--draws", "2000", "--labels", "a,b,c,d,\u{1b}[2J,f,group"];
    let table = run(&arguments).stdout;
    assert!(table.contains("6 group") && table.contains("0.4317") && !table.contains('\u{1b}'), "{table}");
    let bins = run(&[&arguments[..], &["--json"]].concat()).column("histogram")[0].clone();
    let counts = [0, 1].map(|bin| bins[bin]["count"].as_i64().unwrap());
    assert!(counts[0] + counts[1] == 2000 && (counts[1] - 863).abs() < 110, "{bins}");
    run(&["sample", WORKED, "--draws", "5", "-u", "0.5"]).assert_refused("give a seed");
}

#[test]
fn adapters_are_listed_and_chosen() {
    assert!(run(&["adapters"]).stdout.lines().nth(1).unwrap().starts_with("0  "));
    assert_eq!(run(&["--adapter", "0", "sample", "0,1", "-t", "0", "--json"]).column("token"), json!([1]));
    let unknown = run(&["--adapter", "abacus", "demo"]);
    assert!(
        unknown.code == 2 && unknown.stderr.contains("\"abacus\", but must be part of one of"),
        "{}",
        unknown.stderr
    );

    let listed = run(&["adapters"]).stdout;
    let last = Vec::from_iter(listed.lines().last().unwrap().split_whitespace());
    assert_eq!(last[1..3], ["cpu", "cpu"]);
    assert_eq!(run(&["--adapter", last[0], "check", "--case", "paper", "--json"]).column("backend"), json!(["cpu"]));
}

#[test]
fn with_no_driver_the_cpu_serves_unless_a_gpu_is_named() {
    let without_driver = |arguments: &[&str]| {
        let output = program().args(arguments).env("WGPU_BACKEND", "noop").output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8(output.stdout).unwrap(),
            String::from_utf8(output.stderr).unwrap(),
        )
    };
    let (code, stdout, stderr) = without_driver(&["demo"]);
    assert_eq!((code, stdout), (0, run(&["demo"]).stdout));
    assert!(stderr.starts_with("note: using the CPU back end") && stderr.contains("mesa-vulkan-drivers"), "{stderr}");
    let (code, _, stderr) = without_driver(&["demo", "--adapter", "llvmpipe"]);
    assert!(code == 2 && stderr.contains("mesa-vulkan-drivers"), "{stderr}");
}

#[test]
fn the_cpu_prints_the_same_keys() {
    for command in [
        &["sample", WORKED, "--top-p", "0.9", "--seed", "1", "--top-logprobs", "2"][..],
        &["explain", WORKED, "--top-k", "2", "--seed", "1"],
        &[
            "bench",
            "--workload",
            "top-p,speculative",
            "--batch",
            "2",
            "--vocab",
            "999",
            "--dtype",
            "f16",
            "--time",
            "0",
        ],
        &["check", "--case", "paper"],
    ] {
        let keys = |adapter: &str| {
            let lines = run(&[command, &["--json", "--adapter", adapter]].concat()).json();
            Vec::from_iter(lines.iter().flat_map(|line| line.as_object().unwrap().keys().cloned()))
        };
        assert_eq!(keys("cpu"), keys("0"), "{command:?}");
    }
    run(&["bench", "--adapter", "cpu", "--profile"]).assert_refused("has none");
    assert!(run(&["bench", "--adapter", "0", "--threads", "2"]).stderr.contains("--threads needs --adapter cpu"));
}

#[test]
fn bench_writes_json_and_a_plot() {
    let (svg, jsonl) = (file("plot.svg", ""), file("bench.jsonl", ""));
    let logits = concat!(env!("CARGO_MANIFEST_DIR"), "/data/gpt2.npy");
    let bench = run(&[
        "bench",
        "--logits",
        logits,
        "--batch",
        "3",
        "--workload",
        "greedy,top-p",
        "--time",
        "0",
        "--json",
        "--svg",
        &svg,
        "--jsonl",
        &jsonl,
    ]);
    for (key, values) in [
        ("workload", json!(["greedy", "top-p"])),
        ("batch", json!([3, 3])),
        ("vocab", json!([50_257, 50_257])),
        ("dtype", json!(["f32", "f32"])),
        ("dispatches", json!([2, 4])),
    ] {
        assert_eq!(bench.column(key), values);
    }
    assert!(bench.json().iter().all(|line| line["median_us"].is_f64() && line["floor_us"].is_f64()));
    assert_eq!(std::fs::read_to_string(jsonl).unwrap(), bench.stdout);
    assert!(std::fs::read_to_string(svg).unwrap().contains("top-p, 3 x 50257 f32"));
}

#[test]
fn bench_times_settings_and_no_failed_row() {
    let bench = |logits: &str, more: &[&str]| {
        run(&[&["bench", "--logits", logits, "--batch", "2", "--time", "0", "--json"], more].concat())
    };
    let config = file("bench-config.json", r#"{"model": "m", "temperature": 0.5}"#);
    for (settings, dispatches) in [(&["--min-p", "0.1"][..], 4), (&["--config", &config], 2)] {
        let timed = bench(WORKED, settings);
        assert_eq!((timed.column("workload"), timed.column("dispatches")), (json!(["settings"]), json!([dispatches])));
    }
    for (failed, cause) in [
        (bench("1,2;3,nan", &["--workload", "greedy"]), "row 1 is nan under greedy"),
        (bench("1,2", &["--logit-bias", "0:-inf,1:-inf"]), "row 0 is empty under settings"),
    ] {
        assert!(failed.code == 2 && failed.stdout.is_empty() && failed.stderr.contains(cause), "{}", failed.stderr);
    }
}

#[test]
fn check_reports_its_cases() {
    let report = run(&["check", "--case", "paper", "--json"]).json().remove(0);
    assert_eq!((&report["passed"], &report["cases"][0]["name"]), (&json!(true), &json!("paper-examples")));
    run(&["check", "--case", "paper,nothing"]).assert_refused("no case has \"nothing\"");
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_status() {
    for (arguments, code) in [
        (&["adapters"][..], 0),
        (&["sample", WORKED, "--json"], 0),
        (&["sample", "1,2;nan,1"], 1),
        (&["sample", "1,2;nan,1", "--draws", "2"], 1),
        (&["explain", "1,2;nan,1"], 1),
    ] {
        let mut child = program().args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(code) && !stderr.contains("Broken pipe"), "{stderr}");
    }
}
