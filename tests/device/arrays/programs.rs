//! Random programs, run on arrays and on ndarray side by side.
//!
//! The oracle keeps each array as a `Vec`, and each view as an ndarray of places in it, so ndarray alone says
//! what slicing, permuting and broadcasting mean. Floats are made small whole numbers before they are summed,
//! so sums are exact in any order.

use fastrand::Rng;
use ndarray::{ArrayD, Axis, IxDyn, SliceInfoElem, Zip};
use std::cell::RefCell;
use std::rc::Rc;
use terrane::{Result, expr};
use terrane_arrays::{Array, Element, Real, Session};

const STEPS: usize = 40;

/// Runs the program that `seed` names, and panics if a result differs from ndarray's.
pub fn check(session: &Session, seed: u64) -> Result<()> {
    let mut rng = Rng::with_seed(seed);
    // Most arrays are parts of one shape, so that most operations can be fused.
    let mut shape = (0..rng.usize(1..4)).map(|_| rng.usize(2..8)).collect::<Vec<_>>();
    // Sharded, these have rows that are too far off for a halo.
    shape[0] += 25 * (seed % 2) as usize;
    let mut program = Program { session, seed, rng, shape, integers: Vec::new(), floats: Vec::new() };
    for _ in 0..2 {
        program.create();
    }
    (0..STEPS).try_for_each(|_| program.step())?;
    program.integers.iter().try_for_each(|pair| pair.compare(seed))?;
    program.floats.iter().try_for_each(|pair| pair.compare(seed))
}

/// An array or a view, and the oracle's.
struct Pair<T> {
    array: Array<T>,
    memory: Rc<RefCell<Vec<T>>>,
    places: ArrayD<usize>,
}

impl<T: Element> Pair<T> {
    fn new(array: Array<T>, values: ArrayD<T>) -> Self {
        let places = ArrayD::from_shape_vec(values.shape(), (0..values.len()).collect()).unwrap();
        Self { array, memory: Rc::new(RefCell::new(values.iter().copied().collect())), places }
    }

    fn values(&self) -> ArrayD<T> {
        self.places.mapv(|place| self.memory.borrow()[place])
    }

    fn with(&self, array: Array<T>, places: ArrayD<usize>) -> Self {
        Self { array, memory: self.memory.clone(), places }
    }

    fn view(&self) -> Self {
        self.with(self.array.view(), self.places.clone())
    }

    fn slice(&self, parts: &[SliceInfoElem]) -> Self {
        self.with(self.array.slice(parts), self.places.slice(parts).to_owned())
    }

    fn map<U: Element>(&self, ours: impl Fn(&Array<T>) -> Array<U>, theirs: impl Fn(T) -> U) -> Pair<U> {
        Pair::new(ours(&self.array), self.values().mapv(theirs))
    }

    /// `other` can be broadcast to this shape.
    fn zip<U: Element>(
        &self,
        other: &Self,
        ours: impl Fn(&Array<T>, &Array<T>) -> Array<U>,
        theirs: impl Fn(T, T) -> U,
    ) -> Pair<U> {
        let values =
            Zip::from(&self.values()).and_broadcast(&other.values()).map_collect(|&a, &b| theirs(a, b));
        Pair::new(ours(&self.array, &other.array), values)
    }

    fn write(&self, values: &ArrayD<T>) {
        Zip::from(&self.places)
            .and_broadcast(values)
            .for_each(|&place, &value| self.memory.borrow_mut()[place] = value);
    }

    fn compare(&self, seed: u64) -> Result<()> {
        assert_eq!(self.array.to_ndarray()?, self.values(), "seed {seed}");
        Ok(())
    }
}

struct Program<'a> {
    session: &'a Session,
    seed: u64,
    rng: Rng,
    shape: Vec<usize>,
    integers: Vec<Pair<i32>>,
    floats: Vec<Pair<f64>>,
}

