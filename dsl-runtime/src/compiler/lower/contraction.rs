//! Float arithmetic in a kernel that is marked `contract` or `fast_math`.
//!
//! The walk itself decides what is fused and what is approximated, and writes only strict operations. So no pass, no
//! launch and no back end has a say, and every variant of the kernel rounds alike.
//!
//! A multiplication in the user's code is noted as a [`Product`]. An addition or subtraction that gets that very value
//! becomes an `Fma` of its factors. A value that has been through memory or a join is another one, and so is rounded.
//!
//! The walk sees more in some compilations than in others: a function may be inlined or called, and only when it is
//! inlined are its arguments constants that prune branches. So a product is also rounded wherever that could matter:
//! on its way into or out of a function that might be called, out of a branch, and into an array.

use super::Lowering;
use super::value::{Data, RustValue};
use crate::compiler::ir::{Binary, Op, Type, Value};
use crate::tree::{Body, Fact, Inline, Node, Primitive};

/// A function with at most this many nodes, counting those of the user's functions that it calls, is always inlined.
const MOST_NODES: usize = 128;

/// The factors of a value that may be fused.
#[derive(Clone, Copy)]
pub(super) struct Product(Value, Value);

impl Lowering {
    /// `a op b`, for floats.
    pub(super) fn float_arithmetic(&mut self, op: Binary, a: Value, b: Value) -> Value {
        if !self.contracts {
            return self.builder.binary(op, a, b);
        }
        // The library's maths depends on each rounding. Its twins of other crates, which stand for the user's own
        // arithmetic, are told apart by `#[inline(always)]`.
        let is_users = !self.is_in_library() || self.frame().body.tree.inline == Inline::Always;
        match (op, self.product(a), self.product(b)) {
            (Binary::FAdd, Some(product), _) => self.fuse(product, b),
            (Binary::FAdd, None, Some(product)) => self.fuse(product, a),
            (Binary::FSub, Some(product), _) => {
                let addend = self.negate(b);
                self.fuse(product, addend)
            }
            (Binary::FSub, None, Some(Product(left, right))) => {
                let left = self.negate(left);
                self.fuse(Product(left, right), a)
            }
            (Binary::FMul, ..) if is_users => self.multiply(a, b),
            (Binary::FDiv, ..) if is_users && self.fast_math => self.approximate_quotient(a, b),
            _ => self.builder.binary(op, a, b),
        }
    }

    /// `-value`, for a float. The negation of a product is a product.
    pub(super) fn float_negation(&mut self, value: Value) -> Value {
        let negation = self.negate(value);
        if let Some(Product(left, right)) = self.product(value) {
            let left = self.negate(left);
            self.per_function.products.insert(negation, Product(left, right));
        }
        negation
    }

    /// The same value, none of whose parts can be fused any more.
    pub(super) fn round_products(&mut self, mut value: RustValue) -> RustValue {
        if let Data::Leaves(leaves) = &mut value.data {
            for leaf in leaves {
                if self.product(*leaf).is_some() {
                    let op = self.builder.function[*leaf].op.clone();
                    *leaf = self.builder.value(op, self.builder.function.type_of(*leaf));
                }
            }
        }
        value
    }

    /// Whether a function is inlined so that products can pass through it.
    pub(super) fn is_inlined_to_contract(&self, body: Body) -> bool {
        let has_return = || body.tree.nodes.iter().any(|node| matches!(node, Node::Return(_)));
        let mut budget = MOST_NODES;
        self.contracts
            && body.tree.inline == Inline::Automatic
            && !body.tree.is_library()
            && fits(body, &mut budget)
            && !has_return()
    }

    /// Whether products keep their factors on the way into and out of a call.
    pub(super) fn passes_products(&self, body: Body, args: &[RustValue]) -> bool {
        body.tree.inline == Inline::Always
            || args.iter().any(|arg| arg.ty.has_closures)
            || self.is_inlined_to_contract(body)
    }

    fn product(&self, value: Value) -> Option<Product> {
        self.per_function.products.get(&value).copied()
    }

    fn negate(&mut self, value: Value) -> Value {
        self.builder.value(Op::FNeg(value), self.builder.function.type_of(value))
    }

    fn multiply(&mut self, a: Value, b: Value) -> Value {
        let rounded = self.builder.binary(Binary::FMul, a, b);
        self.per_function.products.insert(rounded, Product(a, b));
        rounded
    }

    fn fuse(&mut self, Product(left, right): Product, addend: Value) -> Value {
        let ty = self.builder.function.type_of(addend);
        self.builder.value(Op::Primitive(Primitive::Fma, vec![left, right, addend]), ty)
    }

    /// A division under `fast_math`.
    fn approximate_quotient(&mut self, dividend: Value, divisor: Value) -> Value {
        let ty = self.builder.function.type_of(dividend);
        match (self.builder.known(dividend), self.builder.known(divisor)) {
            (None, Some(bits)) if let Some(bits) = normal_reciprocal(bits, ty) => {
                let reciprocal = self.builder.constant(bits, ty);
                self.multiply(dividend, reciprocal)
            }
            (_, None) if ty == Type::F32 => {
                self.builder.value(Op::Primitive(Primitive::FastDiv, vec![dividend, divisor]), ty)
            }
            _ => self.builder.binary(Binary::FDiv, dividend, divisor),
        }
    }
}

/// Takes a function's nodes from the budget, and those of the user's functions that it calls. Recursion never fits.
fn fits(body: Body, budget: &mut usize) -> bool {
    let Some(rest) = budget.checked_sub(body.tree.nodes.len().max(1)) else { return false };
    *budget = rest;
    body.facts.iter().flat_map(Fact::callees).all(|callee| callee.tree.is_library() || fits(callee, budget))
}

/// The bits of a constant's reciprocal, unless that has lost digits or is not finite.
fn normal_reciprocal(bits: u128, ty: Type) -> Option<u128> {
    if ty == Type::F32 {
        let reciprocal = f32::from_bits(bits as u32).recip();
        reciprocal.is_normal().then(|| reciprocal.to_bits().into())
    } else {
        let reciprocal = f64::from_bits(bits as u64).recip();
        reciprocal.is_normal().then(|| reciprocal.to_bits().into())
    }
}
