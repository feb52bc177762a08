//! Parses a formula in `x` and `y`, and turns it into device code.

use terrane::prelude::*;

const MOST_NESTING: usize = 200;

/// One step of a formula in postfix order.
#[derive(Clone, Copy, Debug, DeviceType)]
#[repr(u32)]
pub enum Step {
    Number(f32),
    X,
    Y,
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Negate,
    Abs,
    Sqrt,
    Exp,
    Ln,
    Sin,
    Cos,
}

const FUNCTIONS: [(&str, Step); 6] = [
    ("abs", Step::Abs),
    ("sqrt", Step::Sqrt),
    ("exp", Step::Exp),
    ("ln", Step::Ln),
    ("sin", Step::Sin),
    ("cos", Step::Cos),
];

/// The function that the steps from [`parse`] compute. The stack exists only here, on the host.
pub fn stage(steps: &[Step]) -> Expr<fn(f32, f32) -> f32> {
    Expr::function(|x: Expr<f32>, y: Expr<f32>| {
        let mut stack: Vec<Expr<f32>> = Vec::new();
        for &step in steps {
            let mut pop = || stack.pop().expect("the parser put each operand first");
            let value = match step {
                Step::Number(number) => expr!(#number),
                Step::X => x.clone(),
                Step::Y => y.clone(),
                Step::Negate => expr!(-#(pop())),
                Step::Abs => expr!(#(pop()).abs()),
                Step::Sqrt => expr!(#(pop()).sqrt()),
                Step::Exp => expr!(#(pop()).exp()),
                Step::Ln => expr!(#(pop()).ln()),
                Step::Sin => expr!(#(pop()).sin()),
                Step::Cos => expr!(#(pop()).cos()),
                _ => {
                    let (right, left) = (pop(), pop());
                    match step {
                        Step::Add => expr!(#left + #right),
                        Step::Subtract => expr!(#left - #right),
                        Step::Multiply => expr!(#left * #right),
                        Step::Divide => expr!(#left / #right),
                        _ => expr!(#left.powf(#right)),
                    }
                }
            };
            stack.push(value);
        }
        stack.pop().expect("a formula has a value")
    })
}

pub fn parse(text: &str) -> Result<Vec<Step>, String> {
    let mut parser = Parser { rest: text, steps: Vec::new(), nesting: 0 };
    let outcome = parser.sum().and_then(|()| match parser.rest.trim() {
        "" => Ok(()),
        _ => Err("expected an operator"),
    });
    let column = text[..text.len() - parser.rest.trim_start().len()].chars().count() + 1;
    outcome.map(|()| parser.steps).map_err(|cause| format!("{cause} at column {column} of the formula"))
}

struct Parser<'a> {
    rest: &'a str,
    steps: Vec<Step>,
    nesting: usize,
}

type Parsed = Result<(), &'static str>;

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn chain(&mut self, operators: [(&str, Step); 2], operand: fn(&mut Self) -> Parsed) -> Parsed {
        operand(self)?;
        while let Some((_, step)) = operators.into_iter().find(|(token, _)| self.eat(token)) {
            operand(self)?;
            self.steps.push(step);
        }
        Ok(())
    }

    fn sum(&mut self) -> Parsed {
        self.chain([("+", Step::Add), ("-", Step::Subtract)], Self::product)
    }

    fn product(&mut self) -> Parsed {
        self.chain([("*", Step::Multiply), ("/", Step::Divide)], Self::factor)
    }

    fn factor(&mut self) -> Parsed {
        self.nesting += 1;
        if self.nesting > MOST_NESTING {
            return Err("too much nesting");
        }
        if self.eat("-") {
            self.factor()?;
            self.steps.push(Step::Negate);
        } else {
            self.atom()?;
            if self.eat("^") {
                self.factor()?;
                self.steps.push(Step::Power);
            }
        }
        self.nesting -= 1;
        Ok(())
    }

    fn atom(&mut self) -> Parsed {
        let function = FUNCTIONS.into_iter().find(|(name, _)| self.eat(name)).map(|(_, step)| step);
        if self.eat("(") {
            self.sum()?;
            self.steps.extend(function);
            return self.eat(")").then_some(()).ok_or("expected `)`");
        }
        if function.is_some() {
            return Err("expected `(`");
        }
        let names = [("x", Step::X), ("y", Step::Y), ("pi", Step::Number(std::f32::consts::PI))];
        let step = match names.into_iter().find(|(name, _)| self.eat(name)) {
            Some((_, step)) => step,
            None => self
                .number()
                .ok_or("expected a number, x, y, pi, or one of abs, sqrt, exp, ln, sin and cos")?,
        };
        self.steps.push(step);
        Ok(())
    }

    fn number(&mut self) -> Option<Step> {
        let text = self.rest.trim_start();
        let rest = text.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
        let number = text[..text.len() - rest.len()].parse().ok()?;
        self.rest = rest;
        Some(Step::Number(number))
    }
}
