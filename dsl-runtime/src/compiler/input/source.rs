//! Everything that shapes a kernel's code, before a launch is known.

use std::sync::Arc;

use super::Derivative;
use crate::tree::{Body, Describe, KernelOptions, Quote};

#[derive(Clone)]
pub(crate) struct Source {
    pub body: Body,
    /// The value of each `#[comptime]` and `impl Fn` parameter, with the parameter's index.
    pub shaping: Vec<(usize, Quote)>,
    /// If present, this is the kernel, and `body` is empty.
    pub built: Option<Arc<Built>>,
    /// If present, this derivative of the kernel is compiled in its place.
    pub derived: Option<Arc<Derived>>,
}

pub(crate) struct Derived {
    name: String,
    pub derivative: Derivative,
    /// A hash of what the host passes to it.
    pub interface: u128,
}

/// A kernel that was put together while the program ran.
pub(crate) struct Built {
    pub name: String,
    pub options: KernelOptions,
    pub params: Vec<Describe>,
    /// A list of a symbol for each parameter, then the body.
    pub code: Quote,
}

impl Source {
    pub fn written(body: Body, shaping: Vec<(usize, Quote)>) -> Self {
        Self { body, shaping, built: None, derived: None }
    }

    pub fn derived(&self, derivative: Derivative, interface: u128) -> Self {
        let name = format!("{}{}", self.kernel_name(), derivative.mode.suffix());
        Self { derived: Some(Arc::new(Derived { name, derivative, interface })), ..self.clone() }
    }

    pub fn derivative(&self) -> Option<&Derivative> {
        self.derived.as_deref().map(|derived| &derived.derivative)
    }

    pub fn name(&self) -> &str {
        self.derived.as_deref().map_or(self.kernel_name(), |derived| &derived.name)
    }

    fn kernel_name(&self) -> &str {
        self.built.as_ref().map_or(self.body.name(), |built| &built.name)
    }

    /// Each quote that the kernel takes, or is made of.
    pub fn quotes(&self) -> impl Iterator<Item = &Quote> {
        let shaping = self.shaping.iter().map(|(_, quote)| quote);
        shaping.chain(self.built.iter().map(|built| &built.code))
    }

    /// The types of the parameters, if it was built at run time.
    pub fn built_params(&self) -> &[Describe] {
        self.built.as_ref().map_or(&[], |built| &built.params)
    }

    /// A source that compiles to the same code, and keeps no buffer alive.
    pub fn without_buffers(&self) -> Self {
        let shaping = self.shaping.iter().map(|(index, quote)| (*index, quote.without_buffers()));
        let built = self.built.as_ref().map(|built| Built {
            name: built.name.clone(),
            options: KernelOptions { ..built.options },
            params: built.params.clone(),
            code: built.code.without_buffers(),
        });
        let derived = self.derived.clone();
        Self { body: self.body, shaping: shaping.collect(), built: built.map(Arc::new), derived }
    }

    pub fn options(&self) -> &KernelOptions {
        self.built.as_ref().map_or(&self.body.tree.options, |built| &built.options)
    }
}
