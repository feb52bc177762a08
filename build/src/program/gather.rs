//! Collects the functions and constants that an entry reaches, and refuses it if a device cannot run one.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use terrane_ir::program::Constant;
use terrane_ir::{Extent, Type};

use super::refusal::{Chains, Use};
use super::signatures::{self, Signature};
use super::{Places, indirect, take_layouts};
use crate::linker::Linker;
use crate::llvm::Kind;
use crate::ssa::{Function, Op, Opcode, Operand, Symbol};

/// An entry and all that it reaches. Every call is an [`Opcode::Call`], and every global is one of `constants`.
pub struct Unit {
    /// Each with its name. The entry comes first.
    pub functions: Vec<(Rc<str>, Function)>,
    pub constants: Vec<Constant>,
    pub layouts: Vec<Extent>,
    /// The support crate's `terrane_find_bounds`.
    pub find_bounds: u32,
}

struct Gatherer<'a> {
    linker: &'a mut Linker,
    chains: Chains<'a>,
    functions: Vec<(Symbol, Function)>,
    numbers: HashMap<Symbol, u32>,
    constants: Vec<Constant>,
    /// A constant has no number yet while those that it points at are added.
    constant_numbers: HashMap<Symbol, Option<u32>>,
    /// The functions whose addresses are taken, each with the integer that stands for its address.
    addresses: BTreeMap<Symbol, u64>,
    /// Each call through a pointer, with the types that it passes and gets.
    indirect_calls: Vec<(Use, Signature)>,
}

pub fn gather(linker: &mut Linker, entry: Symbol, places: &Places) -> Result<Unit, String> {
    let marker = linker.symbols.exported("terrane_layout");
    let find_bounds = linker.symbols.exported("terrane_find_bounds");
    let mut function = Function::clone(&*linker.prepared(entry)?);
    let layouts = take_layouts(&mut function, marker);
    let mut gatherer = Gatherer {
        linker,
        chains: Chains::new(places),
        functions: vec![(entry, function)],
        numbers: HashMap::from([(entry, 0)]),
        constants: Vec::new(),
        constant_numbers: HashMap::new(),
        addresses: BTreeMap::new(),
        indirect_calls: Vec::new(),
    };
    let find_bounds = gatherer.function(find_bounds, &Use { within: entry, location: None })?;
    let mut visited = 0;
    while visited < gatherer.functions.len() {
        gatherer.visit(visited)?;
        visited += 1;
        if visited == gatherer.functions.len() {
            gatherer.add_targets()?;
        }
    }
    let targets = gatherer.targets();
    let Gatherer { linker, functions, constants, .. } = gatherer;
    let mut functions: Vec<_> =
        functions.into_iter().map(|(symbol, it)| (linker.symbols.name(symbol), it)).collect();
    let signatures: Vec<_> = functions.iter().map(|(_, function)| Signature::of(function)).collect();
    for (_, function) in &mut functions {
        indirect::make_direct(function, &targets);
        signatures::convert_calls(function, &signatures);
    }
    Ok(Unit { functions, constants, layouts, find_bounds })
}

