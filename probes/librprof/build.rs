//! Gives the library its name, and keeps it loaded: threads and the exit hold pointers into it.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,librprof.so,-z,nodelete");
}
