//! The real model, for as few steps as show anything: each takes seconds on a software adapter.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use burn_generate::{Completion, DEFAULT_MODEL, Engine, ModelFiles, Options, Prompt, SampleOn, chat};
use logit_sampler::{Finish, Request, reference};
use serde_json::{Value, json};

fn engine() -> MutexGuard<'static, Engine> {
    static ENGINE: LazyLock<Mutex<Engine>> =
        LazyLock::new(|| Mutex::new(Engine::load(&ModelFiles::from_hub(DEFAULT_MODEL).unwrap()).unwrap()));
    ENGINE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn generate(engine: &mut Engine, prompts: &[Prompt], options: Options<'_>) -> Result<Vec<Completion>> {
    Ok(engine.generate(prompts, options, |_, _| Ok(()))?.completions)
}

#[test]
fn a_mixed_batch_gives_the_known_tokens_on_gpu_and_cpu() -> Result<()> {
    let mut engine = engine();
    let [nairobi, period, the, four, comma] = [44_710, 30, 378, 1876, 28];
    let prompts = [
        ("The capital of France is Paris. The capital of Japan is Tokyo. The capital of Kenya is", Request::greedy(0)),
        ("One, two, three,", Request::greedy(0).stop_tokens([comma])),
        ("She opened the door and saw", Request::default().temperature(1.2).top_k(50).top_p(0.9).seed(7)),
        ("She opened the door and saw", Request::default().temperature(1.2).top_k(50).top_p(0.9).seed(8)),
    ]
    .map(|(text, request)| Prompt { text: text.into(), stop: Vec::new(), request: request.max_tokens(3) });

    let on_gpu = generate(&mut engine, &prompts, Options::default())?;
    assert_eq!(on_gpu[0], Completion { tokens: vec![nairobi, period, the], finish: Some(Finish::Length) });
    assert_eq!(engine.text().decode(&on_gpu[0].tokens)?, " Nairobi. The");
    assert_eq!(on_gpu[1], Completion { tokens: vec![four, comma], finish: Some(Finish::Stop) });
    assert_ne!(on_gpu[2], on_gpu[3], "the seed must matter");

    let on_cpu = generate(&mut engine, &prompts, Options { sample_on: SampleOn::Cpu, ..Options::default() })?;
    assert_eq!(on_gpu, on_cpu);
    Ok(())
}

#[test]
fn a_schema_turns_a_chat_answer_into_json() -> Result<()> {
    let mut engine = engine();
    let schema =
        json!({ "type": "array", "items": { "enum": ["Lima", "Paris", "Rome"] }, "minItems": 1, "maxItems": 1 });
    let prompt = Prompt {
        text: chat("What is the capital of France?"),
        stop: Vec::new(),
        request: Request::greedy(0).max_tokens(8),
    };

    let completions = generate(&mut engine, &[prompt], Options { schema: Some(&schema), ..Options::default() })?;
    assert_eq!(serde_json::from_str::<Value>(&engine.text().decode(&completions[0].tokens)?)?, json!(["Paris"]));
    assert_eq!(completions[0].finish, Some(Finish::Stop));
    Ok(())
}

#[test]
#[ignore = "the reference takes a pass of its own for each beam and step"]
fn a_search_finds_what_the_reference_finds_without_a_cache() -> Result<()> {
    let mut engine = engine();
    let request = Request::default().beams(3).max_tokens(4).repetition_penalty(1.2);
    let prompt = Prompt { text: "She opened the door and".into(), stop: Vec::new(), request };
    let found = engine.search(&prompt)?;

    let (tokens, end_of_turn) = (engine.text().encode(&prompt.text)?, 2);
    let request = prompt.request.prompt(tokens.clone()).stop_tokens([end_of_turn]);
    let expected = reference::search(&request, |output| engine.logits_after([&tokens, output].concat()).unwrap())?;
    assert_eq!(found.len(), 3);
    for (own, expected) in found.iter().zip(&expected.hypotheses) {
        println!("{:8.4} {:?}", own.score, engine.text().decode(&own.tokens)?);
        assert!(
            own.tokens == expected.tokens && (own.score - expected.score).abs() < 1e-3,
            "{own:?}, not {expected:?}"
        );
    }
    Ok(())
}
