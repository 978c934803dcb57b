//! Histories on the GPU, as continuous batching changes them.

mod common;

use common::*;
use logit_sampler::{Draft, Error, Finish, Output, Request, Sample, Sequence, Status, reference};

/// A pool, and an encoder that stays open until something is read.
struct Pool {
    bench: Bench,
    sequences: Sequences,
    encoder: wgpu::CommandEncoder,
}

impl Pool {
    fn new(count: u32, capacity: u32) -> Self {
        let bench = Bench::new();
        Self {
            sequences: Sequences::new(&bench.device, &bench.queue, count, capacity).unwrap(),
            encoder: bench.encoder(),
            bench,
        }
    }

    fn create(&mut self, prompt: &[u32], output: &[u32]) -> Sequence {
        self.sequences.create(&mut self.encoder, prompt, output).unwrap()
    }

    fn step(&mut self, requests: &[Request]) -> Result<Step, Error> {
        let batch = Batch::new(&self.bench.logits, LAYOUT, requests).sequences(&self.sequences).fallback_token(5);
        self.bench.sampler.encode(&mut self.encoder, &batch)
    }

    fn wait<T>(&mut self, mut readback: Readback<T>) -> T {
        let encoder = std::mem::replace(&mut self.encoder, self.bench.encoder());
        self.bench.submit(encoder);
        readback.wait(PATIENCE).unwrap()
    }

    /// The sample, and what was written to the token buffer.
    fn sample(&mut self, request: Request) -> (Sample, u32) {
        let step = self.step(&[request]).unwrap();
        let readback = step.read_back(&mut self.encoder).unwrap();
        (self.wait(readback).remove(0), self.bench.download(step.tokens().0)[0])
    }

    fn read(&mut self, sequence: Sequence) -> (Vec<u32>, Option<Finish>) {
        let readback = self.sequences.read(&mut self.encoder, &[(sequence, 0)], u32::MAX).unwrap();
        let update = self.wait(readback).remove(0);
        assert_eq!((update.status, update.length as usize), (Status::Ok, update.tokens.len()));
        (update.tokens, update.finish)
    }
}

/// Row 0 ranks its tokens 1, 5, 4, 3, 2, 0. This takes the first that has not been output.
fn unused(sequence: Sequence) -> Request {
    Request::greedy(0).presence_penalty(10.0).sequence(sequence)
}

#[test]
fn changes_take_effect_in_encoder_order() {
    let mut pool = Pool::new(2, 16);
    let parent = pool.create(&[1], &[5]);
    pool.step(&[unused(parent)]).unwrap();
    let child = pool.sequences.fork(&mut pool.encoder, parent).unwrap();
    pool.sequences.append(&mut pool.encoder, parent, &[4, 3]).unwrap();
    pool.step(&[unused(child), unused(parent)]).unwrap();
    pool.sequences.truncate(&mut pool.encoder, child, 1).unwrap();
    pool.sequences.truncate(&mut pool.encoder, parent, 99).unwrap();
    pool.step(&[unused(parent), unused(child)]).unwrap();
    assert_eq!(pool.read(parent), (vec![1, 5, 1, 4, 3, 2, 0], None));
    assert_eq!(pool.read(child), (vec![1, 1], None));
}

#[test]
fn cutting_into_the_prompt_makes_what_follows_output() {
    let mut pool = Pool::new(1, 16);
    let sequence = pool.create(&[0, 0, 0, 0], &[]);
    pool.sequences.truncate(&mut pool.encoder, sequence, 1).unwrap();
    (0..2).for_each(|_| drop(pool.step(&[unused(sequence)]).unwrap()));
    assert_eq!(pool.read(sequence).0, [0, 1, 5]);
}

