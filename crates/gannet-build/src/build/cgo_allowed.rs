//! The flags that a package may ask for.
//!
//! Building a package must not run code of its author's choosing, as a compiler plugin, another
//! linker or a response file would. So a flag is refused unless it is listed here. The list takes in
//! what the go command's does, so that a package builds with both or with neither.
//!
//! Two things make a harmless option harmful. A value that starts with `@` or `-` may reach a tool
//! as a word of its own, and after `-Wl` and its like a comma starts a further option.

use gannet_load::is_plain_operand;
use regex_lite::Regex;

/// Some spellings, separated by spaces, and what may follow each within the same word.
type Family = (&'static str, fn(&str) -> bool);

/// What one tool may be given.
pub struct Allowed {
    families: &'static [&'static [Family]],
    /// The flags that take the next word as their value.
    with_operand: &'static str,
}

pub const COMPILER: Allowed = Allowed {
    families: &[FOR_BOTH, FOR_COMPILER],
    with_operand: "-D -U -I -F -x -include -isystem -isysroot --sysroot -target -arch -framework",
};

pub const LINKER: Allowed = Allowed {
    families: &[FOR_BOTH, FOR_LINKER],
    with_operand: "-l -L -F -isysroot --sysroot -target -arch -framework \
        -Wl,-R -Wl,-rpath -Wl,--just-symbols -Wl,-undefined -Wl,-framework",
};

pub const PKG_CONFIG: Allowed = Allowed { families: &[FOR_PKG_CONFIG], with_operand: "" };

const FOR_BOTH: &[Family] = &[
    ("-O -g -v -pthread --static -mthreads -mwindows", str::is_empty),
    ("-msoft-float -msingle-float -mdouble-float", str::is_empty),
    ("-O -g -F -stdlib= --stdlib= -fsanitize= -mcmodel= -mfloat-abi=", is_value),
    ("-march= -mtune= -mcpu= -mabi= -mfpu= -msimd= -mtls-dialect=", is_value),
    ("-mmacosx- -mios-simulator-version-min= -miphoneos-version-min=", is_value),
    ("-f -fno-", |name| is_in("pic PIC pie PIE openmp openmp-simd", name)),
    ("-m -mno-", |name| {
        is_in("relax strict-align lsx lasx frecipe div32 lam-bh lamcas ld-seq-sa", name)
    }),
];

const FOR_COMPILER: &[Family] = &[
    // The preprocessor.
    ("-D", is_definition),
    ("-U -Wp,-U", is_identifier),
    ("-Wp,-D", |rest| is_definition(rest) && !rest.contains(',')),
    ("-I --sysroot= -finput-charset=", is_value),
    ("-no-canonical-prefixes -fno-canonical-system-headers", str::is_empty),
    // The language.
    ("-x -std= --std= -ftemplate-depth-", is_value),
    ("-ansi -funsigned-char", str::is_empty),
    ("-fno-builtin-", |name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')),
    ("-f -fno-", |name| {
        is_in("blocks exceptions modules permissive rtti constant-cfstrings", name)
    }),
    ("-fobjc- -fno-objc-", |name| is_in("arc nonfragile-abi legacy-dispatch", name)),
    // Messages and debug information.
    ("-w -pedantic -pedantic-errors -fdiagnostics-show-note-include-stack", str::is_empty),
    ("-W", |name| !name.contains(['@', ','])),
    ("-fmessage-length= -fmacro-backtrace-limit=", is_value),
    ("-fdebug-prefix-map= -ffile-prefix-map=", |map| map.contains('=') && !map.contains('@')),
    ("-fsanitize-undefined-strip-path-components=", |it| is_number(it.trim_start_matches('-'))),
    ("-f -fno-", |name| is_in("asynchronous-unwind-tables eliminate-unused-debug-types", name)),
    // The code.
    (
        "-pipe -m32 -m64 -marm -mthumb -mthumb-interwork -mnop-fun-dllimport -Wa,-mbig-obj",
        str::is_empty,
    ),
    ("-f -fno-", |name| is_in("common fast-math inline-functions omit-frame-pointer plt", name)),
    ("-f -fno-", |name| is_in("split-stack strict-aliasing keep-inline-dllexport", name)),
    ("-f -fno-", |name| {
        is_in("lto fat-lto-objects use-linker-plugin visibility-inlines-hidden", name)
    }),
    ("-fstack- -fno-stack- -mstack- -mno-stack- -fvisibility= -ftls-model= -mfpmath=", is_value),
    ("-m -mno-", |name| is_in("aes vaes ssse3 ms-bitfields", name)),
    ("-mavx -mno-avx", |rest| rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '.')),
    ("-msse -mno-sse", |rest| rest.chars().all(|c| c.is_ascii_digit() || c == '.')),
    ("-mlarge-data-threshold= --param=ssp-buffer-size=", is_number),
    ("-mtvos- -mtvos-simulator- -mwatchos- -mwatchos-simulator-", |it| {
        it.starts_with("version-min=")
    }),
];

