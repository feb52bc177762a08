//! The calls that the evaluator does not follow: the panic itself, and the formatting of numbers.

use terrane_ir::message::{Placeholder, escape};
use terrane_ir::{Cast, Type};

use super::interpreter::{Evaluator, real};
use super::memory::known;
use super::source_location;
use crate::ssa::{FALSE, Operand, Symbol, Value};

pub const UNKNOWN: &str = "a panic whose message cannot be formatted for a device";

/// Stands for the rest of an argument that is no number, and that is not known until run time.
const OMITTED: char = '…';

const MOST_VALUES: usize = 16;
const MOST_TEXT_BYTES: u128 = 1 << 16;

/// `Ok(())`, as a `fmt::Result`.
const FORMATTED: Operand = FALSE;

#[derive(Clone, Default)]
pub struct Message {
    pub template: String,
    /// An `I64` for each placeholder.
    pub values: Vec<Operand>,
}

impl Evaluator<'_> {
    /// Returns whether it has dealt with the call.
    pub fn intercept(&mut self, callee: Symbol, arguments: &[Operand], results: &[Value]) -> Option<bool> {
        let name = self.linker.symbols.name(callee);
        match (&*name, arguments) {
            (
                "core::panicking::panic_fmt" | "core::panicking::panic_nounwind_fmt",
                &[template, values, .., location],
            ) => {
                if self.path.message.is_some() {
                    return None;
                }
                let location =
                    real(location).and_then(|location| source_location(&mut self.linker.symbols, location));
                self.path.location = location.or(self.path.location.take());
                let format = self.linker.symbols.exported("terrane_format");
                self.enter(format, &[template, values], &[])?;
                self.path.frames.drain(..self.path.frames.len() - 1);
                self.path.message = Some(Message::default());
            }
            ("terrane_text", &[text, Operand::Const(_, len @ ..=MOST_TEXT_BYTES)]) => {
                let bytes = known(&self.path.memory.read(text, len as u64, &mut self.linker.symbols))?;
                self.path.message.as_mut()?.template += &escape(&String::from_utf8_lossy(&bytes));
            }
            (_, &[address, _]) if let Some((placeholder, ty)) = formatter(&name) => {
                let number = self.load(address, ty, 1)?;
                // std's own code pads a constant as the format says.
                if matches!(number, Operand::Const(..)) && ty.is_integer() {
                    return Some(false);
                }
                let extension =
                    if placeholder == Placeholder::Signed { Cast::SignExtend } else { Cast::ZeroExtend };
                let mut builder = self.builder();
                let bits = builder.bits_of(number);
                let bits = builder.resize(bits, Type::I64, extension);
                let message =
                    self.path.message.as_mut().filter(|message| message.values.len() < MOST_VALUES)?;
                message.template += placeholder.text();
                message.values.push(bits);
                self.bind(results, [FORMATTED]);
            }
            _ => return Some(false),
        }
        Some(true)
    }

    /// Gives up on the argument that is being formatted, and goes on after it.
    pub fn skip_argument(&mut self) -> Option<()> {
        let template = &mut self.path.message.as_mut()?.template;
        if !template.ends_with(OMITTED) {
            template.push(OMITTED);
        }
        while let Some(frame) = self.path.frames.pop() {
            let caller = self.path.frames.last().and_then(|caller| caller.callee.as_ref());
            if caller.is_some_and(|&(caller, _)| &*self.linker.symbols.name(caller) == "core::fmt::write") {
                self.bind(&frame.results, [FORMATTED]);
                break;
            }
        }
        Some(())
    }
}

/// How a function such as `<u8 as core::fmt::Display>::fmt` shows a number, and that number's type.
fn formatter(name: &str) -> Option<(Placeholder, Type)> {
    let (ty, style) = name.strip_prefix('<')?.strip_suffix(">::fmt")?.split_once(" as core::fmt::")?;
    let integer = match ty.get(1..) {
        Some("8") => Some(Type::I8),
        Some("16") => Some(Type::I16),
        Some("32") => Some(Type::I32),
        Some("64" | "size") => Some(Type::I64),
        _ => None,
    };
    Some(match (ty, style) {
        ("f32", "Debug") => (Placeholder::SingleDebug, Type::F32),
        ("f32", _) => (Placeholder::Single, Type::F32),
        ("f64", "Debug") => (Placeholder::DoubleDebug, Type::F64),
        ("f64", _) => (Placeholder::Double, Type::F64),
        ("bool", _) => (Placeholder::Bool, Type::I8),
        ("char", _) => (Placeholder::Char, Type::I32),
        (_, "LowerHex" | "UpperHex") => (Placeholder::Hexadecimal, integer?),
        (_, "Debug") => return None,
        _ if ty.starts_with('i') => (Placeholder::Signed, integer?),
        _ if ty.starts_with('u') => (Placeholder::Unsigned, integer?),
        _ => return None,
    })
}