/// A view of one of them, often a recent one.
fn pick<T: Element>(rng: &mut Rng, pool: &[Pair<T>]) -> Pair<T> {
    let pair = &pool[if rng.bool() { pool.len() - 1 } else { rng.usize(..pool.len()) }];
    match rng.u8(..8) {
        0 | 1 => {
            let mut parts: Vec<_> = pair.places.shape().iter().map(|&len| any_part(rng, len)).collect();
            if parts.len() < 3 && rng.u8(..6) == 0 {
                parts.insert(rng.usize(..=parts.len()), SliceInfoElem::NewAxis);
            }
            pair.slice(&parts)
        }
        2 => {
            let mut order: Vec<usize> = (0..pair.places.ndim()).collect();
            rng.shuffle(&mut order);
            pair.with(pair.array.permute(&order[..]), pair.places.clone().permuted_axes(&order[..]))
        }
        _ => pair.view(),
    }
}

fn any_part(rng: &mut Rng, len: usize) -> SliceInfoElem {
    match rng.u8(..24) {
        0 => part_of_len(rng, len, 0),
        1..4 if len > 0 => SliceInfoElem::Index(rng.isize(-(len as isize)..len as isize)),
        _ => {
            let count = len - rng.usize(..=len / 2);
            part_of_len(rng, len, count)
        }
    }
}

/// Takes `count` of `len` elements, with any step that fits.
fn part_of_len(rng: &mut Rng, len: usize, count: usize) -> SliceInfoElem {
    let step = if count > 1 { rng.usize(1..=(len - 1) / (count - 1)) } else { rng.usize(1..3) };
    let span = if count == 0 { 0 } else { (count - 1) * step + 1 };
    let start = rng.usize(..=len - span);
    let mut place = |at: usize| if at < len && rng.bool() { at as isize - len as isize } else { at as isize };
    let (start, end) = (place(start), Some(place(start + span)));
    SliceInfoElem::Slice { start, end, step: if rng.u8(..4) == 0 { -(step as isize) } else { step as isize } }
}

/// Two views, the second of which can be broadcast to the first. They may be of the same array.
fn pick_two<T: Element>(rng: &mut Rng, pool: &[Pair<T>]) -> (Pair<T>, Pair<T>) {
    let (a, b) = (pick(rng, pool), pick(rng, pool));
    let (a, b) = if a.places.ndim() >= b.places.ndim() { (a, b) } else { (b, a) };
    let (mut shape, extra) = (a.places.shape().to_vec(), a.places.ndim() - b.places.ndim());
    let mut parts = Vec::new();
    for (ours, &theirs) in shape[extra..].iter_mut().zip(b.places.shape()) {
        if theirs != 1 {
            *ours = theirs.min(*ours) - usize::from(theirs.min(*ours) > 2 && rng.u8(..4) == 0);
        }
        parts.push(part_of_len(rng, theirs, if theirs == 1 { 1 } else { *ours }));
    }
    let fitted: Vec<_> =
        a.places.shape().iter().zip(&shape).map(|(&len, &count)| part_of_len(rng, len, count)).collect();
    (a.slice(&fitted), b.slice(&parts))
}

/// Something that works for any type. An assignment gives nothing.
fn rearrange<T: Real + PartialOrd>(rng: &mut Rng, pool: &[Pair<T>]) -> Result<Option<Pair<T>>> {
    let (mut a, b) = pick_two(rng, pool);
    Ok(Some(match rng.u8(..9) {
        0..3 => {
            a.array.assign(&b.array)?;
            a.write(&b.values());
            return Ok(None);
        }
        3 => a,
        4 => a.map(Array::clone, |x| x),
        5 => {
            let mut shape = a.places.shape().to_vec();
            rng.shuffle(&mut shape);
            if shape.len() > 1 && rng.bool() {
                let second = shape.remove(1);
                shape[0] *= second;
            }
            let values = ArrayD::from_shape_vec(IxDyn(&shape), a.values().iter().copied().collect()).unwrap();
            Pair::new(a.array.reshape(shape), values)
        }
        6 if a.places.ndim() > 0 && !a.places.is_empty() => {
            let axis = Axis(rng.usize(..a.places.ndim()));
            let greatest =
                a.values().map_axis(axis, |lane| lane.fold(lane[0], |a, &b| if b > a { b } else { a }));
            Pair::new(a.array.max_axis(axis), greatest)
        }
        7 => a.zip(&b, |a, b| a.minimum(b), |a, b| if a < b { a } else { b }),
        _ => {
            a.zip(&b, |a, b| (a.gt(b) ^ !a.eq(b)).select(a, b), |a, b| if (a > b) ^ (a != b) { a } else { b })
        }
    }))
}

