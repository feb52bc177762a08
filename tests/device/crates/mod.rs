//! The twins of other crates, against the crates themselves.

#[macro_use]
mod oracle;

mod complex;
mod glam_integers;
mod glam_layouts;
mod glam_matrices;
mod glam_quaternions;
mod glam_vectors;
mod names;
mod number_traits;
mod own_numbers;
mod random;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    let topics = [
        complex::tests(),
        glam_integers::tests(),
        glam_layouts::tests(),
        glam_matrices::tests(),
        glam_quaternions::tests(),
        glam_vectors::tests(),
        names::tests(),
        number_traits::tests(),
        own_numbers::tests(),
        random::tests(),
    ];
    topics.into_iter().flatten().collect()
}
