//! The host's half of the sequences that live on the GPU: slots and plans.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::dispatcher::{Dispatcher, JobList};
use super::results::{decode_state, decode_status};
use super::{DeviceLimits, Plan, Range, Resource};
use crate::api::error::at_most;
use crate::api::limits::MAX_HISTORY;
use crate::api::{Error, Search, Sequence, SequenceUpdate, Status};
use crate::kernels::constants::*;
use crate::kernels::records::{List, Operation, Params};
use crate::kernels::{Binding, Kernel};

/// Which slots of a pool are taken. The GPU keeps each slot's generation as well, so that work
/// which runs out of order finds a stale sequence and never another's tokens.
#[derive(Debug)]
pub struct Slots {
    pool: u64,
    capacity: u32,
    limits: DeviceLimits,
    /// Odd while the slot is taken.
    generations: Vec<u32>,
    counts: Vec<Count>,
    free: Vec<u32>,
    /// For each sequence of a search, the next.
    links: Vec<Option<Sequence>>,
}

/// What moves a sequence's seed on. A batch only borrows its pool.
#[derive(Debug, Default)]
struct Count {
    steps: AtomicU64,
    /// The steps of the latest change if that was a draw, or else zero.
    drawn: AtomicU32,
    /// A step, and how many of its draws were taken back.
    retried: (u64, u32),
}

impl Slots {
    pub fn new(count: u32, capacity: u32, limits: DeviceLimits) -> Result<Self, Error> {
        static POOLS: AtomicU64 = AtomicU64::new(0);
        if count == 0 || capacity == 0 {
            return Err(Error::argument(
                "a pool's size",
                format!("{count} sequences of {capacity} tokens"),
                "at least 1 of 1",
            ));
        }
        at_most("a sequence's capacity", capacity.into(), MAX_HISTORY.into())?;
        at_most(
            "bytes of sequences",
            4 * u64::from(count) * u64::from(SEQUENCE_HEADER + capacity),
            limits.binding_bytes,
        )?;
        let pool = POOLS.fetch_add(1, Ordering::Relaxed);
        Ok(Self {
            pool,
            capacity,
            limits,
            generations: vec![0; count as usize],
            counts: (0..count).map(|_| Count::default()).collect(),
            links: vec![None; count as usize],
            free: (0..count).rev().collect(),
        })
    }

    /// No other pool has it.
    pub fn pool(&self) -> u64 {
        self.pool
    }

    pub fn capacity(&self) -> u32 {
        self.capacity
    }

    fn slot_words(&self) -> u32 {
        SEQUENCE_HEADER + self.capacity
    }

    /// The headers with the tokens, and then the logprobs at the same places. Two bindings hold
    /// twice as much as one.
    pub fn ranges(&self) -> [Range; 2] {
        let tokens =
            Range::whole(Resource::Sequences, 4 * self.generations.len() as u64 * u64::from(self.slot_words()));
        [tokens, Range { offset: tokens.size.next_multiple_of(self.limits.alignment), ..tokens }]
    }

    pub fn bytes(&self) -> u64 {
        let [_, logprobs] = self.ranges();
        logprobs.offset + logprobs.size
    }

    /// The most bytes that a change or a read uploads, and that a read of every sequence returns.
    pub fn largest_plan(&self, most_tokens: u32) -> (u64, u64) {
        let count = self.generations.len() as u64;
        let lists = 4 * u64::from(self.capacity) + count * size_of::<Operation>() as u64 + size_of::<Params>() as u64;
        let results = 4 * count * u64::from(READ_HEADER + 2 * most_tokens.min(self.capacity));
        (lists + 4 * (self.limits.alignment + 16), results.min(self.limits.binding_bytes))
    }

    pub fn word_of(&self, sequence: Sequence) -> u32 {
        sequence.slot * self.slot_words()
    }

    pub fn validate(&self, sequence: Sequence) -> Result<(), Error> {
        let live = sequence.pool == self.pool && self.generations[sequence.slot as usize] == sequence.generation;
        if live { Ok(()) } else { Err(Error::StaleSequence) }
    }

    pub fn steps_taken(&self, sequence: Sequence) -> u64 {
        self.counts[sequence.slot as usize].steps.load(Ordering::Relaxed)
    }

    /// Of the step that it is at.
    pub fn taken_back(&self, sequence: Sequence) -> u32 {
        let (step, draws) = self.counts[sequence.slot as usize].retried;
        if step == self.steps_taken(sequence) { draws } else { 0 }
    }

