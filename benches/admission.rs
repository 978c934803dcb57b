//! What it costs a server to admit an ordinary body.

use std::hint::black_box;
use std::time::Instant;

use logit_sampler::Engine;
use logit_sampler::bench::Spread;
use logit_sampler::settings::Model;

const BODY: &str = r#"{"model": "m", "messages": [{"role": "user", "content": "Name a cat."}], "stream": true,
    "temperature": 0.7, "top_p": 0.9, "presence_penalty": 0.5, "max_tokens": 256, "stop": ["\n\n"], "seed": 7}"#;

fn median_micros<T>(action: impl Fn() -> T) -> f64 {
    let time = |_| {
        let start = Instant::now();
        black_box(action());
        start.elapsed().as_secs_f64() * 1e6
    };
    Spread::of(Vec::from_iter((0..5001).map(time))).median
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (parsed, prompt): (serde_json::Value, _) = (serde_json::from_str(BODY)?, [1; 4096]);
    let parsing = median_micros(|| serde_json::from_str::<serde_json::Value>(BODY));
    println!("serde_json parses the body in {parsing:.1} µs");
    for engine in [Engine::OpenAi, Engine::Vllm, Engine::LlamaCpp] {
        let file = r#"{"eos_token_id": [2, 3], "top_k": 20, "repetition_penalty": 1.05}"#;
        let model =
            Model::new(engine, file, (0..151_936).map(|id| format!("{id}{}", if id % 99 == 0 { ":" } else { "" })))?;
        model.admit(BODY, &prompt)?;
        let times =
            [median_micros(|| model.admit(BODY, &prompt)), median_micros(|| model.admit_parsed(&parsed, &prompt))];
        println!(
            "{engine}: {:.1} µs from text, {:.1} µs parsed, {:.1}x that parse",
            times[0],
            times[1],
            times[0] / parsing
        );
    }
    Ok(())
}
