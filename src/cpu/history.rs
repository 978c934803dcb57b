//! A request's earlier tokens, and the stop rules that read them.

use std::ops::Range;

use super::ngrams::Ngrams;
use super::repeats::for_each_match;
use super::thinking::Latest;
use crate::api::Lists;
use crate::{Finish, Request};

/// The prompt and then the output, or as much of their end as some rule looks at.
#[derive(Debug, Default)]
pub struct History {
    /// Any past `end` are drafts that this request does not see.
    stored: Vec<u32>,
    end: usize,
    prompt_length: usize,
    /// Output that is too early to be stored.
    forgotten_output: usize,
    /// Only a sequence, which lasts from step to step, keeps one.
    tally: Option<Tally>,
    ngrams: Option<Ngrams>,
    /// The start and the end of thinking.
    markers: [Latest; 2],
}

/// A token of the penalties' window.
#[derive(Clone, Copy, Debug)]
pub struct Seen {
    pub token: u32,
    pub times: u32,
    pub times_output: u32,
}

/// The distinct tokens at some positions, by id.
#[derive(Debug, Default)]
struct Tally {
    positions: Range<usize>,
    seen: Vec<Seen>,
}

impl History {
    /// For a sequence of up to `capacity` tokens. `None` if there is no memory.
    pub fn lasting(capacity: usize) -> Option<Self> {
        let (mut stored, mut tally) = (Vec::new(), Tally::default());
        stored.try_reserve_exact(capacity).and(tally.seen.try_reserve_exact(capacity)).ok()?;
        Some(Self { stored, tally: Some(tally), ngrams: Some(Ngrams::new(capacity)?), ..Self::default() })
    }

    /// Takes the history that a request holds.
    pub fn load(&mut self, request: &Request, lists: Lists<'_>) {
        let [prompt, output] = request.history_in_reach(lists);
        self.stored.clear();
        self.markers = Default::default();
        self.stored.extend_from_slice(prompt);
        self.stored.extend_from_slice(output);
        (self.end, self.prompt_length) = (self.stored.len(), prompt.len());
        self.forgotten_output = lists.output.len() - output.len();
    }

    pub fn reserve(&mut self, tokens: usize) {
        self.stored.reserve(tokens.saturating_sub(self.stored.len()));
    }

    /// Keeps its own memory, and leaves out the drafts.
    pub fn copy_from(&mut self, other: &Self) {
        self.stored.clone_from(&other.stored);
        (self.end, self.prompt_length) = (other.end, other.prompt_length);
        if let Some((own, theirs)) = self.tally.as_mut().zip(other.tally.as_ref()) {
            own.positions = theirs.positions.clone();
            own.seen.clone_from(&theirs.seen);
        }
        self.drop_drafts();
    }

    pub fn tokens(&self) -> &[u32] {
        &self.stored[..self.end]
    }

    /// As much of it as is stored.
    pub fn output(&self) -> &[u32] {
        &self.tokens()[self.prompt_length..]
    }

    pub fn with_drafts(&self) -> &[u32] {
        &self.stored
    }

    pub fn prompt_length(&self) -> usize {
        self.prompt_length
    }

    pub fn output_length(&self) -> usize {
        self.forgotten_output + self.end - self.prompt_length
    }

    /// Shows or hides drafts.
    pub fn end_at(&mut self, end: usize) {
        self.end = end.min(self.stored.len());
    }

    /// Forgets the tokens past the end.
    pub fn drop_drafts(&mut self) {
        if let Some(tally) = self.tally.as_mut().filter(|tally| tally.positions.end > self.end) {
            tally.slide(&self.stored, self.prompt_length, tally.positions.start.min(self.end)..self.end);
        }
        self.ngrams.iter_mut().for_each(|index| index.cut(&self.stored, self.end));
        self.markers.iter_mut().for_each(|marker| marker.cut(self.end));
        self.stored.truncate(self.end);
        self.prompt_length = self.prompt_length.min(self.end);
    }

