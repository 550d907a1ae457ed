//! The layout of the memory that probes share with the shell.

#![no_std]

pub mod sampler;
