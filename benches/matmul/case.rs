//! A case's name says all of it: `bf16-4096-gelu`, `f32-1x8192x8192-tb-tuned`.

#[derive(Default)]
pub struct Case {
    pub element: String,
    /// `m`, `n` and `k`.
    pub shape: (usize, usize, usize),
    pub transpose_a: bool,
    pub transpose_b: bool,
    /// Whether a bias is added and GELU applied.
    pub has_gelu: bool,
    pub is_tuned: bool,
}

impl Case {
    pub fn parse(name: &str) -> Option<Self> {
        let mut words = name.split('-');
        let element = words.next()?.to_owned();
        let sides: Vec<usize> =
            words.next()?.split('x').map(|side| side.parse().ok()).collect::<Option<_>>()?;
        let shape = match sides[..] {
            [side] => (side, side, side),
            [m, n, k] => (m, n, k),
            _ => return None,
        };
        let mut case = Self { element, shape, ..Self::default() };
        for word in words {
            match word {
                "ta" => case.transpose_a = true,
                "tb" => case.transpose_b = true,
                "gelu" => case.has_gelu = true,
                "tuned" => case.is_tuned = true,
                _ => return None,
            }
        }
        Some(case)
    }
}
