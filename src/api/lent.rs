use super::Request;

/// One request's long lists, lent to a batch for one step so that they need not be copied into the
/// request. A mask bans tokens beside the request's own. Each other list takes the place of the request's field of that name.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Lent<'a> {
    /// The words of a [`Mask::Words`](super::Mask::Words).
    pub mask: Option<&'a [u32]>,
    /// See [`Request::logit_bias`](Request#structfield.logit_bias).
    pub logit_bias: Option<&'a [(u32, f32)]>,
    /// See [`Request::prompt`](Request#structfield.prompt).
    pub prompt: Option<&'a [u32]>,
    /// See [`Request::output`](Request#structfield.output).
    pub output: Option<&'a [u32]>,
}

impl<'a> Lent<'a> {
    setters!(optional mask: &'a [u32], logit_bias: &'a [(u32, f32)], prompt: &'a [u32], output: &'a [u32]);

    pub(crate) fn over(self, request: &'a Request) -> Lists<'a> {
        Lists {
            lent_mask: self.mask,
            logit_bias: self.logit_bias.unwrap_or(&request.logit_bias),
            prompt: request.or_start(self.prompt.unwrap_or(&request.prompt)),
            output: self.output.unwrap_or(&request.output),
        }
    }
}

impl Request {
    pub(crate) fn or_start<'a>(&'a self, prompt: &'a [u32]) -> &'a [u32] {
        if prompt.is_empty() && self.pooled().is_none() { self.start_token.as_slice() } else { prompt }
    }

    pub(crate) fn whole_prompt(&self) -> &[u32] {
        self.or_start(&self.prompt)
    }
}

/// The lists that hold for a request, wherever they are.
#[derive(Clone, Copy, Debug)]
pub struct Lists<'a> {
    pub lent_mask: Option<&'a [u32]>,
    pub logit_bias: &'a [(u32, f32)],
    pub prompt: &'a [u32],
    pub output: &'a [u32],
}
