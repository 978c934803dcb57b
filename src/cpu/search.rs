//! One step of a beam search.

use std::sync::MutexGuard;

use super::beams::{Candidate, Standing};
use super::edits::Edits;
use super::history::History;
use super::job::{Job, Memory};
use super::rules::forced;
use super::sequences::{Sequences, State};
use super::softmax::Softmax;
use super::survivors::Survivors;
use crate::limits::MAX_BEAMS;
use crate::{Beam, EarlyStopping, Finish, Request, Sample, Search, Status};

const MOST: usize = MAX_BEAMS as usize;

/// A search's sequences: its beams, and then as many hypotheses.
struct Members<'a>([Option<MutexGuard<'a, State>>; 2 * MOST]);

impl Members<'_> {
    fn get(&mut self, member: usize) -> &mut State {
        self.0[member].as_mut().expect("the search has it")
    }

    /// Makes a member the candidate's. Only the tokens from where the two histories part are copied.
    ///
    /// Each token of the output has a tag: the member that it was first given to. Equal tags at one
    /// position are one token of one step, so all that comes before them is equal too.
    fn inherit(&mut self, member: usize, candidate: Candidate) {
        let Ok([Some(heir), Some(parent)]) = self.0.get_disjoint_mut([member, candidate.parent]) else { return };
        let shared =
            heir.tags.iter().zip(&parent.tags).rposition(|(own, theirs)| own == theirs).map_or(0, |last| last + 1);
        heir.tags.truncate(shared);
        heir.tags.extend(&parent.tags[shared..]);
        heir.history.end_at(parent.history.prompt_length() + shared);
        heir.history.extend(&parent.history.output()[shared..]);
    }

    fn give_token(&mut self, member: usize, token: u32, standing: Standing) {
        let state = self.get(member);
        state.history.extend(&[token]);
        state.tags.push(member as u8);
        state.standing = Some(standing);
    }
}

/// Rounded to an f32, in which hypotheses are compared.
fn over_length(request: &Request, score: f64, length: usize) -> f64 {
    finite_f32(score / libm::pow(length as f64, request.length_penalty.into())).into()
}

fn finite_f32(score: f64) -> f32 {
    (score as f32).clamp(f32::MIN, f32::MAX)
}

