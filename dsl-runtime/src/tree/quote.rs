//! Code that the host builds while it runs: an immutable graph, whose nodes may be shared.
//!
//! A graph can be far deeper than a stack allows, so nothing here recurses.

use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::convert::Infallible;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Body, Datum, Describe, DeviceType, Digest};

/// An `Expr` without its type.
#[derive(Clone)]
pub struct Quote(Arc<QuoteNode>);

/// See [`Quote::identity`].
pub(crate) type QuoteId = ([usize; 4], Option<std::any::TypeId>);

type QuoteParts = SmallVec<[Quote; 4]>;

struct QuoteNode {
    form: Form,
    parts: QuoteParts,
    /// Of everything but which variables are the same.
    outline: u128,
    has_variables: bool,
    /// The expressions in it, with each shared part written out wherever it is used.
    size: u64,
    depth: u64,
    summary: OnceLock<QuoteSummary>,
}

pub(crate) enum Form {
    /// What one `expr!` says, and the function that gives that. The parts are its splices.
    Code(Body, fn() -> Body),
    /// The parts are statements.
    List,
    Constant(Describe, Datum),
    /// A variable, with its name for errors.
    Symbol(Cow<'static, str>),
    /// A variable that each launch passes.
    Input(Describe, Input),
}

pub(crate) enum Input {
    Value {
        bytes: SmallVec<[u8; 16]>,
        align: usize,
    },
    /// `shared` is the launch's to interpret. `identity` names the elements.
    Buffer {
        identity: QuoteId,
        shared: Box<dyn Any + Send + Sync>,
    },
}

/// What a launch needs of a whole quote.
pub(crate) struct QuoteSummary {
    /// The same for two quotes that differ only in the values of inputs and the identities of variables.
    pub hash: u128,
    /// Each distinct input, in the order in which they are passed.
    pub inputs: QuoteParts,
}

impl Quote {
    fn new(form: Form, parts: QuoteParts, identity: impl FnOnce(&mut Digest, &Form)) -> Self {
        let mut digest = Digest::after(0);
        digest.add(std::mem::discriminant(&form));
        identity(&mut digest, &form);
        parts.iter().for_each(|part| digest.bits(part.0.outline));
        Self::outlined(form, parts, digest.value())
    }

    /// A node whose [`outline`](Self::outline) is known.
    #[inline]
    pub(crate) fn outlined(form: Form, parts: QuoteParts, outline: u128) -> Self {
        let own = if let Form::Code(body, _) = &form { body.tree.nodes.len() as u64 } else { 1 };
        Self(Arc::new(QuoteNode {
            outline,
            has_variables: matches!(form, Form::Symbol(_) | Form::Input(..))
                || parts.iter().any(|part| part.0.has_variables),
            size: parts.iter().fold(own, |size, part| size.saturating_add(part.0.size)),
            depth: parts.iter().map(|part| part.0.depth + 1).max().unwrap_or(0),
            summary: OnceLock::new(),
            form,
            parts,
        }))
    }

    #[inline]
    pub(crate) fn code(source: fn() -> Body, splices: impl IntoIterator<Item = Self>) -> Self {
        let body = source();
        Self::new(Form::Code(body, source), splices.into_iter().collect(), |digest, _| digest.add(body.id))
    }

    pub(crate) fn list(statements: impl IntoIterator<Item = Self>) -> Self {
        Self::new(Form::List, statements.into_iter().collect(), |_, _| {})
    }

    pub fn constant<T: DeviceType>(value: &T) -> Self {
        Self::new(Form::Constant(T::__describe, value.__encode()), QuoteParts::new(), |digest, form| {
            digest.add(typeid::of::<T>());
            if let Form::Constant(_, datum) = form {
                digest.add(datum);
            }
        })
    }

    pub(crate) fn symbol(name: Cow<'static, str>) -> Self {
        Self::new(Form::Symbol(name), QuoteParts::new(), |_, _| {})
    }

    /// An input that the code sees as a `T`.
    pub(crate) fn input<T: DeviceType + 'static>(input: Input) -> Self {
        Self::new(Form::Input(T::__describe, input), QuoteParts::new(), |digest, _| {
            digest.add(TypeId::of::<T>())
        })
    }

    pub(crate) fn form(&self) -> &Form {
        &self.0.form
    }

    pub(crate) fn parts(&self) -> &[Self] {
        &self.0.parts
    }

    /// The same in every process that runs this executable.
    pub(crate) fn outline(&self) -> u128 {
        self.0.outline
    }

    pub(crate) fn size(&self) -> u64 {
        self.0.size
    }

    pub(crate) fn depth(&self) -> u64 {
        self.0.depth
    }

    /// Equal for two live quotes only if they are the same node or read the same slice.
    pub(crate) fn identity(&self) -> QuoteId {
        match self.form() {
            Form::Input(_, Input::Buffer { identity, .. }) => *identity,
            _ => ([Arc::as_ptr(&self.0).addr(), 0, 0, 0], None),
        }
    }

