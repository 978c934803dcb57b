//! Holds samples from JavaScript to the crate's reference, for the tests.
//!
//! Its arguments are a file of f32 rows and their length. Each line of its input is a request and its
//! sample, and each line of its output is a mismatch.

use std::error::Error;

use logit_sampler::{Request, Sample, reference};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, path, vocab] = &Vec::from_iter(std::env::args())[..] else { return Err("usage: judge ROWS VOCAB".into()) };
    let (logits, vocab): (Vec<f32>, usize) = (bytemuck::pod_collect_to_vec(&std::fs::read(path)?), vocab.parse()?);
    for line in std::io::stdin().lines() {
        let line = line?;
        let (request, sample): (Request, Sample) = serde_json::from_str(&line)?;
        let rows = [request.row].into_iter().chain(request.guidance_row);
        let row = Vec::from_iter(rows.flat_map(|row| &logits[row as usize * vocab..][..vocab]).copied());
        if let Err(mismatch) = reference::judge(&row, &request, &sample) {
            println!("{line}: {mismatch}");
        }
    }
    Ok(())
}
