//! The rules that look for the end of the history earlier in it.

use std::collections::{HashMap, HashSet};

use crate::Request;

/// How many tokens before `position` equal the last ones, up to `most`.
fn matching(tokens: &[u32], position: usize, most: usize) -> usize {
    tokens[..position].iter().rev().zip(tokens.iter().rev()).take(most).take_while(|(a, b)| a == b).count()
}

/// What DRY subtracts from each token that it touches.
pub fn dry_penalties(request: &Request, history: &[u32]) -> HashMap<u32, f32> {
    let window = &history[history.len().saturating_sub(request.dry_reach() as usize)..];
    let breakers = request.dry_breakers.iter().flat_map(|breakers| &breakers.0.sequences);
    let breakers: HashSet<&[u32]> = breakers.map(Vec::as_slice).collect();
    let longest = breakers.iter().map(|ids| ids.len()).max().unwrap_or(0);
    let mut places = (0..window.len())
        .rev()
        .flat_map(|start| (start + 1..=window.len().min(start + longest)).rev().map(move |end| start..end));
    let cap = places
        .find(|place| breakers.contains(&window[place.clone()]))
        .map_or(window.len(), |place| window.len() - place.end);

    let allowed = request.dry_allowed_length as usize;
    let most = cap.min(allowed + request.dry_most_exponent() as usize);
    let mut lengths: HashMap<u32, usize> = HashMap::new();
    for (position, &token) in window.iter().enumerate() {
        let length = lengths.entry(token).or_default();
        *length = matching(window, position, most).max(*length);
    }
    lengths.retain(|&token, length| *length >= allowed && !breakers.contains(&[token][..]));
    lengths.into_iter().map(|(token, length)| (token, request.dry_penalty((length - allowed) as u32))).collect()
}

/// The tokens that would complete an n-gram which the history holds.
pub fn repeating_ngrams(history: &[u32], n: usize) -> impl Iterator<Item = u32> {
    let positions = 0..if n == 0 { 0 } else { history.len() };
    positions.filter(move |&position| matching(history, position, n - 1) == n - 1).map(|position| history[position])
}