    /// Worked out at the first call. The quote is not itself an input, or it would hold itself.
    #[inline]
    pub(crate) fn summary(&self) -> &QuoteSummary {
        self.0.summary.get_or_init(|| {
            let mut inputs = QuoteParts::new();
            let hash = self.hash_by(
                |quote| !quote.0.has_variables,
                |quote| {
                    inputs.extend(matches!(quote.form(), Form::Input(..)).then(|| quote.clone()));
                    quote.0.outline
                },
            );
            QuoteSummary { hash, inputs }
        })
    }

    /// Each distinct node, after its parts.
    pub(crate) fn nodes(&self) -> Vec<&Self> {
        let mut nodes = Vec::new();
        let mut seen = FxHashSet::default();
        // Each open node, and those of its parts that are still to be visited.
        let mut open = vec![(self, self.parts().iter())];
        while let Some((node, parts)) = open.last_mut() {
            match parts.find(|part| seen.insert(part.identity())) {
                Some(part) => open.push((part, part.parts().iter())),
                None => {
                    nodes.push(*node);
                    open.pop();
                }
            }
        }
        nodes
    }

    /// A quote that compiles to the same code and holds no buffer. It cannot be launched.
    pub(crate) fn without_buffers(&self) -> Self {
        let Ok(copy) = self.try_replace_inputs::<Infallible>(|input| match *input.form() {
            Form::Input(ty, Input::Buffer { .. }) => {
                let nothing = Form::Input(ty, Input::Value { bytes: SmallVec::new(), align: 1 });
                Ok(Some(Self::outlined(nothing, QuoteParts::new(), input.outline())))
            }
            _ => Ok(None),
        });
        copy
    }

    /// A quote of the same code, with each input for which `replacement` gives another of its type replaced.
    pub(crate) fn try_replace_inputs<E>(
        &self,
        mut replacement: impl FnMut(&Self) -> Result<Option<Self>, E>,
    ) -> Result<Self, E> {
        if matches!(self.form(), Form::Input(..)) {
            return Ok(replacement(self)?.unwrap_or_else(|| self.clone()));
        }
        let mut copies = FxHashMap::<QuoteId, Self>::default();
        for input in &self.summary().inputs {
            copies.extend(replacement(input)?.map(|new| (input.identity(), new)));
        }
        if copies.is_empty() {
            return Ok(self.clone());
        }
        for node in self.nodes() {
            let form = match *node.form() {
                Form::Code(body, source) => Form::Code(body, source),
                Form::List => Form::List,
                Form::Input(..) | Form::Constant(..) | Form::Symbol(_) => {
                    copies.entry(node.identity()).or_insert_with(|| node.clone());
                    continue;
                }
            };
            let parts = node.parts().iter().map(|part| copies[&part.identity()].clone()).collect();
            copies.insert(node.identity(), Self::outlined(form, parts, node.outline()));
        }
        Ok(copies[&self.identity()].clone())
    }

    /// A hash of the graph in which variables are numbered as they are met. `own` hashes one node, and sees
    /// each variable once. Where a node `is_whole`, that hash covers its parts too.
    pub(crate) fn hash_by(
        &self,
        is_whole: impl Fn(&Self) -> bool,
        mut own: impl FnMut(&Self) -> u128,
    ) -> u128 {
        let mut known = FxHashMap::<QuoteId, u128>::default();
        let mut variables = 0;
        // Each open node, its next part, and its hash so far.
        let mut open: SmallVec<[(&Self, usize, u128); 16]> = SmallVec::new();
        let mut next = self;
        loop {
            let mut hash = match known.get(&next.identity()) {
                Some(&hash) => hash,
                None if matches!(next.form(), Form::Symbol(_) | Form::Input(..)) => {
                    variables += 1;
                    *known.entry(next.identity()).or_insert(chain(own(next), variables))
                }
                None if is_whole(next) || next.parts().is_empty() => own(next),
                None => {
                    open.push((next, 1, own(next)));
                    next = &next.parts()[0];
                    continue;
                }
            };
            loop {
                let Some((parent, index, so_far)) = open.pop() else { return hash };
                hash = chain(so_far, hash);
                if let Some(part) = parent.parts().get(index) {
                    open.push((parent, index + 1, hash));
                    next = part;
                    break;
                }
                if Arc::strong_count(&parent.0) > 1 && !open.is_empty() {
                    known.insert(parent.identity(), hash);
                }
            }
        }
    }
}

fn chain(earlier: u128, next: u128) -> u128 {
    let mut digest = Digest::after(earlier);
    digest.bits(next);
    digest.value()
}

impl Drop for QuoteNode {
    fn drop(&mut self) {
        while let Some(part) = self.parts.pop() {
            if let Some(mut last) = Arc::into_inner(part.0) {
                self.parts.append(&mut last.parts);
            }
        }
    }
}
