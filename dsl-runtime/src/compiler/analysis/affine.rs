//! How integers and addresses change from thread to thread, from block to block and from round to round.
//!
//! Each is written as a sum of terms. A term is a constant, times some values that are not taken apart, times at
//! most one [`Index`]. The terms with no index are the *uniform part*, and those with one give its stride. For
//! `a[(block * n + thread) * 2 + 1]` of `f32`s, they are `8 * n * block`, `8 * thread` and `4`.

use super::{Addresses, Counters};
use crate::compiler::ir::{Binary, Cast, Function, Op, Root, Type, Value, Var};
use crate::tree::{Axis, Primitive};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// A value with more terms, or a term with more factors, is not taken apart.
const MOST_TERMS: usize = 12;
const MOST_FACTORS: usize = 3;

/// After this many walks every variable is taken to depend on everything.
const MOST_WALKS: usize = 12;

/// What a value can be affine in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Index {
    Thread(Axis),
    Block(Axis),
    /// The value that this `Get` reads from a loop's counter.
    Counter(Var, Value),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Term {
    pub coefficient: i64,
    pub factors: SmallVec<[Value; MOST_FACTORS]>,
    pub index: Option<Index>,
}

/// An integer, or an address's distance in bytes from a base, as a sum that wraps as the value's type does.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AffineForm {
    pub terms: Vec<Term>,
    /// Whether a part passed through a cast. The sum is then right only modulo the narrower type.
    pub has_cast: bool,
}

/// What one step of an index adds to a value's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stride {
    Constant(i64),
    /// It is known only at run time.
    Symbolic,
}

bitflags::bitflags! {
    /// What a value is computed from, besides constants and the block's size.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Dependence: u8 {
        const THREAD_X = 1 << 0;
        /// A parameter, the grid, or a thread's index along y or z.
        const LAUNCH = 1 << 1;
        /// A variable or a slot, which the thread itself has set.
        const STATE = 1 << 2;
        /// Anything else that is known only at run time.
        const DATA = 1 << 3;
    }
}

pub(crate) struct Affine<'a> {
    function: &'a Function,
    /// Only for the values that have a term with an index.
    forms: FxHashMap<Value, AffineForm>,
    dependences: Vec<Dependence>,
}

impl<'a> Affine<'a> {
    pub fn of(function: &'a Function, addresses: &Addresses, counters: &Counters) -> Self {
        let dependences = dependences(function, addresses);
        let mut affine = Self { function, forms: FxHashMap::default(), dependences };
        function.walk(function.body, &mut |value, _| {
            if let Some(form) = affine.derive(value, counters)
                && form.terms.len() <= MOST_TERMS
            {
                affine.forms.insert(value, form);
            }
        });
        affine
    }

    pub fn dependence(&self, value: Value) -> Dependence {
        self.dependences[value.index()]
    }

    pub fn form(&self, value: Value) -> AffineForm {
        match (self.forms.get(&value), self.function.known(value)) {
            (Some(form), _) => form.clone(),
            (None, Some(bits)) => {
                AffineForm::of(sign_extended(bits, self.function.type_of(value)), smallvec![], None)
            }
            (None, None) => AffineForm::of(1, smallvec![value], None),
        }
    }

    /// The form of a value, if it has a term with an index.
    fn derive(&self, value: Value, counters: &Counters) -> Option<AffineForm> {
        let op = &self.function[value].op;
        let index = |index| Some(AffineForm::of(1, smallvec![], Some(index)));
        match *op {
            Op::Primitive(Primitive::ThreadIdx(axis), _) => index(Index::Thread(axis)),
            Op::Primitive(Primitive::BlockIdx(axis), _) => index(Index::Block(axis)),
            Op::Get(var) if counters.get(var).is_some() => index(Index::Counter(var, value)),
            _ if self.function.type_of(value) == Type::I128 => None,
            _ if !op.any_operand(|operand| self.forms.contains_key(&operand)) => None,
            Op::Binary(Binary::Add, a, b) => Some(self.form(a).plus(self.form(b))),
            Op::Binary(Binary::Sub, a, b) => Some(self.form(a).plus(self.form(b).scaled(-1))),
            Op::Binary(Binary::Mul, a, b) => self.product(a, b).or_else(|| self.product(b, a)),
            Op::Binary(Binary::Shl, a, by) => {
                let factor = 1i64.checked_shl(self.function.known(by)?.try_into().ok()?)?;
                Some(self.form(a).scaled(factor))
            }
            Op::Cast(Cast::ZeroExtend | Cast::SignExtend | Cast::Truncate, a) => {
                Some(AffineForm { has_cast: true, ..self.form(a) })
            }
            Op::Offset { base, index, stride } => {
                Some(self.form(base).plus(self.form(index).scaled(stride as i64)))
            }
            _ => None,
        }
    }

