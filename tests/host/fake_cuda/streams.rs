//! Streams, events and graphs, whose work runs only when something waits for it.

use crate::{Outcome, State, device, give, setting};
use std::cell::Cell;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

const NOT_READY: u32 = 600;
/// `CU_STREAM_CAPTURE_MODE_GLOBAL`.
const GLOBAL: u32 = 0;

thread_local! {
    static CAPTURE_MODE: Cell<u32> = const { Cell::new(GLOBAL) };
}

pub type Work = Arc<dyn Fn(&mut State) + Send + Sync>;

/// A stream, and how many of its steps.
type Point = (usize, usize);

#[derive(Clone)]
enum Step {
    Work(Work),
    Host(unsafe extern "C" fn(usize), usize),
    Follow(Point),
}

struct UserObject {
    destroy: unsafe extern "C" fn(usize),
    data: usize,
}

impl Drop for UserObject {
    fn drop(&mut self) {
        unsafe { (self.destroy)(self.data) }
    }
}

#[derive(Default)]
struct Stream {
    steps: VecDeque<Step>,
    done: usize,
    captured: Option<Vec<Step>>,
    is_capture_global: bool,
    /// What the graph that is being captured keeps.
    retained: Vec<Arc<UserObject>>,
    /// What the device's clock said as each step ended.
    ended_at: Vec<usize>,
}

#[derive(Default)]
pub struct Streams {
    streams: HashMap<usize, Stream>,
    events: HashMap<usize, Point>,
    graphs: HashMap<usize, Vec<Step>>,
    queries: usize,
    /// The device's clock, which only kernels advance.
    pub micros: usize,
}

impl State {
    fn stream(&mut self, stream: usize) -> &mut Stream {
        self.streams.streams.entry(stream).or_default()
    }

    fn push(&mut self, stream: usize, step: Step) -> Outcome {
        self.require_own(stream);
        let stream = self.stream(stream);
        match &mut stream.captured {
            Some(captured) => captured.push(step),
            None => stream.steps.push_back(step),
        }
        Ok(())
    }

    pub fn queue(&mut self, stream: usize, work: impl Fn(&mut State) + Send + Sync + 'static) -> Outcome {
        self.push(stream, Step::Work(Arc::new(work)))
    }

    pub fn is_capturing(&self, stream: usize) -> bool {
        self.streams.streams.get(&stream).is_some_and(|stream| stream.captured.is_some())
    }

    /// For the calls that spoil another thread's capture, unless this one says that they have no part in it.
    pub fn require_no_global_capture(&self) {
        let is_global = |stream: &Stream| stream.captured.is_some() && stream.is_capture_global;
        assert!(CAPTURE_MODE.get() != GLOBAL || !self.streams.streams.values().any(is_global), "a capture was spoilt");
    }

    fn micros_at(&self, (stream, steps): Point) -> Option<usize> {
        let Some(last) = steps.checked_sub(1) else { return Some(0) };
        self.streams.streams[&stream].ended_at.get(last).copied()
    }

    fn end(&mut self, stream: usize) -> Point {
        (stream, self.stream(stream).done + self.stream(stream).steps.len())
    }

    /// Runs up to `point`, and says whether it got there. Host work stops it unless it may `block`.
    fn reach(&mut self, (stream, until): Point, block: bool) -> bool {
        while self.stream(stream).done < until {
            match self.stream(stream).steps[0].clone() {
                Step::Work(work) => work(self),
                Step::Host(work, data) if block => self.guard_managed(|| unsafe { work(data) }),
                Step::Follow(point) if self.reach(point, block) => {}
                _ => return false,
            }
            self.stream(stream).steps.pop_front();
            self.stream(stream).done += 1;
            let now = self.streams.micros;
            self.stream(stream).ended_at.push(now);
        }
        true
    }

    pub fn finish(&mut self, stream: usize) -> Outcome {
        self.require_own(stream);
        let end = self.end(stream);
        self.reach(end, true);
        self.require_context()
    }

    fn event(&self, event: usize) -> Point {
        self.require_own(event);
        self.streams.events.get(&event).copied().unwrap_or_default()
    }
}

