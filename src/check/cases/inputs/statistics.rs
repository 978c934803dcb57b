/// Whether the counts could have come from these probabilities: no draw outside their support,
/// and a chi-square statistic that a right sampler exceeds about once in three million tries.
pub fn fits(counts: &[u32], probabilities: &[f64]) -> Result<(), String> {
    const FEWEST_EXPECTED: f64 = 10.0;
    const SIGMAS: f64 = 5.0;

    if let Some(token) = counts.iter().zip(probabilities).position(|(&count, &p)| count > 0 && p == 0.0) {
        return Err(format!("token {token} has probability 0, and was drawn {} times", counts[token]));
    }
    // Neighbours share a cell until it expects enough draws. What is left joins the last one.
    let draws = f64::from(counts.iter().sum::<u32>());
    let (mut cells, mut open): (Vec<(f64, f64)>, _) = (Vec::new(), (0.0, 0.0));
    for (&count, p) in counts.iter().zip(probabilities) {
        open = (open.0 + f64::from(count), open.1 + p * draws);
        if open.1 >= FEWEST_EXPECTED {
            cells.push(std::mem::take(&mut open));
        }
    }
    let [_, .., last] = &mut cells[..] else { return Err("too few draws or tokens to test".to_owned()) };
    *last = (last.0 + open.0, last.1 + open.1);

    let statistic: f64 = cells.iter().map(|(seen, expected)| (seen - expected).powi(2) / expected).sum();
    // Wilson and Hilferty's approximation of the quantile.
    let freedom = (cells.len() - 1) as f64;
    let variance = 2.0 / (9.0 * freedom);
    let limit = freedom * (1.0 - variance + SIGMAS * variance.sqrt()).powi(3);
    if statistic <= limit {
        Ok(())
    } else {
        Err(format!("chi-square is {statistic:.1} on {freedom} degrees of freedom, over {limit:.1}"))
    }
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn tells_chance_from_bias() {
        assert_eq!(fits(&[5030, 2980, 0, 1990], &[0.5, 0.3, 0.0, 0.2]), Ok(()));
        assert!(fits(&[5330, 2680, 0, 1990], &[0.5, 0.3, 0.0, 0.2]).unwrap_err().contains("chi-square"));
        assert!(fits(&[5000, 3000, 1, 1999], &[0.5, 0.3, 0.0, 0.2]).unwrap_err().contains("token 2"));
    }
}
