//! Finds the slices whose every access is to the thread's own element, or to one at a fixed distance from that.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::compiler::input::Derivative;
use crate::compiler::ir::{Cast, Function, Op, Type, Value};
use crate::compiler::passes::derivative::accumulate::polynomial::{Factor, Polynomial};
use crate::compiler::passes::derivative::accumulate::{Access, Update};
use crate::compiler::passes::derivative::interface::Length;

/// How far an element lies from the thread's own, along each axis.
pub(super) type Shift = Vec<Polynomial>;

/// How threads map to elements: `x + width * (y + height * z)`.
#[derive(Clone, PartialEq)]
pub(super) struct Layout {
    /// The thread's index in the grid, along each axis that has more than one.
    pub coordinates: Vec<Polynomial>,
    /// Of each of those axes but the last.
    pub lengths: Vec<(Length, Polynomial)>,
}

/// A slice whose adjoint is gathered.
pub(super) struct Gathered {
    pub slice: usize,
    pub element_bytes: u64,
    /// The offset and the type of each float that is accessed in an element.
    pub fields: BTreeMap<u64, Type>,
    /// The shift and the field of each access.
    pub accesses: FxHashMap<Value, (Shift, u64, Update)>,
    /// Whether the kernel also reads the adjoint, which it then does only at the thread's own element.
    pub is_read: bool,
}

impl Gathered {
    pub fn covers_elements(&self) -> bool {
        self.fields.values().map(|ty| ty.bytes()).sum::<u64>() == self.element_bytes
    }
}

pub(super) fn is_zero(shift: &Shift) -> bool {
    shift.iter().all(|distance| distance.0.is_empty())
}

fn coordinates(derivative: &Derivative) -> Vec<Polynomial> {
    let [along_y, along_z] = derivative.has_more_blocks;
    let along = |(axis, has_blocks): (usize, bool)| {
        let threads = i64::from(derivative.block[axis]);
        let in_block = Polynomial::term((threads > 1).into(), &[Factor::Thread(axis)]);
        in_block.plus(has_blocks.into(), &Polynomial::term(threads, &[Factor::Block(axis)]))
    };
    let mut coordinates: Vec<_> = [true, along_y, along_z].into_iter().enumerate().map(along).collect();
    while coordinates.pop_if(|coordinate| coordinate.0.is_empty()).is_some() {}
    coordinates
}

/// The length that takes one stride to the next, if the host can tell it.
fn length_between(
    function: &Function,
    stride: &Polynomial,
    next: &Polynomial,
) -> Option<(Length, Polynomial)> {
    let ((factors, coefficient), (next_factors, next_coefficient)) =
        (stride.0.first_key_value()?, next.0.first_key_value()?);
    let ratio = next_coefficient.checked_div(*coefficient).filter(|&ratio| ratio > 0)?;
    let word_of = |factor: &Factor| {
        let Factor::Uniform(value) = *factor else { return None };
        let source = if let Op::Cast(Cast::ZeroExtend, source) = function[value].op { source } else { value };
        Some((
            Length::Word(function.word(source, &function.globals.parameter_layout().0)?),
            Polynomial::term(1, &[*factor]),
        ))
    };
    let constant =
        (factors == next_factors).then(|| (Length::Constant(ratio as u64), Polynomial::term(ratio, &[])));
    constant
        .into_iter()
        .chain(next_factors.iter().filter_map(word_of))
        .find(|(_, length)| stride.times(length) == *next)
}

/// Splits an element's index into its layout and its shift.
fn split(function: &Function, derivative: &Derivative, index: &Polynomial) -> Option<(Layout, Shift)> {
    let coordinates = coordinates(derivative);
    let mut strides = Vec::new();
    let mut rest = index.clone();
    for coordinate in &coordinates {
        // It is the thread's index in its block, if there is one, and its coefficient is one.
        let (factors, _) = coordinate.0.first_key_value()?;
        let stride = index.coefficient_of(factors[0]);
        rest = rest.plus(-1, &stride.times(coordinate));
        strides.push(stride);
    }
    if strides[0] != Polynomial::term(1, &[]) || !rest.is_uniform() {
        return None;
    }
    let lengths =
        strides.windows(2).map(|pair| length_between(function, &pair[0], &pair[1])).collect::<Option<_>>()?;
    // Any split of the distance among the axes is right. The least one is the fastest.
    let mut shift = Vec::new();
    for stride in strides[1..].iter().rev() {
        let (factors, &size) = stride.0.first_key_value()?;
        let steps =
            rest.0.get(factors).map_or(0, |&distance| distance.saturating_add(size / 2).div_euclid(size));
        rest = rest.plus(steps.wrapping_neg(), stride);
        shift.insert(0, Polynomial::term(steps, &[]));
    }
    shift.insert(0, rest);
    Some((Layout { coordinates, lengths }, shift))
}

/// Absent unless all the accesses have one layout, which is `layout` if that is already known.
pub(super) fn try_gather(
    function: &Function,
    derivative: &Derivative,
    polynomials: &FxHashMap<Value, Polynomial>,
    (slice, element_bytes): (usize, u64),
    accesses: &[Access],
    layout: &mut Option<Layout>,
) -> Option<Gathered> {
    let is_read = accesses.iter().any(|access| !matches!(access.update, Update::Add(_)));
    let mut gathered =
        Gathered { slice, element_bytes, fields: BTreeMap::new(), accesses: FxHashMap::default(), is_read };
    let mut common = layout.clone();
    for access in accesses {
        let bytes = polynomials.get(&access.address)?;
        let field = bytes.constant().checked_rem_euclid(element_bytes as i64)?;
        let index = bytes.plus(-field, &Polynomial::term(1, &[])).exact_quotient(element_bytes as i64)?;
        let (own, shift) = split(function, derivative, &index)?;
        let ty = function.type_of(access.instruction);
        let is_same_field = *gathered.fields.entry(field as u64).or_insert(ty) == ty;
        if *common.get_or_insert(own.clone()) != own || !is_same_field || is_read && !is_zero(&shift) {
            return None;
        }
        gathered.accesses.insert(access.instruction, (shift, field as u64, access.update));
    }
    // The variants of an enum may overlap.
    let ends = gathered.fields.iter().map(|(offset, ty)| offset + ty.bytes());
    if ends.zip(gathered.fields.keys().skip(1)).any(|(end, &next)| end > next) {
        return None;
    }
    *layout = common;
    Some(gathered)
}
