//! The words and marks of Go.

use crate::{BinaryOp, LiteralKind};

macro_rules! tokens {
    (keywords { $($keyword:ident = $word:literal,)* } marks { $($mark:ident = $text:literal,)* }) => {
        /// The kind of a token.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Token {
            /// The end of the text, or of what can be understood until the parser recovers.
            End,
            Name,
            Literal(LiteralKind),
            Operator(BinaryOp),
            /// An operator followed by `=`.
            Update(BinaryOp),
            $($keyword,)*
            $($mark,)*
        }

        impl Token {
            /// The keyword spelled `word`, or else `Name`.
            pub(crate) fn of_word(word: &str) -> Self {
                match word {
                    $($word => Self::$keyword,)*
                    _ => Self::Name,
                }
            }

            pub(crate) fn is_keyword(self) -> bool {
                matches!(self, $(Self::$keyword)|*)
            }

            /// The spelling of a keyword or mark.
            pub(crate) fn text(self) -> &'static str {
                match self {
                    $(Self::$keyword => $word,)*
                    $(Self::$mark => $text,)*
                    _ => "",
                }
            }
        }
    };
}

tokens! {
    keywords {
        Break = "break", Case = "case", Chan = "chan", Const = "const", Continue = "continue",
        Default = "default", Defer = "defer", Else = "else", Fallthrough = "fallthrough",
        For = "for", Func = "func", Go = "go", Goto = "goto", If = "if", Import = "import",
        Interface = "interface", Map = "map", Package = "package", Range = "range",
        Return = "return", Select = "select", Struct = "struct", Switch = "switch", Type = "type",
        Var = "var",
    }
    marks {
        OpenParen = "(", CloseParen = ")", OpenBracket = "[", CloseBracket = "]", OpenBrace = "{",
        CloseBrace = "}", Comma = ",", Semicolon = ";", Colon = ":", Dot = ".", Ellipsis = "...",
        Assign = "=", Define = ":=", Arrow = "<-", Increment = "++", Decrement = "--", Not = "!",
        Tilde = "~",
    }
}

impl Token {
    pub(crate) const STAR: Self = Self::Operator(BinaryOp::Mul);
    pub(crate) const BAR: Self = Self::Operator(BinaryOp::Or);

    /// Whether a line that ends with this token ends a statement.
    #[inline]
    pub(crate) fn ends_statement(self) -> bool {
        use Token::*;
        matches!(self, Name | Literal(_) | CloseParen | CloseBracket | CloseBrace)
            || matches!(self, Break | Continue | Fallthrough | Return | Increment | Decrement)
    }

    /// Whether a type can begin with this token.
    #[inline]
    pub(crate) fn starts_type(self) -> bool {
        use Token::*;
        matches!(self, Name | Self::STAR | OpenBracket | OpenParen | Arrow)
            || matches!(self, Func | Map | Chan | Struct | Interface)
    }
}
