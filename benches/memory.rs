//! Memory over 100,000 steps of changing batch sizes. It fails if the sampler or the process grows.

use logit_sampler::{Request, Sampler};

const STEPS: usize = 100_000;
const REPORTS: usize = 5;

/// Where the system tells.
fn resident_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.trim().strip_suffix(" kB")?.parse().ok()
}

fn main() -> Result<(), logit_sampler::Error> {
    let mut sampler = Sampler::open()?;
    let logits: Vec<f32> = (0..64).map(|id| (id % 7) as f32).collect();
    let requests: Vec<Request> = (0..300).map(|index| Request::greedy(index % 4)).collect();

    let mut reports = Vec::new();
    for step in 1..=STEPS {
        let size = if step % 500 == 0 { 1 + step * 7 % 300 } else { 1 + step % 5 };
        sampler.sample(&logits, 16, &requests[..size])?;
        if step % (STEPS / REPORTS) == 0 {
            println!("step {step}: {:?}, resident {:?} KiB", sampler.stats(), resident_kib());
            reports.push((sampler.stats(), resident_kib()));
        }
    }

    let (first, last) = (reports[0], reports[REPORTS - 1]);
    assert_eq!(first.0, last.0);
    if let Some((first, last)) = first.1.zip(last.1) {
        let growth = last as f64 / first as f64;
        println!("resident memory at the end is {growth:.3} times that after the first {} steps", STEPS / REPORTS);
        assert!(growth < 1.02);
    }
    Ok(())
}