#[test]
fn a_reused_slot_shows_nothing_of_its_last_sequence() {
    let mut pool = Pool::new(1, 16);
    let old = pool.create(&[], &[1, 5]);
    assert!(matches!(pool.sequences.create(&mut pool.encoder, &[], &[]), Err(Error::NoFreeSequence { slots: 1, .. })));
    let last = pool.step(&[unused(old).stop_tokens([4])]).unwrap().read_back(&mut pool.encoder).unwrap();
    pool.sequences.release(old).unwrap();
    let new = pool.create(&[], &[]);
    pool.step(&[unused(new)]).unwrap();
    assert_eq!(tokens_of(&pool.wait(last)), [4]);
    assert_eq!(pool.read(new), (vec![1], None));

    let foreign = Pool::new(1, 16).create(&[], &[]);
    for stale in [old, foreign] {
        assert_eq!(pool.step(&[unused(stale)]).unwrap_err(), Error::StaleSequence);
        assert_eq!(pool.sequences.append(&mut pool.encoder, stale, &[1]), Err(Error::StaleSequence));
        assert_eq!(pool.sequences.truncate(&mut pool.encoder, stale, 0), Err(Error::StaleSequence));
        assert_eq!(pool.sequences.fork(&mut pool.encoder, stale), Err(Error::StaleSequence));
        assert_eq!(pool.sequences.read(&mut pool.encoder, &[(stale, 0)], 1).unwrap_err(), Error::StaleSequence);
        assert_eq!(pool.sequences.release(stale), Err(Error::StaleSequence));
    }
    assert!(pool.step(&[unused(new), unused(new)]).unwrap_err().to_string().contains("only once"));
}

#[test]
fn a_dropped_encoder_advances_nothing() {
    let mut pool = Pool::new(2, 16);
    let [kept, old] = [pool.create(&[3], &[]), pool.create(&[2, 2], &[])];
    assert_eq!(pool.read(kept).0, [3]);
    pool.sequences.release(old).unwrap();
    let never_created = pool.create(&[0], &[]);
    pool.step(&[unused(kept)]).unwrap();
    pool.encoder = pool.bench.encoder();

    assert_eq!(pool.read(kept).0, [3]);
    let (sample, written) = pool.sample(unused(never_created));
    assert_eq!((sample.status, sample.token, written), (Status::Stale, None, 5));
    let readback = pool.sequences.read(&mut pool.encoder, &[(never_created, 0)], 16).unwrap();
    let update = pool.wait(readback).remove(0);
    assert_eq!((update.status, update.tokens), (Status::Stale, vec![]));
}

#[test]
fn a_finished_sequence_emits_the_fallback_until_it_is_truncated() {
    let mut pool = Pool::new(1, 16);
    let sequence = pool.create(&[0], &[]);
    let (sample, written) = pool.sample(unused(sequence).stop_tokens([1]));
    assert_eq!((sample.token, sample.finish, written), (Some(1), Some(Finish::Stop), 1));
    pool.sequences.append(&mut pool.encoder, sequence, &[2]).unwrap();
    let (sample, written) = pool.sample(Request::greedy(2).sequence(sequence));
    assert_eq!((sample.status, sample.token, sample.finish, written), (Status::Finished, None, Some(Finish::Stop), 5));

    pool.sequences.truncate(&mut pool.encoder, sequence, 2).unwrap();
    pool.step(&[Request::greedy(2).sequence(sequence)]).unwrap();
    assert_eq!(pool.read(sequence), (vec![0, 1, 3], None));
}

#[test]
fn a_full_history_finishes_and_overwrites_nothing() {
    let mut pool = Pool::new(3, 3);
    let error = pool.sequences.create(&mut pool.encoder, &[0; 4], &[]).unwrap_err();
    assert_eq!(error.to_string(), "tokens for a sequence: 4 is over the limit of 3");
    let [drawn, appended, neighbour] = [[2, 2]; 3].map(|prompt| pool.create(&prompt, &[]));
    (0..3).for_each(|_| drop(pool.step(&[unused(drawn)]).unwrap()));
    pool.sequences.append(&mut pool.encoder, appended, &[4, 4]).unwrap();
    assert_eq!(pool.read(drawn), (vec![2, 2, 1], Some(Finish::Full)));
    assert_eq!(pool.read(appended), (vec![2, 2], Some(Finish::Full)));
    assert_eq!(pool.read(neighbour), (vec![2, 2], None));
}

