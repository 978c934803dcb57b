//! What a step allocates.

use std::alloc::{GlobalAlloc, System};
use std::cell::Cell;

use logit_sampler::cpu::{Batch, Sampler, Sequences};
use logit_sampler::{Breakers, Draft, Dtype, Generation, Layout, Mask, Output, Request, Sample, Scored};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it leaves the work to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: std::alloc::Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: std::alloc::Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static COUNTING: Counting = Counting;

fn vectors_in(samples: &Vec<Sample>) -> usize {
    let own = |sample: &Sample| {
        let top = sample.logprobs.as_ref().map_or(0, |logprobs| logprobs.top.capacity());
        usize::from(top > 0) + usize::from(sample.scores.capacity() > 0) + vectors_in(&sample.accepted)
    };
    usize::from(samples.capacity() > 0) + samples.iter().map(own).sum::<usize>()
}

#[test]
fn after_the_first_step_only_the_samples_are_allocated() {
    const VOCAB: u32 = 20_000;
    let (mut sampler, mut pool) = (Sampler::new(), Sequences::new(1, 400).unwrap());
    let plain = || Request::new(0).seed(3).auto_step(true);
    let repeats = plain().repetition_penalty(1.2).dry_multiplier(0.8).dry_breakers(Breakers::new([[7]]).unwrap());
    let requests = [
        plain().top_p(0.9).top_logprobs(5).slot(9),
        plain().top_n_sigma(3.0).top_k(300).typical_p(0.9).eta_cutoff(1e-3).xtc_probability(0.5).dynatemp_range(0.3),
        plain().mask(Mask::allowing(0..9000)).logit_bias([(9, 1.0), (2, 1.0)]).score(Scored::new([1, 2])),
        plain().guidance_row(1).guidance_scale(2.0).timestamp_begin(18_000).timestamp_eot(9).top_h(0.5).slot(8),
        repeats.clone().output(0..500).no_repeat_ngram_size(3).top_logprobs(9).final_logprobs(true),
        repeats.sequence(pool.create(&[1, 2, 3], &[]).unwrap()).mirostat_tau(8.0),
        plain().top_k(3).draft(Draft::new([5, 5]).row(0)).top_logprobs(1),
    ];
    let (layout, mut tokens, mut values) = (Layout::new(Dtype::F32, 3, VOCAB), [0; 50], vec![0.0; 600]);
    for step in 0..200 {
        // The rows go from peaked to flat, so that later steps keep more tokens.
        let logit = |id: u32| {
            if id % VOCAB == 5 { 9.0 } else { (id.wrapping_mul(2_654_435_761) >> 22) as f32 / -(step + 1) as f32 }
        };
        let logits = Vec::from_iter((0..3 * VOCAB).map(logit));
        let drawing = Batch::new(&logits, layout, &requests).draft_logits(&logits, layout).tokens(&mut tokens);
        let sorting = Batch::new(&logits, layout, &requests[..6]).output(Output::SortedTopK(50), &mut values);
        for batch in [drawing, sorting] {
            let before = ALLOCATIONS.get();
            let samples = sampler.run(batch.sequences(&pool)).unwrap();
            let allocations = ALLOCATIONS.get() - before;
            assert!(step == 0 || allocations == vectors_in(&samples), "{allocations} at step {step}");
        }
    }
}

#[test]
fn a_warm_generation_allocates_nothing() {
    let request = Request::new(0).top_p(0.9).repetition_penalty(1.1).adaptive_target(0.3).mask(Mask::allowing(0..900));
    let mut generation = Generation::new(request, &[1, 2]).unwrap();
    let logits = Vec::from_iter((0..1000).map(|id| (id % 7) as f32));
    for step in 0..300 {
        let before = ALLOCATIONS.get();
        generation.sample(&logits).unwrap();
        generation.take_back().unwrap().mask(&[0x5555_5555; 20]).sample_with(&logits, |row| row[4] = 9.0).unwrap();
        generation.force(&[3]);
        assert!(step == 0 || ALLOCATIONS.get() == before, "at step {step}");
    }
}

/// wgpu allocates as it records, so a step is held to what its own calls to wgpu take.
#[test]
#[cfg(feature = "wgpu-31")]
fn a_warm_step_on_the_gpu_allocates_only_in_wgpu() {
    use logit_sampler::{Batch, Gpu, Roster, Sampler, wgpu};

    let Gpu { device, queue, .. } = pollster::block_on(Gpu::open()).unwrap();
    let usage = wgpu::BufferUsages::STORAGE;
    let logits =
        device.create_buffer(&wgpu::BufferDescriptor { label: None, size: 400, usage, mapped_at_creation: false });
    let (mut sampler, layout) = (Sampler::new(&device, &queue), Layout::new(Dtype::F32, 1, 100));
    let mut fewest_in = |batch: Batch<'_>| {
        let mut count = || {
            let before = ALLOCATIONS.get();
            sampler.prepare(&batch).unwrap();
            let allocations = ALLOCATIONS.get() - before;
            queue.submit([]);
            device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
            allocations
        };
        (0..8).map(|_| count()).min().unwrap()
    };
    let one = Roster::new([Request::greedy(0)]);
    let unplanned = fewest_in(Batch::of_roster(&logits, layout, &one));
    let varied = |index: u32| Request::new(0).seed(1).top_k(1 + index % 20).output(0..index % 3).presence_penalty(0.5);
    assert_eq!(fewest_in(Batch::new(&logits, layout, &Vec::from_iter((0..200).map(varied)))), unplanned);
}