impl Gatherer<'_> {
    /// Replaces the symbols in a function.
    fn visit(&mut self, number: usize) -> Result<(), String> {
        let within = self.functions[number].0;
        let mut function = std::mem::replace(&mut self.functions[number].1, Function::new(Vec::new()));
        let mut blocks = std::mem::take(&mut function.blocks);
        for block in &mut blocks {
            for instruction in &mut block.instructions {
                let usage = Use { within, location: instruction.location.clone() };
                if let Some(callee) = instruction.callee() {
                    instruction.op = Op::Basic(Opcode::Call(self.function(callee, &usage)?));
                    instruction.operands.remove(0);
                } else if instruction.op == Op::Call {
                    let signature =
                        Signature::of_call(&function, &instruction.operands[1..], &instruction.results);
                    self.indirect_calls.push((usage.clone(), signature));
                } else if let Op::Refuse(cause) = &instruction.op {
                    return Err(self.chains.refusal(cause, &usage, None, &self.linker.symbols));
                }
                for operand in &mut instruction.operands {
                    *operand = self.operand(*operand, &usage)?;
                }
            }
            let mut outcome = Ok(());
            block.end.each_operand(|operand| match self.operand(*operand, &Use { within, location: None }) {
                Ok(replaced) => *operand = replaced,
                Err(refusal) => outcome = Err(refusal),
            });
            outcome?;
        }
        self.functions[number].1 = Function { blocks, ..function };
        Ok(())
    }

    fn function(&mut self, symbol: Symbol, usage: &Use) -> Result<u32, String> {
        if let Some(&number) = self.numbers.get(&symbol) {
            return Ok(number);
        }
        let function = self.linker.prepared(symbol);
        let function = function
            .map_err(|cause| self.chains.refused_callee(symbol, &cause, usage, &self.linker.symbols))?;
        let number = self.functions.len() as u32;
        self.chains.add(symbol, usage);
        self.numbers.insert(symbol, number);
        self.functions.push((symbol, Function::clone(&function)));
        Ok(number)
    }

    fn operand(&mut self, operand: Operand, usage: &Use) -> Result<Operand, String> {
        let Operand::Global(symbol, offset) = operand else { return Ok(operand) };
        let name = self.linker.symbols.name(symbol);
        let cause = match self.linker.symbols.kind(symbol) {
            Kind::Constant => return Ok(Operand::Global(self.constant(symbol, usage)?, offset)),
            Kind::ExternalFunction | Kind::Function => {
                let next = 16 * (self.addresses.len() as u64 + 1);
                return Ok(Operand::Const(Type::Ptr, (*self.addresses.entry(symbol).or_insert(next)).into()));
            }
            Kind::ThreadLocal => "uses a thread-local".into(),
            Kind::Variable | Kind::ExternalVariable => format!("uses `{name}`, a static that can change"),
        };
        Err(self.chains.refusal(&cause, usage, None, &self.linker.symbols))
    }

    fn constant(&mut self, symbol: Symbol, usage: &Use) -> Result<u32, String> {
        let data = match self.constant_numbers.insert(symbol, None) {
            Some(Some(number)) => return Ok(self.number_constant(symbol, number)),
            Some(None) => {
                Err(format!("uses `{}`, a static that refers to itself", self.linker.symbols.name(symbol)))
            }
            None => self.linker.symbols.data(symbol),
        };
        let data = data.map_err(|cause| self.chains.refusal(&cause, usage, None, &self.linker.symbols))?;
        let mut constant = Constant { bytes: data.bytes.clone(), align: data.align, addresses: Vec::new() };
        for &(offset, target) in &data.addresses {
            match self.operand(Operand::Global(target, 0), usage)? {
                Operand::Global(number, _) => constant.addresses.push((offset, number)),
                Operand::Const(_, address) => {
                    constant.bytes[offset as usize..][..8].copy_from_slice(&(address as u64).to_le_bytes());
                }
                _ => {}
            }
        }
        self.constants.push(constant);
        Ok(self.number_constant(symbol, self.constants.len() as u32 - 1))
    }

    fn number_constant(&mut self, symbol: Symbol, number: u32) -> u32 {
        self.constant_numbers.insert(symbol, Some(number));
        number
    }

    /// Adds each function whose address is taken, if some call through a pointer has its signature.
    fn add_targets(&mut self) -> Result<(), String> {
        for symbol in self.addresses.keys().copied().collect::<Vec<_>>() {
            let Ok(target) = self.linker.function(symbol) else { continue };
            let signature = Signature::of(&target);
            let call = self.indirect_calls.iter().find(|(_, called)| called.fits(&signature));
            if let Some((usage, ..)) = call.cloned() {
                self.function(symbol, &usage)?;
            }
        }
        Ok(())
    }

    fn targets(&self) -> Vec<indirect::Target> {
        let target = |(symbol, &address): (&Symbol, &u64)| {
            let number = *self.numbers.get(symbol)?;
            Some(indirect::Target {
                address,
                number,
                signature: Signature::of(&self.functions[number as usize].1),
            })
        };
        self.addresses.iter().filter_map(target).collect()
    }
}
