//! Scanner, parser and syntax tree for Go.
