//! The CPU back end's own API, and whole generations beside the GPU's.

mod common;

use common::{Bench, PATIENCE, storage};
use logit_sampler::cpu::half::{bf16, f16};
use logit_sampler::cpu::{Batch, Sampler, Sequences};
use logit_sampler::{
    Draft, Dtype, Engine, Error, Layout, Lent, Output, Purpose, Request, Sample, Scored, Sequence, seeded_uniform,
};

#[test]
fn each_type_of_slice_gives_the_same_samples() {
    let logits = [1.5f32, -2.0, 0.25, 3.0, 2.5];
    let requests = Vec::from_iter((0..20).map(|seed| Request::new(0).top_p(0.9).top_logprobs(2).seed(seed)));
    let (mut sampler, layout) = (Sampler::new(), |dtype| Layout::new(dtype, 1, 5));
    let expected = sampler.sample(&logits, 5, &requests);
    assert_eq!(sampler.run(Batch::new(&logits.map(f16::from_f32), layout(Dtype::F16), &requests)), expected);
    assert_eq!(sampler.run(Batch::new(&logits.map(bf16::from_f32), layout(Dtype::Bf16), &requests)), expected);
    let bits = logits.map(|logit| bf16::from_f32(logit).to_bits());
    assert_eq!(sampler.run(Batch::new(&bits, layout(Dtype::Bf16), &requests)), expected);
}