#[test]
fn accepted_drafts_extend_the_sequence_as_far_as_its_rules_allow() {
    let mut pool = Pool::new(5, 6);
    let prompts: [&[u32]; 5] = [&[0], &[0], &[0], &[0; 4], &[0]];
    let sequences = prompts.map(|prompt| pool.create(prompt, &[]));
    let verifying =
        |index: usize, drafts: [u32; 3]| Request::greedy(0).sequence(sequences[index]).draft(Draft::new(drafts));
    pool.step(&[
        verifying(0, [1, 2, 3]),
        verifying(1, [1, 0, 3]),
        verifying(2, [1, 2, 3]).stop_tokens([2]),
        verifying(3, [1, 2, 3]),
        // The stop token is banned at the second position, and allowed from the third.
        verifying(4, [1, 5, 3]).stop_tokens([2, 3]).min_tokens(2),
    ])
    .unwrap();
    let expected = [
        (vec![0, 1, 2, 3, 4], None),
        (vec![0, 1, 2], None),
        (vec![0, 1, 2], Some(Finish::Stop)),
        (vec![0, 0, 0, 0, 1, 2], Some(Finish::Full)),
        (vec![0, 1, 5, 3], Some(Finish::Stop)),
    ];
    assert_eq!(sequences.map(|sequence| pool.read(sequence)), expected);
}

#[test]
fn a_read_gives_just_the_part_that_is_asked_for() {
    let mut pool = Pool::new(1, 16);
    let sequence = pool.create(&[0, 1, 2, 3], &[]);
    pool.step(&[Request::greedy(0).sequence(sequence).top_logprobs(0).final_logprobs(true)]).unwrap();
    let readback = pool.sequences.read(&mut pool.encoder, &[(sequence, 1), (sequence, 3), (sequence, 9)], 2).unwrap();
    let updates = pool.wait(readback);
    assert_eq!(
        updates.iter().map(|update| (&update.tokens[..], update.length)).collect::<Vec<_>>(),
        [(&[1, 2][..], 5), (&[3, 1], 5), (&[], 5)]
    );
    assert!(matches!(updates[1].logprobs[..], [None, Some(logprob)] if logprob.abs() < 1e-6));
}

#[test]
fn mu_is_copied_by_a_fork_kept_by_an_append_and_reset_by_a_truncation() {
    let mut pool = Pool::new(2, 16);
    // Only the first token is ever kept, so each draw adds eta * tau.
    let mu = |pool: &mut Pool, sequence| {
        let request = Request::new(0).sequence(sequence).mirostat_tau(0.5).mirostat_eta(0.25).seed(0);
        pool.sample(request).0.mirostat_mu.unwrap()
    };
    let parent = pool.create(&[0], &[]);
    assert_eq!([mu(&mut pool, parent), mu(&mut pool, parent)], [1.125, 1.25]);
    let child = pool.sequences.fork(&mut pool.encoder, parent).unwrap();
    pool.sequences.append(&mut pool.encoder, child, &[2]).unwrap();
    pool.sequences.truncate(&mut pool.encoder, parent, 2).unwrap();
    assert_eq!([mu(&mut pool, child), mu(&mut pool, parent)], [1.375, 1.125]);
}

#[test]
fn drafts_see_each_other_but_extend_only_a_fork() {
    let mut pool = Pool::new(2, 16);
    let own = pool.create(&[0], &[]);
    let fork = pool.sequences.fork(&mut pool.encoder, own).unwrap();
    for sequence in [own, fork] {
        assert_eq!([0, 1, 2].map(|position| pool.sample(unused(sequence).drafting(position)).1), [1, 5, 4]);
    }
    assert_eq!((pool.read(own).0, pool.read(fork).0), (vec![0], vec![0, 1, 5, 4]));
    assert_eq!(pool.sample(unused(own)).1, 1);
}

#[test]
fn an_output_from_a_stale_sequence_shows_nothing_of_the_slots_last_occupant() {
    let mut pool = Pool::new(1, 8);
    let earlier = pool.create(&[], &[1]);
    pool.read(earlier);
    pool.sequences.release(earlier).unwrap();
    let stale = pool.sequences.create(&mut pool.bench.encoder(), &[], &[]).unwrap();
    let (logits, buffer, requests) =
        (pool.bench.logits.clone(), storage(&pool.bench.device, &[0u32; 6]), [unused(stale)]);
    for (output, second) in [(Output::Probabilities, 0.0), (Output::ScaledLogits, 2.0)] {
        let batch = Batch::new(&logits, LAYOUT, &requests).sequences(&pool.sequences).output(output, &buffer, 0);
        assert_eq!(pool.bench.run(&batch).unwrap()[0].status, Status::Stale);
        assert_eq!(f32::from_bits(pool.bench.download(&buffer)[1]), second);
    }
    let requests = [Request::greedy(0), unused(earlier), unused(stale)];
    assert_eq!(Batch::new(&logits, LAYOUT, &requests).sequences(&pool.sequences).stale_requests(), [1]);
}

