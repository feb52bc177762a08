//! A kernel's parameters, in the order and layout that [`abi`](crate::compiler::abi) gives.

use super::call::Callable;
use super::value::{Address, Origin, RustValue};
use super::{Flow, Lowering};
use crate::compiler::Source;
use crate::compiler::ir::{Extent, Op, Param, Type, Value};
use crate::compiler::layout::{Kind, Ty};

impl Lowering {
    pub(super) fn kernel(&mut self, source: &Source) -> Flow<RustValue> {
        let body = source.body;
        if let Some(built) = &source.built {
            return self.built_kernel(body, built);
        }
        let mut args = Vec::new();
        for index in 0..body.tree.params.len() {
            let arg = match source.shaping.iter().find(|(shaped, _)| *shaped == index) {
                Some((_, quote)) => self.comptime_parameter(quote)?,
                None => {
                    let ty = self.param_type(body, index)?;
                    self.parameter(&ty)?
                }
            };
            args.push(arg);
        }
        self.call(Callable::function(body), args)
    }

    fn declare_parameter(&mut self, param: Param, ty: Type) -> Value {
        let index = self.builder.function.globals.params.len() as u32;
        self.builder.globals_mut().params.push(param);
        self.in_prologue(|this| this.builder.value(Op::Param(index), ty))
    }

    pub(super) fn parameter(&mut self, ty: &Ty) -> Flow<RustValue> {
        match (&ty.kind, ty.as_scalar()) {
            (Kind::Pointer { to, mutable, raw: false }, _) => {
                let address = match &to.kind {
                    Kind::Slice(element) if element.portable => {
                        let param =
                            Param::Address { writable: *mutable, align: to.align, stride: element.size };
                        self.note_slice(self.builder.function.globals.params.len() as u32, element);
                        let pointer = self.declare_parameter(param, Type::Ptr);
                        let len = self.declare_parameter(Param::Length, Type::I64);
                        Address { pointer, align: to.align, len: Some(len) }
                    }
                    _ if to.portable => self.bytes_parameter(to),
                    _ => {
                        let value = self.parameter(to)?;
                        self.address_mut(&value)?
                    }
                };
                Ok(RustValue::reference(to.clone(), address, *mutable))
            }
            (_, Some(scalar)) if scalar != Type::I128 => Ok(RustValue::from_leaves(
                ty.clone(),
                vec![self.declare_parameter(Param::Scalar(scalar), scalar)],
            )),
            _ if ty.portable => {
                Ok(RustValue::in_memory(ty.clone(), self.bytes_parameter(ty), Origin::Immutable))
            }
            (Kind::Record(_, fields), _) => {
                let values = fields.iter().map(|field| self.parameter(&field.ty)).collect::<Flow<_>>()?;
                Ok(self.assemble(ty, 0, values))
            }
            _ => self.refuse(format!("a `{ty:?}` cannot cross from the host to a device")),
        }
    }

    /// A parameter in the host's layout.
    fn bytes_parameter(&mut self, ty: &Ty) -> Address {
        if ty.size == 0 {
            return self.new_slot(0, ty.align);
        }
        let pointer =
            self.declare_parameter(Param::Bytes(Extent { bytes: ty.size, align: ty.align }), Type::Ptr);
        Address { pointer, align: ty.align, len: None }
    }
}
