//! One object for one sequence, and the defaults that it rests on.

mod common;

use common::{Bench, storage};
use logit_sampler::settings::Config;
use logit_sampler::*;

const ROW: [f32; 6] = [0.3, 1.0, -0.2, 0.8, 0.1, 0.5];

fn draws(generation: &mut Generation, count: usize) -> Vec<u32> {
    (0..count).map(|_| generation.sample(&ROW).unwrap()).collect()
}

fn stateful() -> Request {
    Request::new(0).adaptive_target(0.2).adaptive_decay(0.5).repetition_penalty(1.2).seed(u64::MAX - 1)
}

#[test]
fn a_seed_moves_on_unless_a_step_is_given() {
    let token = |request: Request| reference::sample(&[0.0; 4096], &request.seed(5)).unwrap().token;
    let after = |length: usize| Request::new(0).output(vec![0; length]);
    assert_eq!(token(after(3)), token(after(0).step(3)));
    assert_ne!(token(after(3)), token(after(0)));
    assert_eq!([token(after(3).step(0)), token(after(3).auto_step(false))], [token(after(0)); 2]);
    assert_eq!(token(after(3).auto_step(true).step(2)), token(after(5)));
    let mut assigned = after(3);
    assigned.step = 7;
    assert_eq!(token(assigned), token(after(7)));
}

#[test]
fn a_tree_on_a_sequence_uses_no_uniform_twice() {
    let (mut sampler, mut pool) = (cpu::Sampler::new(), cpu::Sequences::new(1, 9).unwrap());
    let (logits, layout) = ([0.0; 3 * 4096], Layout::new(Dtype::F32, 3, 4096));
    let plain = Request::new(0).seed(5);
    let on_pool = plain.clone().sequence(pool.create(&[], &[]).unwrap());
    let mut token =
        |request: Request| sampler.run(cpu::Batch::new(&logits, layout, &[request]).sequences(&pool)).unwrap()[0].token;
    token(on_pool.clone().draft(Draft::new([1, 2]).parents([None, Some(0)])));
    assert_eq!(token(on_pool), token(plain.step(3)));
}

#[test]
fn it_draws_what_a_pool_does_and_alike_on_the_gpu() {
    let expected = draws(&mut Generation::new(stateful(), &[1]).unwrap(), 30);
    let (mut sampler, mut pool) = (cpu::Sampler::new(), cpu::Sequences::new(1, 99).unwrap());
    let (requests, layout) = ([stateful().sequence(pool.create(&[1], &[]).unwrap())], Layout::new(Dtype::F32, 1, 6));
    let (mut bench, mut on_gpu) = (Bench::new(), Generation::new(stateful(), &[1]).unwrap());
    let buffer = storage(&bench.device, &ROW);
    for token in expected {
        assert_eq!(
            sampler.run(cpu::Batch::new(&ROW, layout, &requests).sequences(&pool)).unwrap()[0].token,
            Some(token)
        );
        assert_eq!(bench.sampler.next_token(&mut on_gpu, &buffer, layout), Ok(token));
    }
}

#[test]
fn it_goes_on_alike_when_cloned_saved_or_reset() {
    let mut generation = Generation::new(stateful().logit_bias([(2, f32::NEG_INFINITY)]), &[1]).unwrap();
    let first = draws(&mut generation, 9);
    let mut saved: Generation = serde_json::from_str(&serde_json::to_string(&generation).unwrap()).unwrap();
    let later = draws(&mut generation.clone(), 20);
    assert_eq!([draws(&mut saved, 20), draws(&mut generation, 20)], [later.clone(), later]);
    saved.reset();
    assert_eq!(draws(&mut saved, 9), first);
}

#[test]
fn the_first_saved_form_opens_whole() {
    let text = r#"{"version": 1, "request": {"seed": 5, "auto_step": true, "prompt": [1], "output": [3, 0],
        "mirostat_tau": 3, "state": [4.5, null, null]}, "start": {"output_length": 0, "state": null, "attempt": 0},
        "undo": {"output_length": 1, "state": [5.0, null, null], "attempt": 0}}"#;
    let mut generation: Generation = serde_json::from_str(text).unwrap();
    let expected = Request::new(0).seed(5).auto_step(true).prompt([1]).mirostat_tau(3.0);
    let with_mu = |mu: f32| expected.clone().state(SamplerState([Some(mu), None, None]));
    assert_eq!(*generation.request(), with_mu(4.5).output([3, 0]));
    assert_eq!(*generation.take_back().unwrap().request(), with_mu(5.0).output([3]).attempt(1));
    let later = serde_json::from_str::<Generation>(&text.replacen('1', "2", 1));
    assert!(later.unwrap_err().to_string().contains("its version is 2"));
}

