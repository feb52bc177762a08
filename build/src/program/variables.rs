//! Carries each value that is used outside its list of statements in a variable.
//!
//! In a graph a value is visible wherever its block dominates. In a program it is not, once its scope has ended.

use terrane_ir::Type;
use terrane_ir::program::{Function, Operand, Statement};

pub fn carry_hidden_values(function: &mut Function) {
    let count = function.values.len();
    let mut carrier = Carrier {
        values: &function.values,
        variables: &mut function.variables,
        is_visible: vec![false; count],
        carriers: vec![None; count],
    };
    for &argument in &function.arguments {
        carrier.is_visible[argument as usize] = true;
    }
    carrier.replace_uses(&mut function.body);
    carrier.add_sets(&mut function.body);
}

struct Carrier<'a> {
    values: &'a [Type],
    variables: &'a mut Vec<Type>,
    is_visible: Vec<bool>,
    /// The variable of each value that needs one.
    carriers: Vec<Option<u32>>,
}

impl Carrier<'_> {
    fn replace_uses(&mut self, list: &mut [Statement]) {
        for statement in &mut *list {
            match statement {
                Statement::Instruction(instruction) => {
                    instruction.operands.iter_mut().for_each(|operand| self.replace(operand));
                    self.show(&instruction.results, true);
                }
                Statement::Set(_, operand) => self.replace(operand),
                Statement::If(condition, then, otherwise) => {
                    self.replace(condition);
                    self.replace_uses(then);
                    self.replace_uses(otherwise);
                }
                Statement::Scope(_, body) | Statement::Loop(_, body) => self.replace_uses(body),
                Statement::Break(_) | Statement::Exit => {}
            }
        }
        for statement in list {
            if let Statement::Instruction(instruction) = statement {
                self.show(&instruction.results, false);
            }
        }
    }

    fn show(&mut self, values: &[u32], is_visible: bool) {
        for &value in values {
            self.is_visible[value as usize] = is_visible;
        }
    }

    fn replace(&mut self, operand: &mut Operand) {
        if let Operand::Value(value) = *operand
            && !self.is_visible[value as usize]
        {
            *operand = Operand::Variable(*self.carriers[value as usize].get_or_insert_with(|| {
                self.variables.push(self.values[value as usize]);
                self.variables.len() as u32 - 1
            }));
        }
    }

    fn add_sets(&self, list: &mut Vec<Statement>) {
        for mut statement in std::mem::take(list) {
            let mut sets = Vec::new();
            match &mut statement {
                Statement::Instruction(instruction) => {
                    let set = |&value: &u32| {
                        Some(Statement::Set(self.carriers[value as usize]?, Operand::Value(value)))
                    };
                    sets.extend(instruction.results.iter().filter_map(set));
                }
                Statement::If(_, then, otherwise) => {
                    self.add_sets(then);
                    self.add_sets(otherwise);
                }
                Statement::Scope(_, body) | Statement::Loop(_, body) => self.add_sets(body),
                Statement::Set(..) | Statement::Break(_) | Statement::Exit => {}
            }
            list.push(statement);
            list.extend(sets);
        }
    }
}
