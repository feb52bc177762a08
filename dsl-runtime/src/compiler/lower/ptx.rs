//! Inline PTX. `ptx!` expands to one intrinsic call for each operand, and a last one that runs the template.
//!
//! The first calls give each operand its registers. The last numbers them as LLVM does, and builds an `Assembly`.

use super::scalarise::ScalarField;
use super::value::{Address, Origin, RustValue};
use super::{Flow, Lowering};
use crate::compiler::ir::{Assembly, Input, Op, Type, Value};
use crate::compiler::layout::{Kind, Layout, Ty};
use crate::tree::PtxStep;
use std::sync::Arc;

/// A thread has no more registers.
const MOST_ELEMENTS: u128 = 255;

pub(super) enum Operand {
    /// Goes into the template as it is.
    Text(String),
    Single(Input, Value),
    Registers {
        shape: Registers,
        inputs: Vec<Value>,
        output: Option<Address>,
    },
}

/// How a type lies in registers.
pub(super) struct Registers {
    scalars: Vec<ScalarField>,
    types: Vec<Type>,
    /// Whether its scalars are packed into words, as they are in memory.
    is_packed: bool,
    is_vector: bool,
}

impl Lowering {
    pub(super) fn ptx(&mut self, step: PtxStep, args: &[RustValue], ty: Ty) -> Flow<RustValue> {
        let mut result = Vec::new();
        let operand = match (step, args, ty.referent()) {
            (PtxStep::Usable, [name, needs @ ..], _) => return self.ptx_is_usable(name, needs),
            (PtxStep::Run, [template, flags @ ..], _) => return self.run_ptx(template, flags),
            (PtxStep::Const, [value], _) => self.immediate(value)?,
            (PtxStep::Shared, [pointer], _) => Operand::Single(Input::Shared, self.scalar(pointer)?),
            (PtxStep::Global, [pointer], _) => Operand::Single(Input::Global, self.scalar(pointer)?),
            (PtxStep::Elements, [slice], _) => self.elements(slice)?,
            (PtxStep::In, [value], _) => self.registers(&value.ty, Some(value), None)?,
            (PtxStep::Out | PtxStep::InOut, _, Some(to)) => {
                let output = self.new_slot(to.size, to.align);
                result.push(output.pointer);
                self.registers(to, args.first(), Some(output))?
            }
            _ => return self.bug(format!("{step:?} has the wrong arguments")),
        };
        self.simt.operands.push(operand);
        Ok(RustValue::from_leaves(ty, result))
    }

    /// A string that is known now.
    pub(super) fn known_text(&mut self, text: &RustValue) -> Option<String> {
        let [start, len] = self.leaves(text)[..] else { return None };
        let Op::ConstantAddress(constant) = self.builder.function[start].op else { return None };
        let bytes = self.builder.function.globals.constants[constant.index()]
            .bytes
            .get(..self.builder.known(len)? as usize)?;
        String::from_utf8(bytes.to_vec()).ok()
    }

    /// The literals that the macro wrote.
    fn literals<const N: usize>(
        &mut self,
        text: &RustValue,
        numbers: &[RustValue],
    ) -> Flow<(String, [u32; N])> {
        let numbers = numbers.iter().map(|number| self.scalar(number)).collect::<Flow<Vec<_>>>()?;
        let numbers: Vec<_> =
            numbers.into_iter().filter_map(|value| Some(self.builder.known(value)? as u32)).collect();
        if let Some(text) = self.known_text(text)
            && let Ok(numbers) = numbers.try_into()
        {
            return Ok((text, numbers));
        }
        self.bug("`ptx!` wrote no literal")
    }

    fn ptx_is_usable(&mut self, name: &RustValue, needs: &[RustValue]) -> Flow<RustValue> {
        let (name, [sm, specific, version, has_fallback]) = self.literals(name, needs)?;
        let lack = match self.options.target {
            None => Some("cannot run on the CPU".to_owned()),
            Some(target) => target.lacks(sm, specific != 0, version),
        };
        match &lack {
            Some(lack) if has_fallback == 0 => {
                return self.refuse(format!(
                    "the inline PTX `{name}` {lack}, and has no `else` block to run instead"
                ));
            }
            Some(_) => {}
            None => {
                self.demands.ptx = self.demands.ptx.max(version);
                self.demands.specific |= specific != 0;
            }
        }
        Ok(self.bool_constant(lack.is_none()))
    }

