//! Each fault gives a typed error, and the sampler outlives any that the device does.

mod common;

use std::time::Duration;

use common::*;
use logit_sampler::{Draft, Dtype, Error, Layout, Mask, Output, Request};

fn assert_usable(bench: &mut Bench) {
    let logits = bench.logits.clone();
    assert_eq!(tokens_of(&bench.run(&Batch::new(&logits, LAYOUT, &[Request::greedy(2)])).unwrap()), [3]);
}

#[test]
fn bad_batches_are_refused_by_name() {
    let mut bench = Bench::new();
    let (logits, small) = (bench.logits.clone(), storage(&bench.device, &[0u32; 2]));
    let usage = wgpu::BufferUsages::COPY_DST;
    let unbindable = bench.device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 4096,
        usage,
        mapped_at_creation: false,
    });
    let one = [Request::greedy(0)];
    let on = |layout| Batch::new(&logits, layout, &one);
    let with = |requests| Batch::new(&logits, LAYOUT, requests);
    let drafting = |draft| [Request::greedy(0).draft(draft)];
    let (past_the_rows, bad_second) = ([Request::greedy(4)], [Request::greedy(0), Request::greedy(0).top_p(1.5)]);
    let (masked, long_draft) = ([Request::greedy(0).mask(Mask::Row(2))], drafting(Draft::new([1; 4])));
    let (draft_in_buffer, draft_with_row) = (drafting(Draft::in_buffer(0, 2, 2)), drafting(Draft::new([1]).row(0)));

    for (batch, message) in [
        (Batch::new(&unbindable, LAYOUT, &one), "the logits buffer lacks the STORAGE usage"),
        (on(LAYOUT).tokens(&unbindable, 0), "the tokens buffer lacks the STORAGE usage"),
        (on(LAYOUT.offset(3)), "the logits buffer holds 128 bytes, but 132 are needed"),
        (on(LAYOUT.row_stride(u64::MAX / 2)), "holds 128 bytes, but 18446744073709551615 are needed"),
        (on(LAYOUT.offset(u64::MAX)), "holds 128 bytes"),
        (on(LAYOUT.row_stride(5)), "the row stride is 5, but must be at least the vocabulary, 6"),
        (on(Layout::new(Dtype::F32, 1, 0)), "the vocabulary is 0"),
        (on(Layout::new(Dtype::F32, 1, (1 << 20) + 1)), "the vocabulary: 1048577 is over the limit of 1048576"),
        (on(LAYOUT).tokens(&small, 8), "the tokens buffer holds 8 bytes, but 12 are needed"),
        (on(LAYOUT).tokens(&small, 2), "must be a multiple of 4"),
        (on(LAYOUT).tokens(&small, u64::MAX - 3), "the tokens buffer holds 8 bytes"),
        (on(LAYOUT).fallback_token(6), "the fallback token is 6"),
        (on(LAYOUT).output(Output::Softmax, &small, 0), "the output buffer holds 8 bytes, but 24 are needed"),
        (on(LAYOUT).output(Output::Softmax, &logits, 0), "the output buffer is the logits' own"),
        (on(LAYOUT).output(Output::SortedTopK(1025), &small, 0), "1025 is over the limit of 1024"),
        (with(&past_the_rows), "request 0: row is 4, but must be below 4"),
        (with(&bad_second), "request 1: top_p is 1.5, but must be from 0 to 1"),
        (with(&masked), "request 0: mask is row 2"),
        (with(&masked).masks(&small, 0, 1), "the masks buffer holds 8 bytes, but 12 are needed"),
        (with(&long_draft), "request 0: row is 4"),
        (with(&draft_in_buffer).draft_tokens(&small, 0), "the draft tokens buffer holds 8 bytes, but 12 are needed"),
        (with(&draft_with_row), "request 0: draft is on row 0, but must be below 0"),
        (with(&draft_with_row).draft_logits(&logits, Layout::new(Dtype::F32, 1, 7)), "the draft's vocabulary is 7"),
    ] {
        let error = bench.run(&batch).unwrap_err().to_string();
        assert!(error.contains(message), "{error:?} lacks {message:?}");
    }
    assert_eq!(bench.sampler.stats().buffers, 0);
    assert_usable(&mut bench);
}

#[test]
fn a_readback_whose_encoder_is_dropped_says_so_at_once() {
    let mut bench = Bench::new();
    let mut encoder = bench.encoder();
    let step = bench.sampler.encode(&mut encoder, &Batch::new(&bench.logits, LAYOUT, &[Request::greedy(0)])).unwrap();
    let (mut blocking, future) = (step.read_back(&mut encoder).unwrap(), step.read_back(&mut encoder).unwrap());
    drop(encoder.finish());
    assert_eq!(blocking.wait(PATIENCE), Err(Error::NeverSubmitted));
    assert_eq!(pollster::block_on(future), Err(Error::NeverSubmitted));
    assert_usable(&mut bench);
}

#[test]
fn a_timeout_loses_nothing() {
    let mut bench = Bench::new();
    let mut encoder = bench.encoder();
    let step = bench.sampler.encode(&mut encoder, &Batch::new(&bench.logits, LAYOUT, &[Request::greedy(1)])).unwrap();
    let mut readback = step.read_back(&mut encoder).unwrap();
    let brief = Duration::from_millis(20);
    assert_eq!(readback.wait(brief), Err(Error::Timeout(brief)));
    bench.submit(encoder);
    assert_eq!(tokens_of(&readback.wait(PATIENCE).unwrap()), [2]);
}

