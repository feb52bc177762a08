//! A case's name says all of it: `bf16-4096-gelu`, `f32-1x8192x8192-tb-tuned`, `bf16-96of1024x1024x64`.

/// Below this many multiply-adds, a product may take less time than the host needs to queue it.
const SHORT: usize = 1 << 34;

#[derive(Default)]
pub struct Case {
    pub element: String,
    pub batches: usize,
    /// `m`, `n` and `k`.
    pub shape: (usize, usize, usize),
    pub transpose_a: bool,
    pub transpose_b: bool,
    /// Whether a bias is added and GELU applied.
    pub has_gelu: bool,
    pub is_accumulating: bool,
    /// Whether each run has another copy of `b`, as a network's layers do, so that none is in the cache.
    pub is_cold: bool,
    pub is_tuned: bool,
}

impl Case {
    pub fn parse(name: &str) -> Option<Self> {
        let mut words = name.split('-');
        let element = words.next()?.to_owned();
        let size = words.next()?;
        let (batches, sides) = size.split_once("of").unwrap_or(("1", size));
        let sides: Vec<usize> = sides.split('x').map(|side| side.parse().ok()).collect::<Option<_>>()?;
        let shape = match sides[..] {
            [side] => (side, side, side),
            [m, n, k] => (m, n, k),
            _ => return None,
        };
        let mut case = Self { element, batches: batches.parse().ok()?, shape, ..Self::default() };
        for word in words {
            match word {
                "ta" => case.transpose_a = true,
                "tb" => case.transpose_b = true,
                "gelu" => case.has_gelu = true,
                "add" => case.is_accumulating = true,
                "cold" => case.is_cold = true,
                "tuned" => case.is_tuned = true,
                _ => return None,
            }
        }
        Some(case)
    }

    /// Of `a`, `b` and `c`.
    pub fn lengths(&self) -> [usize; 3] {
        let (m, n, k) = self.shape;
        [m * k, k * n, m * n].map(|matrix| self.batches * matrix)
    }

    pub fn multiply_adds(&self) -> usize {
        self.lengths()[2] * self.shape.2
    }

    pub fn is_tf32(&self) -> bool {
        self.element == "tf32"
    }

    /// Whether both sides are timed in graphs. A graph of cuBLAS's cannot hold the kernel for GELU.
    pub fn is_in_graphs(&self) -> bool {
        self.is_cold || self.multiply_adds() < SHORT && !self.has_gelu
    }
}