    /// `a * b`, if `b` has no index.
    fn product(&self, a: Value, b: Value) -> Option<AffineForm> {
        if self.forms.contains_key(&b) {
            return None;
        }
        let by = self.form(b).terms.pop()?;
        let mut form = self.form(a).scaled(by.coefficient);
        for term in &mut form.terms {
            term.factors.extend_from_slice(&by.factors);
        }
        form.terms.iter().all(|term| term.factors.len() <= MOST_FACTORS).then_some(form)
    }
}

impl AffineForm {
    fn of(coefficient: i64, factors: SmallVec<[Value; MOST_FACTORS]>, index: Option<Index>) -> Self {
        Self { terms: vec![Term { coefficient, factors, index }], has_cast: false }
    }

    /// The stride in the indices that pass a test. The factors may depend on those in other ways too.
    pub fn stride(&self, is_wanted: impl Fn(Index) -> bool) -> Stride {
        let mut sum = 0i64;
        for term in self.terms.iter().filter(|term| term.index.is_some_and(&is_wanted)) {
            if !term.factors.is_empty() {
                return Stride::Symbolic;
            }
            sum = sum.wrapping_add(term.coefficient);
        }
        Stride::Constant(sum)
    }

    fn scaled(mut self, factor: i64) -> Self {
        for term in &mut self.terms {
            term.coefficient = term.coefficient.wrapping_mul(factor);
        }
        self
    }

    fn plus(mut self, other: Self) -> Self {
        self.has_cast |= other.has_cast;
        for term in other.terms {
            match self.terms.iter_mut().find(|own| own.index == term.index && own.factors == term.factors) {
                Some(own) => own.coefficient = own.coefficient.wrapping_add(term.coefficient),
                None => self.terms.push(term),
            }
        }
        self
    }
}

fn sign_extended(bits: u128, ty: Type) -> i64 {
    let unused = 64u32.saturating_sub(ty.bits());
    (bits as i64) << unused >> unused
}

/// Follows the flow of data, and not the conditions under which a variable is set.
fn dependences(function: &Function, addresses: &Addresses) -> Vec<Dependence> {
    let mut values = vec![Dependence::empty(); function.instructions.len()];
    let mut vars = vec![Dependence::STATE; function.vars.len()];
    for walk in 0.. {
        if walk == MOST_WALKS {
            vars.fill(Dependence::all());
        }
        let mut has_grown = false;
        function.walk(function.body, &mut |value, op| {
            let mut dependence = match *op {
                Op::Get(var) => vars[var.index()],
                _ => own_dependence(op, addresses),
            };
            op.each_operand(|operand| dependence |= values[operand.index()]);
            values[value.index()] = dependence;
            if let Op::Set(var, _) = *op {
                has_grown |= !vars[var.index()].contains(dependence);
                vars[var.index()] |= dependence;
            }
        });
        if !has_grown {
            break;
        }
    }
    values
}

fn own_dependence(op: &Op, addresses: &Addresses) -> Dependence {
    match *op {
        Op::Primitive(Primitive::ThreadIdx(Axis::X), _) => Dependence::THREAD_X,
        Op::Primitive(Primitive::BlockDim(_), _) | Op::SlotAddress(_) | Op::Set(..) => Dependence::empty(),
        Op::Const(_) | Op::ConstantAddress(_) => Dependence::empty(),
        Op::Argument(_) => Dependence::DATA,
        Op::Load { address, .. } if matches!(addresses.root(address), Root::Slot(_) | Root::Constant(_)) => {
            Dependence::STATE
        }
        _ if op.is_leaf() => Dependence::LAUNCH,
        _ if op.is_pure() => Dependence::empty(),
        _ => Dependence::DATA,
    }
}
