use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use super::pool::Lease;
use super::{lock, wgpu};
use crate::Error;

pub(crate) type Decode<T> = Box<dyn Fn(&[u32]) -> Result<T, Error> + Send + Sync>;

#[derive(Default)]
struct Mailbox {
    words: Option<Result<Vec<u32>, Error>>,
    waker: Option<Waker>,
    #[cfg(not(target_family = "wasm"))]
    is_watched: bool,
}

/// The readback's hold on the mailbox. Dropping it ends any watch.
struct Owner(Arc<Mutex<Mailbox>>);

impl std::ops::Deref for Owner {
    type Target = Arc<Mutex<Mailbox>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        lock(&self.0).waker = None;
    }
}

/// Fills the mailbox when it is dropped, so that a callback which wgpu never calls is heard of too.
struct Courier {
    mailbox: Arc<Mutex<Mailbox>>,
    words: Result<Vec<u32>, Error>,
}

impl Drop for Courier {
    fn drop(&mut self) {
        let mut mailbox = lock(&self.mailbox);
        mailbox.words = Some(std::mem::replace(&mut self.words, Ok(Vec::new())));
        let waker = mailbox.waker.take();
        drop(mailbox);
        waker.into_iter().for_each(Waker::wake);
    }
}

/// Results on their way to the host. Any number may be in flight, and any may be dropped.
///
/// It is also a [`Future`]. Outside a browser wgpu reports progress only when it is polled, so a
/// future that is pending has a thread wait on the device for it. It has no timeout of its own.
pub struct Readback<T> {
    device: wgpu::Device,
    mailbox: Owner,
    decoder: Decode<T>,
}

impl<T> Readback<T> {
    pub(crate) fn start(
        device: &wgpu::Device,
        encoder: &mut wgpu::CommandEncoder,
        results: Lease,
        staging: Lease,
        bytes: u64,
        decoder: Decode<T>,
    ) -> Self {
        let mailbox = Arc::default();
        let mut courier = Courier { mailbox: Arc::clone(&mailbox), words: Err(Error::NeverSubmitted) };
        // An empty batch still has a word copied, so that it arrives like any other.
        let bytes = bytes.max(4);
        encoder.copy_buffer_to_buffer(&results, 0, &staging, 0, bytes);
        encoder.map_buffer_on_submit(&wgpu::Buffer::clone(&staging), wgpu::MapMode::Read, ..bytes, move |mapped| {
            let view = mapped.ok().and_then(|()| super::super::mapped_range(&staging, bytes));
            courier.words = view.map(|view| bytemuck::pod_collect_to_vec(&view)).ok_or(Error::DeviceLost);
            if courier.words.is_ok() {
                staging.unmap();
            }
            // The buffers are free before anyone is told.
            drop((results, staging));
            drop(courier);
        });
        Self { device: device.clone(), mailbox: Owner(mailbox), decoder }
    }

    fn delivered(&self) -> Option<Result<T, Error>> {
        let mailbox = lock(&self.mailbox);
        Some(mailbox.words.as_ref()?.as_deref().map_err(Error::clone).and_then(&self.decoder))
    }

    /// The results, or `None` if they are not in yet. It never blocks.
    ///
    /// # Errors
    ///
    /// If the encoder was dropped, the work never ran, or the device is lost.
    pub fn try_get(&mut self) -> Result<Option<T>, Error> {
        // Polling without waiting has no error that the mailbox would not show.
        let _ = self.device.poll(wgpu::PollType::Poll);
        self.delivered().transpose()
    }

    /// Blocks until the results are in.
    ///
    /// # Errors
    ///
    /// [`Error::Timeout`], after which it may be called again, and as [`try_get`](Self::try_get).
    #[cfg(not(target_family = "wasm"))]
    pub fn wait(&mut self, timeout: std::time::Duration) -> Result<T, Error> {
        super::waiting::until(&self.device, timeout, || lock(&self.mailbox).words.is_some());
        self.delivered().unwrap_or(Err(Error::Timeout(timeout)))
    }

    /// Starts a thread that polls the device until the results are in or the readback is dropped.
    /// If that panics, the future is woken to poll for itself.
    #[cfg(not(target_family = "wasm"))]
    fn watch(&self) {
        struct Watcher(Arc<Mutex<Mailbox>>);
        impl Drop for Watcher {
            fn drop(&mut self) {
                let mut mailbox = lock(&self.0);
                mailbox.is_watched = false;
                let waker = mailbox.waker.take();
                drop(mailbox);
                waker.into_iter().for_each(Waker::wake);
            }
        }
        if !std::mem::replace(&mut lock(&self.mailbox).is_watched, true) {
            let (device, watcher) = (self.device.clone(), Watcher(self.mailbox.0.clone()));
            // Whoever has the results or has lost interest takes the waker away.
            std::thread::spawn(move || {
                super::waiting::until(&device, std::time::Duration::MAX, || lock(&watcher.0).waker.is_none())
            });
        }
    }
}

impl<T> Future for Readback<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        lock(&self.mailbox).waker = Some(context.waker().clone());
        if let Some(results) = self.try_get().transpose() {
            return Poll::Ready(results);
        }
        #[cfg(not(target_family = "wasm"))]
        self.watch();
        Poll::Pending
    }
}

impl<T> fmt::Debug for Readback<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Readback").field("arrived", &lock(&self.mailbox).words.is_some()).finish_non_exhaustive()
    }
}
