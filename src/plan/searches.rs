//! The host's half of the beam searches of a pool. Each is a sequence for every beam and every hypothesis.

use super::Plan;
use super::sequences::{Slots, decode_read};
use crate::api::error::at_most;
use crate::api::limits::MAX_BEAMS;
use crate::api::{Error, Finish, Hypothesis, Search, SearchUpdate, Status};
use crate::kernels::constants::*;
use crate::kernels::records::{List, Operation};

impl Slots {
    pub fn take_search(&mut self, prompt_length: usize, beams: u32) -> Result<Search, Error> {
        at_most("the number of beams", beams.into(), MAX_BEAMS.into())?;
        if beams == 0 {
            return Err(Error::argument("the number of beams", 0, "at least 1"));
        }
        self.must_hold(prompt_length)?;
        let prompt_length = prompt_length as u32;
        Ok(Search { lead: self.take_linked(2 * beams)?, beams, prompt_length, room: self.capacity() - prompt_length })
    }

    pub fn release_search(&mut self, search: Search) -> Result<(), Error> {
        self.validate(search.lead)?;
        Vec::from_iter(self.members(search)).into_iter().try_for_each(|member| self.release(member))
    }

    pub fn plan_search(&self, search: Search, prompt: &[u32]) -> Result<Plan, Error> {
        let tokens = List { at: 0, count: search.prompt_length };
        let create = |member| {
            let kind = if member == search.lead { OPERATION_CREATE_FIRST_BEAM } else { OPERATION_CREATE };
            Ok(Operation { tokens, position: tokens.count, ..self.operation(kind, member)? })
        };
        Ok(self.plan(&self.members(search).map(create).collect::<Result<Vec<_>, Error>>()?, prompt, 0, 0))
    }

    /// Reads each search's first beam, which says whether it is done, and then its hypotheses.
    pub fn plan_read_searches(&self, searches: &[Search], stamp: u32) -> Result<(Plan, usize), Error> {
        searches.iter().try_for_each(|search| self.validate(search.lead))?;
        let reads = searches.iter().flat_map(|&search| {
            let hypotheses = self.members(search).skip(search.beams as usize);
            std::iter::once(search.lead).chain(hypotheses).map(move |member| (member, search.prompt_length))
        });
        self.plan_read(&Vec::from_iter(reads), searches.iter().map(|search| search.room).max().unwrap_or(0), stamp)
    }
}

/// `stride` is the words of each read.
pub fn decode_searches(
    searches: &[Search],
    words: &[u32],
    stride: usize,
    stamp: u32,
) -> Result<Vec<SearchUpdate>, Error> {
    let mut reads = words.chunks_exact(stride);
    let decode = |search: &Search| {
        let lead = decode_read(reads.next().ok_or(Error::NeverRan)?, stamp)?;
        let mut is_stale = lead.status == Status::Stale;
        let mut found = vec![None; search.beams as usize];
        for read in reads.by_ref().take(search.beams as usize) {
            let member = decode_read(read, stamp)?;
            is_stale |= member.status == Status::Stale;
            if let Some(finish @ (Finish::Stop | Finish::Length)) = member.finish {
                let score = f32::from_bits(read[READ_STATE as usize]);
                let place = found.get_mut(read[READ_PLACE as usize] as usize).ok_or(Error::NeverRan)?;
                *place = Some(Hypothesis { tokens: member.tokens, score, finish });
            }
        }
        Ok(match is_stale {
            true => SearchUpdate { status: Status::Stale, finish: None, hypotheses: Vec::new() },
            false => SearchUpdate::new(lead.finish, found.into_iter().flatten().collect()),
        })
    };
    searches.iter().map(decode).collect()
}
