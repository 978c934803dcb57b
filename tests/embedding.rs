//! The sampler inside someone else's encoder, pass, buffers and threads.

mod common;

use common::*;
use logit_sampler::{Dtype, Layout, Mask, Request, Status, reference};
use rand::SeedableRng;

fn greedy(rows: &[u32]) -> Vec<Request> {
    rows.iter().map(|&row| Request::greedy(row)).collect()
}

#[test]
fn tokens_land_at_the_callers_offset_with_the_fallback_for_a_failed_row() {
    let mut bench = Bench::new();
    let (logits, tokens) = (bench.logits.clone(), storage(&bench.device, &[9u32; 80]));
    let requests = [Request::greedy(3), Request::greedy(0).mask(Mask::allowing([])), Request::greedy(1)];
    let samples = bench.run(&Batch::new(&logits, LAYOUT, &requests).tokens(&tokens, 4 * 70).fallback_token(5)).unwrap();
    assert_eq!(
        samples.iter().map(|sample| (sample.status, sample.token)).collect::<Vec<_>>(),
        [(Status::Ok, Some(4)), (Status::Empty, None), (Status::Ok, Some(2))]
    );
    assert_eq!(bench.download(&tokens), [&[9; 70][..], &[4, 5, 2], &[9; 7]].concat());
    assert_eq!(bench.download(&logits), bytemuck::cast_slice::<f32, u32>(&staircase()));
}

#[test]
fn tokens_may_share_a_buffer_with_the_logits() {
    let mut bench = Bench::new();
    let pool = storage(&bench.device, &[staircase(), vec![0.0; 4]].concat());
    bench.run(&Batch::new(&pool, LAYOUT, &greedy(&[2, 0, 3])).tokens(&pool, 4 * 33)).unwrap();
    assert_eq!(bench.download(&pool), [bytemuck::cast_slice(&staircase()), &[0, 3, 1, 4][..]].concat());
}

#[test]
fn the_samplers_own_token_buffer_stays_in_place_and_statuses_are_on_the_gpu() {
    let mut bench = Bench::new();
    let mut encoder = bench.encoder();
    let first = bench.sampler.encode(&mut encoder, &Batch::new(&bench.logits, LAYOUT, &greedy(&[0, 1, 2]))).unwrap();
    let requests = [Request::greedy(3), Request::greedy(0).mask(Mask::allowing([]))];
    let second = bench.sampler.encode(&mut encoder, &Batch::new(&bench.logits, LAYOUT, &requests)).unwrap();
    bench.submit(encoder);
    assert_eq!(first.tokens(), second.tokens());
    assert_eq!(bench.download(second.tokens().0)[..2], [4, 0]);
    let records = bench.download(second.results());
    assert_eq!([records[1] & 15, records[5] & 15], [Status::Ok as u32, Status::Empty as u32]);
}

#[test]
fn steps_record_into_the_callers_pass() {
    let mut bench = Bench::new();
    let steps =
        [[0, 1], [3, 2]].map(|rows| bench.sampler.prepare(&Batch::new(&bench.logits, LAYOUT, &greedy(&rows))).unwrap());
    let mut encoder = bench.encoder();
    let mut pass = encoder.begin_compute_pass(&Default::default());
    steps.iter().for_each(|step| step.record(&mut pass));
    drop(pass);
    let readbacks = steps.map(|step| step.read_back(&mut encoder).unwrap());
    bench.submit(encoder);
    assert_eq!(readbacks.map(|mut readback| tokens_of(&readback.wait(PATIENCE).unwrap())), [[1, 2], [4, 3]]);
}

#[test]
fn each_encode_keeps_its_own_uniform_whatever_the_order_of_submits() {
    let mut bench = Bench::new();
    let (mut encoders, mut readbacks, mut expected) = (vec![bench.encoder(), bench.encoder()], Vec::new(), Vec::new());
    for (index, u) in [0.01, 0.3, 0.6, 0.7, 0.8, 0.99].into_iter().enumerate() {
        let (request, encoder) = (Request::new(0).uniform(u), &mut encoders[index % 2]);
        expected.push(reference::sample(&staircase()[..6], &request).unwrap().token.unwrap());
        let step = bench.sampler.encode(encoder, &Batch::new(&bench.logits, LAYOUT, &[request])).unwrap();
        readbacks.push(step.read_back(encoder).unwrap());
    }
    assert_eq!(expected, [0, 1, 2, 3, 4, 5]);
    assert_eq!(readbacks[0].try_get(), Ok(None));
    encoders.into_iter().rev().for_each(|encoder| bench.submit(encoder));
    let got = readbacks.into_iter().map(|readback| pollster::block_on(readback).unwrap()[0].token.unwrap());
    assert_eq!(got.collect::<Vec<_>>(), expected);
}

