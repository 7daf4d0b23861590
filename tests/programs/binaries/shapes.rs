// Spins in an inlined trait method, called from a generic function.
mod shapes {
    pub trait Area {
        fn area(&self) -> u64;
    }

    pub struct Square(pub u64);

    impl Area for Square {
        #[inline(always)]
        fn area(&self) -> u64 {
            let mut side = 0;
            for _ in 0..1000 {
                side = unsafe { std::ptr::read_volatile(&self.0) };
            }
            side * side
        }
    }

    #[inline(never)]
    pub fn total<T: Area>(shape: &T) -> u64 {
        let mut sum = 0;
        for _ in 0..300_000 {
            sum += shape.area();
        }
        sum
    }
}

fn main() {
    println!("{}", shapes::total(&shapes::Square(2)));
}
