//! A request from start to end: its drafts, if it has any, and then its draw.

use super::report::{finished, scored};
use super::rules::own_row;
use super::{distribution_at, draw, finish_after, validate};
use crate::api::validate::Rules;
use crate::api::{PROBABILITIES, TokenIds};
use crate::{Draft, Error, Mask, Request, Sample, Status};

/// The draft model's n rows for one request.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum DraftRows<'a> {
    /// Each draft token has probability 1.
    None,
    /// Logits, which pass through the request's stages.
    Logits(&'a [&'a [f32]]),
    /// The final probabilities.
    Probabilities(&'a [&'a [f32]]),
}

/// Verifies a request's n drafts against the target model's n + 1 rows.
///
/// # Errors
///
/// If the rows do not fit the drafts or each other, and as [`sample`](super::sample).
pub fn verify(target: &[&[f32]], draft_rows: DraftRows<'_>, request: &Request) -> Result<Sample, Error> {
    let drafts = validated_drafts(target, draft_rows, request)?;
    if let Some(finish) = finish_after(request, &[]) {
        return Ok(finished(target[0], request, finish));
    }

    if let Some(tree) = request.tree() {
        return follow(target, request, tree, drafts);
    }

    let mut accepted = Vec::new();
    loop {
        let position = accepted.len();
        let before = &drafts[..position];
        let own = distribution_at(target[position], request, before);
        let Some(mut token) = draw(&own.probabilities, request.uniforms().draw()) else {
            return Ok(Sample { accepted, ..Sample::without_token(own.status, None) });
        };

        if request.only_scores() {
            return Ok(scored(target[0], request));
        }

        if let DraftRows::Probabilities(rows) = draft_rows
            && rows.get(position).is_some_and(|row| !row.iter().all(|p| PROBABILITIES.contains(p)))
        {
            return Ok(Sample { accepted, ..Sample::without_token(Status::Nan, None) });
        }

        let mut passed = false;
        if let Some((&given, draft)) = drafts.get(position).and_then(|proposed| {
            Some((proposed, draft_probabilities(draft_rows, request, drafts, position, own.logits.len())?))
        }) {
            let redraft_u =
                request.uniforms().redraft(position as u32).filter(|_| matches!(draft_rows, DraftRows::Logits(_)));
            let proposed = redraft_u.and_then(|u| draw(&draft, u)).unwrap_or(given);
            let (t, d) = (own.probabilities[proposed as usize], draft[proposed as usize]);
            if request.uniforms().accept(position as u32) * d < t {
                (token, passed) = (proposed, proposed == given);
            } else {
                let residual: Vec<f64> = own.probabilities.iter().zip(draft).map(|(t, d)| (t - d).max(0.0)).collect();
                token = draw(&residual, request.uniforms().draw()).unwrap_or(token);
            }
        }

        let finish = finish_after(request, &[before, &[token]].concat());
        let sample = Sample { finish, ..own.describe(target[position], request, token) };
        if !passed || finish.is_some() {
            return Ok(Sample { accepted, ..sample });
        }
        accepted.push(sample);
    }
}

/// Each draw of a tree is that of the request without drafts, one step later than the one before.
fn follow(target: &[&[f32]], request: &Request, tree: &Draft, drafts: &[u32]) -> Result<Sample, Error> {
    let (mut plain, mut accepted, mut path) = (Request { draft: None, ..request.clone() }, Vec::new(), Vec::new());
    loop {
        let position = path.last().map_or(0, |node| node + 1);
        plain.mask = Mask::of_all(request.masks_at(position));
        let sample = super::sample(target[position as usize], &plain)?;
        let holds = |&node: &usize| tree.parents[node] == path.last().copied() && Some(drafts[node]) == sample.token;
        let Some(child) = (0..drafts.len()).find(holds).filter(|_| sample.finish.is_none()) else {
            return Ok(Sample { accepted, path, ..sample });
        };
        plain.output.push(drafts[child]);
        plain.advance((!plain.counts_steps()).into());
        path.push(child as u32);
        accepted.push(sample);
    }
}

/// `None` if the draft's row has failed, which rejects its token.
fn draft_probabilities(
    rows: DraftRows<'_>,
    request: &Request,
    drafts: &[u32],
    position: usize,
    vocab: usize,
) -> Option<Vec<f64>> {
    match rows {
        DraftRows::None => Some((0..vocab).map(|id| f64::from(id == drafts[position] as usize)).collect()),
        DraftRows::Probabilities(rows) => Some(rows[position].iter().map(|&p| p.into()).collect()),
        DraftRows::Logits(rows) => {
            let unguided = Request { guidance_row: None, guidance_scale: None, ..request.clone() };
            let draft = distribution_at(rows[position], &unguided, &drafts[..position]);
            (draft.status == Status::Ok).then_some(draft.probabilities)
        }
    }
}

fn validated_drafts<'a>(
    target: &[&[f32]],
    draft_rows: DraftRows<'_>,
    request: &'a Request,
) -> Result<&'a [u32], Error> {
    let rules = Rules(0);
    let drafts: &[u32] = match request.draft.as_ref().map(|draft| &draft.tokens) {
        Some(TokenIds::Host(tokens)) => tokens,
        _ => &[],
    };
    rules.require(
        drafts.len() == request.draft_count() as usize,
        "draft",
        "in a buffer",
        "on the host for the reference",
    )?;
    let has_rows = |whose: &str, count: usize, needed: usize| {
        rules.require(
            count == needed,
            "draft",
            format_args!("given {count} {whose} rows"),
            format_args!("given {needed}"),
        )
    };
    has_rows("target", target.len(), drafts.len() + 1)?;
    let mut rows = Vec::from_iter(target.iter().map(|row| own_row(row, request)));
    if let DraftRows::Logits(more) | DraftRows::Probabilities(more) = draft_rows {
        has_rows("draft", more.len(), drafts.len())?;
        rows.extend(more);
    }
    for row in rows {
        let (length, vocab) = (row.len(), own_row(target[0], request).len());
        rules.require(
            length == vocab,
            "draft",
            format_args!("given a row of {length}"),
            format_args!("given rows of {vocab}"),
        )?;
    }
    validate(target[0], request, true)?;
    Ok(drafts)
}