#[test]
fn work_that_never_ran_does_not_pass_as_zeros_or_as_the_last_step() {
    let mut bench = Bench::new();
    for _ in 0..2 {
        let step = bench.sampler.prepare(&Batch::new(&bench.logits, LAYOUT, &[Request::greedy(0)])).unwrap();
        let mut encoder = bench.encoder();
        let mut readback = step.read_back(&mut encoder).unwrap();
        bench.submit(encoder);
        assert_eq!(readback.wait(PATIENCE), Err(Error::NeverRan));
        drop(step);
        assert_usable(&mut bench);
    }
}

#[test]
fn readbacks_dropped_in_flight_give_their_buffers_back() {
    let mut bench = Bench::new();
    let mut counts = Vec::new();
    for _ in 0..20 {
        let mut encoder = bench.encoder();
        let step =
            bench.sampler.encode(&mut encoder, &Batch::new(&bench.logits, LAYOUT, &[Request::greedy(0)])).unwrap();
        drop((step.read_back(&mut encoder).unwrap(), step));
        bench.submit(encoder);
        bench.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        assert_usable(&mut bench);
        counts.push(bench.sampler.stats().buffers);
    }
    assert_eq!(counts, [counts[0]; 20]);
}

#[test]
fn a_destroyed_buffer_is_refused() {
    let mut bench = Bench::new();
    let destroyed = storage(&bench.device, &staircase());
    destroyed.destroy();
    let error = bench.run(&Batch::new(&destroyed, LAYOUT, &[Request::greedy(0)])).unwrap_err();
    assert!(matches!(&error, Error::Refused { message, .. } if message.contains("destroyed")), "{error}");
    assert_usable(&mut bench);
}

#[test]
fn a_buffer_of_another_device_is_refused() {
    let adapter = pollster::block_on(Gpu::open()).unwrap().adapter;
    let [own, other] = [(); 2].map(|()| pollster::block_on(Gpu::on(adapter.clone())).unwrap());
    let mut sampler = Sampler::new(&own.device, &own.queue);
    let error =
        sampler.prepare(&Batch::new(&storage(&other.device, &staircase()), LAYOUT, &[Request::greedy(0)])).unwrap_err();
    assert!(matches!(error, Error::Refused { .. }), "{error}");
    assert_eq!(tokens_of(&sampler.sample(&[0.0, 1.0], 2, &[Request::greedy(0)]).unwrap()), [1]);
}

#[test]
fn a_destroyed_device_gives_an_error_and_never_a_token() {
    for warm in [false, true] {
        let mut bench = Bench::new();
        if warm {
            assert_usable(&mut bench);
        }
        bench.device.destroy();
        assert_eq!(
            bench.run(&Batch::new(&bench.logits.clone(), LAYOUT, &[Request::greedy(0)])),
            Err(Error::DeviceLost)
        );
        assert_eq!(bench.sampler.sample(&[0.0, 1.0], 2, &[Request::greedy(0)]), Err(Error::DeviceLost));
    }
}

#[test]
fn a_device_destroyed_before_the_submit_fails_the_readback() {
    let mut bench = Bench::new();
    let mut encoder = bench.encoder();
    let step = bench.sampler.encode(&mut encoder, &Batch::new(&bench.logits, LAYOUT, &[Request::greedy(0)])).unwrap();
    let mut readback = step.read_back(&mut encoder).unwrap();
    bench.device.destroy();
    bench.submit(encoder);
    assert_eq!(readback.wait(PATIENCE), Err(Error::DeviceLost));
}

#[test]
fn a_device_destroyed_after_the_submit_gives_the_token_or_an_error() {
    let mut bench = Bench::new();
    let mut encoder = bench.encoder();
    let step = bench.sampler.encode(&mut encoder, &Batch::new(&bench.logits, LAYOUT, &[Request::greedy(0)])).unwrap();
    let mut readback = step.read_back(&mut encoder).unwrap();
    bench.submit(encoder);
    bench.device.destroy();
    let outcome = readback.wait(PATIENCE).map(|samples| samples[0].status);
    assert!(matches!(outcome, Ok(logit_sampler::Status::Ok) | Err(Error::DeviceLost)), "{outcome:?}");
}

#[test]
fn a_device_destroyed_before_the_readback_fails_it() {
    let mut bench = Bench::new();
    let mut encoder = bench.encoder();
    let step = bench.sampler.encode(&mut encoder, &Batch::new(&bench.logits, LAYOUT, &[Request::greedy(0)])).unwrap();
    bench.device.destroy();
    assert_eq!(step.read_back(&mut encoder).unwrap_err(), Error::DeviceLost);
    assert_eq!(Sequences::new(&bench.device, &bench.queue, 1, 1).unwrap_err(), Error::DeviceLost);
    bench.submit(encoder);
}

#[test]
fn the_applications_error_handler_stays_its_own() {
    let mut bench = Bench::new();
    let (sender, errors) = std::sync::mpsc::channel();
    bench
        .device
        .on_uncaptured_error(std::sync::Arc::new(move |error: wgpu::Error| sender.send(error.to_string()).unwrap()));
    assert_usable(&mut bench);
    bench.queue.write_buffer(&bench.logits, 0, &[0; 4]);
    assert_eq!(errors.try_iter().map(|error| error.contains("COPY_DST")).collect::<Vec<_>>(), [true]);
}