const FOR_LINKER: &[Family] = &[
    ("-L", is_value),
    // To Apple's linker, `-lto_library` names a plugin.
    ("-l", |name| is_value(name) && name != "to_library"),
    (
        "-pic -PIC -pie -PIE -shared -rdynamic -flat_namespace -headerpad_max_install_names",
        str::is_empty,
    ),
    ("-static --static", |rest| {
        rest.chars().all(|c| c.is_ascii_alphanumeric() || "+-".contains(c))
    }),
    ("-Wl,", is_linker_option),
    ("-Wl,--push-state,", |options| options.split(',').all(is_linker_option)),
    ("-Wl,-z,", |rest| rest.split(",-z,").all(|it| is_in("relro now execstack noexecstack", it))),
];

/// What may follow `-Wl,`: one option, with its values.
const LINKER_OPTIONS: &[Family] = &[
    ("-E -s -dn -dy -static --static -Bstatic -Bdynamic -Bsymbolic-functions", str::is_empty),
    ("--start-group --end-group --push-state --pop-state --no-undefined", str::is_empty),
    ("--enable-new-dtags --disable-new-dtags", str::is_empty),
    ("-- --no-", |name| {
        is_in("as-needed export-dynamic allow-multiple-definition allow-shlib-undefined", name)
    }),
    ("-O", is_number),
    ("--hash-style=", |style| is_in("sysv gnu both", style)),
    ("--warn- --no-warn- -unresolved-symbols= --unresolved-symbols=", is_piece),
    ("-R -R,", |path| is_piece(path) && !path.contains('@')),
    ("-e", |rest| rest.strip_prefix(['=', ',']).is_some_and(is_identifier)),
    ("-rpath -rpath-link -wrap --wrap --just-symbols -undefined -syslibroot", |rest| {
        rest.strip_prefix(['=', ',']).is_some_and(is_piece)
    }),
    // For other systems.
    ("-berok -search_paths_first -headerpad_max_install_names", str::is_empty),
    ("-framework,", is_piece),
    ("-subsystem, --subsystem,", |name| is_in("native windows console posix xbox", name)),
    ("-sectcreate,", |rest| rest.split(',').count() == 3 && rest.split(',').all(is_piece)),
];

/// None of these writes a file.
const FOR_PKG_CONFIG: &[Family] = &[
    ("--static --shared --pure --simulate --validate --exists --modversion --path", str::is_empty),
    (
        "--cflags --cflags-only-I --internal-cflags --keep-system-cflags --msvc-syntax",
        str::is_empty,
    ),
    ("--libs --libs-only-l --libs-only-L --keep-system-libs", str::is_empty),
    ("--define-prefix --dont-define-prefix --dont-relocate-paths --env-only", str::is_empty),
    ("--uninstalled --no-uninstalled --no-cache --no-provides --ignore-conflicts", str::is_empty),
    (
        "--errors-to-stdout --short-errors --silence-errors --digraph --dump-personality",
        str::is_empty,
    ),
    ("--print-", |what| is_in("errors provides requires requires-private variables", what)),
    ("--list-", |what| is_in("all package-names", what)),
    (
        "--atleast-version= --exact-version= --max-version= --atleast-pkgconfig-version=",
        |version| version.split('.').all(is_number),
    ),
    ("--maximum-traverse-depth=", is_number),
    ("--variable= --prefix-variable= --fragment-filter=", is_identifier),
    ("--personality=", |kind| is_in("triplet filename", kind)),
    ("--define-variable=", is_definition),
    ("--with-path=", is_value),
];

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

fn is_of(families: &[Family], word: &str) -> bool {
    let fits = |&(starts, is_rest): &Family| {
        starts.split(' ').any(|start| word.strip_prefix(start).is_some_and(is_rest))
    };
    families.iter().any(fits)
}

fn is_linker_option(text: &str) -> bool {
    is_of(LINKER_OPTIONS, text)
}

fn is_value(text: &str) -> bool {
    !text.is_empty() && !text.starts_with(['-', '@'])
}