/// Adds one, and often drops an older one, so that many arrays are temporaries.
fn keep<T>(rng: &mut Rng, pool: &mut Vec<Pair<T>>, pair: Option<Pair<T>>) {
    let Some(pair) = pair else { return };
    // Otherwise all would soon be empty or single.
    if pair.places.len() < 2 && pool.iter().any(|other| other.places.len() < 2) {
        pool.retain(|other| other.places.len() >= 2);
    } else if pool.len() > 4 || (pool.len() > 1 && rng.u8(..4) > 0) {
        pool.remove(rng.usize(..pool.len()));
    }
    pool.push(pair);
}

fn tame(x: &Pair<f64>) -> Pair<f64> {
    x.map(|x| x.trunc() % 8.0, |x| x.trunc() % 8.0)
}

impl Program<'_> {
    fn create(&mut self) {
        let (session, shape) = (self.session, &self.shape[..]);
        let len = shape.iter().product::<usize>();
        let integers = match self.rng.u8(..3) {
            0 => {
                let values =
                    ArrayD::from_shape_vec(shape, (0..len as i32).map(|i| 5 - 3 * i).collect()).unwrap();
                Pair::new(Array::arange(session, 5, 5 - 3 * len as i32, -3).reshape(shape), values)
            }
            1 if shape.len() == 2 => Pair::new(
                Array::from_fn(
                    session,
                    [shape[0], shape[1]],
                    &expr!(|[i, j]: [usize; 2]| (7 * i + j * j) as i32),
                ),
                ArrayD::from_shape_fn(shape, |at| (7 * at[0] + at[1] * at[1]) as i32),
            ),
            _ => {
                let values = ArrayD::from_shape_simple_fn(shape, || self.rng.i32(-50..50));
                Pair::new(Array::from_ndarray(session, &values), values)
            }
        };
        let seed = self.rng.u64(..);
        let values = (0..len).map(|at| terrane_kernels::random::uniform::<f64>(seed, at) * 9.0).collect();
        let floats = Pair::new(
            Array::random(session, shape, seed) * 9.0,
            ArrayD::from_shape_vec(shape, values).unwrap(),
        );
        keep(&mut self.rng, &mut self.integers, Some(integers));
        keep(&mut self.rng, &mut self.floats, Some(floats));
    }

    fn step(&mut self) -> Result<()> {
        match self.rng.u8(..40) {
            0..3 => self.create(),
            3 => pick(&mut self.rng, &self.integers).compare(self.seed)?,
            4 => self.statistics()?,
            5..14 => {
                let pair = rearrange(&mut self.rng, &self.integers)?;
                keep(&mut self.rng, &mut self.integers, pair);
            }
            14..18 => {
                let pair = rearrange(&mut self.rng, &self.floats)?;
                keep(&mut self.rng, &mut self.floats, pair);
            }
            18..32 => {
                let pair = self.integer();
                keep(&mut self.rng, &mut self.integers, pair);
            }
            _ => {
                let pair = self.float();
                keep(&mut self.rng, &mut self.floats, Some(pair));
            }
        }
        Ok(())
    }

    fn integer(&mut self) -> Option<Pair<i32>> {
        let ((mut a, b), k) = (pick_two(&mut self.rng, &self.integers), self.rng.i32(1..9));
        let total = |values: ArrayD<i32>, axis| values.fold_axis(axis, 0i32, |sum, &x| sum.wrapping_add(x));
        Some(match self.rng.u8(..12) {
            0 => a.zip(&b, |a, b| a + b, i32::wrapping_add),
            1 => a.zip(&b, |a, b| b * k - a, |a, b| b.wrapping_mul(k).wrapping_sub(a)),
            2 => a.zip(&b, |a, b| a / (b | 1), |a, b| a.wrapping_div(b | 1)),
            3 => a.zip(&b, |a, b| (a ^ b) >> (k & 3), |a, b| (a ^ b) >> (k & 3)),
            4 => a.map(|a| a.mapv(&expr!(|x: i32| x.rotate_left(3))), |x| x.rotate_left(3)),
            5 => pick(&mut self.rng, &self.floats).map(Array::cast, |x| x as i32),
            6 if a.places.ndim() > 0 => {
                let axis = Axis(self.rng.usize(..a.places.ndim()));
                Pair::new(a.array.sum_axis(axis), total(a.values(), axis))
            }
            7 => {
                let sum = b.values().fold(0i32, |sum, &x| sum.wrapping_add(x));
                a.map(|a| a - b.array.sum(), |x| x.wrapping_sub(sum))
            }
            8 => {
                let product = b.values().fold(1i32, |product, &x| product.wrapping_mul(x | 1));
                a.map(|a| -a * (&b.array | 1).product(), |x| x.wrapping_neg().wrapping_mul(product))
            }
            _ => {
                let sums =
                    Zip::from(&a.values()).and_broadcast(&b.values()).map_collect(|a, b| a.wrapping_add(*b));
                a.array += &b.array;
                a.write(&sums);
                return None;
            }
        })
    }

    fn float(&mut self) -> Pair<f64> {
        let ((a, b), k) = (pick_two(&mut self.rng, &self.floats), self.rng.f64());
        match self.rng.u8(..7) {
            0 => a.zip(&b, |a, b| a * k + b, |a, b| a * k + b),
            1 => a.zip(&b, |a, b| a / (b.abs() + 1.0), |a, b| a / (b.abs() + 1.0)),
            2 => a.zip(&b, |a, b| (a * a + b * b).sqrt(), |a, b| (a * a + b * b).sqrt()),
            3 => pick(&mut self.rng, &self.integers).map(Array::cast, |x| x as f64),
            4 | 5 if a.places.ndim() == 2 => {
                let a = tame(&a);
                let matrix = a.values().into_dimensionality::<ndarray::Ix2>().unwrap();
                match self.rng.bool() {
                    true => Pair::new(a.array.matmul(&a.array.t()), matrix.dot(&matrix.t()).into_dyn()),
                    false => Pair::new(a.array.t().matmul(&a.array), matrix.t().dot(&matrix).into_dyn()),
                }
            }
            _ => {
                let b = tame(&b);
                let sum = b.values().sum();
                a.map(|a| b.array.sum() - a, |x| sum - x)
            }
        }
    }

    /// These round, so nothing else is computed from them.
    fn statistics(&mut self) -> Result<()> {
        let a = pick(&mut self.rng, &self.floats);
        if a.places.ndim() == 0 || a.places.is_empty() {
            return a.compare(self.seed);
        }
        let (values, axis) = (a.values(), Axis(self.rng.usize(..a.places.ndim())));
        let (found, expected) = match self.rng.bool() {
            true => (a.array.std_axis(axis, 0.0).to_ndarray()?, values.std_axis(axis, 0.0)),
            false => (a.array.mean().to_ndarray()?, ndarray::arr0(values.mean().unwrap()).into_dyn()),
        };
        let tolerance = 1e-12 * values.fold(1.0f64, |most, x| most.max(x.abs()));
        let is_close = Zip::from(&found).and(&expected).all(|a, b| (a - b).abs() <= tolerance);
        assert!(is_close, "seed {}: {found} is not {expected}", self.seed);
        Ok(())
    }
}
