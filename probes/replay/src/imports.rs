//! Redirects a function that one loaded module imports.

use libc::{Elf64_Sym, c_int, c_void, dl_phdr_info};
use std::ffi::CStr;

const DT_PLTRELSZ: u64 = 2;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_JMPREL: u64 = 23;

/// A relocation's place, its symbol and kind, and its addend.
type Relocation = [u64; 3];

struct Request<'a> {
    is_module: &'a dyn Fn(&CStr) -> bool,
    import: &'a CStr,
    replacement: *const (),
}

/// The program's own name is empty.
pub fn redirect(is_module: &dyn Fn(&CStr) -> bool, import: &CStr, replacement: *const ()) {
    let mut request = Request { is_module, import, replacement };
    // SAFETY: the callback gets `request`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut request).cast()) };
}

unsafe extern "C" fn visit(module: *mut dl_phdr_info, _size: usize, request: *mut c_void) -> c_int {
    // SAFETY: the loader passes a live module, and `redirect` its request.
    unsafe {
        let (module, request): (_, &Request<'_>) = (&*module, &*request.cast());
        if (request.is_module)(CStr::from_ptr(module.dlpi_name)) {
            patch(module, request);
        }
    }
    0
}

/// # Safety
/// The module is loaded and relocated, and no other thread is running.
unsafe fn patch(module: &dl_phdr_info, request: &Request<'_>) -> Option<()> {
    // SAFETY: each pointer is one that the loader has itself followed, to the same length.
    unsafe {
        let (base, headers) =
            (module.dlpi_addr, std::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into()));
        let dynamic = (base + headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC)?.p_vaddr)
            as *const [u64; 2];
        let value = |tag| {
            (0..)
                .map(|index| *dynamic.add(index))
                .take_while(|entry| entry[0] != 0)
                .find(|entry| entry[0] == tag)
                .map(|entry| entry[1])
        };
        // glibc adds the base to these in place, and musl does not.
        let address = |tag| value(tag).map(|address| if address < base { base + address } else { address });
        let (symbols, names) = (address(DT_SYMTAB)? as *const Elf64_Sym, address(DT_STRTAB)?);
        let table = |(start, size)| {
            Some(std::slice::from_raw_parts(
                address(start)? as *const Relocation,
                value(size)? as usize / size_of::<Relocation>(),
            ))
        };
        for [place, symbol, _] in
            [(DT_JMPREL, DT_PLTRELSZ), (DT_RELA, DT_RELASZ)].into_iter().filter_map(table).flatten()
        {
            if CStr::from_ptr(
                (names + u64::from((*symbols.add((symbol >> 32) as usize)).st_name)) as *const _,
            ) == request.import
            {
                let (slot, page) = (base + place, libc::sysconf(libc::_SC_PAGESIZE) as u64);
                if libc::mprotect(
                    (slot / page * page) as *mut _,
                    page as usize,
                    libc::PROT_READ | libc::PROT_WRITE,
                ) == 0
                {
                    *(slot as *mut *const ()) = request.replacement;
                }
            }
        }
        Some(())
    }
}
