//! Says why no device can run a function, with the chain of calls that leads to the cause.

use std::collections::HashMap;
use std::rc::Rc;

use super::Places;
use crate::llvm::{Kind, Symbols};
use crate::ssa::{Location, Symbol};

/// An instruction that names something.
#[derive(Clone)]
pub struct Use {
    pub within: Symbol,
    pub location: Option<Rc<Location>>,
}

pub struct Chains<'a> {
    places: &'a Places,
    /// The first call of each function, which is on a shortest chain.
    calls: HashMap<Symbol, Use>,
}

impl<'a> Chains<'a> {
    pub fn new(places: &'a Places) -> Self {
        Self { places, calls: HashMap::new() }
    }

    pub fn add(&mut self, callee: Symbol, call: &Use) {
        self.calls.insert(callee, call.clone());
    }

    /// For a function that could not be read.
    pub fn refused_callee(&self, callee: Symbol, cause: &str, call: &Use, symbols: &Symbols) -> String {
        let name = symbols.name(callee);
        let first_crate = name.trim_start_matches('<').split("::").next().unwrap_or_default();
        let cause = match symbols.kind(callee) {
            Kind::Function => cause,
            _ if first_crate == "alloc"
                || name.contains("alloc::")
                || name.starts_with("__rustc::__rust_") =>
            {
                "allocates memory, and a GPU has no heap"
            }
            _ if name.contains("std::") => "needs the operating system",
            _ => "calls the operating system or a C library",
        };
        self.refusal(cause, call, Some(&name), symbols)
    }

    pub fn refusal(&self, cause: &str, usage: &Use, callee: Option<&str>, symbols: &Symbols) -> String {
        // From the innermost call outwards.
        let mut steps = Vec::new();
        for usage in std::iter::successors(Some(usage), |usage| self.calls.get(&usage.within)) {
            let Some(location) = &usage.location else {
                steps.push(symbols.name(usage.within).to_string());
                continue;
            };
            for Location { function, file, line, .. } in
                location.frames().filter(|it| !self.places.is_generated(&it.file))
            {
                steps.push(format!("{function}, at {}:{line}", without_registry(&self.places.shown(file))));
            }
        }
        steps.retain(|step| !step.starts_with(crate::cargo::ENTRY_PREFIX));
        // Of what goes on within std, only the first call matters.
        match steps.iter().take_while(|step| step.contains(", at library/")).count() {
            0 => steps.splice(..0, callee.map(str::to_owned)),
            within_std => steps.splice(..within_std - 1, None),
        };
        steps.reverse();
        format!("it {cause}, by this chain of calls:\n  {}", steps.join("\n  "))
            .replace(&self.places.module_prefix, "")
    }
}

/// A file of a crate from a registry, from that crate's folder on.
fn without_registry(file: &str) -> &str {
    file.split_once("/registry/src/")
        .and_then(|(_, rest)| rest.split_once('/'))
        .map_or(file, |(_, within)| within)
}
