//! Waits for a callback, which outside a browser wgpu calls only when the device is polled.

use std::time::{Duration, Instant};

use super::super::WAITS_WITHOUT_LOCKS;
use super::wgpu;

/// Returns whether `is_done` came true in time.
///
/// The caller submits, so which submission to wait for is not known. A wait for the latest ends at
/// once if that is the one. In case it is not, each wait is a small share of the time so far.
pub fn until(device: &wgpu::Device, timeout: Duration, is_done: impl Fn() -> bool) -> bool {
    const SHORTEST: Duration = Duration::from_micros(50);
    const LONGEST: Duration = Duration::from_millis(2);
    let start = Instant::now();
    // Polling has no error that the callback would not show.
    let _ = device.poll(wgpu::PollType::Poll);
    while !is_done() {
        let waited = start.elapsed();
        if waited >= timeout {
            return false;
        }
        let nap = (waited / 16).clamp(SHORTEST, LONGEST);
        let wait = wgpu::PollType::Wait { submission_index: None, timeout: Some(nap) };
        // With nothing submitted there is nothing to wait on.
        if !WAITS_WITHOUT_LOCKS || (device.poll(wait).is_ok() && !is_done()) {
            std::thread::sleep(nap);
            let _ = device.poll(wgpu::PollType::Poll);
        }
    }
    true
}