    pub fn count_draw(&self, sequence: Sequence, steps: u32) {
        self.count(sequence, steps.into(), steps);
    }

    /// For any other change, which gives it so many tokens of output.
    pub fn count_change(&self, sequence: Sequence, tokens: usize) {
        self.count(sequence, tokens as u64, 0);
    }

    fn count(&self, sequence: Sequence, steps: u64, drawn: u32) {
        let count = &self.counts[sequence.slot as usize];
        count.steps.fetch_add(steps, Ordering::Relaxed);
        count.drawn.store(drawn, Ordering::Relaxed);
    }

    pub fn take_back(&mut self, sequence: Sequence) -> Result<(), Error> {
        self.validate(sequence)?;
        let count = &mut self.counts[sequence.slot as usize];
        let drawn = std::mem::take(count.drawn.get_mut());
        if drawn == 0 {
            return Err(Error::argument("the sequence's latest change", "no draw", "one, to take it back"));
        }
        *count.steps.get_mut() -= u64::from(drawn);
        self.counts[sequence.slot as usize].retried = (self.steps_taken(sequence), self.taken_back(sequence) + 1);
        Ok(())
    }

    pub fn plan_take_back(&mut self, sequence: Sequence) -> Result<Plan, Error> {
        self.take_back(sequence)?;
        Ok(self.plan(&[self.operation(OPERATION_TAKE_BACK, sequence)?], &[], 0, 0))
    }

    pub fn take(&mut self, is_fork: bool, steps_taken: u64) -> Result<Sequence, Error> {
        let slot = self.free.pop().ok_or(Error::NoFreeSequence { slots: self.generations.len() as u32 })?;
        self.counts[slot as usize] = Count { steps: steps_taken.into(), ..Count::default() };
        Ok(Sequence { pool: self.pool, slot, generation: self.advance(slot), is_fork })
    }

    /// The first of so many sequences, which leads to the others.
    pub fn take_linked(&mut self, count: u32) -> Result<Sequence, Error> {
        if self.free.len() < count as usize {
            return Err(Error::NoFreeSequence { slots: self.generations.len() as u32 });
        }
        let mut first = self.take(false, 0)?;
        for _ in 1..count {
            let next = std::mem::replace(&mut first, self.take(false, 0)?);
            self.links[first.slot as usize] = Some(next);
        }
        Ok(first)
    }

    /// A live search's beams, and then its hypotheses.
    pub fn members(&self, search: Search) -> impl Iterator<Item = Sequence> {
        std::iter::successors(Some(search.lead), |member| self.links[member.slot as usize])
            .take(2 * search.beams as usize)
    }

    pub fn must_hold(&self, tokens: usize) -> Result<(), Error> {
        at_most("tokens for a sequence", tokens as u64, self.capacity.into())
    }

    fn start(
        &mut self,
        is_fork: bool,
        steps_taken: u64,
        plan: impl FnOnce(&Self, Sequence) -> Result<Plan, Error>,
    ) -> Result<(Sequence, Plan), Error> {
        let sequence = self.take(is_fork, steps_taken)?;
        plan(self, sequence).map(|plan| (sequence, plan)).or_else(|error| self.release(sequence).and(Err(error)))
    }

    pub fn release(&mut self, sequence: Sequence) -> Result<(), Error> {
        self.validate(sequence)?;
        self.advance(sequence.slot);
        self.free.push(sequence.slot);
        Ok(())
    }

    fn advance(&mut self, slot: u32) -> u32 {
        let generation = &mut self.generations[slot as usize];
        *generation = generation.wrapping_add(1);
        *generation
    }

    pub(super) fn operation(&self, kind: u32, sequence: Sequence) -> Result<Operation, Error> {
        self.validate(sequence)?;
        let (at, generation) = (self.word_of(sequence), sequence.generation);
        Ok(Operation {
            kind,
            sequence: at,
            generation,
            source: at,
            source_generation: generation,
            ..Operation::default()
        })
    }

    /// `parts` follow one another in the sequence.
    fn plan_with_tokens(&self, kind: u32, sequence: Sequence, parts: [&[u32]; 2]) -> Result<Plan, Error> {
        let length = parts[0].len() + parts[1].len();
        self.must_hold(length)?;
        let tokens = List { at: 0, count: length as u32 };
        let operation = Operation { tokens, position: parts[0].len() as u32, ..self.operation(kind, sequence)? };
        Ok(self.plan(&[operation], &parts.concat(), 0, 0))
    }