#[test]
fn a_resumed_output_that_has_stopped_goes_on_only_after_more_prompt() {
    let mut pool = Pool::new(2, 8);
    let [by_token, by_sequence] = [(); 2].map(|()| pool.create(&[0], &[4, 1]));
    for request in [unused(by_token).stop_tokens([1]), unused(by_sequence).stop_sequences([vec![4, 1]])] {
        let (sample, _) = pool.sample(request);
        assert_eq!((sample.status, sample.finish), (Status::Finished, Some(Finish::Stop)));
    }
    pool.sequences.append_prompt(&mut pool.encoder, by_token, &[2, 2]).unwrap();
    // Token 1 is no longer output, so it is not penalised, and it is the first to count.
    let (sample, token) = pool.sample(unused(by_token).max_tokens(2));
    assert_eq!((token, sample.finish), (1, None));
    pool.sequences.append_prompt(&mut pool.encoder, by_token, &[3; 3]).unwrap();
    assert_eq!(pool.read(by_token), (vec![0, 4, 1, 2, 2, 1], Some(Finish::Full)));
}

#[test]
fn a_pool_of_128_long_sequences_fits_the_default_limits() {
    let mut pool = Pool::new(128, 131_072);
    let sequences: Vec<Sequence> = (0..128).map(|_| pool.create(&[], &[1])).collect();
    pool.sample(unused(sequences[127]));
    assert_eq!(pool.read(sequences[127]).0, [1, 5]);
    let nothing = pool.sequences.read(&mut pool.encoder, &[], 1).unwrap();
    assert_eq!(pool.wait(nothing), []);
}

/// On row 0 at a high temperature, where each uniform gives a token of its own often enough.
fn seeded() -> Request {
    Request::new(0).temperature(5.0).seed(3)
}

fn drawn_at(steps: impl IntoIterator<Item = u64>, stream: u32) -> Vec<u32> {
    let draw = |step| reference::sample(&staircase()[..6], &seeded().step(step).stream(stream)).unwrap().token.unwrap();
    steps.into_iter().map(draw).collect()
}

#[test]
fn a_sequence_counts_its_own_steps() {
    let mut pool = Pool::new(3, 64);
    let counting = |sequence| seeded().auto_step(true).sequence(sequence);
    let parent = pool.create(&[0], &[]);
    (0..8).for_each(|_| drop(pool.step(&[counting(parent)]).unwrap()));
    // Neither a refused batch, a draft nor an output is a step. A forced token is one.
    pool.step(&[counting(parent), Request::greedy(9)]).unwrap_err();
    pool.step(&[counting(parent).drafting(0)]).unwrap();
    let (requests, output) = ([counting(parent)], storage(&pool.bench.device, &[0u32; 6]));
    let batch = Batch::new(&pool.bench.logits, LAYOUT, &requests).sequences(&pool.sequences);
    pool.bench.sampler.encode(&mut pool.encoder, &batch.output(Output::Softmax, &output, 0)).unwrap();
    pool.sequences.append(&mut pool.encoder, parent, &[5]).unwrap();

    let so_far = [drawn_at(0..8, 0), vec![5]].concat();
    let (fork, resumed) = (pool.sequences.fork(&mut pool.encoder, parent).unwrap(), pool.create(&[0], &so_far));
    (0..8).for_each(|_| drop(pool.step(&[counting(parent), counting(fork).stream(1), counting(resumed)]).unwrap()));
    for (sequence, stream) in [(parent, 0), (fork, 1), (resumed, 0)] {
        assert_eq!(pool.read(sequence).0, [vec![0], so_far.clone(), drawn_at(9..17, stream)].concat());
    }
    assert_ne!(drawn_at(9..17, 0), drawn_at(9..17, 1));

    pool.sequences.release(fork).unwrap();
    let fresh = pool.create(&[], &[]);
    (0..8).for_each(|_| drop(pool.step(&[counting(fresh).step(100)]).unwrap()));
    assert_eq!(pool.read(fresh).0, drawn_at(100..108, 0));
}

#[test]
fn without_a_sequence_the_output_counts_the_steps() {
    let (mut pool, mut request) = (Pool::new(1, 1), seeded().auto_step(true));
    for _ in 0..8 {
        request.output.push(pool.sample(request.clone()).1);
    }
    assert_eq!(request.output, drawn_at(0..8, 0));
}
