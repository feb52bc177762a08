//! `MaybeUninit`, and that making one costs nothing.

use std::mem::{self, MaybeUninit, MaybeUninit as Lazy};

use terrane::Target;
use terrane::prelude::*;

use crate::harness::Test;

#[derive(Clone, Copy, Debug, DeviceType)]
struct Stack<T: Copy, const N: usize> {
    items: [MaybeUninit<T>; N],
    len: usize,
}

#[device]
impl<T: Copy, const N: usize> Stack<T, N> {
    fn new() -> Self {
        Self { items: [MaybeUninit::uninit(); N], len: 0 }
    }

    fn push(&mut self, item: T) {
        self.items[self.len].write(item);
        self.len += 1;
    }

    fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: `push` wrote each item below the old length.
        Some(unsafe { self.items[self.len].assume_init() })
    }
}

#[derive(DeviceType)]
struct NotCopy(i32, Option<i32>);

cases! {
    fn a_value_is_written_and_read(a, b) -> [i32; 4] {
        let mut value = MaybeUninit::uninit();
        *value.write(a) ^= 1;
        // SAFETY: it was written above.
        unsafe {
            let first = value.assume_init_read();
            *value.assume_init_mut() = b;
            [first, *value.assume_init_ref(), value.assume_init(), std::mem::MaybeUninit::new(a).assume_init()]
        }
    } => [1, 1, 1, 0];

    fn pointers_reach_the_contents(a, b) -> [i32; 2] {
        let mut pair = MaybeUninit::<[i32; 2]>::uninit();
        let start = pair.as_mut_ptr().cast::<i32>();
        // SAFETY: both elements are written before they are read.
        unsafe {
            start.write(b);
            start.add(1).write(a);
            *pair.as_ptr()
        }
    } => [1, 0];

    fn a_stack_in_a_struct_needs_no_first_values(a, b) -> i32 {
        let mut stack = Stack::<(i32, bool), 40>::new();
        for step in 0..a.rem_euclid(9) + 3 {
            stack.push((step ^ b, step % 2 == 0));
        }
        let mut copy = stack.clone();
        stack.pop();
        let mut digits = 0i32;
        while let Some((item, is_even)) = copy.pop() {
            digits = digits.wrapping_mul(10).wrapping_add(if is_even { item } else { 9 });
        }
        digits
    } => 391;

    fn an_array_holds_what_is_not_copy(a, b) -> i32 {
        let mut items = [const { MaybeUninit::<NotCopy>::uninit() }; 50];
        let mut rows = const { [[MaybeUninit::<&i32>::uninit(); 3]; 2] };
        let index = a.rem_euclid(50) as usize;
        items[index].write(NotCopy(a, Some(b)));
        rows[index % 2][index % 3].write(&b);
        // SAFETY: these two were written above.
        let (item, row) = unsafe { (items[index].assume_init_read(), rows[index % 2][index % 3].assume_init()) };
        item.0.wrapping_add(item.1.unwrap()).wrapping_add(*row)
    } => 2;

    fn an_array_of_written_values_is_filled(a, b) -> [i32; 3] {
        let same = [MaybeUninit::new(b); 70];
        let zeros = [const { MaybeUninit::<(i32, u8)>::zeroed() }; 70];
        let index = a.rem_euclid(70) as usize;
        // SAFETY: each was made with a value, and zeros are numbers.
        unsafe { [same[index].assume_init(), zeros[index].assume_init().0, zeros[69].assume_init().1.into()] }
    } => [1, 0, 0];

    fn a_filled_array_is_transmuted(a, b) -> [i32; 6] {
        // SAFETY: the elements need no values.
        let mut items: [Lazy<i32>; 6] = unsafe { Lazy::uninit().assume_init() };
        for (index, item) in items.iter_mut().enumerate() {
            item.write(a ^ b.wrapping_mul(index as i32));
        }
        // SAFETY: each was written above.
        unsafe { mem::transmute(items) }
    } => [0, 1, 2, 3, 4, 5];
}

/// How many instructions of the code for a GPU store to a thread's local memory.
fn local_stores(code: &terrane::Code) -> usize {
    code.ptx().matches("st.local").count()
}

fn making_an_array_stores_nothing(_: &Device) -> terrane::Result<()> {
    /// Defines a kernel that makes an array, and writes and reads one element of it.
    macro_rules! compiled {
        ($array:ident = $made:expr => $items:expr) => {{
            #[kernel]
            fn run(indices: &[usize], out: &mut [u32]) {
                let mut $array = $made;
                $items[indices[0]].write(out[1]);
                // SAFETY: the kernel is never launched.
                out[0] = unsafe { $items[indices[1]].assume_init() };
            }
            run::compile(Target::sm(90))?
        }};
    }
    let codes = [
        compiled!(array = [MaybeUninit::uninit(); 200] => array),
        compiled!(array = [Lazy::uninit(); 8] => array),
        compiled!(array = [const { MaybeUninit::uninit() }; 200] => array),
        compiled!(array = [[MaybeUninit::uninit(); 100]; 100] => array[7]),
        compiled!(stack = Stack::<u32, 200>::new() => stack.items),
    ];
    for code in &codes[..4] {
        assert_eq!(local_stores(code), 1, "{}", code.ptx());
    }
    // The length is stored too.
    assert!(local_stores(&codes[4]) <= 2, "{}", codes[4].ptx());
    assert!(local_stores(&compiled!(array = [MaybeUninit::new(0); 200] => array)) > 1);
    Ok(())
}

fn a_print_does_not_look_inside(device: &Device) -> terrane::Result<()> {
    #[kernel]
    fn run() {
        let mut stack = Stack::<(&u8, Option<bool>), 2>::new();
        stack.push((&7, None));
        panic!("{stack:?}");
    }
    run::launch(device, 1)?;
    let mut on_host = Stack::<(&u8, Option<bool>), 2>::new();
    on_host.push((&7, None));
    let fault = device.synchronize().unwrap_err().to_string();
    assert!(fault.contains(&format!("{on_host:?}")), "{fault}");
    Ok(())
}

fn a_constant_is_refused(device: &Device) -> terrane::Result<()> {
    const SEVEN: (u8, MaybeUninit<u32>) = (0, MaybeUninit::new(7));

    #[kernel]
    fn run(out: &mut [u32]) {
        // SAFETY: the constant has a value.
        out[0] = unsafe { SEVEN.1.assume_init() };
    }
    let error = run::launch(device, 1, &mut device.zeros(1)?).unwrap_err().to_string();
    assert!(error.contains("a constant holds a `MaybeUninit`"), "{error}");
    Ok(())
}

pub fn tests() -> Vec<Test> {
    let mut tests = cases();
    tests.extend(tests![making_an_array_stores_nothing, a_print_does_not_look_inside, a_constant_is_refused]);
    tests
}
