//! Calls of an included module's functions, whose [`Program`]s `terrane-build` has made.
//!
//! This file passes the arguments and takes the result. `code` writes the program as IR, and `races` chooses between
//! its two entries.

mod code;
mod races;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use terrane_ir::program::{Program, Translation};

use super::value::{Address, Origin, RustValue};
use super::{Flow, Lowering};
use crate::compiler::ir::{Binary, Cast, Constant, ConstantData, Extent, FunctionId, Role, Type, Value};
use crate::compiler::layout::{Kind, Layout, Ty};
use crate::tree::IncludedFunction;
pub(super) use races::{CallSite, IncludedCall};

/// The programs that one walk has met, each by the address of its function.
#[derive(Default)]
pub(super) struct Programs {
    loaded: FxHashMap<usize, Rc<Loaded>>,
    /// How many instructions the copies of each inlined function have had, after the first.
    repeated: FxHashMap<FunctionKey, usize>,
    called: FxHashMap<(FunctionKey, Role), FunctionId>,
}

/// A program, and one of its functions.
type FunctionKey = (usize, u32);

struct Loaded {
    function: &'static IncludedFunction,
    program: Program,
    constants: Vec<Constant>,
    files: Vec<&'static str>,
}

impl Programs {
    pub fn is_empty(&self) -> bool {
        self.loaded.is_empty()
    }
}

impl Lowering {
    pub(super) fn call_included(
        &mut self,
        function: &'static IncludedFunction,
        args: &[RustValue],
        result: Ty,
    ) -> Flow<RustValue> {
        let loaded = self.load_program(function)?;
        let payload = option_payload(&result);
        let given = payload.unwrap_or(&result);
        self.check_layouts(&loaded.program, args.iter().map(|arg| &arg.ty).chain([given]))?;
        self.dependencies.overflow_checks = true;

        let mut regions = Vec::new();
        let mut arguments = Vec::new();
        let zero = self.index_constant(0);
        for arg in args {
            let place = if arg.ty.referent().is_some() { self.deref(arg)? } else { arg.clone() };
            let Address { pointer, len, .. } = self.address(&place);
            let count = len.unwrap_or_else(|| self.index_constant(1));
            arguments.extend([pointer, count]);
            regions
                .extend([zero, self.builder.binary_with(Binary::Mul, count, pointee(&arg.ty).size.into())]);
        }
        let output = self.new_slot(given.size.max(16), given.align);
        arguments.push(output.pointer);
        regions.extend([zero, self.index_constant(given.size.max(16))]);

        let mut entry = loaded.program.entry;
        if self.needs_guards(function, args)? {
            entry = loaded.program.guarded_entry;
            arguments.extend(regions);
        }
        let [is_given] = self.included_function(&loaded, entry, arguments)?[..] else {
            return self.bug("an entry has no flag for its result");
        };
        let Some(payload) = payload else { return Ok(self.included_result(output, &result)) };
        let some = |this: &mut Self| {
            let value = this.included_result(output, payload);
            Ok(this.assemble(&result, SOME, vec![value]))
        };
        self.if_else(is_given, some, |this| Ok(this.assemble(&result, NONE, Vec::new())))
    }

    fn load_program(&mut self, function: &'static IncludedFunction) -> Flow<Rc<Loaded>> {
        if let Some(loaded) = self.included.loaded.get(&function.address()) {
            return Ok(loaded.clone());
        }
        let name = self.frame().body.name();
        let program = match Translation::from_bytes(function.code) {
            Some(Translation::Done(program)) => program,
            Some(Translation::Refused(cause)) => {
                return self.refuse(format!("`{name}` cannot run in a kernel: {cause}"));
            }
            None => {
                return self
                    .refuse(format!("`{name}` is under a `cfg` that its module does not have on its own"));
            }
        };
        let mut constants = Vec::new();
        for constant in &program.constants {
            let addresses =
                constant.addresses.iter().map(|&(at, target)| (at, constants[target as usize])).collect();
            constants.push(self.intern(ConstantData {
                bytes: constant.bytes.clone(),
                align: constant.align,
                addresses,
            }));
        }
        let files = program.files.iter().map(|file| crate::compiler::abi::site::intern(file)).collect();
        let loaded = Rc::new(Loaded { function, program, constants, files });
        self.included.loaded.insert(function.address(), loaded.clone());
        Ok(loaded)
    }

    /// The module was compiled apart from the program, so each type must have rustc's layout, and the same in both.
    fn check_layouts<'a>(&self, program: &Program, types: impl Iterator<Item = &'a Ty>) -> Flow<()> {
        let name = self.frame().body.name();
        for (index, ty) in types.enumerate() {
            let Layout { size, align, portable, .. } = *pointee(ty);
            if !portable {
                return self.refuse(format!(
                    "`{name}` is included, so it cannot take or give a `{ty:?}`: use `DeviceCopy` types, references \
                     and slices of them, or an `Option` of one as the result"
                ));
            }
            if program.layouts.get(index) != Some(&Extent { bytes: size, align }) {
                return self.refuse(format!(
                    "`{ty:?}` has another layout in the included `{name}`: a feature or a `cfg` that changes it is on \
                     for the program, but not in this package's manifest"
                ));
            }
        }
        Ok(())
    }

    fn included_result(&mut self, output: Address, ty: &Ty) -> RustValue {
        let Some(referent) = ty.referent() else {
            return self.read(RustValue::in_memory(ty.clone(), output, Origin::Temporary));
        };
        let address = self.load(output, 0, Type::I64);
        let mut leaves: Vec<Value> = vec![self.builder.cast(Cast::Bits, address, Type::Ptr)];
        if matches!(referent.kind, Kind::Slice(_)) {
            leaves.push(self.load(output, 8, Type::I64));
        }
        RustValue::from_leaves(ty.clone(), leaves)
    }
}

const NONE: usize = 0;
const SOME: usize = 1;

fn option_payload(ty: &Layout) -> Option<&Ty> {
    ty.name.starts_with("core::option::Option<").then(|| &ty.fields(SOME)[0].ty)
}

/// What an entry's address points at for a parameter of this type: the value, the referent or a slice's element.
fn pointee(ty: &Layout) -> &Layout {
    match ty.referent().map(|referent| (referent, &referent.kind)) {
        Some((_, Kind::Slice(element))) => element,
        Some((referent, _)) => referent,
        None => ty,
    }
}
