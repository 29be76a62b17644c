//! Which names a piece of Python reads and binds.

use ruff_python_ast::{
    Expr, Stmt,
    token::TokenKind,
    visitor::{self, Visitor},
};
use ruff_python_parser::{Mode, lexer, parse_module};

pub const MAX_BYTES: usize = 256 << 10;
/// Python itself refuses more than 200 nested brackets.
pub const MAX_DEPTH: usize = 200;

/// Says nothing of the code, which can be a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Syntax,
    TooLarge,
    TooDeep,
}

#[derive(Debug, Default)]
pub struct Names {
    /// Less what the left of the assignment reads: the `A` of `A['key']`.
    pub read: Vec<String>,
    /// What is read only in a branch, or when a function is called.
    pub maybe_read: Vec<String>,
    pub bound: Vec<String>,
    /// Whether it may bind any name, as `from module import *` does.
    pub binds_unknown: bool,
    target_end: usize,
}

/// `target_end` is the length of the first assignment's left side.
pub fn names(code: &str, target_end: usize) -> Result<Names, Refusal> {
    if code.len() > MAX_BYTES {
        return Err(Refusal::TooLarge);
    }
    check_depth(code)?;
    let module = parse_module(code).map_err(|_| Refusal::Syntax)?;
    let mut names = Names { target_end, ..Names::default() };
    names.visit_body(module.suite());
    Ok(names)
}

/// One pair of brackets, or the top level.
#[derive(Default)]
struct Level {
    closer: Option<TokenKind>,
    /// The operators since the last comma, and the deepest brackets among them.
    operators: usize,
    inner: usize,
    /// The depth of the deepest earlier item.
    earlier: usize,
}

impl Level {
    fn depth(&self) -> usize {
        self.earlier.max(self.operators + self.inner)
    }
}

/// Bounds the depth of the syntax tree from the tokens alone, since walking and dropping the tree both recurse.
/// Operators count as well as brackets: `1+1+1` is a tree of depth two.
fn check_depth(code: &str) -> Result<(), Refusal> {
    use TokenKind as T;
    let mut tokens = lexer::lex(code, Mode::Module);
    let (mut level, mut outer) = (Level::default(), Vec::new());
    // These nest across commas and lines.
    let mut blocks = 0;
    loop {
        match tokens.next_token() {
            T::EndOfFile => return if outer.is_empty() { Ok(()) } else { Err(Refusal::Syntax) },
            T::Unknown => return Err(Refusal::Syntax),
            opener @ (T::Lpar | T::Lsqb | T::Lbrace) => {
                let closer = match opener {
                    T::Lpar => T::Rpar,
                    T::Lsqb => T::Rsqb,
                    _ => T::Rbrace,
                };
                level.operators += 1;
                outer.push(std::mem::replace(&mut level, Level { closer: Some(closer), ..Level::default() }));
            }
            closer @ (T::Rpar | T::Rsqb | T::Rbrace) => {
                let parent = outer.pop().filter(|_| level.closer == Some(closer)).ok_or(Refusal::Syntax)?;
                level = Level { inner: parent.inner.max(level.depth()), ..parent };
            }
            T::Comma | T::Newline => {
                level = Level { earlier: level.depth(), closer: level.closer, ..Level::default() }
            }
            T::Lambda | T::Yield | T::Indent => blocks += 1,
            T::Name | T::Int | T::Float | T::String | T::Comment | T::NonLogicalNewline => {}
            _ => level.operators += 1,
        }
        if blocks + outer.len() + level.depth() > MAX_DEPTH {
            return Err(Refusal::TooDeep);
        }
    }
}

impl Visitor<'_> for Names {
    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Assign(_) | Stmt::AugAssign(_) | Stmt::Expr(_) => visitor::walk_stmt(self, statement),
            // Imports, definitions and branches: someone is writing a program, and may do anything.
            _ => self.binds_unknown = true,
        }
    }

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Name(name) => {
                self.binds_unknown |= matches!(name.id.as_str(), "exec" | "globals" | "include");
                if !name.ctx.is_load() {
                    self.bound.push(name.id.to_string());
                } else if name.range.start().to_usize() >= self.target_end {
                    self.read.push(name.id.to_string());
                }
            }
            Expr::Lambda(lambda) => self.visit_unsure([&*lambda.body]),
            Expr::If(choice) => {
                self.visit_expr(&choice.test);
                self.visit_unsure([&*choice.body, &*choice.orelse]);
            }
            Expr::BoolOp(chain) => {
                chain.values.iter().take(1).for_each(|first| self.visit_expr(first));
                self.visit_unsure(chain.values.iter().skip(1));
            }
            _ => visitor::walk_expr(self, expression),
        }
    }
}

impl Names {
    fn visit_unsure<'a>(&mut self, expressions: impl IntoIterator<Item = &'a Expr>) {
        let sure = self.read.len();
        expressions.into_iter().for_each(|expression| self.visit_expr(expression));
        self.maybe_read.extend(self.read.drain(sure..));
    }
}
