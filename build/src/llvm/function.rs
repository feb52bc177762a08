//! Reads one function: its parameters, its blocks and the edges between them.
//!
//! A block is read once an edge has led to it. So each value is known before its uses, and the blocks that only
//! unwinding reaches are never read.

use std::collections::HashMap;

use terrane_ir::{Cast, Compare, Type};

use super::constants::{Scope, starts_constant};
use super::cursor::Cursor;
use super::types::{Scalar, Ty};
use super::{Helpers, Result, Symbols};
use crate::ssa::{BlockId, Builder, Edge, Function, Op, Operand, Symbol, Terminator};

pub(super) struct Reader<'a> {
    pub builder: Builder<'a>,
    pub scope: Scope<'a>,
    pub helpers: &'a mut Helpers,
    values: HashMap<&'a str, Vec<Operand>>,
    /// The instructions of each block, by its label.
    texts: HashMap<&'a str, Vec<&'a str>>,
    blocks: HashMap<&'a str, BlockId>,
    unread: Vec<&'a str>,
    /// That of the block being read.
    label: &'a str,
}

/// A value with its LLVM type.
#[derive(Clone)]
pub(super) struct Typed {
    pub ty: Ty,
    pub leaves: Vec<Operand>,
    /// What an argument's attribute says of the address that it is.
    pub align: u64,
}

impl Typed {
    /// The type of a scalar, or of a vector's lanes. Anything else passes for an address.
    pub fn lane(&self) -> Scalar {
        self.ty.lane().unwrap_or(Scalar::Ptr)
    }
}

pub fn read_function(symbols: &mut Symbols, helpers: &mut Helpers, symbol: Symbol) -> Result<Function> {
    let (file, number, start) = symbols.definition(symbol)?;
    let (header, body) = file.text[start..].split_once('\n').unwrap_or_default();
    let body = &body[..body.find("\n}").unwrap_or(0)];
    let mut cursor = Cursor::new(header);
    let mut function = Function::new(file.ty(&mut cursor)?.containers());
    cursor.name("@")?;
    cursor.expect("(")?;
    let mut values = HashMap::new();
    while !cursor.eat(")") {
        let types = file.ty(&mut cursor)?.containers();
        cursor.attributes(|_| false)?;
        values.insert(cursor.name("%")?, types.into_iter().map(|ty| function.new_param(0, ty)).collect());
        cursor.eat(",");
    }
    // Every test of the CPU finds no features, but a crate may keep the answer where it cannot be folded.
    if let Some(feature) = file.needed_feature(header) {
        let message =
            format!("this needs the CPU feature `{feature}`, and `is_x86_feature_detected!` finds none here");
        Builder::at(&mut function, 0).fault(&message, &[]);
        return Ok(function);
    }
    // An entry block with no label has the number after those of the parameters.
    let implicit_label = values.keys().filter(|name| name.parse::<u32>().is_ok()).count().to_string();
    let (entry, texts) = split_blocks(body, &implicit_label);
    let mut reader = Reader {
        builder: Builder::at(&mut function, 0),
        scope: Scope { symbols, file: &file, number },
        helpers,
        values,
        texts,
        blocks: HashMap::from([(entry, 0)]),
        unread: vec![entry],
        label: entry,
    };
    while let Some(label) = reader.unread.pop() {
        reader.read_block(label);
    }
    Ok(function)
}

/// The label of the entry block, and the instructions of each block.
fn split_blocks<'a>(body: &'a str, implicit_label: &'a str) -> (&'a str, HashMap<&'a str, Vec<&'a str>>) {
    let offset = |line: &str| line.as_ptr().addr() - body.as_ptr().addr();
    let mut blocks = vec![(implicit_label, Vec::<&str>::new())];
    for line in body.split('\n') {
        let Some((_, instructions)) = blocks.last_mut() else { break };
        match (line.as_bytes(), instructions.last_mut()) {
            ([] | [b';', ..], _) => {}
            // A switch and an invoke go on over several lines.
            ([b' ', b' ', b' ' | b']', ..], Some(last)) => {
                *last = &body[offset(last)..offset(line) + line.len()]
            }
            ([b' ', b' ', b' ', ..], None) => {}
            ([b' ', ..], _) => instructions.push(line),
            ([b'"', ..], _) => blocks.push((Cursor::new(line).quoted().unwrap_or_default(), Vec::new())),
            _ => blocks.push((Cursor::new(line).word(), Vec::new())),
        }
    }
    blocks.retain(|(_, instructions)| !instructions.is_empty());
    (blocks.first().map_or(implicit_label, |(label, _)| label), blocks.into_iter().collect())
}

/// The name of a phi, and its text from its type on.
fn as_phi(text: &str) -> Option<(&str, Cursor<'_>)> {
    let mut cursor = Cursor::new(text);
    let name = cursor.name("%").ok()?;
    (cursor.eat("=") && cursor.eat_word("phi")).then_some((name, cursor))
}

impl<'a> Reader<'a> {
    fn read_block(&mut self, label: &'a str) {
        self.label = label;
        self.builder.block = self.blocks[label];
        for text in self.texts.get(label).cloned().unwrap_or_default() {
            self.builder.location = self.scope.file.location_of(text);
            if let Err(refusal) = self.read_instruction(Cursor::new(text)) {
                self.builder.append(Op::Refuse(refusal), Vec::new(), &[]);
                self.builder.end(Terminator::Exit);
            }
            if self.has_ended() {
                return;
            }
        }
    }