#[test]
fn a_step_that_is_dropped_before_its_submit_keeps_its_parameters() {
    let mut bench = Bench::new();
    let tokens = storage(&bench.device, &[0u32; 4]);
    let mut encoder = bench.encoder();
    for row in 0..4 {
        let requests = greedy(&[row]);
        bench
            .sampler
            .encode(&mut encoder, &Batch::new(&bench.logits, LAYOUT, &requests).tokens(&tokens, 4 * u64::from(row)))
            .unwrap();
    }
    bench.submit(encoder);
    assert_eq!(bench.download(&tokens), [1, 2, 3, 4]);
}

#[test]
fn nothing_is_created_after_a_reservation() {
    let mut bench = Bench::new();
    let kinds = [
        Request::greedy(0),
        Request::new(1).seed(1),
        Request::new(2).top_k(2).seed(2),
        Request::greedy(3).prompt([4]).repetition_penalty(2.0),
    ];
    let requests: Vec<Request> = kinds.into_iter().cycle().take(40).collect();
    let logits = bench.logits.clone();
    bench.sampler.reserve(&Batch::new(&logits, LAYOUT, &requests), 2).unwrap();
    let reserved = bench.sampler.stats();
    assert!(reserved.pipelines > 0 && reserved.buffers > 0);
    for step in 0..300 {
        let batch = Batch::new(&logits, LAYOUT, &requests[step % 4..][..1 + step * 7 % 36]);
        // Abandoned work must give its buffers back.
        let mut abandoned = bench.encoder();
        bench.sampler.encode(&mut abandoned, &batch).unwrap().read_back(&mut abandoned).unwrap();
        bench.run(&batch).unwrap();
    }
    assert_eq!(bench.sampler.stats(), reserved);
}

#[test]
fn no_requests_is_no_work() {
    let mut bench = Bench::new();
    assert_eq!(bench.sampler.prepare(&Batch::new(&bench.logits, LAYOUT, &[])).unwrap().dispatches(), 0);
    assert_eq!(bench.sampler.sample(&[], 7, &[]), Ok(vec![]));
}

#[test]
fn more_requests_than_a_dispatch_has_workgroups() {
    let mut bench = Bench::new();
    let rows: Vec<u32> = (0..66_000).map(|index| index % 4).collect();
    let samples = bench.run(&Batch::new(&bench.logits.clone(), LAYOUT, &greedy(&rows))).unwrap();
    assert!(tokens_of(&samples).into_iter().eq(rows.into_iter().map(|row| row + 1)));
}

#[test]
fn a_buffer_may_end_with_its_last_logit() {
    let mut bench = Bench::new();
    // The last position of [2, 3, 5], from the second half of a word on. 0x3f80 is 1 as a bf16.
    let mut halves = [0xffffu16; 32];
    halves[11..16].copy_from_slice(&[0, 0x3f80, 0, 0, 0]);
    halves[26..31].copy_from_slice(&[0, 0, 0, 0, 0x3f80]);
    let layout = Layout::new(Dtype::Bf16, 2, 5).offset(11).row_stride(15);
    assert_eq!(
        tokens_of(&bench.run(&Batch::new(&storage(&bench.device, &halves), layout, &greedy(&[0, 1]))).unwrap()),
        [1, 4]
    );

    let tight = storage(&bench.device, &[0.0f32, 0.0, 0.0, 0.0, 1.0]);
    assert_eq!(tokens_of(&bench.run(&Batch::new(&tight, Layout::new(Dtype::F32, 1, 5), &greedy(&[0]))).unwrap()), [4]);
}

#[test]
fn any_rand_generator_gives_repeatable_draws() {
    let mut bench = Bench::new();
    let mut draws = |seed| {
        let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(seed);
        let requests: Vec<Request> = (0..40).map(|_| Request::new(0).rng(&mut rng)).collect();
        tokens_of(&bench.sampler.sample(&[0.0; 100], 100, &requests).unwrap())
    };
    let (first, again, other) = (draws(1), draws(1), draws(2));
    assert!(first == again && first != other && first.iter().any(|&token| token != first[0]));
}

#[test]
fn samplers_on_several_threads_share_a_device() {
    let bench = Bench::new();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let mut sampler = Sampler::new(&bench.device, &bench.queue);
            scope.spawn(move || {
                for step in 0..100 {
                    let mut logits = [0.0; 400];
                    logits[100 * thread + step] = 1.0;
                    assert_eq!(
                        sampler.sample(&logits, 400, &greedy(&[0])).unwrap()[0].token,
                        Some((100 * thread + step) as u32)
                    );
                }
            });
        }
    });
}
