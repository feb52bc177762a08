//! Gives each function of a module and of its dependencies in SSA form, reading it when it is first asked for.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use crate::llvm::{File, Helpers, Kind, Refusal, Symbols, read_function};
use crate::panics::{self, source_location};
use crate::ssa::{Function, Instruction, Op, Opcode, Operand, Symbol, Terminator, simplify};

pub struct Linker {
    pub symbols: Symbols,
    pub helpers: Helpers,
    read: HashMap<Symbol, Result<Rc<Function>, Refusal>>,
    being_read: HashSet<Symbol>,
    prepared: HashMap<Symbol, Rc<Function>>,
    /// The copies of each function that tracks its caller, by the locations among their arguments.
    copies: HashMap<(Symbol, Bindings), Symbol>,
    bindings: HashMap<Symbol, Bindings>,
}

/// Some of a function's arguments, each with its index.
type Bindings = Vec<(usize, Operand)>;

impl Linker {
    /// The module's own file comes first.
    pub fn new(files: Vec<File>) -> Self {
        Self {
            symbols: Symbols::new(files),
            helpers: Helpers::default(),
            read: HashMap::new(),
            being_read: HashSet::new(),
            prepared: HashMap::new(),
            copies: HashMap::new(),
            bindings: HashMap::new(),
        }
    }

    /// Links `core` too. `ir` gives its code for some symbols.
    pub fn add_core<E>(&mut self, ir: impl FnOnce(BTreeSet<&str>) -> Result<String, E>) -> Result<(), E> {
        let core = File::new(ir(self.symbols.undefined())?);
        self.symbols.add_file(core.with_all_exported());
        Ok(())
    }

    /// A function as rustc wrote it, less the paths for features of the CPU.
    pub fn function(&mut self, symbol: Symbol) -> Result<Rc<Function>, Refusal> {
        if !self.read.contains_key(&symbol) {
            self.being_read.insert(symbol);
            let function = self.read_and_simplify(symbol).map(Rc::new);
            self.being_read.remove(&symbol);
            self.read.insert(symbol, function);
        }
        self.read[&symbol].clone()
    }

    fn read_and_simplify(&mut self, symbol: Symbol) -> Result<Function, Refusal> {
        if self.symbols.kind(symbol) != Kind::Function {
            return Err("is no function".into());
        }
        let mut function = read_function(&mut self.symbols, &mut self.helpers, symbol)?;
        for &(index, location) in self.bindings.get(&symbol).into_iter().flatten() {
            let param = Operand::Value(function.blocks[0].params[index]);
            function.each_operand(|operand| *operand = if *operand == param { location } else { *operand });
        }
        simplify(&mut function);
        while self.fold_calls(&mut function) {
            simplify(&mut function);
        }
        Ok(function)
    }

    /// Replaces the calls that only give constants, as a test of the CPU does. Returns whether there were any.
    fn fold_calls(&mut self, function: &mut Function) -> bool {
        let mut is_any = false;
        for block in &mut function.blocks {
            for instruction in std::mem::take(&mut block.instructions) {
                let Some(constants) = self.constant_results(&instruction) else {
                    block.instructions.push(instruction);
                    continue;
                };
                is_any = true;
                block.instructions.extend(instruction.results.iter().zip(constants).map(
                    |(&result, constant)| {
                        let op = Op::Basic(Opcode::Identity);
                        Instruction { op, operands: vec![constant], results: vec![result], location: None }
                    },
                ));
            }
        }
        is_any
    }

    fn constant_results(&mut self, call: &Instruction) -> Option<Vec<Operand>> {
        let callee =
            call.callee().filter(|callee| call.operands.len() == 1 && !self.being_read.contains(callee))?;
        let callee = self.function(callee).ok()?;
        let (last, earlier) = callee.blocks.split_last()?;
        let is_straight = earlier.iter().all(|block| matches!(block.end, Terminator::Jump(_)));
        let Terminator::Return(results) = &last.end else { return None };
        let are_constant =
            results.iter().all(|result| matches!(result, Operand::Const(..) | Operand::Global(..)));
        (is_straight && are_constant && callee.instructions().next().is_none()).then(|| results.clone())
    }

    /// The same with faults in place of its panics.
    pub fn prepared(&mut self, symbol: Symbol) -> Result<Rc<Function>, Refusal> {
        if let Some(known) = self.prepared.get(&symbol) {
            return Ok(known.clone());
        }
        let mut function = Function::clone(&*self.function(symbol)?);
        panics::replace_with_faults(&mut function, self);
        for instruction in function.instructions_mut() {
            self.specialise(instruction);
        }
        Ok(self.prepared.entry(symbol).or_insert(Rc::new(function)).clone())
    }

    /// A fault's position is a constant. So a call that passes a location gets a copy of its callee that knows it.
    fn specialise(&mut self, call: &mut Instruction) {
        let Some(callee) = call.callee() else { return };
        let mut bindings: Bindings = call.operands[1..].iter().copied().enumerate().collect();
        bindings.retain(|&(_, argument)| source_location(&mut self.symbols, argument).is_some());
        if bindings.is_empty() {
            return;
        }
        let copy =
            *self.copies.entry((callee, bindings.clone())).or_insert_with(|| self.symbols.duplicate(callee));
        self.bindings.insert(copy, bindings);
        call.operands[0] = Operand::Global(copy, 0);
    }
}
