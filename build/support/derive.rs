//! Stands in for Terrane's macros while a module is compiled on its own. There they have nothing to do.

extern crate proc_macro;

use proc_macro::TokenStream;

#[proc_macro_derive(DeviceType, attributes(terrane))]
pub fn device_type(_item: TokenStream) -> TokenStream {
    TokenStream::new()
}
