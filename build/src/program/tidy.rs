//! Removes the breaks and scopes that structuring did not need, so that the passes see plain `if`s and loops.

use std::collections::HashSet;

use terrane_ir::program::Statement;

/// Of a row of `If`s that each end with the same break, this many get the rest as their `else`. Each nests deeper.
const MOST_ELSES: usize = 8;

pub fn tidy(body: &mut Vec<Statement>) {
    remove_breaks(body, &[]);
    let mut targets = HashSet::new();
    find_targets(body, &mut targets);
    remove_scopes(body, &targets);
}

/// `ends` has the labels that end where this list does.
fn remove_breaks(list: &mut Vec<Statement>, ends: &[u32]) {
    let is_needless =
        |statement: &Statement| matches!(statement, Statement::Break(label) if ends.contains(label));
    let leaves = |statement: &Statement| matches!(statement, Statement::If(_, then, otherwise) if otherwise.is_empty() && then.last().is_some_and(is_needless));
    for _ in 0..MOST_ELSES {
        let Some(index) = list[..list.len().saturating_sub(1)].iter().rposition(leaves) else { break };
        let rest = list.split_off(index + 1);
        if let Statement::If(_, _, otherwise) = &mut list[index] {
            *otherwise = rest;
        }
    }
    list.pop_if(|last| is_needless(last));
    let len = list.len();
    for (index, statement) in list.iter_mut().enumerate() {
        let ends = if index + 1 == len { ends } else { &[] };
        match statement {
            Statement::If(_, then, otherwise) => {
                remove_breaks(then, ends);
                remove_breaks(otherwise, ends);
            }
            Statement::Scope(label, body) => remove_breaks(body, &[ends, &[*label]].concat()),
            Statement::Loop(_, body) => remove_breaks(body, &[]),
            Statement::Instruction(_) | Statement::Set(..) | Statement::Break(_) | Statement::Exit => {}
        }
    }
}

fn find_targets(list: &[Statement], targets: &mut HashSet<u32>) {
    for statement in list {
        match statement {
            Statement::Break(label) => _ = targets.insert(*label),
            Statement::If(_, then, otherwise) => {
                find_targets(then, targets);
                find_targets(otherwise, targets);
            }
            Statement::Scope(_, body) | Statement::Loop(_, body) => find_targets(body, targets),
            Statement::Instruction(_) | Statement::Set(..) | Statement::Exit => {}
        }
    }
}

fn remove_scopes(list: &mut Vec<Statement>, targets: &HashSet<u32>) {
    for mut statement in std::mem::take(list) {
        match &mut statement {
            Statement::If(_, then, otherwise) => {
                remove_scopes(then, targets);
                remove_scopes(otherwise, targets);
            }
            Statement::Scope(_, body) | Statement::Loop(_, body) => remove_scopes(body, targets),
            Statement::Instruction(_) | Statement::Set(..) | Statement::Break(_) | Statement::Exit => {}
        }
        match statement {
            // Nothing may follow a break or an exit in its list.
            Statement::Scope(label, body)
                if !targets.contains(&label)
                    && !matches!(body.last(), Some(Statement::Break(_) | Statement::Exit)) =>
            {
                list.extend(body);
            }
            statement => list.push(statement),
        }
    }
}