#[test]
fn a_wrong_batch_names_its_fault_and_changes_nothing() {
    let (mut sampler, mut pool) = (Sampler::new(), Sequences::new(1, 9).unwrap());
    let sequence = pool.create(&[1], &[]).unwrap();
    let (good, halves, logits) = ([Request::greedy(0).sequence(sequence)], [f16::ONE; 5], [1.0f32; 6]);
    let with_bad = [good[0].clone(), Request::greedy(0).top_p(2.0)];
    let layout = Layout::new(Dtype::F32, 1, 6);
    for (batch, cause) in [
        (Batch::new(&halves, layout, &good), "the layout's type is f32, but must be that of the logits, f16"),
        (Batch::new(&halves, Layout::new(Dtype::F16, 1, 6), &good), "holds 10 bytes, but 12 are needed"),
        (Batch::new(&logits, layout.offset(u64::MAX), &good), "holds 24 bytes"),
        (Batch::new(&logits, layout, &with_bad), "request 1: top_p is 2"),
        (Batch::new(&logits, layout, &good).tokens(&mut []), "the tokens buffer holds 0 bytes"),
        (Batch::new(&logits, layout, &good).output(Output::Softmax, &mut [0.0; 5]), "the output buffer holds 20"),
    ] {
        let error = sampler.run(batch.sequences(&pool)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(pool.read(&[(sequence, 0)], 9).unwrap()[0].tokens, [1]);
    assert!(matches!(pool.create(&[], &[]), Err(Error::NoFreeSequence { .. })));
    pool.release(sequence).unwrap();
    let stale = Batch::new(&logits, layout, &good).sequences(&pool);
    assert_eq!((stale.stale_requests(), sampler.run(stale)), (vec![0], Err(Error::StaleSequence)));
    assert_eq!(sampler.sample(&logits, 6, &[]), Ok(Vec::new()));
}

#[test]
fn lent_lists_and_slots_work_as_on_the_gpu() {
    let (logits, layout) = ([4.0f32, 3.0, 2.0, 1.0], Layout::new(Dtype::F32, 1, 4));
    let requests = [Request::greedy(0).slot(2), Request::greedy(0).presence_penalty(9.0).slot(0)];
    let lent = [Lent::default().mask(&[0b1100]), Lent::default().output(&[0]).logit_bias(&[(3, 5.0)])];
    let mut tokens = [7; 3];
    Sampler::new().run(Batch::new(&logits, layout, &requests).lent(&lent).tokens(&mut tokens)).unwrap();
    assert_eq!(tokens, [3, 7, 2]);
}

/// All but the floats, which two back ends round in their own ways.
fn assert_alike(gpu: &Sample, cpu: &Sample, context: &str) {
    let exact = |sample: &Sample| {
        let ranks = sample.logprobs.as_ref().map(|own| (own.rank, Vec::from_iter(own.top.iter().map(|top| top.0))));
        let scores = Vec::from_iter(sample.scores.iter().map(|score| score.rank));
        (sample.status, Vec::from_iter(sample.tokens()), sample.kept, sample.finish, ranks, scores)
    };
    assert_eq!(exact(gpu), exact(cpu), "{context}");
    let mu = |sample: &Sample| sample.mirostat_mu.unwrap_or(-99.0);
    assert!((gpu.prob - cpu.prob).abs() <= 2e-3 * cpu.prob && (mu(gpu) - mu(cpu)).abs() < 2e-3, "{context}");
}

#[test]
fn both_back_ends_give_the_same_generations() {
    const VOCAB: u32 = 300;
    const ROWS: u32 = 24;
    let mut turn = 0;
    let mut below = |end: u32| {
        turn += 1;
        (seeded_uniform(1, turn, Purpose::Draw, 0) * f64::from(end)) as u32
    };
    let mut logits = Vec::from_iter((0..ROWS * VOCAB).map(|at| below(4000) as f32 / 1e3 - (at % VOCAB) as f32 / 4.0));
    logits[(ROWS - 1) as usize * VOCAB as usize] = f32::NAN;
    let (layout, mut gpu, mut sampler) =
        (Layout::new(Dtype::F32, ROWS, VOCAB), Bench::new(), Sampler::new().parallel(true));
    let (buffer, values) = (storage(&gpu.device, &logits), storage(&gpu.device, &[0; 5 * VOCAB as usize]));

    let plain = || Request::new(0).auto_step(true).repetition_penalty(1.3).frequency_penalty(0.2);
    let settings = [
        plain().top_p(0.9).penalty_window(7).top_logprobs(2).stop_tokens([9]).min_tokens(5),
        plain().like(Engine::LlamaCpp).top_k(40).min_p(0.05).temperature(0.8).dry_multiplier(0.8).max_tokens(25),
        plain().mirostat_tau(3.0).score(Scored::new([0, 5])),
        plain().temperature(0.0).no_repeat_ngram_size(2).stop_sequences([vec![1, 2]]),
        plain().top_k(4).presence_penalty(0.5).penalty_window(3),
    ];
    let mut gpu_pool = common::Sequences::new(&gpu.device, &gpu.queue, 6, 60).unwrap();
    let (mut pool, mut encoder) = (Sequences::new(6, 60).unwrap(), gpu.encoder());
    let mut create =
        |_| [gpu_pool.create(&mut encoder, &[1, 999], &[2]).unwrap(), pool.create(&[1, 999], &[2]).unwrap()];
    let mut handles: Vec<[Sequence; 2]> = settings.iter().map(&mut create).collect();
    let (mut tokens, mut accepted) = (0, 0);

    for step in 0..400 {
        let (which, some) = (below(5) as usize, Vec::from_iter((0..below(4)).map(|_| below(12))));
        let [on_gpu, on_cpu] = handles[which];
        match below(6) {
            0 => assert_eq!(gpu_pool.append(&mut encoder, on_gpu, &some), pool.append(on_cpu, &some)),
            1 => assert_eq!(gpu_pool.append_prompt(&mut encoder, on_gpu, &some), pool.append_prompt(on_cpu, &some)),
            2..=4 => {
                let length = below(40);
                assert_eq!(gpu_pool.truncate(&mut encoder, on_gpu, length), pool.truncate(on_cpu, length));
            }
            _ => {
                let [gpu_parent, parent] = handles[below(5) as usize];
                handles[which] = [gpu_pool.fork(&mut encoder, gpu_parent).unwrap(), pool.fork(parent).unwrap()];
                assert_eq!(gpu_pool.release(on_gpu), pool.release(on_cpu));
            }
        }
        gpu.submit(std::mem::replace(&mut encoder, gpu.encoder()));

        let only_output = step % 7 == 6;
        let requests = Vec::from_iter(settings.iter().zip(0..).map(|(own, seed)| {
            let request = own.clone().seed(seed).row(below(if step % 5 == 0 { ROWS } else { ROWS - 3 }));
            match (seed, below(3)) {
                (0 | 4, 0) => request.drafting(below(3)),
                (0 | 4, 1) if !only_output && step % 5 != 0 => {
                    request.draft(Draft::new([below(3), below(3)]).row(below(9)))
                }
                _ => request,
            }
        }));
        let [for_gpu, for_cpu] = [0, 1].map(|side| {
            Vec::from_iter(requests.iter().zip(&handles).map(|(request, own)| request.clone().sequence(own[side])))
        });
        let mut probabilities = vec![0.0; 5 * VOCAB as usize];
        let mut gpu_batch =
            common::Batch::new(&buffer, layout, &for_gpu).sequences(&gpu_pool).draft_logits(&buffer, layout);
        let mut batch = Batch::new(&logits, layout, &for_cpu).sequences(&pool).draft_logits(&logits, layout);
        if only_output {
            gpu_batch = gpu_batch.output(Output::Probabilities, &values, 0);
            batch = batch.output(Output::Probabilities, &mut probabilities);
        }
        for (index, (gpu, cpu)) in gpu.run(&gpu_batch).unwrap().iter().zip(sampler.run(batch).unwrap()).enumerate() {
            assert_alike(gpu, &cpu, &format!("step {step}, request {index}"));
            (tokens, accepted) = (tokens + cpu.tokens().count(), accepted + cpu.accepted.len());
        }
        if only_output {
            let pairs = gpu.download(&values).into_iter().map(f32::from_bits).zip(probabilities);
            assert!(pairs.into_iter().all(|(gpu, cpu)| (gpu - cpu).abs() <= 2e-3 * cpu + 1e-9), "step {step}");
        }

        let [gpu_reads, reads] = [0, 1].map(|side| Vec::from_iter(handles.iter().map(|own| (own[side], 1))));
        let mut readback = gpu_pool.read(&mut encoder, &gpu_reads, 50).unwrap();
        gpu.submit(std::mem::replace(&mut encoder, gpu.encoder()));
        for (gpu, cpu) in readback.wait(PATIENCE).unwrap().into_iter().zip(pool.read(&reads, 50).unwrap()) {
            assert_eq!((gpu.tokens, gpu.length, gpu.finish), (cpu.tokens, cpu.length, cpu.finish), "step {step}");
            let is_close =
                |(gpu, cpu): (Option<f32>, Option<f32>)| (gpu.unwrap_or(9.0) - cpu.unwrap_or(9.0)).abs() < 2e-4;
            assert!(gpu.logprobs.into_iter().zip(cpu.logprobs).all(is_close), "step {step}");
        }
    }
    assert!(tokens > 1000 && accepted > 10, "{tokens} tokens, of which {accepted} drafts");
}