    pub fn extend(&mut self, tokens: &[u32]) {
        self.drop_drafts();
        self.stored.extend_from_slice(tokens);
        self.end = self.stored.len();
    }

    /// All of it becomes prompt.
    pub fn close_prompt(&mut self) {
        self.prompt_length = self.end;
        self.tally.iter_mut().flat_map(|tally| &mut tally.seen).for_each(|seen| seen.times_output = 0);
    }

    /// The distinct tokens among the last `count`, if it keeps a tally.
    pub fn seen_in_last(&mut self, count: usize) -> Option<&[Seen]> {
        let tally = self.tally.as_mut()?;
        tally.slide(&self.stored, self.prompt_length, self.end.saturating_sub(count)..self.end);
        Some(&tally.seen)
    }

    /// Calls `found` with each token that would complete an n-gram which it holds. A size of zero has none.
    pub fn for_each_repeating(&mut self, size: usize, mut found: impl FnMut(u32)) {
        let Some(context) = size.checked_sub(1) else { return };
        match self.ngrams.as_mut().filter(|_| (1..=Ngrams::LONGEST_CONTEXT).contains(&context)) {
            Some(index) => index.for_each_follower(&self.stored, self.end, context, found),
            None => for_each_match(self.tokens(), context, |token, length| {
                if length == context {
                    found(token);
                }
            }),
        }
    }

    /// The tokens after the latest start of thinking, unless they hold its end.
    pub fn open_thought(&mut self, request: &Request) -> Option<&[u32]> {
        let (tokens, [start, end]) = (&self.stored[..self.end], &mut self.markers);
        let opened = start.find(tokens, &request.thinking_start)?;
        let is_closed =
            end.find(tokens, &request.thinking_end).is_some_and(|at| at >= opened + request.thinking_end.len());
        (!is_closed).then(|| &tokens[opened..])
    }

    /// Why the request's stop rules allow no further token, if so.
    pub fn finish(&self, request: &Request) -> Option<Finish> {
        request.finish_after(self.output(), self.output_length())
    }
}

impl Tally {
    /// A change moves half the entries, so past this many a sort is quicker.
    const MOST_CHANGES: usize = 256;

    fn slide(&mut self, tokens: &[u32], prompt_length: usize, new: Range<usize>) {
        let once = |at: usize| Seen { token: tokens[at], times: 1, times_output: (at >= prompt_length).into() };
        let only_in =
            |a: &Range<usize>, b: &Range<usize>| (a.start..a.end.min(b.start)).chain(a.start.max(b.end)..a.end);
        let old = std::mem::replace(&mut self.positions, new.clone());
        if old.start.abs_diff(new.start) + old.end.abs_diff(new.end) > Self::MOST_CHANGES {
            return self.count_afresh(new.map(once));
        }
        only_in(&old, &new).for_each(|at| self.remove(once(at)));
        only_in(&new, &old).for_each(|at| self.add(once(at)));
    }

    fn count_afresh(&mut self, each: impl Iterator<Item = Seen>) {
        self.seen.clear();
        self.seen.extend(each);
        self.seen.sort_unstable_by_key(|seen| seen.token);
        self.seen.dedup_by(|later, first| {
            let is_same = later.token == first.token;
            if is_same {
                first.add(*later);
            }
            is_same
        });
    }

    fn add(&mut self, once: Seen) {
        match self.seen.binary_search_by_key(&once.token, |seen| seen.token) {
            Ok(place) => self.seen[place].add(once),
            Err(place) => self.seen.insert(place, once),
        }
    }

    fn remove(&mut self, once: Seen) {
        let place = self.seen.partition_point(|seen| seen.token < once.token);
        let seen = &mut self.seen[place];
        (seen.times, seen.times_output) = (seen.times - 1, seen.times_output - once.times_output);
        if seen.times == 0 {
            self.seen.remove(place);
        }
    }
}

impl Seen {
    fn add(&mut self, more: Self) {
        (self.times, self.times_output) = (self.times + more.times, self.times_output + more.times_output);
    }
}
