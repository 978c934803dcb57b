//! Brings the browser's own complaints to the page.

use logit_sampler::wgpu::{self, ErrorFilter};
use wasm_bindgen::JsError;

/// Runs `work`, and fails with the first error that `device` reports meanwhile.
///
/// That error goes before the work's own. The sampler only learns that a kernel never ran, where
/// the browser can say which line it would not compile.
pub async fn watching<T, E: Into<JsError>>(
    device: &wgpu::Device,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, JsError> {
    // A failed allocation or compilation causes validation errors in its turn, so those come last.
    let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
    let scopes = filters.map(|filter| device.push_error_scope(filter));
    let outcome = work.await;
    let mut reported = None;
    for scope in scopes.into_iter().rev() {
        reported = reported.or(scope.pop().await);
    }
    match reported {
        Some(error) => Err(JsError::new(error.to_string().trim())),
        None => outcome.map_err(Into::into),
    }
}
