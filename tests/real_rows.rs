//! GPT-2's and SmolLM2's logits, as they are and stretched to a large vocabulary.

use logit_sampler::bench::{Case, Rig, Workload, real_rows};
use logit_sampler::{Dtype, Gpu, Request, Sampler, reference};

#[test]
#[ignore = "slow: .ci/run thorough"]
fn every_workload_is_right_in_a_batch_that_gives_each_invocation_several_chunks() {
    let mut rig = Rig::new(&pollster::block_on(Gpu::open()).unwrap(), real_rows());
    for workload in Workload::ALL {
        rig.load(Case { workload, batch: 16, vocab: 151_936, dtype: Dtype::F32 }).unwrap();
    }
    // GPT-2's logits are near -100, where bf16 makes thousands of them equal.
    for workload in [Workload::Mixed, Workload::WideTopP] {
        rig.load(Case { workload, batch: 16, vocab: 151_936, dtype: Dtype::Bf16 }).unwrap();
    }
}

/// None of these uniforms is near a boundary, so every adapter must give these tokens.
#[test]
fn seeded_tokens_are_pinned() {
    let mut sampler = Sampler::open().unwrap();
    let request = Request::new(0).temperature(1.3).top_k(200).top_p(0.9).seed(2026);
    let mut tokens = Vec::new();
    for (step, row) in (0..).zip(real_rows()) {
        let request = request.clone().step(step);
        let token = sampler.sample(&row, row.len(), std::slice::from_ref(&request)).unwrap()[0].token;
        assert_eq!(token, reference::sample(&row, &request).unwrap().token);
        tokens.extend(token);
    }
    assert_eq!(tokens, [860, 476, 1849, 28, 287, 1002, 5022, 34, 220, 17580, 37659, 2822, 1717, 1002, 393, 365]);
}
