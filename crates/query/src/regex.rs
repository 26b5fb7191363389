//! Regular expressions in PCRE's dialect and with MongoDB's options, on PCRE2's own interface.
//!
//! PCRE2 bounds the work at each position of a text, but not over all of them. So every pattern starts with a callout,
//! which the `pcre2` crate cannot do, and that asks the thread's [`Interrupt`] whether to go on.
//!
//! Invariant: a match that gives up is an error, because "no" might be untrue. Text that is not UTF-8 matches nothing.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr::{NonNull, null_mut};

use pcre2_sys::*;
use skink_value::{ByteSlice, Code, Error, Result, bail, error};

use crate::Interrupt;

const MAX_PATTERN_SIZE: usize = 16 * 1024;

/// Address space, which is only backed by memory as a match backtracks into it. Most matches need only the 32 KiB that
/// PCRE2 takes from the thread's stack.
const MAX_MATCH_STACK: usize = 32 * 1024 * 1024;

type Callout = extern "C" fn(block: *mut c_void, data: *mut c_void) -> c_int;

// SAFETY: this is the signature in `pcre2.h`, which `pcre2_sys` links and leaves undeclared.
unsafe extern "C" {
    fn pcre2_set_callout_8(context: *mut pcre2_match_context_8, callout: Callout, data: *mut c_void) -> c_int;
}

/// Something that PCRE2 has allocated, with the function that frees it.
#[derive(Debug)]
struct Owned<T>(NonNull<T>, unsafe extern "C" fn(*mut T));

impl<T> Owned<T> {
    fn new(allocated: *mut T, free: unsafe extern "C" fn(*mut T)) -> Result<Self> {
        let pointer =
            NonNull::new(allocated).ok_or_else(|| error!(ExceededMemoryLimit, "no memory is left for a match"))?;
        Ok(Self(pointer, free))
    }

    fn get(&self) -> *mut T {
        self.0.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from the allocator that goes with this function, and nothing else owns it.
        unsafe { (self.1)(self.get()) }
    }
}

#[derive(Debug)]
pub struct Regex {
    code: Owned<pcre2_code_8>,
    pattern: String,
    /// Counting the whole match.
    groups: u32,
}

// SAFETY: once compiled, PCRE2 only reads a pattern, and documents that threads may share one.
unsafe impl Send for Regex {}
// SAFETY: as above.
unsafe impl Sync for Regex {}

/// What a thread matches with.
struct Scratch {
    context: Owned<pcre2_match_context_8>,
    data: Owned<pcre2_match_data_8>,
    groups: u32,
}

thread_local!(static SCRATCH: RefCell<Option<Scratch>> = const { RefCell::new(None) });

extern "C" fn may_go_on(_block: *mut c_void, _data: *mut c_void) -> c_int {
    if Interrupt::with_attached(Interrupt::check).is_ok() { 0 } else { PCRE2_ERROR_CALLOUT }
}

impl Scratch {
    fn new(groups: u32) -> Result<Self> {
        // SAFETY: null asks for the default allocator, and the context is known not to be null when it is used.
        unsafe {
            let context = Owned::new(pcre2_match_context_create_8(null_mut()), pcre2_match_context_free_8)?;
            pcre2_set_callout_8(context.get(), may_go_on, null_mut());
            pcre2_set_heap_limit_8(context.get(), (MAX_MATCH_STACK / 1024) as u32);
            Ok(Self {
                context,
                data: Owned::new(pcre2_match_data_create_8(groups, null_mut()), pcre2_match_data_free_8)?,
                groups,
            })
        }
    }
}

