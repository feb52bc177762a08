//! The device functions that translated code calls, for operations that Terrane's library already has.

/// Its parameters are `a`, `b` and `c`.
#[derive(PartialEq)]
pub struct Helper {
    pub params: Vec<String>,
    pub result: String,
    pub body: String,
}

/// Those of one module.
#[derive(Default)]
pub struct Helpers(pub Vec<Helper>);

impl Helpers {
    pub(super) fn number(&mut self, params: &[&str], result: &str, body: &str) -> u32 {
        let params = params.iter().map(|&param| param.to_owned()).collect();
        let helper = Helper { params, result: result.to_owned(), body: body.to_owned() };
        let number = self.0.iter().position(|known| *known == helper).unwrap_or_else(|| {
            self.0.push(helper);
            self.0.len() - 1
        });
        number as u32
    }
}