entry_points! { in_context state;
    fn cuCtxSynchronize() {
        let own = |stream: &usize| state.owners.get(stream) == Some(&device());
        let streams: Vec<_> = state.streams.streams.keys().copied().filter(own).collect();
        streams.into_iter().try_for_each(|stream| state.finish(stream))
    }
    fn cuStreamCreate(stream: *mut usize, _flags: u32) { give(stream, state.create()) }
    fn cuStreamDestroy_v2(stream: usize) { state.finish(stream).and_then(|()| state.destroy(stream)) }
    fn cuStreamSynchronize(stream: usize) {
        if setting("waits_spoil_captures", 0) == 1 {
            state.require_no_global_capture();
            assert!(!state.is_capturing(stream), "a stream was waited for during its capture");
        }
        state.finish(stream)
    }
    fn cuStreamWaitEvent(stream: usize, event: usize, _flags: u32) {
        state.push(stream, Step::Follow(state.event(event)))
    }
    fn cuLaunchHostFunc(stream: usize, work: unsafe extern "C" fn(usize), data: usize) {
        state.push(stream, Step::Host(work, data))
    }

    fn cuEventCreate(event: *mut usize, _flags: u32) { give(event, state.create()) }
    fn cuEventDestroy_v2(event: usize) { state.destroy(event) }
    fn cuEventRecord(event: usize, stream: usize) {
        state.require_own(event);
        state.require_own(stream);
        assert!(!state.is_capturing(stream), "an event was captured");
        let end = state.end(stream);
        state.streams.events.insert(event, end);
        Ok(())
    }
    fn cuEventSynchronize(event: usize) { state.reach(state.event(event), true); state.require_context() }
    fn cuEventQuery(event: usize) {
        state.require_no_global_capture();
        // Whoever keeps asking must see progress.
        state.streams.queries += 1;
        let (stream, until) = state.event(event);
        let hurry = state.streams.queries % 5 == 0;
        let done = state.stream(stream).done >= until || hurry && state.reach((stream, until), false);
        if done { Ok(()) } else { Err(NOT_READY) }
    }
    fn cuEventElapsedTime(milliseconds: *mut f32, start: usize, end: usize) {
        let [start, end] = [start, end].map(|event| state.micros_at(state.event(event)));
        give(milliseconds, (end.ok_or(NOT_READY)? as f32 - start.ok_or(NOT_READY)? as f32) / 1e3)
    }

    fn cuStreamBeginCapture_v2(stream: usize, mode: u32) {
        state.stream(stream).is_capture_global = mode == GLOBAL;
        state.stream(stream).captured = Some(Vec::new());
        Ok(())
    }
    fn cuStreamIsCapturing(stream: usize, status: *mut u32) { give(status, state.is_capturing(stream).into()) }
    fn cuStreamGetCaptureInfo_v2(
        stream: usize, status: *mut u32, _id: usize, graph: *mut usize, _nodes: usize, _count: usize
    ) {
        state.require_own(stream);
        // Until its capture ends, a graph goes by its stream's handle.
        give(graph, stream).and(give(status, state.is_capturing(stream).into()))
    }
    fn cuStreamGetId(stream: usize, id: *mut usize) { state.require_own(stream); give(id, stream) }
    fn cuUserObjectCreate(
        object: *mut *const UserObject, data: usize, destroy: unsafe extern "C" fn(usize), _count: u32, _flags: u32
    ) {
        give(object, Arc::into_raw(Arc::new(UserObject { destroy, data })))
    }
    fn cuGraphRetainUserObject(graph: usize, object: *const UserObject, _count: u32, _flags: u32) {
        Arc::increment_strong_count(object);
        let object = Arc::from_raw(object);
        state.stream(graph).retained.push(object);
        Ok(())
    }
    fn cuUserObjectRelease(object: *const UserObject, _count: u32) { Arc::decrement_strong_count(object); Ok(()) }
    fn cuThreadExchangeStreamCaptureMode(mode: *mut u32) { give(mode, CAPTURE_MODE.replace(*mode)) }
    fn cuStreamEndCapture(stream: usize, graph: *mut usize) {
        let handle = state.create();
        let mut steps = state.stream(stream).captured.take().unwrap();
        // A last step holds them, in each copy of the graph and each replay.
        let retained = std::mem::take(&mut state.stream(stream).retained);
        steps.push(Step::Work(Arc::new(move |_| _ = retained.len())));
        state.streams.graphs.insert(handle, steps);
        give(graph, handle)
    }
    fn cuGraphInstantiateWithFlags(ready: *mut usize, graph: usize, _flags: u64) {
        let (handle, steps) = (state.create(), state.streams.graphs[&graph].clone());
        state.streams.graphs.insert(handle, steps);
        give(ready, handle)
    }
    fn cuGraphLaunch(graph: usize, stream: usize) {
        state.require_own(graph);
        state.streams.graphs[&graph].clone().into_iter().try_for_each(|step| state.push(stream, step))
    }
    fn cuGraphDestroy(graph: usize) { state.streams.graphs.remove(&graph); state.destroy(graph) }
    fn cuGraphExecDestroy(graph: usize) { state.streams.graphs.remove(&graph); state.destroy(graph) }
}