impl Regex {
    /// A bad option is error 51108. A bad pattern gets the code `invalid`, which differs between operators.
    pub fn new(pattern: &[u8], options: &[u8], invalid: Code) -> Result<Self> {
        // `\C` could stop a match inside a character, after which PCRE2 promises nothing.
        let mut flags = PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C;
        for option in options {
            flags |= match option {
                b'i' => PCRE2_CASELESS,
                b'm' => PCRE2_MULTILINE,
                b's' => PCRE2_DOTALL,
                b'x' => PCRE2_EXTENDED,
                b'u' => PCRE2_UTF,
                _ => {
                    bail!(51108, "'{}' is not a regular expression option: use i, m, s, u or x", option.escape_ascii())
                }
            };
        }
        let refuse = |reason: String| Error::new(invalid, format!("the regular expression is invalid: {reason}"));
        if pattern.len() > MAX_PATTERN_SIZE {
            return Err(refuse(format!("it is longer than {MAX_PATTERN_SIZE} bytes")));
        }
        let pattern = pattern.to_str().map_err(|error| refuse(error.to_string()))?;
        let (settings, body) = pattern.split_at(leading_settings(pattern));
        let source = [settings, "(?C)", body].concat();
        let (mut failure, mut offset, mut groups) = (0, 0, 0_u32);
        // SAFETY: the pattern is passed with its length, and the count of groups is documented to be a `uint32_t`.
        unsafe {
            let code = pcre2_compile_8(source.as_ptr(), source.len(), flags, &mut failure, &mut offset, null_mut());
            let code = Owned::new(code, pcre2_code_free_8).map_err(|_| refuse(describe(failure)))?;
            pcre2_pattern_info_8(code.get(), PCRE2_INFO_CAPTURECOUNT, (&raw mut groups).cast());
            // Where this fails, the interpreter does the matching.
            pcre2_jit_compile_8(code.get(), PCRE2_JIT_COMPLETE);
            Ok(Self { code, pattern: pattern.to_owned(), groups: groups + 1 })
        }
    }

    pub fn as_str(&self) -> &str {
        &self.pattern
    }

    #[inline]
    pub fn is_match(&self, text: &[u8]) -> Result<bool> {
        Ok(self.run(text, 0, |_| ())?.is_some())
    }

    /// The first match at or after `start`, and then each of its groups.
    pub fn find_at(&self, text: &[u8], start: usize) -> Result<Option<Vec<Option<Range<usize>>>>> {
        self.run(text, start, |offsets| {
            offsets.chunks_exact(2).map(|ends| (ends[0] != PCRE2_UNSET).then(|| ends[0]..ends[1])).collect()
        })
    }

    fn run<T>(&self, text: &[u8], start: usize, read: impl FnOnce(&[usize]) -> T) -> Result<Option<T>> {
        SCRATCH.with_borrow_mut(|scratch| {
            scratch.take_if(|scratch| scratch.groups < self.groups);
            let Scratch { context, data, .. } = match scratch {
                Some(scratch) => scratch,
                None => scratch.insert(Scratch::new(self.groups)?),
            };
            // SAFETY: the text is passed with its length, and PCRE2 checks it and `start`. The scratch is this thread's,
            // and has room for every group. A larger stack is taken off the context before it is freed.
            unsafe {
                let attempt =
                    || pcre2_match_8(self.code.get(), text.as_ptr(), text.len(), start, 0, data.get(), context.get());
                let mut outcome = attempt();
                if outcome == PCRE2_ERROR_JIT_STACKLIMIT {
                    let stack = Owned::new(
                        pcre2_jit_stack_create_8(1 << 16, MAX_MATCH_STACK, null_mut()),
                        pcre2_jit_stack_free_8,
                    )?;
                    pcre2_jit_stack_assign_8(context.get(), None, stack.get().cast());
                    outcome = attempt();
                    pcre2_jit_stack_assign_8(context.get(), None, null_mut());
                }
                if outcome < 0 {
                    return self.failure(outcome, text).map(|()| None);
                }
                Ok(Some(read(std::slice::from_raw_parts(
                    pcre2_get_ovector_pointer_8(data.get()),
                    2 * self.groups as usize,
                ))))
            }
        })
    }

    fn failure(&self, outcome: c_int, text: &[u8]) -> Result<()> {
        if outcome == PCRE2_ERROR_NOMATCH || !text.is_utf8() {
            return Ok(());
        }
        Interrupt::with_attached(Interrupt::check)?;
        bail!(51156, "cannot finish matching /{}/: {}", self.pattern, describe(outcome))
    }
}

/// The size of the settings, such as `(*UCP)`, that PCRE2 takes only at the very start of a pattern.
fn leading_settings(pattern: &str) -> usize {
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || b"_=0123456789".contains(&byte));
    let mut rest = pattern;
    while let Some((_, after)) =
        rest.strip_prefix("(*").and_then(|rest| rest.split_once(')')).filter(|(name, _)| is_name(name))
    {
        rest = after;
    }
    pattern.len() - rest.len()
}

fn describe(failure: c_int) -> String {
    let mut message = [0; 256];
    // SAFETY: the buffer is passed with its length.
    let size = unsafe { pcre2_get_error_message_8(failure, message.as_mut_ptr(), message.len()) };
    String::from_utf8_lossy(&message[..usize::try_from(size).unwrap_or(0)]).into_owned()
}