impl Job<'_> {
    pub fn advance(self, memory: &mut Memory, pool: &Sequences, search: Search) -> Sample {
        let (request, beams) = (self.request, search.beams as usize);
        let mut sequences = pool.slots.members(search).map(|member| pool.state(member).expect("validated"));
        let members = &mut Members(std::array::from_fn(|_| sequences.next()));
        // The first beam's sequence says whether the search is done.
        if let Some(finish) = members.get(0).finish {
            return Sample::without_token(Status::Finished, Some(finish));
        }

        memory.candidates.clear();
        let mut length = 0;
        for beam in 0..beams {
            let state = members.get(beam);
            let Some(standing) = state.standing else { continue };
            length = state.history.output_length() + 1;
            if self.list_candidates(memory, &mut state.history, beam, standing) == Err(Status::Nan) {
                members.get(0).finish = Some(Finish::Nan);
                return Sample::without_token(Status::Nan, Some(Finish::Nan));
            }
        }
        let candidates = &mut memory.candidates;
        candidates.sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then(a.order.cmp(&b.order)));
        candidates.truncate(request.considered_candidates() as usize);

        // The hypotheses go first, since their parents' sequences may be taken over.
        for &candidate in candidates.iter().take(beams).filter(|candidate| candidate.finish.is_some()) {
            offer_hypothesis(members, beams, candidate, over_length(request, candidate.score, length));
        }
        let is_at_limit = !candidates.is_empty() && request.max_tokens.is_some_and(|most| length >= most as usize);
        candidates.retain(|candidate| candidate.finish.is_none());
        candidates.truncate(beams);
        let live = move_beams(members, beams, candidates);

        let found = (beams..2 * beams).filter_map(|member| members.get(member).standing);
        let (count, worst) = found.fold((0, f64::MAX), |(count, worst), own| (count + 1, worst.min(own.score)));
        let may_improve = |best: &Candidate| {
            let hope = over_length(request, best.score, length.max(request.hoped_length() as usize));
            request.early_stopping != EarlyStopping::Always && hope > worst
        };
        let finish = match candidates.first() {
            Some(best) if count < beams || may_improve(best) => None,
            _ if count == 0 => Some(Finish::Empty),
            _ => Some(if is_at_limit { Finish::Length } else { Finish::Stop }),
        };
        members.get(0).finish = finish;
        Sample { beams: live, ..Sample::without_token(Status::after(finish), finish) }
    }

    fn list_candidates(
        self,
        memory: &mut Memory,
        history: &mut History,
        beam: usize,
        standing: Standing,
    ) -> Result<(), Status> {
        let (request, raw) = (self.request, self.raw_row(beam as u32));
        // The edits move logits, and a logprob moves with its logit. So the raw row's softmax still applies.
        let mut softmax = Softmax::of(&self.raw_survivors(memory, beam as u32), 1.0);
        let edits = Edits { origin: softmax.origin(), ..self.edits(beam as u32) };
        let is_forced = forced(request, history).is_some();
        let row = memory.editor.edit(self.level, raw, edits, history);
        let mut survivors = Survivors::new(self.level, row, &mut memory.scratch)?;
        if request.renormalize {
            softmax = Softmax::of(&survivors, 1.0);
        }
        survivors.keep_best(request.beam_depth(), false);
        for (nth, (token, logit)) in (0..).zip(survivors.sorted()) {
            let gain = if is_forced && !request.renormalize { 0.0 } else { softmax.logprob(logit) };
            if gain != f32::NEG_INFINITY {
                let (score, order) = (standing.score + f64::from(gain), (standing.place, nth));
                history.extend(&[token]);
                memory.candidates.push(Candidate {
                    score,
                    order,
                    parent: beam,
                    token,
                    finish: history.finish(request),
                });
                history.end_at(history.tokens().len() - 1);
            }
        }
        Ok(())
    }
}

/// Among equal scores, the older goes first.
fn offer_hypothesis(members: &mut Members<'_>, beams: usize, candidate: Candidate, score: f64) {
    let hypotheses = beams..2 * beams;
    let place =
        hypotheses.clone().filter(|&member| members.get(member).standing.is_some_and(|old| old.score >= score)).count();
    if place == beams {
        return;
    }
    for member in hypotheses.clone() {
        let standing = &mut members.get(member).standing;
        standing.iter_mut().for_each(|old| old.place += u32::from(old.score < score));
        standing.take_if(|old| old.place as usize == beams);
    }
    let home =
        hypotheses.into_iter().find(|&member| members.get(member).standing.is_none()).expect("one has made room");
    members.inherit(home, candidate);
    members.give_token(home, candidate.token, Standing { score, place: place as u32 });
    members.get(home).finish = candidate.finish;
}

/// A beam's best child stays in that beam's sequence and row. The others move into those that are left.
fn move_beams(members: &mut Members<'_>, beams: usize, live: &[Candidate]) -> Vec<Beam> {
    let first_child = |beam: usize| live.iter().position(|candidate| candidate.parent == beam);
    let mut homeless = (0..live.len()).filter(|&place| first_child(live[place].parent) != Some(place));
    let mut places = [None; MOST];
    for (beam, place) in places[..beams].iter_mut().enumerate() {
        *place = first_child(beam).or_else(|| homeless.next());
        place.iter().for_each(|&place| members.inherit(beam, live[place]));
    }
    let mut moved = Vec::with_capacity(live.len());
    for (beam, place) in places.into_iter().enumerate().take(beams) {
        members.get(beam).standing = None;
        if let Some(place) = place {
            let Candidate { score, parent, token, .. } = live[place];
            members.give_token(beam, token, Standing { score, place: place as u32 });
            moved.push(Beam { index: beam as u32, parent: parent as u32, token, score: finite_f32(score) });
        }
    }
    moved
}
