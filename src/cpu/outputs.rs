//! The intermediate results.

use super::history::History;
use super::job::{Job, Memory};
use super::survivors::Survivors;
use crate::{Output, Status};

impl Job<'_> {
    /// Returns the status, and how many tokens the output keeps.
    pub fn write_output(
        self,
        memory: &mut Memory,
        history: &mut History,
        output: Output,
        values: &mut [f32],
    ) -> (Status, u32) {
        let (row, temperature) = (self.edited_row(&mut memory.editor, history, 0), self.request.temperature);
        match output {
            Output::ScaledLogits => {
                let divisor = if temperature == 0.0 { 1.0 } else { temperature };
                let scaled =
                    |logit: f32| if logit.is_finite() { (logit / divisor).clamp(f32::MIN, f32::MAX) } else { logit };
                values.iter_mut().enumerate().for_each(|(id, value)| *value = scaled(row.get(id)));
            }
            Output::Softmax | Output::Probabilities => values.fill(0.0),
            Output::MaskedLogits => values.fill(f32::NEG_INFINITY),
            Output::SortedTopK(k) => {
                values[..k as usize].fill(f32::NEG_INFINITY);
                values[k as usize..].fill(f32::from_bits(self.sources.inputs.fallback_token));
            }
        }
        let mut survivors = match Survivors::new(self.level, row, &mut memory.scratch) {
            Ok(survivors) => survivors,
            Err(failure) => return (failure, 0),
        };
        match output {
            Output::ScaledLogits => survivors.keep_first(),
            Output::Softmax if temperature == 0.0 => {
                survivors.keep_first();
                survivors.write_probabilities(1.0, values);
            }
            Output::Softmax => survivors.write_probabilities(temperature, values),
            Output::Probabilities => {
                let temperature = self.filter(&mut survivors, 0);
                survivors.write_probabilities(temperature, values);
            }
            Output::MaskedLogits => {
                self.filter(&mut survivors, 0);
                survivors.write_logits(values);
            }
            Output::SortedTopK(k) => {
                survivors.keep_best(k, false);
                for (rank, (id, logit)) in survivors.sorted().enumerate() {
                    (values[rank], values[k as usize + rank]) = (logit, f32::from_bits(id));
                }
            }
        }
        (Status::Ok, survivors.count())
    }
}
