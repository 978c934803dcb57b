//! Seeded damage to a parser's input.

use logit_sampler::{Purpose, seeded_uniform};

/// What parsers trip over.
const SPLINTERS: &str = "0 -1 1e999 1e-46 4294967295 4294967296 18446744073709551616 NaN -Infinity null true [] [[]] {} \
    [ ] ( ) { } , : \" ' \\ \\ud800 \0 \u{feff} é 😀";

/// Each is `sound` with up to three stretches replaced, or cut short.
pub fn variations(sound: &[u8], count: u64) -> impl Iterator<Item = Vec<u8>> {
    let splinters = Vec::from_iter(SPLINTERS.split(' '));
    (0..count).map(move |seed| {
        let mut steps = 0..;
        let mut below =
            |end: usize| (seeded_uniform(seed, steps.next().unwrap(), Purpose::Draw, 0) * end as f64) as usize;
        let mut bytes = sound.to_vec();
        for _ in 0..=below(3) {
            let start = below(bytes.len());
            let digits = bytes[start..].iter().take_while(|byte| b"0123456789.-".contains(byte)).count();
            let (length, new) = match below(8) {
                0 => (usize::MAX, Vec::new()),
                1 | 2 => (1, vec![below(256) as u8]),
                3 => (4, vec![0xff; 4]),
                4 => (below(8), sound[below(sound.len())..].iter().copied().take(below(24)).collect()),
                _ => (digits, splinters[below(splinters.len())].into()),
            };
            bytes.splice(start..start.saturating_add(length).min(bytes.len()), new);
        }
        bytes
    })
}