    pub fn create(&mut self, prompt: &[u32], output: &[u32]) -> Result<(Sequence, Plan), Error> {
        self.start(false, output.len() as u64, |slots, sequence| {
            slots.plan_with_tokens(OPERATION_CREATE, sequence, [prompt, output])
        })
    }

    pub fn plan_append(&self, sequence: Sequence, tokens: &[u32]) -> Result<Plan, Error> {
        self.plan_with_tokens(OPERATION_APPEND, sequence, [&[], tokens])
            .inspect(|_| self.count_change(sequence, tokens.len()))
    }

    pub fn plan_append_prompt(&self, sequence: Sequence, tokens: &[u32]) -> Result<Plan, Error> {
        self.plan_with_tokens(OPERATION_APPEND_PROMPT, sequence, [tokens, &[]])
            .inspect(|_| self.count_change(sequence, 0))
    }

    pub fn plan_truncate(&self, sequence: Sequence, length: u32) -> Result<Plan, Error> {
        self.validate(sequence)?;
        self.count_change(sequence, 0);
        Ok(self.plan(
            &[Operation { position: length, counts_drafts: 1, ..self.operation(OPERATION_TRUNCATE, sequence)? }],
            &[],
            0,
            0,
        ))
    }

    pub fn fork(&mut self, parent: Sequence) -> Result<(Sequence, Plan), Error> {
        self.validate(parent)?;
        let (source, source_generation) = (self.word_of(parent), parent.generation);
        self.start(true, self.steps_taken(parent), |slots, child| {
            Ok(slots.plan(
                &[Operation { source, source_generation, ..slots.operation(OPERATION_FORK, child)? }],
                &[],
                0,
                0,
            ))
        })
    }

    /// Also returns the words that each read takes in the results.
    pub fn plan_read(&self, reads: &[(Sequence, u32)], most_tokens: u32, stamp: u32) -> Result<(Plan, usize), Error> {
        let most_tokens = most_tokens.min(self.capacity);
        let stride = READ_HEADER + 2 * most_tokens;
        let bytes = 4 * reads.len() as u64 * u64::from(stride);
        at_most("sequences in one read", reads.len() as u64, self.limits.workgroups.into())?;
        at_most("bytes of one read", bytes, self.limits.binding_bytes)?;
        let operations = (0..).zip(reads).map(|(index, &(sequence, from))| {
            let tokens = List { at: index * stride, count: most_tokens };
            Ok(Operation {
                tokens,
                position: from,
                counts_drafts: sequence.is_fork.into(),
                ..self.operation(OPERATION_READ, sequence)?
            })
        });
        Ok((self.plan(&operations.collect::<Result<Vec<_>, Error>>()?, &[], bytes, stamp), stride as usize))
    }

    pub(super) fn plan(&self, operations: &[Operation], tokens: &[u32], results_bytes: u64, stamp: u32) -> Plan {
        let mut plan = Plan { results_bytes, limits: self.limits, ..Plan::default() };
        if operations.is_empty() {
            return plan;
        }
        let mut ranges = [plan.push(tokens); Binding::COUNT];
        ranges[Binding::Operations as usize] = plan.push(bytemuck::cast_slice(operations));
        ranges[Binding::Results as usize] = Range::whole(Resource::Results, results_bytes.max(4));
        [ranges[Binding::Sequences as usize], ranges[Binding::SequenceLogprobs as usize]] = self.ranges();
        let params = Params { stamp, sequence_capacity: self.capacity, ..Params::default() };
        Dispatcher::new(&mut plan, JobList::default(), params, ranges, None).dispatch(
            &mut plan,
            Kernel::Sequence,
            [operations.len() as u32, 1],
        );
        plan
    }
}

pub fn decode_read(words: &[u32], stamp: u32) -> Result<SequenceUpdate, Error> {
    let (header, entries) = words.split_at(READ_HEADER as usize);
    let (status, finish) = decode_status(header[READ_STATUS as usize], stamp)?.ok_or(Error::NeverRan)?;
    let entries = entries.chunks_exact(2).take(header[READ_COUNT as usize] as usize);
    let (tokens, logprobs) =
        entries.map(|entry| (entry[0], (entry[1] != NO_LOGPROB).then(|| f32::from_bits(entry[1])))).unzip();
    Ok(SequenceUpdate {
        tokens,
        logprobs,
        length: header[READ_LENGTH as usize],
        finish: finish.filter(|_| status == Status::Ok),
        state: decode_state(&header[READ_STATE as usize..]).if_any().filter(|_| status == Status::Ok),
        status,
    })
}
