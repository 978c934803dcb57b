//! From a slice of logits to tokens.

use logit_sampler::{Request, Sampler};

fn main() -> Result<(), logit_sampler::Error> {
    let logits = [1.188, -1.497, -1.239, 1.029, 2.144, -2.293, 1.869];
    let requests = [Request::greedy(0), Request::new(0).temperature(0.8).top_p(0.9).seed(42)];
    for sample in Sampler::open()?.sample(&logits, 7, &requests)? {
        println!("token {:?}, with probability {:.3} among {}", sample.token, sample.prob, sample.kept);
    }
    Ok(())
}
