//! The operations of a batch.

use crate::op::{Function, Operand, Reduction, Site, View};
use crate::report::Operation;
use terrane::Error;

/// An operation that was put off. Its views name slots.
pub struct Step {
    pub site: Site,
    pub target: View,
    pub operands: Vec<Operand>,
    pub kind: Kind,
}

pub enum Kind {
    Map(Function),
    Assign,
    Reduce(Reduction, Option<usize>),
    Reshape,
    /// Its operands are whole, and stand for their transposes if so marked.
    Matmul([bool; 2]),
    /// Its operand is whole.
    Fft {
        inverse: bool,
    },
    Fail(Error),
}

impl Step {
    pub fn reads(&self) -> impl Iterator<Item = &View> {
        self.operands
            .iter()
            .filter_map(|operand| if let Operand::View(view) = operand { Some(view) } else { None })
    }

    /// Whether it changes an array that exists.
    pub fn is_write(&self) -> bool {
        matches!(self.kind, Kind::Assign | Kind::Fail(_))
    }

    /// Whether some elements could make it fault.
    pub fn can_fault(&self) -> bool {
        use crate::op::Binary::{Div, Rem};
        match self.kind {
            Kind::Map(Function::Quoted(_)) => true,
            Kind::Map(Function::Binary(Div | Rem)) if self.target.dtype.is_integer() => {
                !matches!(self.operands[1], Operand::Value(divisor) if divisor.bytes != [0; 16])
            }
            _ => false,
        }
    }

    pub fn name(&self) -> &'static str {
        match (&self.kind, &self.operands[..]) {
            (Kind::Map(Function::Cast), [Operand::Value(_)]) => "full",
            (Kind::Map(Function::Cast), [Operand::Counter(_)]) => "arange",
            (Kind::Map(Function::Cast), [Operand::View(view)]) if view.dtype != self.target.dtype => "cast",
            (Kind::Map(function), _) => function.name(),
            (Kind::Assign | Kind::Fail(_), _) => "assign",
            (Kind::Reduce(reduction, _), _) => reduction.name(),
            (Kind::Reshape, _) => "reshape",
            (Kind::Matmul(_), _) => "matmul",
            (Kind::Fft { .. }, _) => "fft",
        }
    }

    pub fn operation(&self) -> Operation {
        Operation { name: self.name(), file: self.site.file, line: self.site.line }
    }

    pub fn blame(&self, cause: &Error) -> Error {
        self.site.blame(self.name(), cause)
    }
}
