use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use super::pool::Lease;
use super::watcher::{Pending, Watcher};
use super::{lock, wgpu};
use crate::Error;

pub(crate) type Decode<T> = Box<dyn Fn(&[u32]) -> Result<T, Error> + Send + Sync>;

type Mailbox = Arc<Mutex<Option<Result<Vec<u32>, Error>>>>;

/// Fills the mailbox when it is dropped, so that a callback which wgpu never calls is heard of too.
struct Courier {
    mailbox: Mailbox,
    waker: Pending,
    words: Result<Vec<u32>, Error>,
}

impl Drop for Courier {
    fn drop(&mut self) {
        *lock(&self.mailbox) = Some(std::mem::replace(&mut self.words, Ok(Vec::new())));
        let waker = lock(&self.waker).take();
        waker.into_iter().for_each(Waker::wake);
    }
}

/// Dropping it ends any watch.
struct Interest(Pending);

impl Drop for Interest {
    fn drop(&mut self) {
        lock(&self.0).take();
    }
}

/// Results on their way to the host. Any number may be in flight, and any may be dropped.
///
/// It is also a [`Future`]. Outside a browser wgpu reports progress only when it is polled, so one thread
/// waits on the device for all the pending futures of the samplers and pools that share
/// [`Kernels`](super::Kernels). It has no timeout of its own.
pub struct Readback<T> {
    watcher: Watcher,
    mailbox: Mailbox,
    waker: Interest,
    decoder: Decode<T>,
}

impl<T> Readback<T> {
    pub(crate) fn start(
        watcher: &Watcher,
        encoder: &mut wgpu::CommandEncoder,
        results: Lease,
        staging: Lease,
        bytes: u64,
        decoder: Decode<T>,
    ) -> Self {
        let (mailbox, waker) = (Mailbox::default(), Pending::default());
        let mut courier = Courier { mailbox: mailbox.clone(), waker: waker.clone(), words: Err(Error::NeverSubmitted) };
        // An empty batch still has a word copied, so that it arrives like any other.
        let bytes = bytes.max(4);
        let device = watcher.device().clone();
        encoder.copy_buffer_to_buffer(&results, 0, &staging, 0, bytes);
        encoder.map_buffer_on_submit(&wgpu::Buffer::clone(&staging), wgpu::MapMode::Read, ..bytes, move |mapped| {
            let view = mapped.ok().and_then(|()| super::super::mapped_range(&device, &staging, bytes));
            courier.words = view.map(|view| bytemuck::pod_collect_to_vec(&view)).ok_or(Error::DeviceLost);
            if courier.words.is_ok() {
                staging.unmap();
            }
            // The buffers are free before anyone is told.
            drop((results, staging));
            drop(courier);
        });
        Self { watcher: watcher.clone(), mailbox, waker: Interest(waker), decoder }
    }

    fn delivered(&self) -> Option<Result<T, Error>> {
        let mailbox = lock(&self.mailbox);
        Some(mailbox.as_ref()?.as_deref().map_err(Error::clone).and_then(&self.decoder))
    }

    /// The results, or `None` if they are not in yet. It never blocks.
    ///
    /// # Errors
    ///
    /// If the encoder was dropped, the work never ran, or the device is lost.
    pub fn try_get(&mut self) -> Result<Option<T>, Error> {
        // Polling without waiting has no error that the mailbox would not show.
        let _ = self.watcher.device().poll(wgpu::PollType::Poll);
        self.delivered().transpose()
    }

    /// Blocks until the results are in.
    ///
    /// # Errors
    ///
    /// [`Error::Timeout`], after which it may be called again, and as [`try_get`](Self::try_get).
    #[cfg(not(target_family = "wasm"))]
    pub fn wait(&mut self, timeout: std::time::Duration) -> Result<T, Error> {
        super::waiting::until(self.watcher.device(), timeout, || lock(&self.mailbox).is_some());
        self.delivered().unwrap_or(Err(Error::Timeout(timeout)))
    }
}

impl<T> Future for Readback<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        *lock(&self.waker.0) = Some(context.waker().clone());
        if let Some(results) = self.try_get().transpose() {
            return Poll::Ready(results);
        }
        #[cfg(not(target_family = "wasm"))]
        self.watcher.watch(&self.waker.0);
        Poll::Pending
    }
}

impl<T> fmt::Debug for Readback<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Readback").field("arrived", &lock(&self.mailbox).is_some()).finish_non_exhaustive()
    }
}