/// A value within a list that commas divide.
fn is_piece(text: &str) -> bool {
    is_value(text) && !text.contains(',')
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn is_definition(text: &str) -> bool {
    let (name, value) = text.split_once('=').unwrap_or((text, ""));
    is_identifier(name) && !value.contains(['-', '@'])
}

/// Whether a word names an object or library for the linker to read.
pub fn is_linker_input(word: &str) -> bool {
    let start = word.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(word);
    start.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_' || c == '/')
        && word.rsplit_once('.').is_some_and(|(_, kind)| is_in("a o so obj dll dylib tbd", kind))
}

/// The user's changes to a list, from `CGO_CFLAGS_ALLOW` and its like.
#[derive(Default)]
pub struct Exceptions {
    pub allow: Option<Regex>,
    pub disallow: Option<Regex>,
}

impl Allowed {
    /// The first flag that is not allowed, with its operand if that is what is wrong.
    pub fn first_refused(&self, words: &[String], exceptions: &Exceptions) -> Option<String> {
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let matches =
                |regex: &Option<Regex>| regex.as_ref().is_some_and(|it| it.is_match(word));
            if matches(&exceptions.disallow) {
                return Some(word.clone());
            } else if matches(&exceptions.allow) || self.has(word) {
                continue;
            }
            match words.next().filter(|_| is_in(self.with_operand, word)) {
                Some(operand) if is_operand(word, operand) => {}
                Some(operand) => return Some(format!("{word} {operand}")),
                None => return Some(word.clone()),
            }
        }
        None
    }

    fn has(&self, word: &str) -> bool {
        self.families.iter().any(|families| is_of(families, word))
            || is_in(self.with_operand, "-l") && is_linker_input(word)
    }
}

fn is_operand(flag: &str, word: &str) -> bool {
    let inner = match flag {
        "-I" => {
            word.strip_prefix('=').or(word.strip_prefix('$').filter(|it| it.starts_with("SYSROOT")))
        }
        _ if flag.starts_with("-Wl,") => word.strip_prefix("-Wl,").filter(|it| !it.contains(',')),
        _ => None,
    };
    is_plain_operand(inner.unwrap_or(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(allowed: &Allowed, text: &str) -> Option<String> {
        let words: Vec<_> = text.split_whitespace().map(String::from).collect();
        allowed.first_refused(&words, &Exceptions::default())
    }

    #[test]
    fn everyday_flags_pass() {
        let compiler = "-std=gnu99 -DNAME=a -D A=-1 -I /a -I =/b -Wno-error -fno-stack-protector \
            -march=x86-64 -msse4.2 -fno-use-linker-plugin -ffile-prefix-map=/src/plugins=.";
        assert_eq!(refused(&COMPILER, compiler), None);
        let linker = "-lm -L/a -Wl,-rpath,$ORIGIN -Wl,-z,relro,-z,now /m@v1/libz.a -pthread -Wl,-dn \
            -Wl,-R -Wl,/opt/lib -Wl,--wrap=open.cold -Wl,--push-state,--as-needed -static-libgcc";
        assert_eq!(refused(&LINKER, linker), None);
        assert_eq!(refused(&PKG_CONFIG, "--static --define-variable=prefix=/a"), None);
    }

    #[test]
    fn flags_that_run_code_or_write_files_are_refused() {
        let compiler = "-fplugin=a.so|-B/tmp|@file|-I@file|-I @file|-specs=a|-wrapper|-Wp,-MD,a|\
            -Wa,--defsym,a|-Wp,-DA,-MD,b|-mllvm|-fdump-tree-all|-fprofile-use=a|-o|-D|-x -B|-lm";
        let linker = "-Wl,-plugin,a.so|-Wl,--wrap,-plugin|-Wl,--build-id,-plugin|-Wl,-rpath,a,-plugin|\
            -Wl,-rpath -Wl,a,-plugin|-Wl,-rpath -Wl,@a|-Wl,-R,@a|-Wl,--push-state,-plugin|@a.o|-a.o|\
            -Wl,-z,now,-plugin|-Wl,-e,-plugin|-fuse-ld=a|-lto_library|-l -B|-Wl,--warn-a,-plugin|-Wall";
        for (allowed, all) in
            [(&COMPILER, compiler), (&LINKER, linker), (&PKG_CONFIG, "--log-file=a")]
        {
            all.split('|')
                .for_each(|flag| assert_eq!(refused(allowed, flag).as_deref(), Some(flag)));
        }
    }
}
