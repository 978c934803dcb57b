//! Requests that keep their plan, beside the same requests planned afresh; and what a step keeps for the next.

mod common;

use common::*;
use logit_sampler::{Draft, Dtype, Error, Layout, Mask, Output, Purpose, Request, Scored, seeded_uniform};

const VOCAB: u32 = 5003;
const LAYOUT: Layout = Layout::new(Dtype::F32, 4, VOCAB);

fn logits(bench: &Bench, seed: u64) -> wgpu::Buffer {
    let logit = |index: u32| 12.0 * seeded_uniform(seed, index.into(), Purpose::Draw, 0) as f32;
    storage(&bench.device, &Vec::from_iter((0..6 * VOCAB).map(logit)))
}

fn varied() -> Vec<Request> {
    let plain = |row: u32| Request::new(row).seed(row.into());
    vec![
        plain(0).top_p(0.9),
        plain(1).top_p(0.9),
        plain(2).top_k(40).top_logprobs(3).score(Scored::new([7])),
        plain(3).prompt([5, 6]).presence_penalty(2.0).mask(Mask::allowing(0..3000)),
        plain(0).top_k(20).draft(Draft::new([1, 2]).row(1)),
        plain(1).guidance_row(3).guidance_scale(2.0).top_k(9),
    ]
}

#[test]
fn each_step_of_a_roster_is_that_of_a_fresh_batch() {
    let (mut bench, mut roster) = (Bench::new(), Roster::new(varied()));
    let buffers = [logits(&bench, 1), logits(&bench, 2)];
    let [own, fresh] = [(); 2].map(|()| storage(&bench.device, &[0u32; 200]));
    let mut seen = Vec::new();
    for step in 0..40u32 {
        match step {
            8 => roster.requests_mut().push(Request::new(2).uniform(0.5).min_p(0.1)),
            9..16 => roster.set_uniform(6, f64::from(step) / 16.0).unwrap(),
            16 => drop(roster.requests_mut().remove(0)),
            24 => roster.requests_mut()[0].temperature = 3.0,
            32 => roster.requests_mut().push(Request::new(0).seed(9).top_k(5).xtc_probability(0.5)),
            _ => {}
        }
        let (buffer, at) = (&buffers[step as usize / 2 % 2], 4 * u64::from(step));
        let (layout, drafts) = (LAYOUT.offset(u64::from(step % 3) * 1001), LAYOUT.offset(u64::from(step % 5)));
        let kept = bench.run(&Batch::of_roster(buffer, layout, &roster).draft_logits(buffer, drafts).tokens(&own, at));
        let afresh = Batch::new(buffer, layout, roster.requests()).draft_logits(buffer, drafts).tokens(&fresh, at);
        assert_eq!(kept, bench.run(&afresh), "step {step}");
        assert_eq!(bench.download(&own), bench.download(&fresh), "step {step}");
        seen.push(kept.unwrap()[0].token);
        roster.advance();
    }
    seen.dedup();
    assert!(seen.len() > 30, "{seen:?}");
}

#[test]
fn requests_that_share_a_plan_get_what_each_would_alone() {
    let mut bench = Bench::new();
    let (buffer, masks) = (logits(&bench, 3), storage(&bench.device, &[0x0fu32, 0, 0xf0, 0xff]));
    let alike = |index: u32| {
        let request = Request::new(index % 4).seed(index.into()).step(index.into()).stream(index % 3).top_logprobs(2);
        match index % 3 {
            0 => request.top_k(6).xtc_probability(0.5),
            1 => request.mask(Mask::Row(index % 2)).logit_bias([(2, 3.0)]),
            _ => request.guidance_row(index / 2 % 4).guidance_scale(1.5).top_k(30),
        }
    };
    let requests = Vec::from_iter((0..24).map(alike));
    let mut run = |requests: &[Request]| bench.run(&Batch::new(&buffer, LAYOUT, requests).masks(&masks, 0, 2));
    let alone = Vec::from_iter(requests.chunks(1).flat_map(|request| run(request).unwrap()));
    assert_eq!(run(&requests).unwrap(), alone);
    let wrong = run(&[0.5, 1.5].map(|u| Request::new(0).uniform(u)));
    assert!(matches!(wrong, Err(Error::InvalidRequest { request: 1, field: "uniform", .. })), "{wrong:?}");
}