#[test]
fn a_retry_is_unbiased() {
    let second_tokens = (0..4000).filter(|&seed| {
        let mut generation = Generation::new(Request::new(0).seed(seed), &[]).unwrap();
        if generation.sample(&[0.0f32; 3]) == Ok(0) {
            generation.take_back().unwrap().mask(&[0b110]).sample(&[0.0f32; 3]).unwrap();
        }
        generation.output() == [1]
    });
    assert!((1900..2100).contains(&second_tokens.count()));
}

#[test]
fn masks_processors_and_forced_tokens() {
    let request = Request::greedy(0).mask(Mask::allowing([0, 3, 4, 5])).stop_sequences([vec![2, 2]]);
    let mut generation = Generation::new(request, &[]).unwrap();
    assert_eq!(generation.mask(&[0b110011]).mask(&[0b011111]).sample(&ROW), Ok(0));
    assert_eq!(generation.sample_with(&ROW, |row| row[1..5].fill(9.0)), Ok(3));
    assert!(matches!(generation.mask(&[0b10]).sample(&ROW), Err(Error::NoToken { status: Status::Empty, .. })));
    assert_eq!(generation.force(&[2, 2, 1]), 2);
    assert_eq!((generation.output(), generation.finish()), (&[0, 3, 2, 2][..], Some(Finish::Stop)));
    assert!(matches!(generation.sample(&ROW), Err(Error::NoToken { status: Status::Finished, .. })));
    assert!(generation.take_back().is_err());
}

#[test]
fn it_comes_from_a_file_and_refuses_what_serves_one_step() {
    let config = Config::from_json(r#"{"max_length": 4, "repetition_penalty": 9, "pad_token_id": 0}"#, None).unwrap();
    let mut generation = config.generation(&[1, 3], 6).unwrap();
    assert_eq!((draws(&mut generation, 2), generation.finish()), (vec![5, 0], Some(Finish::Length)));
    for request in [Request::new(0).uniform(0.5), Request::new(0).draft(Draft::new([1])), Request::new(0).top_p(2.0)] {
        assert!(matches!(Generation::new(request, &[]), Err(Error::InvalidRequest { .. })));
    }
}

#[test]
fn requests_and_samples_come_back_from_json() {
    let draft = Draft::new([1, 2]).parents([None, Some(0)]).masks(vec![Mask::allowing([1, 2]); 3]);
    let full = Request::new(1)
        .like(Engine::Vllm)
        .top_p(0.9)
        .step(0)
        .seed(1 << 60)
        .sequence_bias([(vec![1], f32::NEG_INFINITY)]);
    for request in [Request::new(0), stateful().uniform(0.1), full.draft(draft).early_stopping(EarlyStopping::Never)] {
        assert_eq!(serde_json::from_value::<Request>(serde_json::to_value(&request).unwrap()).unwrap(), request);
    }
    assert!(serde_json::to_string(&Request::new(0).mask(Mask::Row(0))).unwrap_err().to_string().contains("mask"));
    let request = stateful().top_logprobs(2).score(Scored::new([0]));
    let sample = reference::sample(&[f32::NEG_INFINITY, 1.0, 2.0], &request).unwrap();
    assert_eq!(serde_json::from_str::<Sample>(&serde_json::to_string(&sample).unwrap()).unwrap(), sample);
}

#[test]
fn the_cpu_draws_beside_an_output_with_no_slice_for_tokens() {
    let (requests, mut values) = ([Request::greedy(0)], [0.0; 4]);
    let batch =
        cpu::Batch::new(&ROW, Layout::new(Dtype::F32, 1, 6), &requests).output(Output::SortedTopK(2), &mut values);
    assert_eq!(batch.written_bytes(), 16);
    assert_eq!(cpu::Sampler::new().run(batch.draws()).unwrap()[0].token, Some(1));
    assert_eq!(Vec::from_iter(cpu::sorted_top_k(&values, 2)), [(&[1.0, 0.8][..], &[1, 3][..])]);
}
