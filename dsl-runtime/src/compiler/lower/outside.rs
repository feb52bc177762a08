//! `call_llvm`: a call, by name, of an LLVM intrinsic or of linked code.

use super::value::RustValue;
use super::{Flow, Lowering};
use crate::compiler::ir::{Op, Type};
use crate::compiler::layout::{Kind, Layout, Ty};

/// The one register that holds a value of this type.
fn register(ty: &Layout) -> Option<Type> {
    match (&ty.kind, ty.leaves.as_deref()) {
        (Kind::Pointer { .. }, Some([_])) => Some(Type::Ptr),
        _ => ty.as_scalar(),
    }
}

impl Lowering {
    pub(super) fn call_outside(
        &mut self,
        name: &RustValue,
        arguments: &RustValue,
        result: Ty,
    ) -> Flow<RustValue> {
        let is_plain = |name: &String| {
            name.starts_with(|first: char| !first.is_ascii_digit())
                && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.$".contains(letter))
        };
        let Some(name) = self.known_text(name).filter(is_plain) else {
            return self.refuse("`call_llvm` takes a constant name of letters, digits, `_`, `.` and `$`");
        };
        if self.options.target.is_none() && name.starts_with("llvm.nvvm.") {
            return self.refuse(format!("`{name}` cannot run on the CPU"));
        }
        if !arguments.ty.name.starts_with('(') {
            return self.refuse(format!("the arguments of `{name}` must be a tuple, such as `(x,)`"));
        }
        let fields = arguments.ty.fields(0);
        let mut types =
            fields.iter().map(|field| &field.ty).chain((!result.same(&self.unit)).then_some(&result));
        if let Some(ty) = types.find(|ty| register(ty).is_none()) {
            return self
                .refuse(format!("`{name}` cannot take or give a `{ty:?}`: use numbers and thin pointers"));
        }
        let mut operands = Vec::new();
        for field in fields {
            let argument = self.project(arguments, field);
            operands.push(self.scalar(&argument)?);
        }
        // An intrinsic may need an argument to be constant.
        self.prefer_inlining()?;
        if !self.demands.outside.contains(&name) {
            self.demands.outside.push(name.clone());
        }
        let call =
            Op::Outside { name: name.into(), on_gpu: self.options.target.is_some(), arguments: operands };
        let Some(ty) = register(&result) else {
            self.builder.effect(call);
            return Ok(self.unit());
        };
        Ok(RustValue::from_leaves(result, vec![self.builder.value(call, ty)]))
    }
}
