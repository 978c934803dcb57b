//! What a serving loop relies on: no stall, tokens where it wants them, and memory that it can get back.

mod common;

use common::*;
use logit_sampler::{Draft, Dtype, Error, Feature, Layout, Lent, Mask, Output, Request, Reservation, Stage};

#[test]
fn a_reserved_batch_covers_its_kinds_of_request_at_other_settings() {
    let mut bench = Bench::new();
    let logits = storage(&bench.device, &vec![0.5f32; 4 * 5001]);
    let (one_row, many) = (Layout::new(Dtype::F32, 1, 5001), Layout::new(Dtype::F32, 3, 5001));
    let xtc = |coin: f64| Request::new(0).seed(0).xtc_probability(0.5).xtc_uniforms([coin]);
    let pool = Sequences::new(&bench.device, &bench.queue, 1, 1).unwrap();
    bench
        .sampler
        .reserve(&Batch::new(&logits, one_row, &[Request::new(0).top_k(50).seed(0), xtc(0.9)]).sequences(&pool), 1)
        .unwrap();
    let reserved = bench.sampler.stats();
    assert_eq!(pool.stats().pipelines, 1);
    for layout in [one_row, many] {
        bench.run(&Batch::new(&logits, layout, &[Request::new(0).top_k(200).seed(0), xtc(0.1)])).unwrap();
    }
    assert_eq!(bench.sampler.stats(), reserved);
}

#[test]
fn kernels_warm_on_another_thread_and_are_shared() {
    let mut bench = Bench::new();
    let (kernels, logits) = (bench.sampler.kernels().clone(), bench.logits.clone());
    let reservation = Reservation::new(Dtype::F32, 6, 4).features([Feature::Filter(Stage::MinP)]);
    let mut reports = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(|| kernels.warm(&reservation, |done, total| reports.push((done, total))).unwrap());
        assert_eq!(tokens_of(&bench.run(&Batch::new(&logits, LAYOUT, &[Request::greedy(1)])).unwrap()), [2]);
    });
    assert_eq!(reports, Vec::from_iter((1..=reports.len()).map(|done| (done, reports.len()))));
    bench.sampler = Sampler::with_kernels(&kernels);
    // The greedy batch may have compiled a leaner kernel of its own meanwhile.
    let compiled = bench.sampler.stats().pipelines;
    assert!(compiled >= reports.len() as u64);
    bench.run(&Batch::new(&logits, LAYOUT, &[Request::new(0).min_p(0.1).seed(0)])).unwrap();
    assert_eq!(bench.sampler.stats().pipelines, compiled);
}

#[test]
fn memory_comes_back_after_a_burst() {
    let mut bench = Bench::new();
    let (logits, requests) = (bench.logits.clone(), [Request::greedy(0)]);
    let batch = Batch::new(&logits, LAYOUT, &requests);
    let mut steps: Vec<Step> = (0..2000).map(|_| bench.sampler.prepare(&batch).unwrap()).collect();
    let burst = bench.sampler.stats().bytes;
    steps.truncate(1);
    bench.sampler.trim();
    assert!(bench.sampler.stats().bytes <= burst / 2000);

    let mut encoder = bench.encoder();
    steps[0].record(&mut encoder.begin_compute_pass(&Default::default()));
    let mut readback = steps[0].read_back(&mut encoder).unwrap();
    bench.submit(encoder);
    assert_eq!(tokens_of(&readback.wait(PATIENCE).unwrap()), [1]);
}

