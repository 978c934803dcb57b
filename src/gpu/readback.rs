use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use super::memory::Lease;
use super::{lock, wgpu};
use crate::Error;

pub(crate) type Decoder<T> = Box<dyn Fn(&[u32]) -> Result<T, Error> + Send + Sync>;

#[derive(Default)]
struct Mailbox {
    words: Option<Result<Vec<u32>, Error>>,
    waker: Option<Waker>,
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
/// It is also a [`Future`]. Outside a browser wgpu reports progress only when it is polled, so the
/// future polls the device and yields until the results are in; it has no timeout of its own.
pub struct Readback<T> {
    device: wgpu::Device,
    mailbox: Arc<Mutex<Mailbox>>,
    decoder: Decoder<T>,
}

impl<T> Readback<T> {
    pub(crate) fn start(
        device: &wgpu::Device,
        encoder: &mut wgpu::CommandEncoder,
        results: Lease,
        staging: Lease,
        bytes: u64,
        decoder: Decoder<T>,
    ) -> Self {
        let mailbox = Arc::default();
        let mut courier = Courier { mailbox: Arc::clone(&mailbox), words: Err(Error::NeverSubmitted) };
        // An empty batch still has a word copied, so that it arrives like any other.
        let bytes = bytes.max(4);
        encoder.copy_buffer_to_buffer(&results, 0, &staging, 0, bytes);
        encoder.map_buffer_on_submit(&wgpu::Buffer::clone(&staging), wgpu::MapMode::Read, ..bytes, move |mapped| {
            let view = mapped.ok().and_then(|()| staging.get_mapped_range(..bytes).ok());
            courier.words = view.map(|view| bytemuck::pod_collect_to_vec(&view)).ok_or(Error::DeviceLost);
            if courier.words.is_ok() {
                staging.unmap();
            }
            // The buffers are free before anyone is told.
            drop((results, staging));
            drop(courier);
        });
        Self { device: device.clone(), mailbox, decoder }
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
        use std::time::{Duration, Instant};

        // A waiting poll would wait for later submissions too, and in wgpu 30 one that times out
        // panics if another thread is polling. So look often at first, and then now and again.
        const EAGER: Duration = Duration::from_micros(500);
        const NAP: Duration = Duration::from_micros(200);
        let start = Instant::now();
        loop {
            if let Some(results) = self.try_get()? {
                return Ok(results);
            }
            match start.elapsed() {
                waited if waited >= timeout => return Err(Error::Timeout(timeout)),
                waited if waited < EAGER => std::thread::yield_now(),
                _ => std::thread::sleep(NAP),
            }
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
        if cfg!(not(target_family = "wasm")) {
            std::thread::yield_now();
            context.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

impl<T> fmt::Debug for Readback<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Readback").field("arrived", &lock(&self.mailbox).words.is_some()).finish_non_exhaustive()
    }
}
