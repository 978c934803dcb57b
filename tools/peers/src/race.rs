//! Runs one case: checks every contender, then times them in turns on the same logits.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use logit_sampler::Gpu;
use logit_sampler::bench::{Case, Rig, Spread, Window};

use crate::llama_vulkan::{Backend, Graph};
use crate::method::Method;
use crate::peer::{Peer, Team};
use crate::plausibility::{self, Expectation};
use crate::readback::Readback;

pub const FEWEST_ROUNDS: usize = 7;

/// Microseconds from the start of encoding until the results are on the host.
pub struct Times {
    pub ours: Spread,
    /// The readback alone or, beside our CPU back end, the floor.
    pub baseline: Spread,
    /// The CPU peers', readback included, then the GPU peer's. `None` for a peer that lacks the method.
    pub peers: Vec<Option<Spread>>,
}

pub fn run(
    gpu: &Gpu,
    rig: &mut Rig,
    case: Case,
    peers: &[Peer],
    llama: Option<&Backend>,
    duration: Duration,
) -> Result<Times> {
    // This checks our own tokens against the reference.
    rig.load(case).map_err(|error| anyhow!(error))?;
    let windows = next_lap(rig);
    let readback = Readback::new(gpu, case);
    let request = case.workload.request(0, case.vocab);
    let mut teams = Vec::from_iter(peers.iter().map(|peer| Team::new(peer, Method::of(&request), case.batch)));

    // The checks also warm the peers up.
    let rows = &rig.table().rows;
    for (peer, team) in peers.iter().zip(&mut teams) {
        let Some(team) = team else { continue };
        let expect = |logits| Expectation::new(logits, (peer.equivalent)(request.clone(), logits)?);
        let expectations = rows.iter().map(Vec::as_slice).map(expect).collect::<Result<Vec<_>>>()?;
        check(team, &readback, &windows, &expectations)
            .with_context(|| format!("{} drew implausible tokens", peer.name))?;
    }

    let table = rows.clone();
    let rows_of = |window: &Window| table.iter().cycle().skip(window.first_row);
    let mut graph =
        llama.map(|llama| Graph::new(llama, Method::of(&request), case.batch, case.vocab)).transpose()?.flatten();
    let expectations =
        table.iter().map(|logits| Expectation::new(logits, request.clone())).collect::<Result<Vec<_>>>()?;
    let mut on_gpu = Vec::new();
    let mut gpu_draws = Vec::new();
    // It is too slow on a software adapter to be checked apart, so its timed draws are checked.
    let mut gpu_turn = |window: &Window| {
        let Some(graph) = &mut graph else { return Ok(()) };
        graph.load(rows_of(window));
        let start = Instant::now();
        let tokens = graph.sample()?;
        on_gpu.push(start.elapsed().as_secs_f64() * 1e6);
        gpu_draws.extend(expectations.iter().cycle().skip(window.first_row).zip(tokens));
        anyhow::Ok(())
    };
    gpu_turn(&windows[0])?;

    // A small batch needs more rounds to meet every row.
    let fewest_rounds = FEWEST_ROUNDS.max(table.len().div_ceil(case.batch as usize));
    let (mut ours, mut readback_alone, mut theirs) = (Vec::new(), Vec::new(), vec![Vec::new(); peers.len()]);
    let start = Instant::now();
    for window in windows.iter().cycle() {
        // We go first, so that only the others can find this window in a cache.
        ours.push(rig.step().map_err(|error| anyhow!(error))?.1.host);
        readback_alone.push(micros(|| readback.with_rows(window, |_| Ok(())))?);
        for (team, times) in teams.iter_mut().zip(&mut theirs) {
            let Some(team) = team else { continue };
            times.push(micros(|| readback.with_rows(window, |rows| team.sample(rows)))?);
        }
        gpu_turn(window)?;
        if ours.len() >= fewest_rounds && start.elapsed() >= duration {
            break;
        }
    }
    if llama.is_some() {
        plausibility::check(&gpu_draws).context("llama.cpp on Vulkan drew implausible tokens")?;
        // Its first turn compiles its kernels.
        theirs.push(on_gpu.into_iter().skip(1).collect());
    }
    Ok(Times {
        ours: Spread::of(ours),
        baseline: Spread::of(readback_alone),
        peers: theirs.into_iter().map(|times| (!times.is_empty()).then(|| Spread::of(times))).collect(),
    })
}

/// The windows that the rig's next steps will read, in order. It learns them by going round once.
fn next_lap(rig: &mut Rig) -> Vec<Window> {
    let (last, _) = rig.advance();
    let others = std::iter::repeat_with(|| rig.advance().0);
    let mut lap = Vec::from_iter(others.take_while(|next| (&next.buffer, next.layout) != (&last.buffer, last.layout)));
    lap.push(last);
    lap
}

/// `expectations` has one entry for each row of the rig's table.
fn check(team: &mut Team, readback: &Readback, windows: &[Window], expectations: &[Expectation]) -> Result<()> {
    let mut draws = Vec::new();
    for window in windows.iter().cycle() {
        let tokens = readback.with_rows(window, |rows| team.sample(rows))?;
        draws.extend(expectations.iter().cycle().skip(window.first_row).zip(tokens));
        if draws.len() >= plausibility::DRAWS {
            break;
        }
    }
    plausibility::check(&draws)
}

pub fn micros<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    std::hint::black_box(work()?);
    Ok(start.elapsed().as_secs_f64() * 1e6)
}
