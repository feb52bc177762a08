//! Sites as bundles and the disk cache hold them. A change to these types needs a new format of bundles.

use nanoserde::{DeBin, SerBin};

use super::stored_enum::stored_enum;
use crate::compiler::abi::payload::PayloadType;
use crate::compiler::abi::site::{Formatter, Site, SiteMessage, intern};
use crate::tree::{FactKey, Position, Sink};

#[derive(Clone, SerBin, DeBin)]
pub struct StoredSite {
    position: StoredPosition,
    message: StoredMessage,
}

#[derive(Clone, SerBin, DeBin)]
pub struct StoredPosition {
    file: String,
    line: u64,
    column: u64,
}

#[derive(Clone, SerBin, DeBin)]
enum StoredMessage {
    Template(String),
    /// Only the running program has the code that formats it, so that is named.
    Formatted {
        to: StoredSink,
        types: Vec<PayloadType>,
        formatter: u128,
    },
}

stored_enum!(StoredSink for Sink { Stdout, Stderr, Panic });

impl StoredSite {
    /// `None` if its formatter has no name.
    pub(crate) fn new(site: &Site, name_of: impl Fn(FactKey) -> Option<u128>) -> Option<Self> {
        let message = match &site.message {
            SiteMessage::Template(template) => StoredMessage::Template((*template).to_owned()),
            SiteMessage::Formatted { to, types, formatter } => StoredMessage::Formatted {
                to: (*to).into(),
                types: types.to_vec(),
                formatter: name_of(formatter.fact)?,
            },
        };
        Some(Self { position: StoredPosition::new(site.position), message })
    }

    /// `None` if the program has no formatter of its name.
    pub(crate) fn restore(&self, named: impl Fn(u128) -> Option<Formatter>) -> Option<Site> {
        let position = self.position.restore();
        Some(match &self.message {
            StoredMessage::Template(template) => Site::fixed(position, intern(template)),
            StoredMessage::Formatted { to, types, formatter } => {
                Site::formatted(position, (*to).into(), types[..].into(), named(*formatter)?)
            }
        })
    }
}

impl StoredPosition {
    pub(crate) fn new(position: Position) -> Self {
        Self { file: position.file.to_owned(), line: position.line.into(), column: position.column.into() }
    }

    pub(crate) fn restore(&self) -> Position {
        Position { file: intern(&self.file), line: self.line as u32, column: self.column as u32 }
    }
}
