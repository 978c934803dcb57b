//! Outside a browser wgpu reports progress only when it is polled, so one thread does that for all the futures
//! that are pending. It starts with the first, sleeps while there is none, and ends with its last user.

#![cfg_attr(target_family = "wasm", allow(dead_code, reason = "a browser needs no thread"))]

use std::sync::{Arc, Condvar, Mutex};
use std::task::Waker;

use super::{lock, wgpu};

/// Holds a future's waker for as long as that is pending.
pub type Pending = Arc<Mutex<Option<Waker>>>;

#[derive(Debug, Default)]
struct Watch {
    futures: Vec<Pending>,
    /// Since the thread last looked.
    has_news: bool,
    is_running: bool,
    is_closed: bool,
}

#[derive(Debug, Default)]
struct Shared {
    watch: Mutex<Watch>,
    bell: Condvar,
}

#[derive(Debug)]
struct Handle {
    device: wgpu::Device,
    shared: Arc<Shared>,
}

impl Drop for Handle {
    fn drop(&mut self) {
        lock(&self.shared.watch).is_closed = true;
        self.shared.bell.notify_one();
    }
}

#[derive(Clone, Debug)]
pub struct Watcher(Arc<Handle>);

impl Watcher {
    #[cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]
    pub fn new(device: &wgpu::Device) -> Self {
        Self(Arc::new(Handle { device: device.clone(), shared: Arc::default() }))
    }

    pub fn device(&self) -> &wgpu::Device {
        &self.0.device
    }

    /// Has the device polled until the future's waker is taken away.
    #[cfg(not(target_family = "wasm"))]
    pub fn watch(&self, future: &Pending) {
        let Handle { device, shared } = &*self.0;
        let mut watch = lock(&shared.watch);
        if !watch.futures.iter().any(|known| Arc::ptr_eq(known, future)) {
            watch.futures.push(future.clone());
            watch.has_news = true;
        }
        if !std::mem::replace(&mut watch.is_running, true) {
            let (device, thread) = (device.clone(), Thread(shared.clone()));
            std::thread::spawn(move || thread.run(&device));
        }
        shared.bell.notify_one();
    }
}

#[cfg(not(target_family = "wasm"))]
struct Thread(Arc<Shared>);

#[cfg(not(target_family = "wasm"))]
impl Thread {
    fn run(&self, device: &wgpu::Device) {
        let Shared { watch, bell } = &*self.0;
        let is_idle = |watch: &mut Watch| watch.futures.is_empty() && !watch.is_closed;
        // A wait looks less often the longer it lasts, so it starts afresh for each newcomer.
        let should_start_afresh = || {
            let mut watch = lock(watch);
            watch.futures.retain(|future| lock(future).is_some());
            std::mem::take(&mut watch.has_news) || watch.futures.is_empty()
        };
        while !bell.wait_while(lock(watch), is_idle).unwrap_or_else(std::sync::PoisonError::into_inner).is_closed {
            super::waiting::until(device, std::time::Duration::MAX, should_start_afresh);
        }
    }
}

/// If wgpu panics, the futures are woken to poll for themselves.
#[cfg(not(target_family = "wasm"))]
impl Drop for Thread {
    fn drop(&mut self) {
        let mut watch = lock(&self.0.watch);
        watch.is_running = false;
        let futures = std::mem::take(&mut watch.futures);
        drop(watch);
        futures.iter().filter_map(|future| lock(future).take()).for_each(Waker::wake);
    }
}
