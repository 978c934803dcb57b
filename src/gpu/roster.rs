use std::sync::{Mutex, Weak};

use super::memory::Memory;
use super::pool::Lease;
use crate::api::validate::Rules;
use crate::plan::Planner;
use crate::{Error, Request};

/// Requests that stay from step to step. They are checked, planned and uploaded once, and a further
/// step uploads only its uniforms. The tokens are bit for bit those of a batch that is made afresh.
///
/// Each step may name other buffers, at any offsets. It is planned again after a change to the requests or to the
/// rows' shape, for [lent lists](super::Batch::lent), and when one of XTC's coins falls the other way.
///
/// ```
/// use logit_sampler::{Batch, Error, Layout, Request, Roster, Sampler, wgpu};
///
/// fn decode(sampler: &mut Sampler, encoder: &mut wgpu::CommandEncoder, logits: &wgpu::Buffer, layout: Layout) -> Result<(), Error> {
///     let mut roster = Roster::new([Request::new(0).top_p(0.9).seed(1), Request::greedy(1)]);
///     for step in 0..32 {
///         if step == 10 {
///             roster.requests_mut().push(Request::new(2).top_k(40).seed(2));
///         }
///         // ... the model writes `logits` ...
///         sampler.encode(encoder, &Batch::of_roster(logits, layout, &roster))?;
///         roster.advance();
///     }
///     Ok(())
/// }
/// ```
#[derive(Debug, Default)]
pub struct Roster {
    requests: Vec<Request>,
    pub(super) planned: Mutex<Planned>,
}

#[derive(Debug, Default)]
pub(super) struct Planned {
    pub planner: Planner,
    /// Where the plan is, and whose memory that is, for as long as it is the requests'.
    pub upload: Option<(Lease, Weak<Mutex<Memory>>)>,
}

impl Roster {
    /// Nothing is checked until its first step.
    pub fn new(requests: impl IntoIterator<Item = Request>) -> Self {
        Self { requests: Vec::from_iter(requests), planned: Mutex::default() }
    }

    /// In the order of their samples.
    pub fn requests(&self) -> &[Request] {
        &self.requests
    }

    /// For requests to join, leave or change. The next step plans them again.
    pub fn requests_mut(&mut self) -> &mut Vec<Request> {
        super::lock(&self.planned).upload = None;
        &mut self.requests
    }

    /// Adds one to each request's `step`, and keeps the plan. A request whose sequence counts its steps needs none.
    pub fn advance(&mut self) {
        self.requests.iter_mut().for_each(|request| request.advance(1));
    }

    /// Gives a request its next `uniform`. If it had one before, this keeps the plan.
    ///
    /// # Errors
    ///
    /// If there is no such request, or the uniform is not in [0, 1).
    pub fn set_uniform(&mut self, request: usize, uniform: f64) -> Result<(), Error> {
        let count = self.requests.len();
        let missing = || Error::argument("the request's index", request, format!("below {count}"));
        let own = &mut self.requests.get_mut(request).ok_or_else(missing)?.uniform;
        Rules(request).uniform(Some(uniform))?;
        if own.replace(uniform).is_none() {
            self.requests_mut();
        }
        Ok(())
    }
}
