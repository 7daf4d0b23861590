//! Like dispatch.c, by trait objects. Usage: traits ROUNDS [MILLISECONDS]
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

static SINK: AtomicI64 = AtomicI64::new(0);

extern "C" {
    fn clock() -> i64;
}

#[inline(never)]
fn spin(milliseconds: i64) {
    let end = unsafe { clock() } + milliseconds * 1000;
    while milliseconds > 0 && unsafe { clock() } < end {
        for _ in 0..20000 {
            SINK.fetch_add(1, Relaxed);
        }
    }
}

trait Shape {
    fn area(&self, milliseconds: i64);
}

macro_rules! shape {
    ($name:ident, $number:expr) => {
        struct $name;
        impl Shape for $name {
            fn area(&self, milliseconds: i64) {
                spin(milliseconds);
                SINK.store($number, Relaxed);
            }
        }
    };
}

shape!(One, 1);
shape!(Two, 2);
shape!(Three, 3);

#[no_mangle]
#[inline(never)]
fn by_trait(shapes: &[Box<dyn Shape>], milliseconds: i64) {
    for shape in shapes {
        shape.area(milliseconds);
    }
    SINK.store(0, Relaxed);
}

fn main() {
    let number = |index| std::env::args().nth(index).map_or(0, |text| text.parse().unwrap());
    let shapes: Vec<Box<dyn Shape>> = vec![
        Box::new(One),
        Box::new(Two),
        Box::new(Two),
        Box::new(Three),
        Box::new(Three),
        Box::new(Three),
    ];
    let milliseconds = number(2);
    for _ in 0..number(1) {
        by_trait(&shapes, milliseconds);
    }
}