#[test]
fn tokens_go_to_their_slots_in_a_layout_that_does_not_change() {
    let mut bench = Bench::new();
    let (logits, tokens) = (bench.logits.clone(), storage(&bench.device, &[9u32; 12]));
    let requests = [Request::greedy(0).slot(2), Request::greedy(3).slot(0)];
    bench.run(&Batch::new(&logits, LAYOUT, &requests).tokens(&tokens, 0)).unwrap();
    assert_eq!(bench.download(&tokens)[..4], [4, 9, 1, 9]);

    let drafted = [Request::greedy(0).slot(2).draft(Draft::new([1]))];
    for (requests, written) in
        [(&drafted[..], [4, 9, 2, 9, 9, 2, 9, 9, 9, 9, 1, 2]), (&requests, [4, 9, 1, 1, 9, 1, 4, 0, 9, 9, 1, 0])]
    {
        let batch = Batch::new(&logits, LAYOUT, requests).token_layout(3, 1).tokens(&tokens, 0);
        bench.run(&batch).unwrap();
        assert_eq!((batch.written_bytes(), bench.download(&tokens)), (48, written.to_vec()));
    }

    let twice = [Request::greedy(0).slot(1), Request::greedy(0)];
    for (batch, message) in [
        (Batch::new(&logits, LAYOUT, &twice), "request 1: slot is 1, but must be no earlier request's"),
        (Batch::new(&logits, LAYOUT, &requests).token_layout(2, 0), "request 0: slot is 2, but must be below 2"),
        (Batch::new(&logits, LAYOUT, &drafted).token_layout(3, 0), "draft is 1 long, but must be at most 0"),
    ] {
        let error = bench.run(&batch).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn lent_lists_act_as_the_requests_own() {
    let mut bench = Bench::new();
    let logits = bench.logits.clone();
    let plain =
        Request::new(0).seed(3).repetition_penalty(1.5).presence_penalty(0.4).top_logprobs(6).final_logprobs(true);
    let own = [
        plain.clone().mask(Mask::Words(vec![0b110111])).logit_bias([(0, 1.0)]).prompt([1]).output([5, 5]),
        plain.clone(),
    ];
    let (bare, biases) = ([plain.clone().prompt([4]), plain], [(0, 1.0)]);
    let lent = [Lent::default().mask(&[0b110111]).logit_bias(&biases).prompt(&[1]).output(&[5, 5]), Lent::default()];
    let expected = bench.run(&Batch::new(&logits, LAYOUT, &own));
    assert_eq!(bench.run(&Batch::new(&logits, LAYOUT, &bare).lent(&lent)), expected);
    assert!(matches!(
        bench.run(&Batch::new(&logits, LAYOUT, &bare).lent(&lent[..1])),
        Err(Error::InvalidArgument { .. })
    ));
    let outside = [Lent::default(), Lent::default().output(&[6])];
    assert!(matches!(
        bench.run(&Batch::new(&logits, LAYOUT, &bare).lent(&outside)),
        Err(Error::InvalidRequest { request: 1, .. })
    ));
}

#[test]
fn a_device_with_a_wider_alignment_works() {
    let adapter = pollster::block_on(Gpu::open()).unwrap().adapter;
    let required_limits = wgpu::Limits {
        min_storage_buffer_offset_alignment: 512,
        min_uniform_buffer_offset_alignment: 1024,
        ..wgpu::Limits::default().or_worse_values_from(&adapter.limits())
    };
    let (device, queue) =
        pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor { required_limits, ..Default::default() }))
            .unwrap();
    let logits = storage(&device, &[vec![0.0; 68], staircase()].concat());
    let mut bench = Bench { sampler: Sampler::new(&device, &queue), logits: logits.clone(), device, queue };
    let mut pool = Sequences::new(&bench.device, &bench.queue, 2, 9).unwrap();
    let mut encoder = bench.encoder();
    let requests = [Request::greedy(1).sequence(pool.create(&mut encoder, &[2], &[]).unwrap()).repetition_penalty(9.0)];
    bench.submit(encoder);
    let written = storage(&bench.device, &[0u32; 80]);
    let batch = Batch::new(&logits, LAYOUT.offset(68), &requests).sequences(&pool);
    bench.run(&batch.output(Output::Probabilities, &written, 264)).unwrap();
    bench.run(&batch.tokens(&written, 260)).unwrap();
    assert_eq!(bench.download(&written)[65..72], [5, 0, 0, 0, 0, 0, 1f32.to_bits()]);
}

#[test]
fn several_readbacks_can_be_awaited_before_their_submit() {
    let bench = &mut Bench::new();
    let mut encoder = bench.encoder();
    let readbacks = [0, 1, 2].map(|row| {
        let step =
            bench.sampler.encode(&mut encoder, &Batch::new(&bench.logits, LAYOUT, &[Request::greedy(row)])).unwrap();
        step.read_back(&mut encoder).unwrap()
    });
    std::thread::scope(|scope| {
        let waiting = readbacks.map(|readback| scope.spawn(|| tokens_of(&pollster::block_on(readback).unwrap())));
        std::thread::sleep(std::time::Duration::from_millis(30));
        bench.submit(encoder);
        assert_eq!(waiting.map(|thread| thread.join().unwrap()[0]), [1, 2, 3]);
    });
}
