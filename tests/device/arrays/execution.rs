//! The worker: its queue, its futures, its spans, its end, and buffers that pass through it.

use super::assert_fails;
use crate::harness::Test;
use ndarray::s;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use terrane::Result;
use terrane::prelude::*;
use terrane_arrays::{Array, Session};
use tracing::span;

pub fn tests() -> Vec<Test> {
    tests![
        operations_return_at_once_until_the_queue_is_full,
        a_result_can_be_awaited,
        threads_share_a_session,
        shutdown_drains_the_queue_and_frees_everything,
        a_callback_can_hold_the_last_handle,
        host_functions_are_operations,
        buffers_pass_with_no_copy,
        spans_cover_each_stage,
        updates_from_several_threads_all_count,
    ]
}

/// Keeps the worker busy until the sender is dropped.
fn stall(x: &Array<i32>) -> mpsc::Sender<()> {
    let ((release, released), (arrive, arrived)) = (mpsc::channel(), mpsc::channel());
    drop(x.then(move |_| (arrive.send(()), released.recv())));
    arrived.recv().unwrap();
    release
}

fn operations_return_at_once_until_the_queue_is_full(device: &Device) -> Result<()> {
    const COUNT: usize = 10_000;
    let x = Array::from_vec(&Session::new(device)?, 2, vec![1, 2]);
    let (release, queued) = (stall(&x), AtomicUsize::new(0));
    assert_eq!((&x * 2).reshape((2, 1)).shape(), [2, 1]);
    std::thread::scope(|scope| {
        scope.spawn(|| (0..COUNT).for_each(|_| drop((-&x, queued.fetch_add(1, Ordering::Relaxed)))));
        while queued.load(Ordering::Relaxed) < 1000 {
            std::thread::yield_now();
        }
        std::thread::sleep(Duration::from_millis(50));
        let before = queued.load(Ordering::Relaxed);
        drop(release);
        assert!(before < COUNT / 2);
    });
    assert_eq!(x.to_vec()?, [1, 2]);
    Ok(())
}

