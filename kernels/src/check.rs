//! The errors for arguments that do not fit each other.

use terrane::{Error, ErrorKind, Result};

pub(crate) fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

/// Fails unless two slices, each given by its name and length, are equally long.
pub(crate) fn same_length(function: &str, first: (&str, usize), second: (&str, usize)) -> Result<()> {
    let ((first, first_len), (second, second_len)) = (first, second);
    if first_len == second_len {
        return Ok(());
    }
    Err(invalid(format!("{function}: `{first}` has {first_len} elements, but `{second}` has {second_len}")))
}

/// Fails unless a slice, given by its name and length, holds exactly the elements of `shape`.
pub(crate) fn has_shape(function: &str, (name, len): (&str, usize), shape: &[usize]) -> Result<()> {
    let product = shape.iter().try_fold(1usize, |product, &extent| product.checked_mul(extent));
    let needed = match if shape.contains(&0) { Some(0) } else { product } {
        Some(needed) if needed == len => return Ok(()),
        Some(needed) => needed.to_string(),
        None => "more than a usize can count".into(),
    };
    Err(invalid(format!("{function}: `{name}` has {len} elements, but the shape {shape:?} has {needed}")))
}

/// Fails unless the slice for a single result, given by its name and length, has one element.
pub(crate) fn one_element(function: &str, (name, len): (&str, usize)) -> Result<()> {
    if len == 1 {
        return Ok(());
    }
    Err(invalid(format!("{function}: `{name}` has {len} elements, but must have 1")))
}

/// Fails unless a slice, given by its name and length, has an element for each of `count` rows or columns.
pub(crate) fn one_for_each(
    function: &str,
    (name, len): (&str, usize),
    count: usize,
    lines: &str,
) -> Result<()> {
    if len == count {
        return Ok(());
    }
    Err(invalid(format!("{function}: `{name}` has {len} elements, but `x` has {count} {lines}")))
}
