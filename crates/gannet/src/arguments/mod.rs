//! Reads a command line in the go command's syntax, where one dash and two mean the same.
//!
//! Each command has a struct of [`Flags`]. What they all take is in [`Common`].

mod commands;
mod common;
mod defaults;
mod flag;
mod test;
mod tools;
mod vet;

use gannet_build::{Environment, Result, fail, split_flag};

pub use self::commands::{
    BuildFlags, CheckFlags, CleanFlags, ExplainFlags, InstallFlags, LayersFlags, ListFlags,
    RunFlags, WhyFlags,
};
pub use self::common::{Common, Verbosity};
pub use self::defaults::default_flags;
pub use self::flag::is_among;
use self::flag::{Flag, Words};
pub use self::test::TestFlags;
pub use self::tools::{GenerateFlags, ToolFlags};
pub use self::vet::VetFlags;

/// A whole command line.
pub struct Arguments<F> {
    pub common: Common,
    pub flags: F,
}

/// What became of a flag.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Taken {
    AsGoDoes,
    /// It is Gannet's own, and the go command is not given it.
    AsOwn,
    No,
}

/// The flags of one command, and how its syntax differs from the usual.
pub trait Flags: Default {
    /// The go command takes over what Gannet does not support.
    const FALLS_BACK: bool = true;

    /// Takes `flag`, if it is one of these.
    fn take(&mut self, flag: &mut Flag<'_, '_>, common: &mut Common) -> Result<Taken>;

    /// Deals with a flag that the command does not have, and that was spelled as `word`.
    fn take_unknown(
        &mut self,
        _word: &str,
        flag: &mut Flag<'_, '_>,
        common: &mut Common,
    ) -> Result<()> {
        flag.refuse(common, &[])
    }

    /// Takes a word that is no flag. If it `is_late`, a flag has come since the first operand.
    fn take_operand(
        &mut self,
        word: &str,
        rest: &mut Words<'_>,
        _is_late: bool,
        common: &mut Common,
    ) {
        match word {
            "--" => common.operands.extend(rest),
            _ => common.operands.push(word.to_owned()),
        }
    }

    /// Is called between `GOFLAGS` and the command line.
    fn end_defaults(&mut self) {}

    /// Is called after the last word.
    fn finish(&mut self, _: &mut Common) -> Result<()> {
        Ok(())
    }
}

impl<F: Flags> Arguments<F> {
    /// Reads the [`default_flags`], and then `words`, of which the first names the command.
    pub fn parse(environment: Environment, defaults: &[String], words: &[String]) -> Result<Self> {
        let mut arguments = Self { common: Common::new(environment), flags: F::default() };
        for (name, attached) in defaults.iter().filter_map(|word| split_flag(word)) {
            let flag = &mut Flag { name, attached, rest: &mut [].iter().cloned() };
            if let Err(error) = arguments.take(flag) {
                fail!("in GOFLAGS: {error}");
            }
        }
        arguments.flags.end_defaults();
        arguments.common.keep(&words[..1], Taken::AsGoDoes);
        let (mut rest, mut is_late) = (words[1..].iter().cloned(), false);
        while let Some(word) = rest.next() {
            let (start, mut taken) = (words.len() - rest.len() - 1, Taken::AsGoDoes);
            if let Some((name, attached)) = split_flag(&word) {
                is_late |= !arguments.common.operands.is_empty();
                let mut flag = Flag { name, attached, rest: &mut rest };
                taken = arguments.take(&mut flag)?;
                if taken == Taken::No {
                    arguments.flags.take_unknown(&word, &mut flag, &mut arguments.common)?;
                }
            } else {
                arguments.flags.take_operand(&word, &mut rest, is_late, &mut arguments.common);
            }
            arguments.common.keep(&words[start..words.len() - rest.len()], taken);
        }
        arguments.flags.finish(&mut arguments.common)?;
        Ok(arguments)
    }

    /// A command's own meaning of a flag comes before the common one.
    fn take(&mut self, flag: &mut Flag<'_, '_>) -> Result<Taken> {
        match self.flags.take(flag, &mut self.common)? {
            Taken::No => self.common.take(flag),
            taken => Ok(taken),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn try_parse<F: Flags>(defaults: &str, line: &str) -> Result<Arguments<F>> {
        let split = |text: &str| Vec::from_iter(text.split_whitespace().map(String::from));
        Arguments::parse(Environment::default(), &split(defaults), &split(line))
    }

    fn parse<F: Flags>(line: &str) -> Arguments<F> {
        try_parse("", line).unwrap()
    }

    fn for_executable(defaults: &str, line: &str) -> String {
        let arguments = try_parse::<TestFlags>(defaults, line).unwrap();
        arguments.flags.for_executable().unwrap().join(" ").replace("-test.", "-")
    }

    #[test]
    fn test_flags_may_follow_the_packages() {
        let line = "test -v ./a ./b -run X --timings t -mine 3 -count=1 -args -v";
        assert_eq!(parse::<TestFlags>(line).common.operands, ["./a", "./b"]);
        assert_eq!(for_executable("", line), "-timeout=10m0s -v=true -run=X -mine 3 -count=1 -v");
        assert_eq!(
            parse::<TestFlags>(line).common.words_for_go.join(" "),
            "test -v ./a ./b -run X -mine 3 -count=1 -args -v"
        );
    }

    #[test]
    fn test_flags_reach_the_executable_in_their_plainest_form() {
        let line = "test -test.v=0 -short=T -count 0x1_0 -timeout 90s -bench .";
        assert_eq!(
            for_executable("", line),
            "-v=false -short=true -count=16 -timeout=1m30s -bench=."
        );
        assert_eq!(
            for_executable("-v -count=2 -run=A -timeout=0", "test -json -run B"),
            "-v=test2json -count=2 -timeout=0s -run=B"
        );
        assert_eq!(parse::<TestFlags>("test -run false -v=f").flags.flag("run"), Some("false"));
    }

    #[test]
    fn wrong_values_are_refused() {
        let flags = "-timeout=5 -timeout= -count=x -count=1_ -parallel=0x-1 -v=2 -short=yes \
            -shuffle=true -vet=prinft -vet=all,printf -vet=printf, -p=0";
        for flag in flags.split(' ') {
            assert!(try_parse::<TestFlags>("", &format!("test {flag}")).is_err(), "{flag}");
            assert!(try_parse::<TestFlags>(flag, "test").is_err(), "{flag}");
        }
        assert!(try_parse::<TestFlags>("", "test -mine -c").is_err());
        assert!(try_parse::<BuildFlags>("-tags", "build").is_err());
    }

    #[test]
    fn only_the_last_value_of_a_flag_can_hand_a_command_over() {
        let reason = |line| parse::<BuildFlags>(line).common.unsupported();
        assert_eq!(reason("build -buildmode=plugin -buildmode=exe -pkgdir="), None);
        assert_eq!(
            reason("build -asan -msan -msan=false").unwrap(),
            "Gannet does not support -asan"
        );
    }

    #[test]
    fn the_words_after_a_program_are_its_own() {
        let arguments = parse::<RunFlags>("run -msan -msan=false . -x --watch").common;
        assert_eq!(arguments.operands, [".", "-x", "--watch"]);
        assert!(arguments.unsupported().is_none() && !arguments.verbosity.commands);
    }
}