fn a_result_can_be_awaited(device: &Device) -> Result<()> {
    struct Signal(mpsc::Sender<()>);
    impl Wake for Signal {
        fn wake(self: Arc<Self>) {
            self.0.send(()).unwrap();
        }
    }
    let x = Array::from_vec(&Session::new(device)?, 2, vec![1, 2]);
    let (release, (signal, woken)) = (stall(&x), mpsc::channel());
    let waker = Waker::from(Arc::new(Signal(signal)));
    let mut task = std::pin::pin!(async { x.read().await.map(|x| x.sum()) });
    assert!(task.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    drop(release);
    woken.recv().unwrap();
    assert!(matches!(task.poll(&mut Context::from_waker(&waker)), Poll::Ready(Ok(3))));

    let mut read = x.read();
    x.session().synchronize()?;
    assert!(std::pin::Pin::new(&mut read).poll(&mut Context::from_waker(&waker)).is_ready());
    assert_fails(read.wait(), &["already been awaited"]);
    Ok(())
}

fn threads_share_a_session(device: &Device) -> Result<()> {
    let x = &Array::from_vec(&Session::new(device)?, 2, vec![1, 2]);
    std::thread::scope(|scope| {
        let check = |k: i32| {
            (0..50).try_for_each(|n| (x * (k * n)).to_vec().map(|y| assert_eq!(y, [k * n, 2 * k * n])))
        };
        [1, 2, 3]
            .map(|k| scope.spawn(move || check(k)))
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })
}

fn shutdown_drains_the_queue_and_frees_everything(device: &Device) -> Result<()> {
    use terrane::memory::{Allocator, Block};
    #[derive(Clone)]
    struct Counting(DeviceAllocator, Arc<AtomicUsize>);
    // SAFETY: its blocks are the device allocator's.
    unsafe impl Allocator for Counting {
        fn device(&self) -> &Device {
            self.0.device()
        }

        fn allocate(&self, layout: std::alloc::Layout) -> Result<Block> {
            self.0.allocate(layout)
        }

        unsafe fn deallocate(&self, block: Block) {
            self.1.fetch_add(1, Ordering::Relaxed);
            // SAFETY: the caller's promise is passed on.
            unsafe { self.0.deallocate(block) }
        }
    }
    let allocator = Counting(DeviceAllocator::new(device)?, Arc::default());
    let session = Session::new(device)?;
    let [x, y] = [[1, 2], [3, 4]]
        .map(|values| Array::from_buffer(&session, 2, Buffer::from_slice_in(&values, &allocator).unwrap()));
    let sum = (x + &y).read();
    session.close()?;
    device.synchronize()?;
    assert_eq!((sum.wait()?.sum(), allocator.1.load(Ordering::Relaxed)), (10, 2));
    assert_fails(y.to_vec(), &["closed"]);
    assert_fails((-y).check(), &["closed"]);

    // Dropping the last handle does the same.
    let last = Array::from_vec(&Session::new(device)?, 1, vec![5]).read();
    let ready = std::pin::pin!(last).poll(&mut Context::from_waker(Waker::noop()));
    assert!(matches!(ready, Poll::Ready(Ok(_))));
    Ok(())
}

fn a_callback_can_hold_the_last_handle(device: &Device) -> Result<()> {
    let x = Array::from_vec(&Session::new(device)?, 1, vec![5]);
    let (release, held) = (stall(&x), x.view());
    // It also queues more than the queue holds, from the thread that drains it.
    let pending = x.then(move |x| (0..3000).map(|_| (-&held).len()).sum::<usize>() + x.len());
    drop((x, release));
    assert_eq!(pending.wait()?, 3001);
    Ok(())
}

fn host_functions_are_operations(device: &Device) -> Result<()> {
    let x = Array::arange(&Session::new(device)?, 0, 6, 1).reshape((2, 3));
    let flipped = (x + 1).map_on_host((3, 2), |x| x.reversed_axes().mapv(f64::from));
    assert_eq!((flipped / 2.0).to_vec()?, [0.5, 2.0, 1.0, 2.5, 1.5, 3.0]);
    Ok(())
}

#[kernel]
fn add_to(x: &[i32], y: &mut [i32]) {
    let at = global_idx().x;
    if at < y.len() {
        y[at] += x[at];
    }
}

fn buffers_pass_with_no_copy(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let buffer = device.upload(&[1, 2, 3, 4])?;
    let address = buffer.address();
    let mut x = Array::from_buffer(session, 4, buffer);
    x *= 10;
    x.with_buffers([&Array::arange(session, 0, 4, 1)], move |stream, [index], x| {
        assert_eq!(x.address(), address);
        add_to::launch(stream, 4, index, x)
    })?;
    // A part, and a source that is the target, go through copies.
    let whole = x.view();
    x.slice_mut(s![2..;-1]).with_buffers([&whole], |stream, [x], part| add_to::launch(stream, 2, x, part))?;
    x.with_buffers([&whole], |stream, [same], x| add_to::launch(stream, 4, same, x))?;
    let copy = whole.into_buffer()?;
    let buffer = x.into_buffer()?;
    assert_eq!((buffer.address(), buffer.to_vec()?), (address, vec![20, 42, 106, 106]));
    assert_eq!((copy.address() == address, copy.to_vec()?), (false, buffer.to_vec()?));
    let other = if device.is_gpu() || device.is_checker() { Device::cpu()? } else { Device::checker()? };
    assert_fails(Array::from_buffer(session, 1, other.upload(&[1])?).check(), &["the buffer is on"]);
    Ok(())
}

/// Notes the name of each span.
struct Names(Arc<Mutex<Vec<&'static str>>>);

impl tracing::Subscriber for Names {
    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &span::Attributes<'_>) -> span::Id {
        self.0.lock().unwrap().push(span.metadata().name());
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn event(&self, _: &tracing::Event<'_>) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

fn spans_cover_each_stage(device: &Device) -> Result<()> {
    let names = Arc::<Mutex<Vec<_>>>::default();
    // With a single subscriber, tracing asks only the first thread at a span whether it is wanted.
    let _second = tracing::Dispatch::new(Names(Arc::default()));
    tracing::subscriber::with_default(Names(names.clone()), || {
        let x = Array::from_vec(&Session::new(device)?, 2, vec![1, 2]);
        (2..4).try_for_each(|k| (&x * k).to_vec().map(drop))
    })?;
    let count = |name: &str| names.lock().unwrap().iter().filter(|&&other| other == name).count();
    assert_eq!(["fuse", "compile", "run"].map(count), [2, 1, 2]);
    assert!(count("wait") >= 2 && count("idle") >= 1);
    Ok(())
}

fn updates_from_several_threads_all_count(device: &Device) -> Result<()> {
    let session = Session::new(device)?;
    let x = Array::<i32>::zeros(&session, 2);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            let mut first = x.slice(ndarray::s![..1]);
            scope.spawn(move || {
                for _ in 0..1000 {
                    first += 1;
                    let add_one = |on: &Stream, x: &mut DeviceSlice<i32>| {
                        terrane_kernels::map_in_place(on, x, &expr!(|v: i32| v + 1))
                    };
                    first.with_buffer(add_one).unwrap();
                }
            });
        }
    });
    assert_eq!(x.to_vec()?, [6000, 0]);
    session.close()
}
