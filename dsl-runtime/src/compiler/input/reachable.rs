//! The functions and quotes that a kernel can reach, found with no lowering and no constant evaluated.

use std::any::TypeId;

use rustc_hash::FxHashMap;

use super::Source;
use crate::tree::{Body, Describe, Fact, Form};

pub(crate) struct Reachable {
    /// Each once. Bundles depend on their order, which follows from the source alone.
    pub bodies: Vec<Body>,
    /// The types that come from no body: those of spliced values, and of a built kernel's parameters.
    pub spliced_types: Vec<Describe>,
    indices: FxHashMap<TypeId, usize>,
}

impl Reachable {
    pub fn of(source: &Source) -> Self {
        let spliced_types = source.built_params().to_vec();
        let mut reachable = Self { bodies: Vec::new(), spliced_types, indices: FxHashMap::default() };
        reachable.add(source.body);
        for node in source.quotes().flat_map(|quote| quote.nodes()) {
            match *node.form() {
                Form::Code(body, _) => reachable.add(body),
                Form::Constant(ty, _) | Form::Input(ty, _) => reachable.spliced_types.push(ty),
                Form::List | Form::Symbol(_) => {}
            }
        }
        let mut visited = 0;
        while let Some(&body) = reachable.bodies.get(visited) {
            for callee in body.facts.iter().flat_map(Fact::callees) {
                reachable.add(callee);
            }
            for helper in body.included().iter().flat_map(|function| function.helpers) {
                reachable.add(helper());
            }
            visited += 1;
        }
        reachable
    }

    fn add(&mut self, body: Body) {
        self.indices.entry(body.id).or_insert_with(|| {
            self.bodies.push(body);
            self.bodies.len() - 1
        });
    }

    /// Where the body with this [`Body::id`] is in [`Self::bodies`].
    pub fn index_of(&self, id: TypeId) -> Option<usize> {
        self.indices.get(&id).copied()
    }
}
