//! The cases. They are compiled for each back end, and reach it through its `Suite`.

/// Ends a case with a [`Failure`] unless the condition holds.
macro_rules! expect {
    ($holds:expr, $($message:tt)*) => {
        match $holds {
            true => {}
            false => return Err(Failure(format!($($message)*))),
        }
    };
}

mod adaptive_p;
mod batches;
mod branches;
mod decoding;
mod drafting;
mod grammars;
mod history;
pub(crate) mod inputs;
pub(super) mod judging;
mod min_keep;
mod outputs;
pub(super) mod rows;
mod rules;
#[cfg(test)]
pub(super) mod searches;
mod speculation;

use super::{Batch, Suite};
use crate::Dtype;

/// What a case found, with the request and the row that showed it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Failure(pub(super) String);

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Self(error.to_string())
    }
}

pub(super) type Outcome<T = ()> = Result<T, Failure>;

macro_rules! cases {
    ($($name:literal => $case:ident($($argument:expr),*),)*) => {
        /// The names of the cases.
        pub fn cases() -> impl Iterator<Item = &'static str> {
            [$($name),*].into_iter()
        }

        impl Suite {
            pub(super) async fn run_case(&mut self, case: &str) -> Outcome {
                match case {
                    $($name => self.$case($($argument),*).await,)*
                    _ => Err(Failure(format!("there is no case {case:?}"))),
                }
            }
        }
    };
}

cases! {
    "paper-examples" => paper_examples(),
    "round-thresholds" => round_thresholds(),
    "routes-f32" => routes(Dtype::F32),
    "routes-f16" => routes(Dtype::F16),
    "routes-bf16" => routes(Dtype::Bf16),
    "odd-rows" => odd_rows(),
    "extreme-values" => extreme_values(),
    "tile-edges" => tile_edges(Dtype::F32, &[1, 2, 3, 5, 255, 257, 4095, 4096, 4097, 8193, 16_383, 16_385], false),
    "largest-vocabulary" => largest_vocabulary(),
    "rare-routes" => rare_routes(),
    "other-filters" => other_filters(),
    "orders" => orders(),
    "masks-and-penalties" => masks_and_penalties(),
    "logprobs" => logprobs(),
    "history-rules" => history_rules(),
    "degenerate-histories" => degenerate_histories(),
    "adaptive-filters" => adaptive_filters(),
    "adaptive-p" => adaptive_p(),
    "adaptive-p-and-mirostat-resume" => resumed_state(),
    "min-keep" => min_keep(),
    "masks-intersect" => masks_intersect(),
    "sequences-retry" => retries(),
    "sequences-appended" => appended_tokens(),
    "speculation-broken-drafts" => broken_drafts(),
    "orders-of-edits" => orders_of_edits(),
    "small-entropies" => small_entropies(),
    "scores" => scores(),
    "plateaus" => plateaus(),
    "top-h-and-top-a" => top_h_and_top_a(),
    "guidance" => guidance(),
    "forcing" => forcing(),
    "timestamps" => timestamps(),
    "rules-under-drafts" => rules_under_drafts(),
    "beam-search" => beam_search(),
    "trees" => trees(),
    "step-outputs" => step_outputs(),
    "sequences" => sequences(),
    "long-loop" => long_loop(),
    "speculation" => speculation(Dtype::F32),
    "past-the-binding-limit" => past_the_binding_limit(),
    "repeatability" => repeatability(),
    "draw-statistics" => draw_statistics(),
    "speculation-statistics" => speculation_statistics(),
    "drafting-agrees" => drafting_agrees(),
}