    fn immediate(&mut self, value: &RustValue) -> Flow<Operand> {
        if value.ty.referent().is_some()
            && let Some(text) = self.known_text(value)
        {
            return Ok(Operand::Text(text.replace('$', "$$")));
        }
        let refusal = "a `const` operand of `ptx!` must be an integer, a `bool` or a constant string";
        let Some(ty) = value.ty.as_scalar().filter(|ty| ty.is_integer() && ty.bits() <= 64) else {
            return self.refuse(refusal);
        };
        let scalar = self.scalar(value)?;
        let wide = self.resize(scalar, value.ty.is_signed() && ty != Type::Bool, Type::I64);
        Ok(Operand::Single(Input::Immediate, wide))
    }

    /// A slice's elements, as registers that are read and written.
    fn elements(&mut self, slice: &RustValue) -> Flow<Operand> {
        let place = self.deref(slice)?;
        let address = self.address(&place);
        let len = address.len.and_then(|len| self.builder.known(len));
        let (Some(element), Some(len @ ..=MOST_ELEMENTS)) = (place.ty.element(), len) else {
            return self.refuse(format!(
                "the `elements` of `ptx!` must be at most {MOST_ELEMENTS}, and their number known when the kernel is compiled"
            ));
        };
        let array = Layout::sequence(element.clone(), Some(len as u64));
        let address = Address { len: None, ..address };
        self.registers(
            &array,
            Some(&RustValue::in_memory(array.clone(), address, Origin::Variable)),
            Some(address),
        )
    }

    fn registers(&mut self, ty: &Ty, value: Option<&RustValue>, output: Option<Address>) -> Flow<Operand> {
        let scalars = self.scalar_fields(ty)?;
        let is_packed =
            scalars.len() > 1 && scalars.iter().all(|&(_, ty)| matches!(ty, Type::I8 | Type::I16));
        let is_slice = matches!(&ty.kind, Kind::Pointer { to, .. } if matches!(to.kind, Kind::Slice(_)));
        if scalars.is_empty() || is_slice || scalars.iter().any(|&(_, ty)| ty == Type::I128) {
            return self.refuse(format!("PTX has no registers for a `{ty:?}`"));
        }
        let types: Vec<_> = if is_packed {
            vec![Type::I32; ty.size.div_ceil(4) as usize]
        } else {
            scalars.iter().map(|&(_, ty)| if ty == Type::I8 { Type::I16 } else { ty }).collect()
        };
        let mut inputs = Vec::new();
        if let Some(value) = value {
            inputs = self.read_scalars(value, &scalars);
            if is_packed {
                inputs = self.pack_into_words(&scalars, &inputs, ty.size, Type::I32);
            }
        }
        for (input, &register) in inputs.iter_mut().zip(&types) {
            *input = self.resize(*input, ty.is_signed(), register);
        }
        let is_vector = types.len() > 1 || !is_packed && matches!(ty.kind, Kind::Array(..));
        Ok(Operand::Registers { shape: Registers { scalars, types, is_packed, is_vector }, inputs, output })
    }

    fn run_ptx(&mut self, template: &RustValue, flags: &[RustValue]) -> Flow<RustValue> {
        let (template, [is_pure, touches_memory, needs_warp]) = self.literals(template, flags)?;
        let operands = std::mem::take(&mut self.simt.operands);
        let (assembly, inputs) =
            assemble(&template, &operands, [is_pure, touches_memory, needs_warp].map(|flag| flag != 0));
        let is_unknown_immediate =
            |(&input, &value)| input == Input::Immediate && self.builder.known(value).is_none();
        let needs_constants = assembly.inputs.iter().zip(&inputs).any(is_unknown_immediate);
        if needs_constants || assembly.touches_memory || assembly.needs_warp {
            self.prefer_inlining()?;
        }
        if let [ty] = assembly.outputs[..] {
            let output = self.builder.value(Op::Assembly(Arc::new(assembly), inputs), ty);
            self.store_outputs(&operands, &[output]);
        } else {
            let types = assembly.outputs.clone();
            let whole = self.builder.value(Op::Assembly(Arc::new(assembly), inputs), Type::Bool);
            let outputs: Vec<_> = (0..)
                .zip(types)
                .map(|(index, ty)| self.builder.value(Op::Output(whole, index), ty))
                .collect();
            self.store_outputs(&operands, &outputs);
        }
        Ok(self.unit())
    }

