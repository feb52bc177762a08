//! A kernel's parameters, in the order and layout that [`abi`](crate::compiler::abi) gives.

use super::call::Callable;
use super::value::{Address, Origin, Val};
use super::{Flow, Lowering};
use crate::compiler::Source;
use crate::compiler::ir::{Extent, Op, Param, Type, Value};
use crate::compiler::layout::{Kind, Ty};

impl Lowering {
    pub(super) fn kernel(&mut self, source: &Source) -> Flow<Val> {
        let body = source.body;
        if let Some(built) = &source.built {
            return self.built(body, built);
        }
        let mut args = Vec::new();
        for index in 0..body.tree.params.len() {
            let arg = match source.shaping.iter().find(|(shaped, _)| *shaped == index) {
                Some((_, quote)) => self.shaping(quote)?,
                None => {
                    let ty = self.param_type(body, index)?;
                    self.parameter(&ty)?
                }
            };
            args.push(arg);
        }
        self.call(Callable::function(body), args)
    }

    fn declare(&mut self, param: Param, ty: Type) -> Value {
        let index = self.b.function.globals.params.len() as u32;
        self.b.globals_mut().params.push(param);
        self.in_prologue(|this| this.b.value(Op::Param(index), ty))
    }

    pub(super) fn parameter(&mut self, ty: &Ty) -> Flow<Val> {
        match (&ty.kind, ty.as_scalar()) {
            (Kind::Pointer { to, mutable, raw: false }, _) => {
                let address = match &to.kind {
                    Kind::Slice(element) if element.portable => {
                        let param =
                            Param::Address { writable: *mutable, align: to.align, stride: element.size };
                        let pointer = self.declare(param, Type::Ptr);
                        let len = self.declare(Param::Length, Type::I64);
                        Address { pointer, align: to.align, len: Some(len) }
                    }
                    _ if to.portable => self.bytes(to),
                    _ => {
                        let value = self.parameter(to)?;
                        self.address_mut(&value)?
                    }
                };
                Ok(Val::reference(to.clone(), address, *mutable))
            }
            (_, Some(scalar)) if scalar != Type::I128 => {
                Ok(Val::parts(ty.clone(), vec![self.declare(Param::Scalar(scalar), scalar)]))
            }
            _ if ty.portable => Ok(Val::memory(ty.clone(), self.bytes(ty), Origin::Fixed)),
            (Kind::Record(_, fields), _) => {
                let values = fields.iter().map(|field| self.parameter(&field.ty)).collect::<Flow<_>>()?;
                Ok(self.assemble(ty, 0, values))
            }
            _ => self.refuse(format!("a `{ty:?}` cannot cross from the host to a device")),
        }
    }

    /// A parameter in the host's layout.
    fn bytes(&mut self, ty: &Ty) -> Address {
        if ty.size == 0 {
            return self.new_slot(0, ty.align);
        }
        let pointer = self.declare(Param::Bytes(Extent { bytes: ty.size, align: ty.align }), Type::Ptr);
        Address { pointer, align: ty.align, len: None }
    }
}
