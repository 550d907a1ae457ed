//! End-to-end tests, through the real binary. They are one program, so that it links once.

#[macro_use]
mod sandbox;

mod abuse;
mod annotate;
mod command_line;
mod compare;
mod corpus;
mod dataframes;
mod diff;
mod docs;
mod endings;
mod events;
mod exports;
mod fleet;
mod gl_files;
mod gl_instruments;
mod gl_lint;
mod gl_replay;
mod imports;
mod jupyter;
mod live;
mod many;
mod nightly;
mod notebooks;
mod packages;
mod pages;
mod perf_data;
mod pictures;
mod plots;
mod privileges;
mod prompt;
mod queries;
mod recipe;
mod recording;
mod sessions;
mod sql;
mod stacks;
mod symbols;
mod terminal;
mod timers;
mod waits;
