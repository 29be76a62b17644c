#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    awx_guard::fuzzing::review(input);
});