#[test]
fn many_steps_of_a_roster_fit_one_submit() {
    let mut bench = Bench::new();
    let (buffer, mut pool) = (logits(&bench, 4), Sequences::with_kernels(bench.sampler.kernels(), 4, 32).unwrap());
    let mut generate = |keeps_plan: bool| {
        let mut encoder = bench.encoder();
        let reads = [(); 2].map(|()| (pool.create(&mut encoder, &[], &[]).unwrap(), 0));
        let request = Request::new(0).seed(1).auto_step(true).top_k(30).presence_penalty(1.0);
        let roster =
            Roster::new((0..).zip(reads).map(|(row, (sequence, _))| request.clone().row(row).sequence(sequence)));
        for _ in 0..20 {
            let fresh = Batch::new(&buffer, LAYOUT, roster.requests());
            let batch = if keeps_plan { Batch::of_roster(&buffer, LAYOUT, &roster) } else { fresh };
            bench.sampler.encode(&mut encoder, &batch.sequences(&pool)).unwrap();
        }
        let mut readback = pool.read(&mut encoder, &reads, 32).unwrap();
        bench.submit(encoder);
        pool.release(reads[1].0).unwrap();
        let stale = bench.sampler.prepare(&Batch::of_roster(&buffer, LAYOUT, &roster).sequences(&pool));
        assert_eq!(stale.unwrap_err(), Error::StaleSequence);
        readback.wait(PATIENCE).unwrap()
    };
    let kept = generate(true);
    assert_eq!(kept[0].tokens.len(), 20);
    assert_eq!(kept, generate(false));
}

#[test]
fn a_further_step_is_checked_and_may_have_another_shape_or_sampler() {
    let (mut bench, mut roster) = (Bench::new(), Roster::new([Request::greedy(3)]));
    let (buffer, values) = (bench.logits.clone(), storage(&bench.device, &[0u32; 2]));
    let mut run = |batch: Batch<'_>| bench.run(&batch).map(|samples| samples[0].token);
    assert_eq!(run(Batch::of_roster(&buffer, common::LAYOUT, &roster)), Ok(Some(4)));
    let past_the_end = run(Batch::of_roster(&buffer, common::LAYOUT.offset(8), &roster));
    assert!(matches!(past_the_end, Err(Error::BufferTooSmall { .. })));
    assert_eq!(run(Batch::of_roster(&buffer, Layout::new(Dtype::F32, 4, 4), &roster)), Ok(Some(3)));
    let sorted = Batch::of_roster(&buffer, common::LAYOUT, &roster).output(Output::SortedTopK(1), &values, 0);
    assert_eq!(run(sorted), Ok(None));
    assert_eq!(bench.download(&values), [2f32.to_bits(), 4]);

    let mut other = Bench::new();
    let samples = other.run(&Batch::of_roster(&other.logits.clone(), common::LAYOUT, &roster));
    assert_eq!(tokens_of(&samples.unwrap()), [4]);
    assert!(roster.set_uniform(0, 1.0).is_err() && roster.set_uniform(1, 0.5).is_err());
}

#[test]
fn a_buffer_or_a_device_that_is_destroyed_after_many_steps_is_an_error() {
    let (mut bench, roster) = (Bench::new(), Roster::new([Request::greedy(0)]));
    let (doomed, lasting) = (storage(&bench.device, &staircase()), bench.logits.clone());
    for buffer in [&doomed; 6] {
        bench.run(&Batch::of_roster(buffer, common::LAYOUT, &roster)).unwrap();
    }
    doomed.destroy();
    let error = bench.run(&Batch::of_roster(&doomed, common::LAYOUT, &roster)).unwrap_err();
    assert!(matches!(&error, Error::Refused { message, .. } if message.contains("destroyed")), "{error}");
    for buffer in [&lasting; 6] {
        bench.run(&Batch::of_roster(buffer, common::LAYOUT, &roster)).unwrap();
    }
    bench.device.destroy();
    let lost = bench.sampler.prepare(&Batch::of_roster(&lasting, common::LAYOUT, &roster));
    assert_eq!(lost.unwrap_err(), Error::DeviceLost);
}

#[test]
fn one_thread_wakes_every_pending_future() {
    use std::sync::mpsc::{Sender, channel};
    use std::task::{Context, Wake, Waker};

    struct Reporter(Sender<std::thread::ThreadId>);
    impl Wake for Reporter {
        fn wake(self: std::sync::Arc<Self>) {
            self.0.send(std::thread::current().id()).unwrap();
        }
    }
    let (mut bench, (sender, wakes)) = (Bench::new(), channel());
    let (waker, requests) = (Waker::from(std::sync::Arc::new(Reporter(sender))), [Request::greedy(0)]);
    let mut threads = Vec::new();
    for _ in 0..20 {
        let mut encoder = bench.encoder();
        let step = bench.sampler.encode(&mut encoder, &Batch::new(&bench.logits, common::LAYOUT, &requests)).unwrap();
        let mut future = std::pin::pin!(step.read_back(&mut encoder).unwrap());
        assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        bench.submit(encoder);
        threads.push(wakes.recv_timeout(PATIENCE).unwrap());
    }
    // A submit may find its own work done.
    threads.retain(|&thread| thread != std::thread::current().id());
    threads.dedup();
    assert_eq!(threads.len(), 1);
}
