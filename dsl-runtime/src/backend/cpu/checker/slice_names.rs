//! What the checker's findings call a kernel's slices.

use crate::compiler::Source;
use crate::tree::{Describe, Fact, Form, Input, Quote, Shape};

/// A name for each slice, in the order in which the lowering makes them parameters. Device variables follow, with none.
pub(in crate::backend::cpu) fn of(source: &Source) -> Vec<String> {
    let mut names = Vec::new();
    if let Some(built) = &source.built {
        for (&ty, number) in built.params.iter().zip(1..) {
            add_slices(ty, "", &|path| in_argument(number, path), &mut names);
        }
        add_spliced(&built.code, "the kernel", &mut names);
        return names;
    }
    let tree = source.body.tree;
    for (index, (param, name)) in tree.params.iter().zip(tree.parameter_names).enumerate() {
        let name_of = |path: &str| match name.is_empty() {
            true => in_argument(index + 1, path),
            false => format!("`{name}{path}`"),
        };
        if let Some((_, quote)) = source.shaping.iter().find(|(shaped, _)| *shaped == index) {
            add_spliced(quote, &name_of(""), &mut names);
        } else if let Some(Fact::Type(ty)) = param.ty.map(|fact| source.body.facts[fact as usize]) {
            add_slices(ty, "", &name_of, &mut names);
        }
    }
    names
}

/// Names the part at `path` of an argument that has only a number.
fn in_argument(number: usize, path: &str) -> String {
    match path.strip_prefix('.') {
        Some(fields) => format!("`{fields}` in argument {number}"),
        None => format!("argument {number}"),
    }
}

/// Adds the slices in a value of this type, which is the part at `path` of a parameter.
fn add_slices(ty: Describe, path: &str, name_of: &dyn Fn(&str) -> String, names: &mut Vec<String>) {
    match ty().shape {
        Shape::Slice(_) => names.push(name_of(path)),
        Shape::Pointer { to, .. } => add_slices(to, path, name_of, names),
        Shape::Struct(fields) | Shape::Model(fields) => {
            for field in fields {
                add_slices(field.ty, &format!("{path}.{}", field.name), name_of, names);
            }
        }
        _ => {}
    }
}

fn add_spliced(quote: &Quote, owner: &str, names: &mut Vec<String>) {
    let inputs = quote.summary().inputs.iter();
    let buffers = inputs.filter(|input| matches!(input.form(), Form::Input(_, Input::Buffer { .. })));
    names.extend((1..=buffers.count()).map(|number| format!("buffer {number} spliced into {owner}")));
}
