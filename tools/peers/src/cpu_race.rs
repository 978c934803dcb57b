//! Runs one case with no GPU: checks every contender, then times them in turns on the same rows.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use logit_sampler::bench::{Case, CpuRig, Spread};

use crate::method::Method;
use crate::peer::{Peer, Team};
use crate::plausibility::{self, Expectation};
use crate::race::{FEWEST_ROUNDS, Times, micros};

pub fn run(rig: &mut CpuRig, case: Case, peers: &[Peer], duration: Duration) -> Result<Times> {
    // This checks our own tokens against the reference.
    rig.load(case).map_err(|error| anyhow!(error))?;
    let request = case.workload.request(0, case.vocab);
    let mut teams = Vec::from_iter(peers.iter().map(|peer| Team::new(peer, Method::of(&request), case.batch)));
    for (peer, team) in peers.iter().zip(&mut teams) {
        let Some(team) = team else { continue };
        let expect = |logits| Expectation::new(logits, (peer.equivalent)(request.clone(), logits)?);
        let expectations = rig.table().rows.iter().map(Vec::as_slice).map(expect).collect::<Result<Vec<_>>>()?;
        let rows = Vec::from_iter(rig.table().rows.iter().map(Vec::as_slice).cycle().take(plausibility::DRAWS));
        plausibility::check(&Vec::from_iter(expectations.iter().cycle().zip(team.sample(&rows)?)))
            .with_context(|| format!("{} drew implausible tokens", peer.name))?;
    }

    let (start, mut ours, mut theirs) = (Instant::now(), Vec::new(), vec![Vec::new(); peers.len()]);
    while ours.len() < FEWEST_ROUNDS || start.elapsed() < duration {
        ours.push(rig.lap().map_err(|error| anyhow!(error))?);
        for (team, times) in teams.iter_mut().zip(&mut theirs) {
            times.extend(team.as_mut().map(|team| lap(rig, case, team)).transpose()?);
        }
    }
    Ok(Times {
        ours: Spread::of(ours.iter().map(|lap| lap.0)),
        baseline: Spread::of(ours.iter().map(|lap| lap.1)),
        peers: theirs.into_iter().map(|times| (!times.is_empty()).then(|| Spread::of(times))).collect(),
    })
}

/// The mean time of a step. Like ours, each follows the floor, which brings its rows into the caches.
fn lap(rig: &CpuRig, case: Case, team: &mut Team) -> Result<f64> {
    let step = |step: u32| {
        let rows = Vec::from_iter(rig.words(step).chunks(case.vocab as usize));
        rig.floor(step);
        micros(|| team.sample(&rows))
    };
    Ok((0..rig.steps_in_a_lap()).map(step).sum::<Result<f64>>()? / f64::from(rig.steps_in_a_lap()))
}
