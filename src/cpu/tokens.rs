//! A batch's tokens, laid out as on the GPU.

use crate::Sample;
use crate::plan::{Inputs, TokenLayout, slots_of};

struct Writer<'a> {
    words: &'a mut [u32],
    layout: TokenLayout,
    fallback_token: u32,
}

impl Writer<'_> {
    /// `emitted` are tokens with the rows that they were drawn from.
    fn write(&mut self, slot: u32, own_row: u32, last_token: Option<u32>, emitted: impl Iterator<Item = (u32, u32)>) {
        let [slot, slots, width] = [slot, self.layout.slots, self.layout.run_width].map(|count| count as usize);
        let (mut emitted, mut count) = (emitted.fuse(), 0);
        self.words[slot] = last_token.unwrap_or(self.fallback_token);
        for nth in 0..width.max(1) {
            let (token, row) = emitted.next().inspect(|_| count += 1).unwrap_or((self.fallback_token, own_row));
            if width > 0 {
                (self.words[slots + slot], self.words[2 * slots + slot * width + nth]) = (count, token);
            }
            if self.layout.has_origins {
                self.words[self.layout.token_words() as usize + slot * width.max(1) + nth] = row;
            }
        }
    }
}

pub fn write_tokens(inputs: &Inputs<'_>, samples: &[Sample], words: &mut [u32]) {
    let mut writer = Writer { words, layout: inputs.token_layout(), fallback_token: inputs.fallback_token };
    for ((request, sample), slots) in inputs.requests.iter().zip(samples).zip(slots_of(inputs.requests)) {
        if request.beams == 0 {
            let rows = sample.positions().map(|position| request.row + position);
            writer.write(slots.start, request.row, sample.token, sample.tokens().zip(rows));
        }
        for (index, slot) in (0..request.beams).zip(slots) {
            let beam = sample.beams.iter().find(|beam| beam.index == index);
            let emitted = beam.map(|beam| (beam.token, request.row + beam.parent));
            writer.write(slot, request.row + index, beam.map(|beam| beam.token), emitted.into_iter());
        }
    }
}