    /// Stores the outputs, which are in the order of the operands.
    fn store_outputs(&mut self, operands: &[Operand], outputs: &[Value]) {
        let mut outputs = outputs.iter().copied();
        for operand in operands {
            let Operand::Registers { shape, output: Some(to), .. } = operand else { continue };
            let mut values: Vec<_> = outputs.by_ref().take(shape.types.len()).collect();
            if shape.is_packed {
                values = self.unpack_from_words(&shape.scalars, &values);
            }
            for (value, &(_, ty)) in values.iter_mut().zip(&shape.scalars) {
                *value = self.resize(*value, false, ty);
            }
            self.store_scalars(*to, &shape.scalars, &values);
        }
    }
}

/// Numbers the registers as LLVM does, and gives the inputs in that order.
fn assemble(
    template: &str,
    operands: &[Operand],
    [is_pure, touches_memory, needs_warp]: [bool; 3],
) -> (Assembly, Vec<Value>) {
    let outputs = operands.iter().flat_map(|operand| match operand {
        Operand::Registers { shape, output: Some(_), .. } => &shape.types[..],
        _ => &[],
    });
    let outputs: Vec<_> = outputs.copied().collect();
    let mut inputs = Vec::new();
    let mut next_output = 0;
    let mut text = |operand: &Operand| {
        let next_input = outputs.len() + inputs.len();
        let (first, shape) = match operand {
            Operand::Text(text) => return text.clone(),
            &Operand::Single(input, value) => {
                inputs.push((input, value));
                return format!("${{{next_input}}}");
            }
            Operand::Registers { shape, inputs: values, output: None } => {
                inputs.extend(values.iter().map(|&value| (Input::Register, value)));
                (next_input, shape)
            }
            Operand::Registers { shape, inputs: values, .. } => {
                inputs.extend((next_output..).map(Input::Tied).zip(values.iter().copied()));
                let first = next_output;
                next_output += shape.types.len();
                (first, shape)
            }
        };
        let names: Vec<_> =
            (first..first + shape.types.len()).map(|number| format!("${{{number}}}")).collect();
        if shape.is_vector { format!("{{{}}}", names.join(", ")) } else { names.concat() }
    };
    let texts: Vec<_> = operands.iter().map(&mut text).collect();
    let fill = |piece: &str| {
        let mut piece = piece.to_owned();
        for (index, text) in texts.iter().enumerate() {
            piece = piece.replace(&format!("${index};"), text);
        }
        piece
    };
    let template = template.split("$$").map(fill).collect::<Vec<_>>().join("$$");
    let (inputs, values) = inputs.into_iter().unzip();
    let is_one_reduction =
        !needs_warp && template.starts_with("redux.sync") && template.matches(';').count() == 1;
    let assembly = Assembly {
        outputs,
        inputs,
        is_pure,
        touches_memory,
        needs_warp,
        // `ptx!` has no options for these, so they are read from the instructions, here and nowhere else.
        synchronises: template.contains(".sync") || template.contains("barrier"),
        is_barrier: template.split([' ', '\n', '\t', ';', '{']).any(|word| {
            ["barrier.", "bar.cta", "bar.sync", "bar.arrive", "bar.red"]
                .iter()
                .any(|name| word.starts_with(name))
        }),
        jumps: ["bra", "brx", "call", "exit", "ret"].iter().any(|jump| template.contains(jump)),
        is_for_warpgroup: template.starts_with("wgmma"),
        is_self_contained: !template.contains('%') && (is_pure || is_one_reduction),
        reads_tensor_map: template.contains(".tensor."),
        template,
    };
    (assembly, values)
}