    fn has_ended(&self) -> bool {
        !matches!(self.builder.function.blocks[self.builder.block].end, Terminator::Unreachable)
    }

    fn read_instruction(&mut self, mut cursor: Cursor<'a>) -> Result<()> {
        let cursor = &mut cursor;
        let mut name = "";
        if cursor.peek() == b'%' {
            name = cursor.name("%")?;
            cursor.expect("=")?;
        }
        let end = match cursor.word() {
            "phi" | "unreachable" => return Ok(()),
            "ret" if cursor.eat_word("void") => Terminator::Return(Vec::new()),
            "ret" => Terminator::Return(self.typed(cursor)?.leaves),
            "br" if cursor.peek_word() == "label" => Terminator::Jump(self.edge(cursor)?),
            "br" => Terminator::Branch(self.scalar(cursor)?, [self.edge(cursor)?, self.edge(cursor)?]),
            "switch" => self.switch(cursor)?,
            "invoke" => {
                let leaves = self.call(cursor)?;
                self.values.insert(name, leaves);
                if self.has_ended() {
                    return Ok(());
                }
                cursor.skip_past("to ")?;
                Terminator::Jump(self.edge(cursor)?)
            }
            opcode => {
                let leaves = self.operation(opcode, cursor)?;
                self.values.insert(name, leaves);
                return Ok(());
            }
        };
        self.builder.end(end);
        Ok(())
    }

    /// LLVM makes a switch of these comparisons again.
    fn switch(&mut self, cursor: &mut Cursor<'a>) -> Result<Terminator> {
        let value = self.scalar(cursor)?;
        let default = self.edge(cursor)?;
        cursor.expect("[")?;
        while !cursor.eat("]") {
            let case = self.scalar(cursor)?;
            let matches = self.builder.compare(Compare::Eq, value, case);
            let edge = self.edge(cursor)?;
            self.builder.leave_if(matches, edge);
        }
        Ok(Terminator::Jump(default))
    }

    /// Reads a label, and gives the edge to it from this block.
    fn edge(&mut self, cursor: &mut Cursor<'a>) -> Result<Edge> {
        let label = cursor.label()?;
        cursor.eat(",");
        let texts = self.texts.get(label).ok_or_else(|| cursor.unknown())?;
        let mut phis = Vec::new();
        for (name, mut phi) in texts.iter().map_while(|text| as_phi(text)) {
            phis.push((name, self.scope.file.ty(&mut phi)?, phi));
        }
        if !self.blocks.contains_key(label) {
            let function = &mut *self.builder.function;
            let block = function.new_block();
            for (name, ty, _) in &phis {
                self.values.insert(
                    name,
                    ty.containers().into_iter().map(|ty| function.new_param(block, ty)).collect(),
                );
            }
            self.blocks.insert(label, block);
            self.unread.push(label);
        }
        let mut edge = Edge::to(self.blocks[label]);
        for (_, ty, phi) in phis {
            edge.arguments.extend(self.incoming(phi, &ty)?);
        }
        Ok(edge)
    }

    /// What a phi takes from this block.
    fn incoming(&mut self, mut phi: Cursor<'a>, ty: &Ty) -> Result<Vec<Operand>> {
        loop {
            phi.expect("[")?;
            let mut value = phi;
            phi.skip_past(", %")?;
            let is_ours = phi.name("")? == self.label;
            if is_ours {
                return self.value(&mut value, ty);
            }
            phi.expect("],")?;
        }
    }

    pub fn value(&mut self, cursor: &mut Cursor<'a>, ty: &Ty) -> Result<Vec<Operand>> {
        if cursor.peek() == b'%' {
            return self.values.get(cursor.name("%")?).cloned().ok_or_else(|| cursor.unknown());
        }
        if matches!(cursor.peek_word(), "ptrtoint" | "add" | "sub" | "xor" | "trunc") {
            return self.constant_expression(cursor);
        }
        self.scope.constant(cursor, ty)
    }

    /// Arithmetic on the address of a symbol, which no leaf can hold.
    fn constant_expression(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Operand>> {
        let opcode = cursor.word();
        while !cursor.word().is_empty() {}
        cursor.expect("(")?;
        let first = self.typed(cursor)?;
        let leaves = match opcode {
            "add" | "sub" | "xor" => {
                let second = self.scalar(cursor)?;
                vec![
                    self.integer_binary(opcode, first.lane(), first.leaves[0], second)
                        .ok_or_else(|| cursor.unknown())?,
                ]
            }
            _ => self.cast(opcode, &first, cursor)?,
        };
        cursor.expect(")")?;
        Ok(leaves)
    }

    /// Reads a type, attributes, a value and the comma after it.
    pub fn typed(&mut self, cursor: &mut Cursor<'a>) -> Result<Typed> {
        let ty = self.scope.file.ty(cursor)?;
        let align = cursor.attributes(starts_constant)?.unwrap_or(1);
        let leaves = self.value(cursor, &ty)?;
        cursor.eat_operand_comma();
        Ok(Typed { ty, leaves, align })
    }

    pub fn scalar(&mut self, cursor: &mut Cursor<'a>) -> Result<Operand> {
        let [scalar] = self.typed(cursor)?.leaves[..] else { return Err(cursor.unknown()) };
        Ok(scalar)
    }

    /// An integer of any size, as an `I64`.
    pub fn widened(&mut self, integer: Operand) -> Operand {
        self.builder.resize(integer, Type::I64, Cast::ZeroExtend)
    }
}
