//! Guesses what a name that does not exist was meant to be.

use gannet_base::{Name, Span};
use gannet_syntax::Ident;

use crate::check::Checker;
use crate::query::Members;
use crate::{Member, Type};

/// Only this many mistakes get a guess, since each guess looks at every name in scope.
const MAX_GUESSES: usize = 50;
/// Longer names get no guess, since comparing two costs the product of their lengths.
const MAX_NAME_LEN: usize = 100;

/// The standard packages that are most often used without their import.
const COMMON_PACKAGES: &str = "bufio bytes cmp context crypto/sha256 embed encoding/base64 \
    encoding/binary encoding/hex encoding/json errors flag fmt io io/fs iter log log/slog maps math \
    math/big math/bits math/rand net net/http net/url os os/exec os/signal path path/filepath reflect \
    regexp runtime slices sort strconv strings sync sync/atomic syscall testing time unicode \
    unicode/utf8 unsafe";

impl Checker<'_> {
    #[cold]
    pub(super) fn report_undefined<T>(&mut self, ident: Ident) -> Option<T> {
        let name = ident.name.as_str();
        let package = COMMON_PACKAGES.split(' ').find(|path| path.rsplit('/').next() == Some(name));
        let is_qualifier = self.text(Span::from(ident).end.span(1)) == b".";
        let hint = match (name, package) {
            ("_", _) => {
                return self
                    .fail(ident, "`_` can be assigned to, but has no value and is not a type");
            }
            ("init", _) => {
                Some("`init` functions run by themselves, and cannot be referred to".into())
            }
            (_, Some(path)) if is_qualifier => Some(format!("add `import \"{path}\"`")),
            _ => self.nearest(ident.name, self.scopes.visible(self.file_index)),
        };
        self.error(ident, format!("`{name}` is not declared")).hint = hint;
        None
    }

    pub(super) fn similar_export(&mut self, path: Name, name: Name) -> Option<String> {
        self.may_guess().then(|| {
            self.nearest(name, self.package.read_exported_names(self.input.imports, path))
        })?
    }

    pub(super) fn similar_member(&mut self, ty: Type, wanted: Member) -> Option<String> {
        let members = self.may_guess().then(|| self.all_members(ty))?;
        if members.iter().any(|it| it.name == wanted.name && *it != wanted) {
            return Some(format!(
                "it has a `{}` that belongs to another package, and is not exported",
                wanted.name
            ));
        }
        let is_visible =
            |member: &Member| member.package.is_none_or(|path| path == self.package.path);
        self.nearest(wanted.name, members.into_iter().filter(is_visible).map(|member| member.name))
    }

    fn may_guess(&self) -> bool {
        self.report.problems.len() < MAX_GUESSES
    }

    /// Suggests the candidate that differs only in case, or by about one letter in four.
    fn nearest(&self, name: Name, candidates: impl IntoIterator<Item = Name>) -> Option<String> {
        let wanted = name.as_str().to_lowercase();
        if !self.may_guess() || wanted.len() > MAX_NAME_LEN {
            return None;
        }
        let limit = (wanted.len() / 4).min(3);
        let others = candidates.into_iter().filter(|&it| it != name).map(Name::as_str);
        let close_in_length = others.filter(|it| it.len().abs_diff(wanted.len()) <= limit);
        let ranked =
            close_in_length.map(|it| (strsim::osa_distance(&wanted, &it.to_lowercase()), it));
        ranked
            .min()
            .filter(|&(distance, _)| distance <= limit)
            .map(|(_, it)| format!("did you mean `{it}`?"))
    }
}
