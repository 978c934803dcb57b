//! The workloads that CPU samplers can run, in terms that each peer can match on.

use logit_sampler::Request;
use logit_sampler::bench::Workload::{self, *};

pub const WORKLOADS: [Workload; 6] = [Greedy, Temperature, TopKTopP, MinP, TopP, WideTopP];

#[derive(Clone, Copy, Debug)]
pub enum Method {
    Greedy,
    Temperature { temperature: f32 },
    TopKTopP { temperature: f32, k: u32, p: f32 },
    MinP { temperature: f32, min_p: f32 },
    TopP { temperature: f32, p: f32 },
}

impl Method {
    /// `request` comes from one of [`WORKLOADS`].
    pub fn of(request: &Request) -> Self {
        let &Request { temperature, top_k: k, top_p: p, min_p, .. } = request;
        if temperature == 0.0 {
            Self::Greedy
        } else if k > 0 {
            Self::TopKTopP { temperature, k, p }
        } else if min_p > 0.0 {
            Self::MinP { temperature, min_p }
        } else if p < 1.0 {
            Self::TopP { temperature, p }
        } else {
            Self::Temperature { temperature }
        }
    }
}
