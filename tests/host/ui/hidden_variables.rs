//! An item hides a variable from outside its block. Where only rustc can tell, a use of that name is refused.
use terrane::prelude::*;

mod steps {
    #[terrane::device]
    pub fn step(x: u32) -> u32 {
        x + 100
    }
}

#[device]
fn by_name(x: u32) -> u32 {
    let step = |x: u32| x + 1;
    step(x) + {
        use steps::step;
        step(x) //~ AnItemOfThisBlockHidesTheVariable
    }
}

#[device]
fn by_glob(x: u32) -> u32 {
    let step = |x: u32| x + 1;
    step(x) + {
        use steps::*;
        step(x) //~ AnItemOfThisBlockHidesTheVariable
    }
}

#[device]
fn in_a_macro(x: u32) -> u32 {
    macro_rules! twice {
        ($x:expr) => {{
            let step = |x: u32| x + 1;
            step($x) + {
                #[device]
                fn step(x: u32) -> u32 {
                    x + 100
                }
                step($x)
            }
        }};
    }
    twice!(x) //~ AnItemOfThisBlockHidesTheVariable
}
