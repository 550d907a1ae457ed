//! Generates a wrapper for each function of GL, GLES, GLX and EGL, and the constants, from the
//! Khronos registry. `hooks.rs` says what the wrappers count.

mod formats;
mod hooks;

use hooks::{HOOKS, When};
use regex_lite::{Captures, Regex};
use roxmltree::{Document, Node};
use std::collections::BTreeMap;
use std::fmt::Write;

struct Parameter {
    name: String,
    kind: &'static str,
}

struct Function {
    parameters: Vec<Parameter>,
    result: &'static str,
}

fn child<'a>(node: Node<'a, '_>, tag: &str) -> Option<&'a str> {
    node.children().find(|child| child.has_tag_name(tag))?.text()
}

/// The Rust type of a `<param>` or a `<proto>`. Whatever no hook reads passes through as a word.
fn kind(node: Node<'_, '_>) -> &'static str {
    let is_name = |text: &Node<'_, '_>| text.parent().is_some_and(|parent| parent.has_tag_name("name"));
    let words =
        node.descendants().filter(|text| text.is_text() && !is_name(text)).filter_map(|text| text.text());
    match words.collect::<String>().trim().trim_start_matches("const ") {
        "void" => "()",
        "GLfloat" | "GLclampf" | "float" => "f32",
        "GLdouble" | "GLclampd" | "double" => "f64",
        "GLint" | "GLsizei" | "int" => "i32",
        "GLenum" | "GLuint" | "GLbitfield" | "Bool" | "EGLBoolean" => "u32",
        _ => "usize",
    }
}

fn function(command: Node<'_, '_>) -> Option<(String, Function)> {
    let prototype = command.children().find(|child| child.has_tag_name("proto"))?;
    let parameter = |node| Some(Parameter { name: child(node, "name")?.to_lowercase(), kind: kind(node) });
    let parameters = command.children().filter(|child| child.has_tag_name("param")).map(parameter);
    Some((
        child(prototype, "name")?.into(),
        Function { parameters: parameters.collect::<Option<_>>()?, result: kind(prototype) },
    ))
}

/// The bytes of one value, from the letters that end a name such as `glColor4ubv`.
fn size_of_letters(letters: &str) -> &'static str {
    match letters.trim_start_matches('u') {
        "b" => "1",
        "s" | "h" => "2",
        "d" | "i64" => "8",
        _ => "4",
    }
}

/// Fills in each `<a|b|1>`: with the first that is a parameter, a group of the pattern that matched,
/// or neither a name nor a group. `<$2:size>` is the size that those letters stand for.
fn fill(code: &str, name: &str, function: &Function, groups: &Captures<'_>, hole: &Regex) -> String {
    let choose = |choice: &str| match choice.strip_prefix('$') {
        Some(group) => {
            let text = groups
                .get(group[..1].parse().ok()?)
                .map(|found| found.as_str())
                .filter(|text| !text.is_empty())?;
            Some(if group.ends_with(":size") { size_of_letters(text) } else { text }.to_string())
        }
        None if !choice.starts_with(char::is_lowercase) => Some(choice.into()),
        None => function.parameters.iter().any(|known| known.name == choice).then(|| format!("r#{choice}")),
    };
    let chosen = |found: &Captures<'_>| {
        found[1].split('|').find_map(choose).unwrap_or_else(|| panic!("{name} has no {}", &found[0]))
    };
    hole.replace_all(code, chosen).into()
}

fn wrappers(functions: &BTreeMap<String, Function>) -> String {
    let pattern = |pattern: &str| {
        Regex::new(&format!("^(?:{pattern})(?:ARB|EXT|OES|KHR|NV|ANGLE|AMD|APPLE)?$")).unwrap()
    };
    let patterns: Vec<_> = HOOKS.iter().map(|hook| pattern(hook.1)).collect();
    let (hole, mut uses) = (Regex::new(r"<([\w$:|()]+)>").unwrap(), vec![0; HOOKS.len()]);
    let (mut code, mut table) = (String::new(), String::new());
    for (index, (name, function)) in functions.iter().enumerate() {
        let (mut before, mut after) = (String::new(), String::new());
        for (number, (pattern, (when, _, hook))) in patterns.iter().zip(HOOKS).enumerate() {
            let Some(groups) = pattern.captures(name) else { continue };
            uses[number] += 1;
            let hook = fill(hook, name, function, &groups, &hole);
            let hook = match when {
                When::Before | When::After => format!("if let Some(c) = call.context() {{ {hook}; }} "),
                When::AlwaysBefore | When::AlwaysAfter => format!("if call.is_the_programs() {{ {hook}; }} "),
            };
            *(if matches!(when, When::Before | When::AlwaysBefore) { &mut before } else { &mut after }) +=
                &hook;
        }
        let parameters: Vec<_> =
            function.parameters.iter().map(|p| format!("r#{}: {}", p.name, p.kind)).collect();
        let (parameters, result) = (parameters.join(", "), function.result);
        _ = writeln!(
            code,
            "wrapper!({index}, {name}({parameters}) -> {result}, call {{ {before}}} result {{ {after}}});"
        );
        let is_hooked = !before.is_empty() || !after.is_empty();
        _ = writeln!(
            table,
            "Function {{ name: c\"{name}\", wrapper: {name} as *const (), is_hooked: {is_hooked} }},"
        );
    }
    if let Some(unused) = uses.iter().position(|&count| count == 0) {
        panic!("no function matches {}", HOOKS[unused].1);
    }
    let count = functions.len();
    code + &format!(
        "pub const COUNT: usize = {count};\npub static FUNCTIONS: [Function; COUNT] = [\n{table}];\n"
    )
}

fn main() {
    let files = [khronos_api::GL_XML, khronos_api::GLX_XML, khronos_api::EGL_XML];
    let documents = files.map(|bytes| Document::parse(str::from_utf8(bytes).unwrap()).unwrap());
    let commands =
        documents.iter().flat_map(Document::descendants).filter(|node| node.has_tag_name("command"));
    let constant = |node: Node<'_, '_>| {
        let value = u32::from_str_radix(node.attribute("value")?.strip_prefix("0x")?, 16).ok()?;
        Some((node.attribute("name")?.to_string(), value))
    };
    let constants: BTreeMap<_, _> =
        documents[0].descendants().filter(|node| node.has_tag_name("enum")).filter_map(constant).collect();
    let declarations = constants.iter().map(|(name, value)| format!("pub const {name}: u32 = {value:#x};\n"));

    let folder = std::path::PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    std::fs::write(folder.join("wrappers.rs"), wrappers(&commands.filter_map(function).collect())).unwrap();
    std::fs::write(
        folder.join("constants.rs"),
        declarations.collect::<String>() + &formats::table(&constants),
    )
    .unwrap();
    // It stays loaded, and its wrappers' addresses are its own even where another library has their names.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,librprof-gl.so,-z,nodelete,-Bsymbolic");
    println!("cargo::rerun-if-changed=build");
}
