//! Finds the real function behind each wrapper, and hands out wrappers from `dlsym` and `GetProcAddress`.

use crate::call;
use crate::wrappers::{COUNT, FUNCTIONS};
use libc::{c_char, c_void};
use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> usize;

static REAL: [AtomicUsize; COUNT] = [const { AtomicUsize::new(0) }; _];

/// Where GL can be when a plugin loaded it for itself alone.
const LIBRARIES: [&CStr; 6] = [
    c"libGL.so.1",
    c"libOpenGL.so.0",
    c"libGLX.so.0",
    c"libEGL.so.1",
    c"libGLESv2.so.2",
    c"libGLESv1_CM.so.1",
];

fn real_dlsym() -> Dlsym {
    static FOUND: AtomicUsize = AtomicUsize::new(0);
    const FIRST_VERSION: &CStr = if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };
    // SAFETY: every glibc has `dlsym` under that version, with this signature.
    unsafe {
        if FOUND.load(Relaxed) == 0 {
            FOUND.store(
                libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), FIRST_VERSION.as_ptr()) as usize,
                Relaxed,
            );
        }
        std::mem::transmute::<usize, Dlsym>(FOUND.load(Relaxed))
    }
}

/// A symbol of the libraries that come after this one, or of all with `is_anywhere`.
pub fn symbol(name: &CStr, is_anywhere: bool) -> Option<usize> {
    // SAFETY: the name is a live string. A failure's message is not left for the program to find.
    unsafe {
        let found =
            real_dlsym()(if is_anywhere { libc::RTLD_DEFAULT } else { libc::RTLD_NEXT }, name.as_ptr());
        libc::dlerror();
        Some(found).filter(|&found| found != 0)
    }
}

fn exported(name: &CStr) -> Option<usize> {
    // SAFETY: the names are live strings, and a handle is used only between its opening and closing.
    let in_library = |library: &&CStr| unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let found =
            (!handle.is_null()).then(|| (real_dlsym()(handle, name.as_ptr()), libc::dlclose(handle)).0);
        libc::dlerror();
        found.filter(|&found| found != 0)
    };
    symbol(name, false).or_else(|| LIBRARIES.iter().find_map(in_library))
}

fn index_of(name: &CStr) -> Option<usize> {
    FUNCTIONS.binary_search_by_key(&name, |function| function.name).ok()
}

/// The driver's function of this name.
pub fn resolve(name: &CStr) -> Option<usize> {
    let by_finder = |finder: &&CStr| {
        let known = index_of(finder).map(|index| REAL[index].load(Relaxed)).filter(|&known| known != 0);
        // SAFETY: both finders have this signature.
        let found = unsafe {
            std::mem::transmute::<usize, unsafe extern "C" fn(*const c_char) -> usize>(
                exported(finder).or(known)?,
            )(name.as_ptr())
        };
        Some(found).filter(|&found| {
            found != 0 && index_of(name).is_none_or(|index| FUNCTIONS[index].wrapper as usize != found)
        })
    };
    exported(name).or_else(|| [c"glXGetProcAddressARB", c"eglGetProcAddress"].iter().find_map(by_finder))
}

#[inline]
pub fn real(index: usize) -> usize {
    Some(REAL[index].load(Relaxed)).filter(|&real| real != 0).unwrap_or_else(|| bind(index))
}

#[cold]
fn bind(index: usize) -> usize {
    let name = FUNCTIONS[index].name;
    // A linker that finds every name in this library leaves the real one out of the program.
    let load = || {
        let library = if name.to_bytes().starts_with(b"egl") { c"libEGL.so.1" } else { c"libGL.so.1" };
        // SAFETY: the name is a live string.
        unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) };
        resolve(name)
    };
    let Some(real) = resolve(name).or_else(load) else {
        eprintln!("rprof: the program called {}, which no loaded library has", name.to_string_lossy());
        std::process::exit(127)
    };
    REAL[index].store(real, Relaxed);
    real
}

/// What to give the program, when its lookup of a function has found `real`.
fn stand_in(index: usize, real: usize) -> usize {
    let function = &FUNCTIONS[index];
    call::start();
    if real == 0 || real == function.wrapper as usize || !function.is_hooked && !call::times_calls() {
        return real;
    }
    // The latest is kept, since the library that had the last may have been unloaded.
    REAL[index].store(real, Relaxed);
    function.wrapper as usize
}

/// The same for a `GetProcAddress`.
///
/// # Safety
/// `name` is null or a string.
pub unsafe fn found_by_name(name: *const c_char, real: usize) -> usize {
    // SAFETY: see above.
    let index = (!name.is_null()).then(|| index_of(unsafe { CStr::from_ptr(name) })).flatten();
    index.map_or(real, |index| stand_in(index, real))
}

unsafe extern "C" fn gl_dlsym(handle: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: this has the contract of the real one, and `choose` has read the name.
    unsafe {
        let (found, text) = (real_dlsym()(handle, name), CStr::from_ptr(name));
        let is_ours = index_of(text).is_some_and(|index| FUNCTIONS[index].wrapper as usize == found);
        // This library has every name, which must not make a missing function look present.
        let real = if is_ours {
            exported(text).unwrap_or_else(|| real_dlsym()(libc::RTLD_NEXT, name))
        } else {
            found
        };
        found_by_name(name, real)
    }
}

/// The function that is to answer a `dlsym`.
unsafe extern "C" fn choose(handle: *mut c_void, name: *const c_char) -> Dlsym {
    // SAFETY: the caller of `dlsym` gives a string.
    let is_gl = || !name.is_null() && index_of(unsafe { CStr::from_ptr(name) }).is_some();
    if handle != libc::RTLD_NEXT && !call::is_inside() && is_gl() { gl_dlsym } else { real_dlsym() }
}

/// It ends in a jump, because `RTLD_NEXT` and `RTLD_DEFAULT` depend on the return address.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        ".cfi_startproc", "push rdi", "push rsi", "push rax", ".cfi_def_cfa_offset 32",
        "call {choose}",
        "pop rsi", "pop rsi", "pop rdi", ".cfi_def_cfa_offset 8", "jmp rax", ".cfi_endproc",
        choose = sym choose,
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        ".cfi_startproc", "stp x29, x30, [sp, -32]!", "stp x0, x1, [sp, 16]", ".cfi_def_cfa_offset 32", ".cfi_offset 30, -24",
        "bl {choose}", "mov x16, x0",
        "ldp x0, x1, [sp, 16]", "ldp x29, x30, [sp], 32", ".cfi_def_cfa_offset 0", ".cfi_restore 30", "br x16", ".cfi_endproc",
        choose = sym choose,
    );
}
