//! The device suite: one executable that tests whichever device `TERRANE_DEVICE` names.

fn main() {}
