// Never run: tests look its functions up by their symbols.
mod shapes {
    pub struct Square(pub u64);

    impl Square {
        #[inline(always)]
        pub fn side(&self) -> u64 {
            unsafe { std::ptr::read_volatile(&self.0) } // side reads
        }

        #[inline(never)]
        pub fn area(&self) -> u64 {
            self.side() * 3 // area calls side
        }
    }
}

fn main() {
    println!("{}", shapes::Square(std::env::args().count() as u64).area());
}
